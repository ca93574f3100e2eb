//! Signing up for a challenge: with a slot for everyone, and with a hundred.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::Options;
use crate::baselines::Design;
use crate::load::{CONNECTIONS, get, rate};
use crate::plaza::{ALL_ROLES, Site};
use crate::report::{median_of, verdict};
use crate::rig::{Crowd, Rig};

const FEW_SLOTS: usize = 100;
const EMPTY_FOR: Duration = Duration::from_secs(3);

pub async fn run(rig: &Rig, options: &Options) -> Result<()> {
    let crowd = rig.crowd(options.buyers as usize).await?;
    let baseline = Design::ConditionalUpdate.tune(rig, &crowd).await?;
    let mut rounds = Vec::new();
    for _ in 0..options.rounds {
        let [joins, full, empty] = measure(rig, &crowd, "commands").await?;
        let update = baseline.rate(rig, &crowd, Duration::from_secs(options.baseline_secs)).await?;
        let [all_joins, all_full, all_empty] = measure(rig, &crowd, ALL_ROLES).await?;
        rounds.push([update, joins, all_joins, empty, full, all_empty, all_full]);
        eprintln!("  {:.0?}", rounds.last());
    }
    println!("\n| {CONNECTIONS} connections | A second | Ratio | By round | Target |\n|---|--:|--:|---|---|");
    for (row, (name, base, target)) in [
        (&*baseline.name(), 0, None),
        ("Sign-ups, `commands` node", 0, Some(3.5)),
        ("Sign-ups, every role, until caught up", 0, None),
        ("An empty route, `commands` node", 3, None),
        ("… 100 slots for all of them", 3, Some(0.3)),
        ("An empty route, every role", 5, None),
        ("… 100 slots for all of them", 5, Some(0.3)),
    ]
    .into_iter()
    .enumerate()
    {
        let ratio = median_of(&rounds, |round| round[row] / round[base]);
        let each = Vec::from_iter(rounds.iter().map(|round| round[row] / round[base]));
        let target = target.map_or(String::new(), |target| format!("{target}: {}", verdict(ratio >= target)));
        println!("| {name} | {:.0} | {ratio:.2} | {each:.2?} | {target} |", median_of(&rounds, |round| round[row]));
    }
    Ok(())
}

/// The rates with a slot for everyone, with few, and of an empty route.
async fn measure(rig: &Rig, crowd: &Crowd, roles: &str) -> Result<[f64; 3]> {
    let mut site = Site::start(rig, crowd, roles).await?;
    site.warm_up().await?;
    let empty = rate(site.node.address, CONNECTIONS, &[get("/healthz")].into(), 200, EMPTY_FOR).await?;
    let full = sign_up(&mut site, FEW_SLOTS, roles).await?;
    Ok([sign_up(&mut site, crowd.tokens.len(), roles).await?, full, empty])
}

async fn sign_up(site: &mut Site, slots: usize, roles: &str) -> Result<f64> {
    let (challenge, rush) = site.open_challenge(slots).await?;
    let (mut outcome, statuses) = rush.run().await?;
    if roles == ALL_ROLES {
        site.caught_up(outcome.position).await?;
        outcome.elapsed = outcome.started.elapsed();
    }
    let count = sqlx::query_as(
        "SELECT count(*), count(DISTINCT payload->>'user_id') FROM events
         WHERE aggregate_type = 'participation' AND aggregate_id = $1 AND event_type = 'ParticipantJoined'",
    );
    let logged: (i64, i64) = count.bind(challenge.to_string()).fetch_one(&mut site.database).await?;
    let answered = [200, 409].map(|status| statuses.get(&status).copied().unwrap_or(0));
    ensure!(
        answered == [slots, outcome.answers.len() - slots] && logged == (slots as i64, slots as i64),
        "{slots} slots gave the answers {statuses:?}, and {logged:?} sign-ups and users"
    );
    Ok(outcome.rate())
}
