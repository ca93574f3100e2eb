//! Text that a person wrote. It is only ever stored encrypted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::UserId;

/// Encrypted under its writer's key, which stands beside the log and goes when they leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Encrypted {
    /// The writer.
    pub key_id: UserId,
    /// `ChaCha20-Poly1305`.
    pub alg: String,
    /// In base64url without padding, as is `ciphertext`.
    pub nonce: String,
    pub ciphertext: String,
}
