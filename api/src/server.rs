//! Accepts connections, up to a bound, and lets their requests finish when it is told to stop.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use crate::address::Peer;

/// Further connections wait in the system's backlog.
const MAX_CONNECTIONS: usize = 50_000;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// Also how long a connection may lie idle. It is above the 60 s of the usual proxies, so that they close first.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const DRAIN_WITHIN: Duration = Duration::from_secs(15);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// `short_host` is the domain at whose root codes are served.
pub async fn serve(listener: TcpListener, router: Router, short_host: Option<Arc<str>>, stop: CancellationToken) {
    let (room, connections) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES).writev(false);

    let accept = async {
        while let Ok(permit) = room.clone().acquire_owned().await {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Most likely no file descriptor is free, and asking again at once would spin.
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            // A client that stops reading would otherwise keep its connection, and its answer, for ever.
            #[cfg(target_os = "linux")]
            let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(HEAD_TIMEOUT));
            let (router, short_host) = (router.clone(), short_host.clone());
            let service = service_fn(move |mut request| {
                request.extensions_mut().insert(Peer(peer.ip()));
                short_host.iter().for_each(|host| crate::queries::at_root(&mut request, host));
                router.clone().call(request)
            });
            let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move { (connection.await.is_ok(), permit).0 });
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    if tokio::time::timeout(DRAIN_WITHIN, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests were still unanswered at shutdown");
    }
}
