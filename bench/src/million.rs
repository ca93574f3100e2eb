//! One sale of over a million units, to see that the last are sold as fast as the first.

use anyhow::Result;

use crate::plaza::{ALL_ROLES, Site};
use crate::report::{median, mib, verdict};
use crate::rig::{Crowd, Rig};

/// A rate "at" a unit is taken over this many units on either side of it.
const AROUND: usize = 50_000;
const EARLY: usize = 100_000;
const LATE: usize = 1_000_000;

struct Round {
    early: f64,
    late: f64,
    peak_mib: Option<f64>,
}

pub async fn run(rig: &Rig, rounds: u32) -> Result<()> {
    let crowd = rig.crowd(LATE + AROUND).await?;
    let mut results = [("commands", Vec::new()), (ALL_ROLES, Vec::new())];
    for round in 1..=rounds {
        for (roles, measured) in &mut results {
            eprintln!("Round {round} of {rounds}: selling {} units with the roles {roles}", crowd.tokens.len());
            measured.push(sell(rig, &crowd, roles).await?);
        }
    }
    println!("\n| Roles | At 100,000, a second | At 1,000,000 | Ratio | By round | Peak MiB | 0.8, and under 1 GB |");
    println!("|---|--:|--:|--:|---|--:|---|");
    for (roles, rounds) in results {
        let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure).collect()).unwrap_or_default();
        let early = of(|round| round.early);
        let late = of(|round| round.late);
        let ratio = of(Round::ratio);
        let ratios: Vec<f64> = rounds.iter().map(Round::ratio).collect();
        let peak = rounds.iter().filter_map(|round| round.peak_mib).reduce(f64::max);
        let met = verdict(ratio >= 0.8 && peak.is_none_or(|mib| mib * 1024.0 * 1024.0 < 1e9));
        println!("| {roles} | {early:.0} | {late:.0} | {ratio:.2} | {ratios:.2?} | {} | {met} |", mib(peak));
    }
    Ok(())
}

impl Round {
    fn ratio(&self) -> f64 {
        self.late / self.early
    }
}

async fn sell(rig: &Rig, crowd: &Crowd, roles: &str) -> Result<Round> {
    let mut site = Site::start(rig, crowd, roles).await?;
    site.warm_up().await?;
    let sale = site.open_sale(crowd.tokens.len()).await?;
    let outcome = site.rush(sale).expecting(201).await?;
    if roles == ALL_ROLES {
        site.caught_up(outcome.position).await?;
        eprintln!("  caught up {:.1} s later", (outcome.started.elapsed() - outcome.elapsed).as_secs_f64());
        site.check_read_models(sale).await?;
    }
    site.check_log(sale).await?;

    let rate_at = |unit: usize| {
        let span = outcome.answers[unit + AROUND - 1].0 - outcome.answers[unit - AROUND - 1].0;
        (2 * AROUND) as f64 / span.as_secs_f64()
    };
    eprintln!("  at each 100,000: {:.0?}", (EARLY..=LATE).step_by(EARLY).map(rate_at).collect::<Vec<_>>());
    Ok(Round { early: rate_at(EARLY), late: rate_at(LATE), peak_mib: site.node.peak_mib() })
}
