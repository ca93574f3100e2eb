//! The binary, as an operator runs it.

mod cluster;
mod serve;
mod up;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

pub use serve::SERVE;

use crate::support::{Client, eventually};

/// In `dir`, with none of the caller's settings but where the servers and the pictures are.
pub fn plaza(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plaza"));
    let is_kept =
        |name: &str| ["PLAZA_SERVERS_PATH", "PLAZA_PICTURES", "PLAZA_S3_"].iter().any(|it| name.starts_with(it));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("PLAZA_") && !is_kept(name)) {
        command.env_remove(name);
    }
    command.envs(crate::search::server_url().map(|url| ("PLAZA_SEARCH_URL", url)));
    command.current_dir(dir).env("PLAZA_DIR", dir).stdin(Stdio::null());
    command
}

/// What a command that must fail says.
pub fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// `up` or `serve`.
pub struct Running {
    child: Child,
    log: PathBuf,
    pub client: Client,
}

impl Running {
    /// Returns once it listens, which is before it is ready.
    pub async fn start(command: &mut Command) -> Self {
        let log = command.get_current_dir().unwrap().join(format!("{}.log", uuid::Uuid::new_v4()));
        let child = command.arg("--listen=0").stdout(Stdio::piped()).stderr(std::fs::File::create(&log).unwrap());
        let mut running = Self { child: child.spawn().unwrap(), log, client: Client::new("") };
        running.client.url =
            format!("http://{}", running.logs("message", "listening").await["address"].as_str().unwrap());
        running
    }

    /// Waits for a line of the log with this value in this field.
    pub async fn logs(&mut self, field: &str, value: &str) -> Value {
        let mut found = None;
        eventually(&format!("it logs {value}"), async || {
            let log = std::fs::read_to_string(&self.log).unwrap();
            assert_eq!(self.child.try_wait().unwrap(), None, "{log}");
            found = log
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|line| line[field] == value);
            found.is_some()
        })
        .await;
        found.unwrap()
    }

    fn first_line_of_output(&mut self) -> Value {
        serde_json::from_str(&BufReader::new(self.child.stdout.take().unwrap()).lines().next().unwrap().unwrap())
            .unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn end(mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::SIGCONT);
            self.signal(Signal::SIGTERM);
            let _ = self.child.wait();
        }
    }
}
