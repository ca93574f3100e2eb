//! Plaza's command line, settings and wiring. The library exists for the binary and its tests; it is not an API.

mod backup;
pub mod cli;
mod demo;
mod doctor;
pub mod features;
pub mod node;
pub mod schema;
pub mod settings;
mod telemetry;
pub mod tls;
