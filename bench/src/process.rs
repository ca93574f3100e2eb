//! A server under test, in a process of its own so that its memory can be read.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::load::Connection;

pub struct Process {
    child: Child,
    pub address: SocketAddr,
}

impl Process {
    /// Adds `--listen` to the command, runs it, and waits until it is ready.
    pub async fn start(mut command: Command, log: std::fs::File) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let child = command.arg("--listen").arg(address.to_string()).stdin(Stdio::null()).stderr(log).spawn()?;
        let mut process = Self { child, address };
        for _ in 0..1000 {
            if let Ok((200, _)) = process.call("GET", "/readyz", "", "").await {
                return Ok(process);
            }
            if let Some(status) = process.child.try_wait()? {
                bail!("{command:?} ended with {status}");
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        bail!("{command:?} did not become ready")
    }

    /// `headers` are whole lines.
    pub async fn call(&self, method: &str, path: &str, headers: &str, body: &str) -> Result<(u16, String)> {
        let length = body.len();
        let request =
            format!("{method} {path} HTTP/1.1\r\nhost: bench\r\n{headers}content-length: {length}\r\n\r\n{body}");
        let mut connection = Connection::open(self.address).await?;
        let answer = tokio::time::timeout(Duration::from_secs(60), connection.exchange(request.as_bytes())).await??;
        Ok((answer.status, String::from_utf8_lossy(answer.body).into_owned()))
    }

    /// The most that it has had resident, where the system tells.
    pub fn peak_mib(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix("kB")?;
        Some(kib.trim().parse::<f64>().ok()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
