//! The cryptography under every TLS connection.

/// Chooses the crypto provider for rustls. A build with KurrentDB has two providers, and rustls does not choose between
/// them.
pub fn choose_provider() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but sqlx and NATS are built on it already")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
