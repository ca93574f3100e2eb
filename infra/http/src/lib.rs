//! Calls to outside services. Each has a timeout, follows no redirect, and reads a bounded answer.

use std::time::Duration;

use plaza_eventsourcing::{Error, Result};
use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, Url};

const CONNECT_WITHIN: Duration = Duration::from_secs(5);

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The response's body, cut off at the size limit.
    pub body: Vec<u8>,
}

pub fn builder(timeout: Duration) -> ClientBuilder {
    let builder = Client::builder().user_agent(concat!("Plaza/", env!("CARGO_PKG_VERSION")));
    builder.connect_timeout(CONNECT_WITHIN).timeout(timeout).redirect(reqwest::redirect::Policy::none())
}

/// Returns a client for a service that the operator has configured. Only HTTPS goes through the system's proxy.
pub fn client(url: &str, timeout: Duration) -> Result<Client> {
    let builder = match Url::parse(url).as_ref().map(Url::scheme) {
        Ok("https") => builder(timeout),
        Ok("http") => builder(timeout).no_proxy().tls_certs_only([]),
        _ => return Err(Error::Unusable("it must be an address that begins with https:// or http://".into())),
    };
    builder.build().map_err(|error| Error::Unusable(cause(error)))
}

/// Sends a request, and reads at most `max_bytes` of the body. An error does not contain the URL, which may hold a
/// secret.
pub async fn send(request: RequestBuilder, max_bytes: usize) -> Result<Answer, String> {
    let mut response = request.send().await.map_err(cause)?;
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = response.chunk().await.map_err(cause)?
    {
        body.extend_from_slice(&chunk[..chunk.len().min(max_bytes - body.len())]);
    }
    Ok(Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    if error.is_timeout() {
        return "it did not answer in time".into();
    }
    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .last()
        .unwrap_or(&error)
        .to_string()
}
