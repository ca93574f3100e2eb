//! `plaza completions` and `plaza manual`. Both are made from the command line's own definition.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

pub(super) fn print_completions(mut command: Command, shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "plaza", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub(super) fn write_pages(command: Command, folder: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}
