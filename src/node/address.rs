//! What a node is called.

use std::net::SocketAddr;

/// Returns the name by which an operator knows the node.
pub(super) fn name(address: SocketAddr) -> String {
    match nix::unistd::gethostname() {
        Ok(host) if address.ip().is_unspecified() => format!("{}:{}", host.to_string_lossy(), address.port()),
        _ => address.to_string(),
    }
}

pub fn local_url(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    }
}
