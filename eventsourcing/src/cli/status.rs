//! The command `status`.

use std::fmt::Display;

use anyhow::Result;

use super::Output;
use crate::Application;
use crate::status::{Projection, Reactor, Status};

/// Prints how far each projection and reactor has come.
pub async fn print_status(app: &Application, output: Output) -> Result<()> {
    let status = Status::read(app).await?;
    let program = app.namespace().application();
    let mut lines = vec![format!("The log is at position {}.", status.head)];
    lines.extend((!status.has_worker).then(|| "No worker is running, so nothing below moves.".to_owned()));
    let paused = status.effects_paused.as_ref();
    lines.extend(paused.map(|reason| format!("Outside effects wait for `{program} effects resume`, as {reason}.")));
    lines.extend(status.relay_error.as_ref().map(|error| format!("The relay is failing: {error}")));
    lines.extend(status.job_errors.iter().map(|(job, error)| format!("The job {job} is failing: {error}")));

    lines.push(format!("\n{}", row("PROJECTION", ["POSITION", "LAG"], &None)));
    for projection @ Projection { position, lag, rebuilt_to, error, .. } in &status.projections {
        let numbers = [position, lag].map(|number| number.map_or("-".to_owned(), |number| number.to_string()));
        let rebuild = rebuilt_to.map(|position| format!("  a rebuild is at {position}"));
        lines.push(row(&projection.title(), numbers, error) + &rebuild.unwrap_or_default());
    }
    lines.push(format!("\n{}", row("REACTOR", ["POSITION", "LAG", "WAITING", "DEAD LETTERS"], &None)));
    for Reactor { name, position, lag, waiting, dead_letters, error } in &status.reactors {
        lines.push(row(name, [position, lag, waiting, dead_letters], error));
    }
    output.print(&status, lines.join("\n"))
}

fn row(name: &str, cells: impl IntoIterator<Item = impl Display>, error: &Option<String>) -> String {
    let mut row = format!("{name:<28}");
    row.extend(cells.into_iter().map(|cell| format!("{cell:>14}")));
    row.extend(error.as_ref().map(|error| format!("  failing: {error}")));
    row
}
