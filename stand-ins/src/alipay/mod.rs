//! Alipay's gateway in version 2: page payments, refunds, splits and bills, with keys or with certificates. It sends no
//! notification by itself; a test signs each one and delivers it as late, as often or as seldom as it likes.

mod account;
mod bill;
mod cashier;
mod gateway;
mod methods;
mod signing;
mod splits;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::routing::{get, post};
use tokio::sync::oneshot;

pub use self::account::{Account, Balance, Refund, Trade};
pub use self::signing::Notification;

pub const APP_ID: &str = "2021000000000001";
/// The PID of the site's own account.
pub const SELLER_ID: &str = "2088000000000001";

/// Befalls the next call of a method.
#[derive(Debug)]
pub enum Mishap {
    RateLimited,
    /// It is answered with a system error, and not carried out.
    Failed,
    /// It is answered with a system error, though it is carried out.
    DoneButFailed,
    /// It is carried out, that is reported here, and no answer comes.
    DoneButSilent(oneshot::Sender<()>),
    /// It is refused with this code, such as `ACQ.BUYER_NOT_EXIST`.
    Refused(&'static str),
    /// It is carried out, and the answer has no signature.
    Unsigned,
    /// It is carried out, and the answer is changed after it was signed.
    Tampered,
    /// It is carried out, and the answer is in GBK.
    InGbk,
}

pub struct Alipay {
    now: Box<dyn Fn() -> i64 + Send + Sync>,
    account: Mutex<Account>,
    mishaps: Mutex<VecDeque<(&'static str, Mishap)>>,
}

/// Returns the path of one of the tests' keys or certificates, such as `merchant-key.pem` or `alipay-cert.pem`.
pub fn key_file(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("keys").join(name)
}

impl Alipay {
    /// `now` is in seconds since 1970. The address that is returned is the gateway's, and ends with `gateway.do`.
    pub async fn start(now: impl Fn() -> i64 + Send + Sync + 'static) -> std::io::Result<(Arc<Self>, String)> {
        let alipay = Arc::new(Self { now: Box::new(now), account: Mutex::default(), mishaps: Mutex::default() });
        let router = axum::Router::new()
            .route("/gateway.do", get(cashier::show).post(gateway::answer))
            .route("/pay/{number}", post(cashier::pay))
            .route("/bills/{index}", get(bill::download));
        let url = crate::serve(router.with_state(alipay.clone())).await?;
        alipay.account().url.clone_from(&url);
        Ok((alipay, format!("{url}/gateway.do")))
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        let mut account = self.account.lock().unwrap_or_else(PoisonError::into_inner);
        account.move_to((self.now)());
        account
    }

    /// For a method whose name ends so.
    pub fn befall(&self, method: &'static str, mishap: Mishap) {
        self.mishaps.lock().unwrap_or_else(PoisonError::into_inner).push_back((method, mishap));
    }

    fn take_mishap(&self, method: &str) -> Option<Mishap> {
        let mut mishaps = self.mishaps.lock().unwrap_or_else(PoisonError::into_inner);
        let index = mishaps.iter().position(|(ending, _)| method.ends_with(ending))?;
        mishaps.remove(index).map(|(_, mishap)| mishap)
    }

    /// Opens a checkout's address as a buyer does, which creates the trade. Returns its number, or Alipay's error code.
    pub fn open(&self, address: &str) -> Result<String, &'static str> {
        let (_, query) = address.split_once('?').unwrap_or_default();
        let account = &mut self.account();
        let request = gateway::Request::read(query, "", account)?;
        cashier::create_trade(account, &request)
    }

    /// Opens a checkout's address and pays.
    pub fn pay(&self, address: &str) -> Result<Notification, &'static str> {
        let number = self.open(address)?;
        self.account().pay(&number)
    }
}
