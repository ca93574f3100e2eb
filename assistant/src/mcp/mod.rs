//! The Model Context Protocol: the operator's servers add tools to the guide, and Plaza serves its own to outside agents.

mod client;
mod config;
mod server;

pub use client::Servers;
pub use config::read_config;
pub use server::service;
