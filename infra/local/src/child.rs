//! Runs one server as a child process. The server is restarted if it dies, and is never left running without Plaza.
//!
//! A server's standard input is a locked file that holds its process id. The lock lasts exactly as long as the server
//! or any process that it forked. So a later start can tell a leftover server from an unrelated process with the same
//! id.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{At, LocalError, Result};

const NAMES: [&str; 3] = ["postgres", "redis", "nats"];
/// All three servers take this as the request for a quick, clean stop.
const STOP: Signal = Signal::SIGINT;
const STOP_WITHIN: Duration = Duration::from_secs(60);
/// Redis and NATS hold nothing that cannot be rebuilt, and either may hang after its disk was full.
const STOP_CACHE_WITHIN: Duration = Duration::from_secs(3);
/// Long enough for Postgres to recover from a crash in a rush.
const START_WITHIN: Duration = Duration::from_secs(600);
const WATCH_EVERY: Duration = Duration::from_millis(250);
const POLL_EVERY: Duration = Duration::from_millis(10);
const MAX_LOG_BYTES: u64 = 16 << 20;

#[derive(Default)]
struct Watch {
    pid: Option<Pid>,
    /// Whether the server is started when it is not running.
    wanted: bool,
    /// Why the server last exited or could not start.
    failure: Option<String>,
}

pub struct Server {
    name: &'static str,
    log: PathBuf,
    watch: Arc<Mutex<Watch>>,
    /// Dropping the sender ends the thread.
    supervisor: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub(super) fn start(name: &'static str, dir: &Path, command: impl Fn() -> Command + Send + 'static) -> Self {
        let watch = Arc::new(Mutex::new(Watch { wanted: true, ..Watch::default() }));
        let (wake, woken) = mpsc::channel();
        let shared = watch.clone();
        let folder = dir.to_owned();
        // Linux sends the parent-death signal when the spawning thread ends, so each server has its own thread.
        let thread = thread::spawn(move || supervise(name, &shared, &woken, || spawn(name, &folder, command())));
        Self { name, log: log_path(dir, name), watch, supervisor: Some((wake, thread)) }
    }

    /// Waits until `answers` is true, and fails with the end of the server's log if it exits first.
    pub(super) async fn ready<F: Future<Output = bool>>(self, answers: impl Fn() -> F) -> Result<Self> {
        let deadline = Instant::now() + START_WITHIN;
        while !tokio::time::timeout(Duration::from_secs(2), answers()).await.unwrap_or(false) {
            let failure = lock(&self.watch).failure.take();
            if let Some(failure) = failure.or_else(|| (Instant::now() > deadline).then(|| "it does not answer".into()))
            {
                let log = fs::read_to_string(&self.log).unwrap_or_default();
                let lines: Vec<&str> = log.lines().collect();
                let name = self.name;
                let path = self.log.display();
                let end = lines[lines.len().saturating_sub(8)..].join("\n");
                return Err(LocalError::Cannot(format!("{name} did not start: {failure}. The end of {path}:\n{end}")));
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
        Ok(self)
    }

    pub fn pid(&self) -> Option<Pid> {
        lock(&self.watch).pid
    }

    /// Kills the server, which is then started again.
    pub(super) fn restart(&self) {
        let _ = self.pid().map(|pid| kill(pid, Signal::SIGKILL));
    }

    /// Stops the server and keeps it stopped, or lets it start again.
    pub fn set_running(&self, wanted: bool) {
        lock(&self.watch).wanted = wanted;
        if let Some((wake, _)) = &self.supervisor {
            let _ = wake.send(());
        }
        wait_until(STOP_WITHIN, || self.pid().is_some() == wanted);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.supervisor.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

fn lock(watch: &Mutex<Watch>) -> MutexGuard<'_, Watch> {
    watch.lock().unwrap_or_else(PoisonError::into_inner)
}

fn supervise(name: &str, watch: &Mutex<Watch>, woken: &mpsc::Receiver<()>, spawn: impl Fn() -> io::Result<Child>) {
    let mut child: Option<Child> = None;
    loop {
        let wanted = lock(watch).wanted;
        match (&mut child, wanted) {
            (None, true) => child = spawn().inspect_err(|error| lock(watch).failure = Some(error.to_string())).ok(),
            (Some(running), true) => {
                if let Ok(Some(status)) = running.try_wait() {
                    tracing::error!(server = name, %status, "a server ended; starting it again");
                    child = None;
                    lock(watch).failure = Some(format!("it ended with {status}"));
                }
            }
            (_, false) => child.take().into_iter().for_each(|child| stop(name, child)),
        }
        lock(watch).pid = child.as_ref().map(pid_of);
        if woken.recv_timeout(WATCH_EVERY) == Err(RecvTimeoutError::Disconnected) {
            return child.into_iter().for_each(|child| stop(name, child));
        }
    }
}

fn spawn(name: &str, dir: &Path, mut command: Command) -> io::Result<Child> {
    let mut alive = File::options().read(true).write(true).create(true).truncate(false).open(pid_path(dir, name))?;
    alive.try_lock()?;
    alive.set_len(0)?;
    let log = File::options().append(true).create(true).open(log_path(dir, name))?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    // The server gets its own process group, so that Ctrl-C does not stop it while Plaza still needs it.
    command.stdin(alive.try_clone()?).stdout(log.try_clone()?).stderr(log).process_group(0);
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    // SAFETY: prctl is a plain system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(STOP)?));
    }
    let program = Path::new(command.get_program()).display().to_string();
    let child = command.spawn().map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    write!(alive, "{}", child.id())?;
    Ok(child)
}

fn patience(name: &str) -> Duration {
    if name == "postgres" { STOP_WITHIN } else { STOP_CACHE_WITHIN }
}

fn stop(name: &str, mut child: Child) {
    let _ = kill(pid_of(&child), STOP);
    if !wait_until(patience(name), || !matches!(child.try_wait(), Ok(None))) {
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// Ends the servers that outlived a killed `plaza up`.
pub(super) fn end_leftovers(dir: &Path) -> Result<()> {
    for name in NAMES {
        let path = pid_path(dir, name);
        if !path.exists() {
            continue;
        }
        let alive = File::open(&path).at(&path)?;
        let ended = || alive.try_lock().is_ok();
        let ended_by = |signal| {
            let _ = last_pid(dir, name).map(|pid| kill(pid, signal));
            wait_until(if signal == STOP { patience(name) } else { STOP_WITHIN }, ended)
        };
        if !(ended() || ended_by(STOP) || ended_by(Signal::SIGKILL)) {
            let path = path.display();
            return Err(LocalError::Cannot(format!(
                "an earlier {name} is still running; end the process that has {path} open"
            )));
        }
        alive.unlock().at(&path)?;
    }
    Ok(())
}

pub(super) fn last_pid(dir: &Path, name: &str) -> Option<Pid> {
    fs::read_to_string(pid_path(dir, name)).ok()?.parse().ok().filter(|pid| *pid > 1).map(Pid::from_raw)
}

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(POLL_EVERY);
    }
    true
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

fn pid_path(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("run/{name}.pid"))
}

fn log_path(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("logs/{name}.log"))
}
