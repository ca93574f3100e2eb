//! The command `verify`.

use anyhow::{Result, ensure};
use clap::Args;

use super::{Output, Steps};
use crate::Application;
use crate::verify::{Check, verify};

/// The arguments of `verify`.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Verify {
    /// Rebuild the read models, snapshots and claims that differ. The log is never changed
    #[arg(long)]
    repair: bool,
}

impl Verify {
    /// Runs the checks and prints their results. It returns an error if any difference is left.
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        let steps = Steps::new();
        let report = verify(app, self.repair, &|step, done, total| steps.report(step, done, total)).await?;
        drop(steps);
        let lines: Vec<String> = report.checks.iter().flat_map(lines).collect();
        output.print(
            &report,
            format_args!("{}\nChecked the log up to position {}.", lines.join("\n"), report.position),
        )?;
        let failed: Vec<&str> =
            report.checks.iter().filter(|check| !check.passes()).map(|check| &*check.name).collect();
        ensure!(report.ok, "there are differences in: {}", failed.join(", "));
        Ok(())
    }
}

fn lines(Check { name, differences, repaired }: &Check) -> Vec<String> {
    let verdict = match (differences.count, repaired) {
        (0, _) => "ok",
        (_, true) => "repaired",
        (_, false) => "DIFFERS",
    };
    let mut lines = vec![format!("{verdict:<9}{name}")];
    lines.extend(differences.named.iter().map(|named| format!("           {named}")));
    let unnamed = differences.count.saturating_sub(differences.named.len() as u64);
    lines.extend((unnamed > 0).then(|| format!("           and {unnamed} more")));
    lines
}
