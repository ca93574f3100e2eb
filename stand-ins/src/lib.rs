//! Stand-ins for paid services, on loopback. They follow each service's published API, and use none of Plaza's code.

pub mod alipay;
pub mod openai;
pub mod stripe;
pub mod wechat;

/// Serves until the runtime ends, and gives its address.
pub async fn serve(router: axum::Router) -> std::io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}
