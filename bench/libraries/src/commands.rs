//! Measures commands a second.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::library::{ACCOUNTS, Bank, Library, Mode, Outcome, Request, Teller, account_id};
use crate::report::Measured;
use crate::server::{Database, Server};

const PLAZA_CLIENTS: &[u32] = &[1, 4, 16, 64, 256, 1024];
/// A rival needs a connection for each command, so further clients would only wait for its pool.
const RIVAL_CLIENTS: &[u32] = &[1, 4, 16, 64, 256];
const MAX_CONNECTIONS: u32 = 64;
const WARM_UP_STEP: Duration = Duration::from_millis(100);
const MAX_WARM_UP_STEPS: usize = 10;
const WARM_UP_COMMANDS_PER_CONNECTION: usize = 10;
const DEPOSIT: u32 = 3;
const WITHDRAWAL: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// All commands go to one account.
    Hot,
    /// The commands go to all accounts in turn.
    Spread,
}

/// What the clients know. It is the reference against which the library's log is checked.
struct Ledger {
    /// These are the acknowledged balances, less the withdrawals that are under way.
    balances: Vec<AtomicI64>,
    next_account: AtomicUsize,
    acknowledged: AtomicUsize,
    is_stopping: AtomicBool,
}

impl Ledger {
    /// Waits until new connections have prepared their statements and filled their caches.
    async fn warm_up(&self, connections: u32) {
        let enough = self.acknowledged.load(Relaxed) + connections as usize * WARM_UP_COMMANDS_PER_CONNECTION;
        for _ in 0..MAX_WARM_UP_STEPS {
            sleep(WARM_UP_STEP).await;
            if self.acknowledged.load(Relaxed) >= enough {
                return;
            }
        }
    }

    /// Sends one command after another until the run stops. A command that fails is retried at once.
    async fn act_as_client(self: Arc<Self>, teller: Arc<dyn Teller>, workload: Workload) -> Result<()> {
        while !self.is_stopping.load(Relaxed) {
            let number = match workload {
                Workload::Hot => 0,
                Workload::Spread => self.next_account.fetch_add(1, Relaxed) % ACCOUNTS,
            };
            // A client withdraws only acknowledged money, so each command can succeed. disintegrate may still refuse
            // one, because its reads lag behind while another write is under way.
            let balance = &self.balances[number];
            let reserve = |balance: i64| Some(balance - i64::from(WITHDRAWAL)).filter(|rest| *rest >= 0);
            let is_withdrawal = balance.fetch_update(Relaxed, Relaxed, reserve).is_ok();
            let request = if is_withdrawal { Request::Withdraw(WITHDRAWAL) } else { Request::Deposit(DEPOSIT) };

            let mut outcome = Outcome::Conflict;
            while outcome != Outcome::Committed && !self.is_stopping.load(Relaxed) {
                outcome = teller.attempt(account_id(number), request).await?;
            }
            let is_committed = outcome == Outcome::Committed;
            if is_committed && !is_withdrawal {
                balance.fetch_add(DEPOSIT.into(), Relaxed);
            } else if !is_committed && is_withdrawal {
                balance.fetch_add(WITHDRAWAL.into(), Relaxed);
            }
            self.acknowledged.fetch_add(is_committed.into(), Relaxed);
        }
        Ok(())
    }
}

/// A library in one mode, with a database in which all accounts are open.
pub struct Contender {
    mode: Mode,
    database: Database,
    bank: Box<dyn Bank>,
    ledger: Arc<Ledger>,
}

impl Contender {
    pub async fn create(server: &mut Server, mode: Mode) -> Result<Self> {
        eprintln!("Opening the accounts: {}, {}", mode.library().name(), mode.name());
        let database = server.create_database().await?;
        let bank = mode.start(&database).await?;
        bank.open_accounts().await?;
        let teller = bank.connect(1).await?;
        let overdraft = teller.attempt(account_id(0), Request::Withdraw(1)).await?;
        ensure!(overdraft == Outcome::Refused, "{} did not refuse an overdraft", mode.library().name());

        let ledger = Ledger {
            balances: (0..ACCOUNTS).map(|_| AtomicI64::new(0)).collect(),
            next_account: AtomicUsize::new(0),
            acknowledged: AtomicUsize::new(0),
            is_stopping: AtomicBool::new(false),
        };
        Ok(Self { mode, database, bank, ledger: Arc::new(ledger) })
    }

    fn setting(&self, clients: u32) -> String {
        format!("{}, {clients} at once", self.mode.name())
    }

    /// Returns the acknowledged commands a second, after checking that the log holds what was acknowledged.
    async fn run(&self, workload: Workload, clients: u32, duration: Duration) -> Result<f64> {
        let library = self.mode.library();
        let label = format!("{workload:?}: {}, {}", library.name(), self.setting(clients));
        self.database.execute("VACUUM ANALYZE").await?;
        let connections = clients.min(MAX_CONNECTIONS);
        let teller = self.bank.connect(connections).await?;
        self.ledger.is_stopping.store(false, Relaxed);
        let tasks: JoinSet<_> =
            (0..clients).map(|_| self.ledger.clone().act_as_client(teller.clone(), workload)).collect();

        self.ledger.warm_up(connections).await;
        let started = Instant::now();
        let before = self.ledger.acknowledged.load(Relaxed);
        sleep(duration).await;
        let rate = (self.ledger.acknowledged.load(Relaxed) - before) as f64 / started.elapsed().as_secs_f64();
        self.ledger.is_stopping.store(true, Relaxed);
        tasks.join_all().await.into_iter().collect::<Result<()>>().context(label.clone())?;

        let balances = self.ledger.balances.iter().map(|balance| balance.load(Relaxed));
        let expected = (0..ACCOUNTS).map(account_id).zip(balances).collect();
        self.database.check_balances(library.balances_in_log(), &expected).await.context(label.clone())?;
        eprintln!("{label}: {rate:.0} commands a second");
        Ok(rate)
    }
}

struct Trial<'a> {
    contender: &'a Contender,
    clients: u32,
    rate: f64,
}

/// Tries each mode of the library with more and more clients, until the rate falls below half of that mode's best.
async fn best_trial(
    contenders: &[Contender],
    library: Library,
    workload: Workload,
    duration: Duration,
) -> Result<Trial<'_>> {
    let client_counts = if library == Library::Plaza { PLAZA_CLIENTS } else { RIVAL_CLIENTS };
    let mut trials = Vec::new();
    for contender in contenders.iter().filter(|contender| contender.mode.library() == library) {
        let mut best_rate: f64 = 0.0;
        for &clients in client_counts {
            let rate = contender.run(workload, clients, duration).await?;
            trials.push(Trial { contender, clients, rate });
            best_rate = best_rate.max(rate);
            if rate < best_rate / 2.0 {
                break;
            }
        }
    }
    trials.into_iter().max_by(|left, right| left.rate.total_cmp(&right.rate)).context("the library has no mode")
}

/// Finds each library's best setting, and then lets the libraries take turns at those settings.
pub async fn measure(
    contenders: &[Contender],
    workload: Workload,
    rounds: u8,
    duration: Duration,
) -> Result<Vec<Measured>> {
    let mut winners = Vec::new();
    let mut results = Vec::new();
    for library in Library::ALL {
        let best = best_trial(contenders, library, workload, duration / 5).await?;
        results.push(Measured { library, setting: best.contender.setting(best.clients), rates: Vec::new() });
        winners.push(best);
    }
    for round in 1..=rounds {
        eprintln!("Round {round}");
        for (best, result) in winners.iter().zip(&mut results) {
            result.rates.push(best.contender.run(workload, best.clients, duration).await?);
        }
    }
    Ok(results)
}
