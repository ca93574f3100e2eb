//! Plaza as a whole. Each test starts its own Postgres, Redis and NATS.
#![allow(clippy::unwrap_used)]

mod access;
mod accounts;
mod audit;
mod bad_input;
mod engine;
mod events;
mod idempotency;
mod limits;
mod orders;
mod payments;
mod places;
mod process;
mod projections;
mod stream;
mod support;
mod vouchers;
