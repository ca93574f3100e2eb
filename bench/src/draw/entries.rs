//! The rate of entries into one draw, against the rate of purchases from one sale on the same node.

use anyhow::Result;

use crate::load::{CONNECTIONS, Rush};
use crate::plaza::{ALL_ROLES, Site};
use crate::report::{median_of, verdict};
use crate::rig::{Crowd, Rig};

#[derive(Debug, Default)]
struct Rates {
    entries: f64,
    purchases: f64,
}

impl Rates {
    fn ratio(&self) -> f64 {
        self.entries / self.purchases
    }
}

pub async fn run(rig: &Rig, buyers: usize, rounds: u32) -> Result<()> {
    let crowd = rig.crowd(buyers).await?;
    let mut results =
        [("`commands` node", "commands", Vec::new()), ("Every role, until caught up", ALL_ROLES, Vec::new())];
    for round in 1..=rounds {
        for (_, roles, measured) in &mut results {
            let rates = measure(rig, &crowd, roles, round % 2 == 0).await?;
            eprintln!("Round {round} of {rounds}, with the roles {roles}: {rates:.0?}");
            measured.push(rates);
        }
    }
    println!("\n| {CONNECTIONS} connections | Entries a second | Purchases a second | Ratio | By round | At least 1 |");
    println!("|---|--:|--:|--:|---|---|");
    for (name, _, rounds) in results {
        let entries = median_of(&rounds, |rates| rates.entries);
        let purchases = median_of(&rounds, |rates| rates.purchases);
        let ratio = median_of(&rounds, Rates::ratio);
        let each = Vec::from_iter(rounds.iter().map(Rates::ratio));
        println!("| {name} | {entries:.0} | {purchases:.0} | {ratio:.2} | {each:.2?} | {} |", verdict(ratio >= 1.0));
    }
    Ok(())
}

/// The second rush finds a larger log, so entries and purchases take turns at going first.
async fn measure(rig: &Rig, crowd: &Crowd, roles: &str, entries_first: bool) -> Result<Rates> {
    let people = crowd.tokens.len();
    let mut site = Site::start(rig, crowd, roles).await?;
    site.warm_up().await?;
    let sale = site.open_sale(people).await?;
    let (draw, entering) = super::open(&site, people / 100).await?;
    let mut rates = Rates::default();
    for is_entries in [entries_first, !entries_first] {
        if is_entries {
            rates.entries = rate(&site, roles, entering.clone(), 200).await?;
        } else {
            rates.purchases = rate(&site, roles, site.rush(sale), 201).await?;
        }
    }
    site.check_log(sale).await?;
    super::check_entries(&mut site, draw, people).await?;
    Ok(rates)
}

async fn rate(site: &Site, roles: &str, rush: Rush, status: u16) -> Result<f64> {
    let mut outcome = rush.expecting(status).await?;
    if roles == ALL_ROLES {
        site.caught_up(outcome.position).await?;
        outcome.end_now();
    }
    Ok(outcome.rate())
}
