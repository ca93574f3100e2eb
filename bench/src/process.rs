//! A server under test, in a process of its own so that its memory can be read.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::load::{Connection, request};

pub struct Process {
    child: Child,
    pub address: SocketAddr,
}

impl Process {
    /// Adds `--listen` to the command, runs it, and waits until it is ready.
    pub async fn start(command: Command, log: std::fs::File) -> Result<Self> {
        Self::start_as(command, log, "--listen", "/readyz").await
    }

    pub async fn start_as(mut command: Command, log: std::fs::File, flag: &str, probe: &str) -> Result<Self> {
        let address = free_address()?;
        let child = command
            .arg(flag)
            .arg(address.to_string())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()?;
        let mut process = Self { child, address };
        for _ in 0..1000 {
            if let Ok((200, _)) = process.call("GET", probe, "", "").await {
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
        let request = request(&format!("{method} {path}"), headers, body.as_bytes());
        let mut connection = Connection::open(self.address).await?;
        let answer = tokio::time::timeout(Duration::from_secs(60), connection.exchange(&request)).await??;
        Ok((answer.status, String::from_utf8_lossy(answer.body).into_owned()))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn peak_mib(&self) -> Option<f64> {
        peak_mib(&self.child)
    }
}

/// Picks a port below those that the system hands out, and those of the stack's servers. Another program could
/// otherwise get it before the server has started, and answer in the server's place.
fn free_address() -> Result<SocketAddr> {
    let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..15_000)).take(200);
    let free = ports.find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok());
    Ok(free.context("no port on 127.0.0.1 is free")?.local_addr()?)
}

/// The most that it has had resident, where the system tells.
fn peak_mib(child: &Child) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix("kB")?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

/// Returns how long all cores together have worked since the machine started, where the system tells.
pub fn cpu_time() -> Option<Duration> {
    let statistics = std::fs::read_to_string("/proc/stat").ok()?;
    let ticks = Vec::from_iter(statistics.lines().next()?.split_whitespace().flat_map(str::parse::<u64>));
    let [user, nice, system, _idle, _waiting, interrupts, soft_interrupts, ..] = ticks[..] else { return None };
    Some(Duration::from_millis(10 * (user + nice + system + interrupts + soft_interrupts)))
}

/// Runs a command that must succeed, and gives its time and its peak memory.
pub fn measure(mut command: Command) -> Result<(Duration, Option<f64>)> {
    let started = Instant::now();
    let mut peak = None;
    let mut child = command.env("PLAZA_LOG", "warn").stdout(Stdio::null()).spawn()?;
    loop {
        peak = peak_mib(&child).or(peak);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{:?} ended with {status}", command.get_args());
            return Ok((started.elapsed(), peak));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Processes that this one started, which are stopped until this is dropped.
pub struct Frozen(Vec<Pid>);

impl Frozen {
    /// Postgres puts each of its children into a group of its own, so they are found one by one.
    pub fn with_children(parent: Pid) -> Result<Self> {
        kill(parent, Signal::SIGSTOP)?;
        let mut frozen = Self(vec![parent]);
        let children = match std::fs::read(format!("/proc/{parent}/task/{parent}/children")) {
            Ok(listed) => listed,
            Err(_) => Command::new("pgrep").args(["-P", &parent.to_string()]).output()?.stdout,
        };
        frozen.0.extend(String::from_utf8(children)?.split_whitespace().flat_map(str::parse).map(Pid::from_raw));
        frozen.send(Signal::SIGSTOP);
        Ok(frozen)
    }

    pub fn send(&self, signal: Signal) {
        self.0.iter().rev().for_each(|pid| _ = kill(*pid, signal));
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.send(Signal::SIGCONT);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
