//! Clients of payment providers. Each translates between one provider and the payments of an order.

mod alipay;
mod bill;
pub mod china;
#[doc(hidden)]
pub mod fuzzing;
mod gateway;
pub mod keys;
mod method;
mod pacing;
mod provider;
mod providers;
mod sandbox;
mod stripe;
mod wechat;

pub use alipay::{Alipay, AlipaySettings, AlipayTrust};
pub use bill::BillLine;
pub use gateway::Gateway;
pub use method::{Browser, Method};
pub use pacing::{Pacing, Urgency};
pub use provider::{
    Authorizations, Bills, BridgeParameters, CallbackError, Checkout, News, Opened, Payer, PaymentProvider, Prompt,
    ProviderError,
};
pub use providers::Providers;
pub use sandbox::Sandbox;
pub use stripe::{Stripe, StripeSettings};
pub use wechat::{WechatPay, WechatPaySettings};
