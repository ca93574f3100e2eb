//! The wire between one node and one server, which can be cut.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, anyhow};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use url::Url;

#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    Whole,
    /// Nothing gets through until it is whole again, and neither side is told.
    Stalled,
    /// Connections are closed, and new ones too.
    Broken,
}

pub struct Proxy {
    /// The server's URL, with the proxy's port.
    pub url: String,
    pub wire: watch::Sender<Wire>,
}

impl Proxy {
    pub async fn start(server_url: &str) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let mut url = Url::parse(server_url)?;
        let port = url.port().context("the server's URL has no port")?;
        url.set_port(Some(listener.local_addr()?.port())).map_err(|()| anyhow!("the URL takes no port"))?;
        let (wire, state) = watch::channel(Wire::Whole);
        tokio::spawn(async move {
            while let Ok((node, _)) = listener.accept().await {
                tokio::spawn(connect(node, port, state.clone()));
            }
        });
        Ok(Self { url: url.into(), wire })
    }
}

async fn connect(node: TcpStream, port: u16, mut wire: watch::Receiver<Wire>) -> Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    node.set_nodelay(true).and(server.set_nodelay(true))?;
    let (from_node, to_node) = node.into_split();
    let (from_server, to_server) = server.into_split();
    tokio::select! {
        ended = pass(from_node, to_server, wire.clone()) => ended,
        ended = pass(from_server, to_node, wire.clone()) => ended,
        _ = wire.wait_for(|wire| *wire == Wire::Broken) => Ok(()),
    }
}

/// In small pieces, so that a stall can come in the middle of a message.
async fn pass(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut wire: watch::Receiver<Wire>) -> Result<()> {
    let mut buffer = vec![0; 32 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        wire.wait_for(|wire| *wire == Wire::Whole).await?;
        match read? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
