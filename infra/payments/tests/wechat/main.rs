//! Plaza's client for WeChat Pay, against the stand-in and against two SDKs that others wrote.
#![allow(clippy::unwrap_used)]

mod bills;
mod callbacks;
mod checkouts;
mod refunds;
mod sdks;
mod signatures;
mod site;
mod splits;
