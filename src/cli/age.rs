//! Encrypts and decrypts with the `age` program.

use std::fs::File;
use std::io::{ErrorKind, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use crate::backup::Backup;

/// Encrypts what `write` writes, for each of the public keys. The plain text goes through a pipe, and never to a file.
///
/// `age` cannot tell an input that was cut short from a whole one, so the caller must discard `to` after an error.
pub(super) async fn encrypt<T>(
    recipients: &[String],
    to: Stdio,
    write: impl AsyncFnOnce(ChildStdin) -> Result<T>,
) -> Result<T> {
    // `age` would repeat a private key in its error, and so put it in the log.
    let has_private_key = recipients.iter().any(|key| key.to_uppercase().contains("AGE-SECRET-KEY-"));
    ensure!(!has_private_key, "PLAZA_BACKUP_RECIPIENTS holds a private key; give it the public key, age1…");
    let mut command = Command::new("age");
    command.arg("--encrypt").args(recipients.iter().map(|key| format!("--recipient={}", key.trim())));
    let mut age = start(command.stdin(Stdio::piped()).stdout(to))?;
    let written = write(age.stdin.take().context("age has no input")?).await;
    // If `age` has failed, its error is the cause, and the writer has only seen a broken pipe.
    finish(age).and(written)
}

/// A decrypted backup. Its file has no name, so the system deletes it even if this process is killed.
pub(super) struct Decrypted(File);

impl Decrypted {
    /// Decrypts a file with the private key in `identity`. If `identity` is `-`, the key is read from standard input.
    pub fn new(path: &Path, identity: &Path) -> Result<Self> {
        let plain = tempfile::tempfile().context("no temporary file can be made; set TMPDIR")?;
        let mut command = Command::new("age");
        command.args(["--decrypt", "--identity"]).arg(identity).arg(std::path::absolute(path)?);
        finish(start(command.stdout(plain.try_clone()?))?)?;
        Ok(Self(plain))
    }

    /// Checks the whole backup. The result can be restored only while `self` exists.
    pub fn open(&self) -> Result<Backup> {
        let mut file = &self.0;
        let path = PathBuf::from(format!("/dev/fd/{}", file.as_raw_fd()));
        // On macOS, a file that is opened by this path shares its offset with `file`.
        file.rewind()?;
        let backup = Backup::open(&path)?;
        file.rewind()?;
        Ok(backup)
    }
}

fn start(command: &mut Command) -> Result<Child> {
    command.stderr(Stdio::piped()).spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("the program age is not installed"),
        _ => anyhow!("the program age cannot be started: {error}"),
    })
}

fn finish(age: Child) -> Result<()> {
    let output = age.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.lines().next().map_or_else(|| format!("age ended with {}", output.status), str::to_owned);
    ensure!(output.status.success(), cause);
    Ok(())
}
