//! A circuit breaker for one server.
//!
//! A probe of its own opens and closes it, so no user's call is spent on finding out, and a slow query or a wrong
//! command cannot open it. Calls that are under way when it opens are cut short.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::{Error, Namespace, Result, Timed};

const PROBE_EVERY: Duration = Duration::from_millis(250);
const PROBE_WITHIN: Duration = Duration::from_millis(1500);
/// One failure may only mean that the probe's connection was ended.
const FAILURES_TO_OPEN: u32 = 2;

/// Asks a server whether it is there.
pub(crate) trait Probe: Send + 'static {
    fn ask(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// After a failure, when the connection may be dead without the system knowing.
    fn reconnect(&mut self) {}
}

#[derive(Clone, Debug)]
pub struct Breaker {
    server: &'static str,
    open: Arc<watch::Sender<bool>>,
    /// Set while the server may belong to another database. It then counts as down.
    barred: Arc<AtomicBool>,
}

impl Breaker {
    /// It stays closed unless it is given a probe.
    pub(crate) fn new(server: &'static str) -> Self {
        Self { server, open: Arc::default(), barred: Arc::default() }
    }

    /// A breaker for another connection to the same server. It is barred whenever this one is.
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

    /// Ends when the server is down.
    pub async fn opened(&self) {
        // The sender is part of `self`, so the wait cannot fail.
        let _ = self.open.subscribe().wait_for(|open| *open).await;
    }

    /// Runs a call, unless the server is down or goes down meanwhile.
    pub fn guard<F: Future>(&self, call: F) -> impl Future<Output = Result<F::Output>> {
        // A future that wraps another has room for it twice, and guards nest.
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
