//! The Alipay client against its stand-in, and both of them against Alipay's own SDKs.
#![allow(clippy::unwrap_used)]

mod bills;
mod checkouts;
mod keys;
mod notifications;
mod refunds;
mod sdks;
mod shop;
mod splits;
