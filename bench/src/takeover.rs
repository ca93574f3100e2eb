//! How soon another worker has taken over, when the one at work is killed or frozen in the middle of a rush.

use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;

use crate::load::Rush;
use crate::plaza::{Site, caught_up};
use crate::process::Frozen;
use crate::report::{median, verdict};
use crate::rig::{Crowd, Rig};

const BUYERS: usize = 20_000;
const RUSH: Duration = Duration::from_millis(500);
const TARGET_SECS: f64 = 10.0;

pub async fn run(rig: &Rig, rounds: u32) -> Result<()> {
    let crowd = rig.crowd(BUYERS).await?;
    let mut results = [("Killed", Vec::new()), ("Frozen", Vec::new())];
    for _ in 0..rounds {
        for (fault, secs) in &mut results {
            secs.push(take_over(rig, &crowd, *fault == "Killed").await?);
        }
    }
    println!("\n| The worker is | Median s | Longest s | Within {TARGET_SECS} s |\n|---|--:|--:|---|");
    for (fault, secs) in results {
        let longest = secs.iter().copied().fold(0.0, f64::max);
        let median = median(secs).unwrap_or_default();
        println!("| {fault} | {median:.1} | {longest:.1} | {} |", verdict(longest <= TARGET_SECS));
    }
    Ok(())
}

/// From the fault until the other worker has relayed and projected the whole rush.
async fn take_over(rig: &Rig, crowd: &Crowd, kill: bool) -> Result<f64> {
    let site = Site::start(rig, crowd, "commands").await?;
    let first = rig.plaza("workers").await?;
    caught_up(&first, BUYERS as u64).await?;
    let second = rig.plaza("workers").await?;

    let rush = Rush { limit: RUSH, ..site.rush(site.open_sale(BUYERS).await?) };
    let fault = async {
        tokio::time::sleep(RUSH / 2).await;
        let frozen = Frozen::with_children(first.pid())?;
        if kill {
            frozen.send(Signal::SIGKILL);
        }
        Ok((frozen, Instant::now()))
    };
    let (outcome, (_frozen, failed_at)) = tokio::try_join!(rush.expecting(201), fault)?;
    caught_up(&second, outcome.position).await?;
    Ok(failed_at.elapsed().as_secs_f64())
}
