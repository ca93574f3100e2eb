//! A circuit breaker for one server.
//!
//! Only a background probe opens and closes the breaker. No user's call is spent on testing the server, and a slow
//! query or a wrong command cannot open the breaker. Calls that are running when it opens are cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::{Error, Namespace, Result, Timed};

const PROBE_EVERY: Duration = Duration::from_millis(250);
const PROBE_WITHIN: Duration = Duration::from_millis(1500);
/// A single failure may only mean that the probe's connection was closed.
const FAILURES_TO_OPEN: u32 = 2;

/// Checks whether a server is up.
pub(crate) trait Probe: Send + 'static {
    fn ask(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Is called after a failure, because the connection may be dead without the operating system knowing.
    fn reconnect(&mut self) {}
}

/// A circuit breaker, which makes calls to a server fail at once while that server is down. Clones share their state.
#[derive(Clone, Debug)]
pub struct Breaker {
    server: &'static str,
    open: Arc<watch::Sender<bool>>,
    /// Is set while another database may be using the server. The server then counts as down.
    barred: Arc<AtomicBool>,
}

impl Breaker {
    /// Returns a breaker that stays closed unless it is given a probe.
    pub(crate) fn new(server: &'static str) -> Self {
        Self { server, open: Arc::default(), barred: Arc::default() }
    }

    /// Returns a breaker for another connection to the same server. The two are always barred together.
    #[cfg(feature = "redis")]
    pub(crate) fn sibling(&self) -> Self {
        Self { open: Arc::default(), ..self.clone() }
    }

    #[cfg(all(feature = "nats", feature = "redis"))]
    pub(crate) fn set_barred(&self, barred: bool) {
        self.barred.store(barred, Ordering::Relaxed);
    }

    pub(crate) fn is_barred(&self) -> bool {
        self.barred.load(Ordering::Relaxed)
    }

    /// Runs the probe for as long as a clone of this breaker exists.
    pub(crate) fn watch(&self, namespace: &Namespace, mut probe: impl Probe) {
        let server = self.server;
        let state = Arc::downgrade(&self.open);
        let gauge = metrics::gauge!(namespace.metric("breaker_open"), "server" => server.to_lowercase());
        tokio::spawn(async move {
            let mut failures = 0_u32;
            loop {
                let answer = probe.ask().within(PROBE_WITHIN).await;
                let Some(state) = state.upgrade() else { return };
                failures = if answer.is_ok() { 0 } else { failures.saturating_add(1) };
                let open = failures >= FAILURES_TO_OPEN;
                if state.send_if_modified(|was| std::mem::replace(was, open) != open) {
                    gauge.set(f64::from(u8::from(open)));
                    match answer {
                        Ok(()) => tracing::info!(server, "a server is back"),
                        Err(error) => tracing::warn!(server, %error, "a server is down; calls to it are refused"),
                    }
                }
                if failures > 0 {
                    probe.reconnect();
                }
                if failures == 0 || open {
                    sleep(PROBE_EVERY).await;
                }
            }
        });
    }

    /// Fails while the server is down.
    pub fn check(&self) -> Result<()> {
        if *self.open.borrow() || self.is_barred() { Err(Error::Down(self.server)) } else { Ok(()) }
    }

    /// Waits until the probe finds that the server is down.
    pub async fn opened(&self) {
        // The sender is part of `self`, so the wait cannot fail.
        let _ = self.open.subscribe().wait_for(|open| *open).await;
    }

    /// Runs a call, unless the server is down or goes down meanwhile.
    pub fn guard<F: Future>(&self, call: F) -> impl Future<Output = Result<F::Output>> {
        // A future that wraps another reserves memory for it twice, and guards are nested. The box keeps the future
        // small.
        let call = Box::pin(call);
        async move {
            self.check()?;
            tokio::select! {
                biased;
                answer = call => Ok(answer),
                () = self.opened() => Err(Error::Down(self.server)),
            }
        }
    }
}
