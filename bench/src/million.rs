//! One sale of over a million units, to see that the last are sold as fast as the first.

use anyhow::Result;

use crate::plaza::{ALL_ROLES, Site};
use crate::report::{mib, verdict};
use crate::rig::Rig;

/// A rate "at" a unit is taken over this many units on either side of it.
const AROUND: usize = 50_000;
const EARLY: usize = 100_000;
const LATE: usize = 1_000_000;

pub async fn run(rig: &Rig) -> Result<()> {
    let crowd = rig.crowd(LATE + AROUND).await?;
    let mut rows = Vec::new();
    for roles in ["commands", ALL_ROLES] {
        eprintln!("Selling {} units with the roles {roles}", crowd.tokens.len());
        let mut site = Site::start(rig, &crowd, roles).await?;
        site.warm_up().await?;
        let sale = site.open_sale(crowd.tokens.len()).await?;
        let outcome = site.rush(sale).expecting(201).await?;
        let mut lag = "".to_owned();
        if roles == ALL_ROLES {
            site.caught_up(outcome.position).await?;
            lag = format!("{:.1} s", (outcome.started.elapsed() - outcome.elapsed).as_secs_f64());
            site.check_read_models(sale).await?;
        }
        site.check_log(sale).await?;

        let rate_at = |unit: usize| {
            let span = outcome.answers[unit + AROUND - 1].0 - outcome.answers[unit - AROUND - 1].0;
            (2 * AROUND) as f64 / span.as_secs_f64()
        };
        let (early, late, peak) = (rate_at(EARLY), rate_at(LATE), site.node.peak_mib());
        let met = verdict(late / early >= 0.8 && peak.is_none_or(|mib| mib * 1024.0 * 1024.0 < 1e9));
        rows.push(format!(
            "| {roles} | {early:.0} | {late:.0} | {:.2} | {} | {lag} | {met} |",
            late / early,
            mib(peak)
        ));
    }
    println!(
        "\n| Roles | At 100,000, a second | At 1,000,000 | Ratio | Peak MiB | Caught up after | 0.8 and under 1 GB |"
    );
    println!("|---|--:|--:|--:|--:|--:|---|\n{}", rows.join("\n"));
    Ok(())
}
