//! `plaza status`.

use anyhow::Result;
use plaza_projections::status::{Consumer, Status};

use super::output::Output;
use crate::node::open_stores;
use crate::settings::Settings;

pub(super) async fn run(settings: &Settings, output: Output) -> Result<()> {
    let status = Status::read(&open_stores(&settings.database_url()?, &settings.redis_url()?, 1).await?).await?;
    let mut lines = vec![format!("The log is at position {}.", status.head)];
    lines.extend((!status.has_worker).then(|| "No worker is running, so nothing below moves.".to_owned()));
    for (kind, consumers) in [("PROJECTION", &status.projections), ("REACTOR", &status.reactors)] {
        lines.push(format!("\n{kind:<16}{:>12}{:>12}", "POSITION", "LAG"));
        lines.extend(consumers.iter().map(row));
    }
    output.print(&status, lines.join("\n"))
}

fn row(consumer: &Consumer) -> String {
    let [position, lag] =
        [consumer.position, consumer.lag].map(|number| number.map_or("-".to_owned(), |n| n.to_string()));
    let mut row = format!("{:<16}{position:>12}{lag:>12}", consumer.name);
    row.extend(consumer.rebuilt_to.map(|position| format!("  a rebuild is at {position}")));
    row.extend(consumer.error.as_ref().map(|error| format!("  failing: {error}")));
    row
}
