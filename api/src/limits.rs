//! The rate limits that routes of several features share.

use plaza_limiter::Limit;

/// The limit of every command that has no limit of its own.
pub(crate) const OTHER_COMMANDS: Limit = Limit::new("command", 100, 1);
/// The limit of the commands with which merchants and admins keep places, vouchers and challenges up to date.
pub(crate) const MANAGE: Limit = Limit::new("manage", 1000, 1);
