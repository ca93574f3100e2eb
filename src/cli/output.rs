//! A command's result on standard output, and its progress on standard error.

use std::fmt::Display;
use std::io::Write;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    /// One line of JSON, or the text.
    pub fn print(self, json: &impl Serialize, text: impl Display) -> Result<()> {
        let line = if self.json { serde_json::to_string(json)? } else { text.to_string() };
        writeln!(std::io::stdout(), "{line}").context("cannot print the result")
    }
}

/// Shown only on a terminal.
pub(super) fn progress_bar(label: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style).with_message(label.to_owned())
}

/// Whether printing failed because the reader has gone.
pub(super) fn is_closed(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
