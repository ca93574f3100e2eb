//! A command's result on standard output, and its progress on standard error.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

const LOG_PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// How a command prints its result. It can be flattened into your arguments.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Prints `json` on one line if `--json` was given, and `text` otherwise.
    pub fn print(self, json: &impl Serialize, text: impl Display) -> Result<()> {
        let line = if self.json { serde_json::to_string(json)? } else { text.to_string() };
        writeln!(std::io::stdout(), "{line}").context("cannot print the result")
    }
}

/// Returns a progress bar, which is shown only on a terminal.
pub fn progress_bar(label: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style).with_message(label.to_owned())
}

/// Shows the progress of several steps: as a bar on a terminal, and otherwise as a log message every few seconds.
pub struct Steps {
    bar: ProgressBar,
    logged_at: Mutex<Instant>,
}

impl Default for Steps {
    fn default() -> Self {
        Self::new()
    }
}

impl Steps {
    /// Returns a display that has no step yet. Its bar is cleared when it is dropped.
    pub fn new() -> Self {
        Self { bar: progress_bar("", 0), logged_at: Mutex::new(Instant::now()) }
    }

    /// Shows how much of the named step is done.
    pub fn report(&self, step: &str, done: i64, total: i64) {
        let is_new = self.bar.message() != step;
        self.bar.set_length(total.max(done) as u64);
        self.bar.set_position(done as u64);
        if is_new {
            self.bar.set_message(step.to_owned());
            // A resumed rebuild starts with some progress already made, which must not count towards its speed.
            self.bar.reset_eta();
        }
        let mut logged_at = self.logged_at.lock().unwrap_or_else(PoisonError::into_inner);
        if self.bar.is_hidden() && logged_at.elapsed() >= LOG_PROGRESS_EVERY {
            *logged_at = Instant::now();
            tracing::info!(step, done, total, secs_left = self.bar.eta().as_secs(), "progress");
        }
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Tells whether printing failed because the reader has closed the pipe.
pub fn is_closed(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
