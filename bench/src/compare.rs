//! Other builds of Plaza against this one, to tell whether a change has made a sale faster.

use std::path::PathBuf;

use anyhow::Result;

use crate::plaza::{ALL_ROLES, Site};
use crate::report::median_of;
use crate::rig::{Crowd, Rig};

/// Each build has servers of its own, so their schemas may differ.
pub async fn run(own: &Rig, others: &[PathBuf], buyers: usize, rounds: u32) -> Result<()> {
    let mut rigs = Vec::new();
    for binary in others {
        rigs.push(Rig::start(std::path::absolute(binary)?).await?);
    }
    let mut builds = Vec::new();
    for rig in std::iter::once(own).chain(&rigs) {
        builds.push((rig, rig.crowd(buyers).await?));
    }
    println!("| Roles | Build | Purchases a second | Ratio | By round |\n|---|---|--:|--:|---|");
    for roles in ["commands", ALL_ROLES] {
        let mut all = vec![vec![0.0; builds.len()]; rounds as usize];
        for (round, rates) in all.iter_mut().enumerate() {
            // Each takes its turn at going first.
            for build in (0..builds.len()).map(|turn| (turn + round) % builds.len()) {
                rates[build] = rate(builds[build].0, &builds[build].1, roles).await?;
            }
        }
        for (build, binary) in (1..).zip(others) {
            let ratio = |rates: &Vec<f64>| rates[build] / rates[0];
            let rate = median_of(&all, |rates| rates[build]);
            let each = Vec::from_iter(all.iter().map(ratio));
            println!("| {roles} | {} | {rate:.0} | {:.2} | {each:.2?} |", binary.display(), median_of(&all, ratio));
        }
    }
    Ok(())
}

async fn rate(rig: &Rig, crowd: &Crowd, roles: &str) -> Result<f64> {
    let mut site = Site::start(rig, crowd, roles).await?;
    site.warm_up().await?;
    let sale = site.open_sale(crowd.tokens.len()).await?;
    let outcome = site.rush(sale).expecting(201).await?;
    if roles == ALL_ROLES {
        site.caught_up(outcome.position).await?;
    }
    let rate = crowd.tokens.len() as f64 / outcome.started.elapsed().as_secs_f64();
    site.check_log(sale).await?;
    // So that this one's writes do not slow the next.
    drop(site);
    rig.reset().await?;
    Ok(rate)
}
