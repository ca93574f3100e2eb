//! The HTTP server. It accepts a bounded number of connections, and lets their requests finish when it is told to stop.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::IntoResponse;
use futures_util::future::Either;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use crate::address::Peer;
use crate::other_front_ends::override_method;
use crate::problem::Problem;

/// Further connections wait in the operating system's backlog.
const MAX_CONNECTIONS: usize = 50_000;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// How long a request's headers may take, and also how long a connection may be idle. This is more than the 60 s of
/// common proxies, so that the proxy closes an idle connection first.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const DRAIN_WITHIN: Duration = Duration::from_secs(15);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves requests until `stop` is cancelled. `short_host` is the domain that serves short links directly under `/`.
pub async fn serve(listener: TcpListener, router: Router, short_host: Option<Arc<str>>, stop: CancellationToken) {
    serve_up_to((MAX_CONNECTIONS, HEAD_TIMEOUT), listener, router, short_host, stop).await;
}

async fn serve_up_to(
    (max_connections, patience): (usize, Duration),
    listener: TcpListener,
    router: Router,
    short_host: Option<Arc<str>>,
    stop: CancellationToken,
) {
    let room = Arc::new(Semaphore::new(max_connections));
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(MAX_HEAD_BYTES).writev(false);

    let accept = async {
        while let Ok(permit) = room.clone().acquire_owned().await {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Most likely no file descriptor is free. Trying again at once would be a busy loop.
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            // Without this timeout, a client that stops reading would hold its connection and its unsent answer for
            // ever.
            #[cfg(target_os = "linux")]
            let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(patience));
            let router = router.clone();
            let short_host = short_host.clone();
            let service = service_fn(move |mut request| {
                request.extensions_mut().insert(Peer(peer.ip()));
                short_host.iter().for_each(|host| crate::queries::at_root(&mut request, host));
                match override_method(&mut request) {
                    Ok(()) => Either::Left(router.clone().call(request)),
                    Err(invalid) => Either::Right(std::future::ready(Ok(Problem::from(invalid).into_response()))),
                }
            });
            let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move {
                let _permit = permit;
                connection.await.is_ok()
            });
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    if tokio::time::timeout(DRAIN_WITHIN, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests were still unanswered at shutdown");
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;
    use tokio::time::Instant;

    use super::*;

    const REQUEST: &str = "GET / HTTP/1.1\r\nhost: x\r\n\r\n";

    /// Starts a server without routes, so every request that the server accepts gets a 404.
    fn server(max_connections: usize) -> SocketAddr {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve_up_to(
            (max_connections, HEAD_TIMEOUT),
            listener,
            Router::new(),
            None,
            CancellationToken::new(),
        ));
        address
    }

    async fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    async fn status(stream: &mut TcpStream) -> String {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap());
        }
        String::from_utf8_lossy(&head[9..12]).into_owned()
    }

    #[tokio::test]
    async fn a_head_has_64_kib_and_a_hundred_headers() {
        let address = server(9);
        let of_bytes = |bytes: usize| REQUEST.replace('x', &"x".repeat(bytes + 1 - REQUEST.len()));
        let of_headers = |count: usize| format!("GET / HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(count));

        for (head, expected) in [
            (of_bytes(65_536), "404"),
            (of_bytes(65_537)[..65_536].to_owned(), "431"),
            (of_headers(100), "404"),
            (of_headers(101), "431"),
        ] {
            assert_eq!(status(&mut send(address, &head).await).await, expected, "{} bytes", head.len());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_connection_is_closed_after_75_seconds() {
        let started = Instant::now();

        let read = send(server(1), "").await.read(&mut [0]).await.unwrap();

        assert_eq!((read, started.elapsed().as_secs()), (0, 75));
    }

    /// The kernel measures this timeout, and a test cannot move the kernel's clock. So the test uses a shorter timeout.
    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_client_that_does_not_read_its_answer_loses_its_connection() {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        let router = Router::new().route("/long", axum::routing::get(async || vec![0_u8; 64 << 20]));
        tokio::spawn(serve_up_to((1, Duration::from_secs(2)), listener, router, None, CancellationToken::new()));

        let mut deaf = send(address, &REQUEST.replacen('/', "/long", 1)).await;
        assert_eq!(status(&mut deaf).await, "200");
        let mut next = send(address, REQUEST).await;

        assert_eq!(tokio::time::timeout(Duration::from_secs(60), status(&mut next)).await.unwrap(), "404");
        assert_eq!(deaf.read_to_end(&mut Vec::new()).await.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    }

    #[tokio::test]
    async fn a_connection_past_the_bound_waits_until_another_closes() {
        let address = server(1);
        let mut first = send(address, "").await;
        let mut second = send(address, REQUEST).await;

        for _ in 0..10 {
            first.write_all(REQUEST.as_bytes()).await.unwrap();
            assert_eq!(status(&mut first).await, "404");
        }
        assert_eq!(second.try_read(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        drop(first);

        assert_eq!(status(&mut second).await, "404");
        assert_eq!(MAX_CONNECTIONS, 50_000);
    }
}
