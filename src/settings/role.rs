//! The parts of Plaza that one node can run.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Role {
    /// All that changes something
    Commands,
    /// GET, HEAD and /mcp
    Queries,
    /// The relay, projections and reactors
    Workers,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Commands, Self::Queries, Self::Workers];
}
