//! Calls to the search server.

use std::time::Duration;

use plaza_eventsourcing::{Error, Result, Timed, shortened};
use plaza_http::Answer;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;
use tokio::sync::Semaphore;

const CONNECT_WITHIN: Duration = Duration::from_secs(1);
const READ_WITHIN: Duration = Duration::from_secs(5);
const WRITE_WITHIN: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 512 << 20;
const SEARCHES_AT_ONCE: usize = 32;

pub(super) struct Client {
    http: reqwest::Client,
    /// The URL may contain a password, so it must not appear in any error.
    url: String,
    searches: Semaphore,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Interrupted(format!("the search server: {}", shortened(error)))
}

/// Sends a request and returns its JSON response. An error status is an error unless it is in `expected`.
async fn send(request: RequestBuilder, expected: &[u16]) -> Result<Value> {
    let Answer { status, body, .. } = plaza_http::send(request, MAX_ANSWER_BYTES).await.map_err(failed)?;
    let json =
        serde_json::from_slice(&body).ok().filter(|_| status.is_success() || expected.contains(&status.as_u16()));
    json.ok_or_else(|| failed(format_args!("{status}: {}", String::from_utf8_lossy(&body))))
}

impl Client {
    pub fn new(url: &str) -> Result<Self> {
        let wrong = || Error::Unusable("it must be an address such as http://127.0.0.1:9200".into());
        let url =
            Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(wrong)?;
        let http =
            plaza_http::builder(WRITE_WITHIN).no_proxy().connect_timeout(CONNECT_WITHIN).build().map_err(failed)?;
        Ok(Self {
            http,
            url: url.as_str().trim_end_matches('/').to_owned(),
            searches: Semaphore::new(SEARCHES_AT_ONCE),
        })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let timeout = if method == Method::GET { READ_WITHIN } else { WRITE_WITHIN };
        self.http.request(method, format!("{}/{path}", self.url)).timeout(timeout)
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        self.call_unless(&[], method, path, body).await
    }

    pub async fn call_unless(
        &self,
        expected: &[u16],
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Value> {
        send(body.iter().fold(self.request(method, path), |request, body| request.json(body)), expected).await
    }

    /// Runs a search. Returns `None` if there is no such index.
    pub async fn search(&self, index: &str, body: Value) -> Result<Option<Value>> {
        let path = format!("{index}/_search?allow_partial_search_results=false");
        let search = async {
            let _turn = self.searches.acquire().await;
            // A switch to a new generation closes the old index a moment before its alias leads to the new one.
            for pause_ms in [20, 100, 400] {
                match self.call(Method::POST, &path, Some(body.clone())).await {
                    Err(_) => tokio::time::sleep(Duration::from_millis(pause_ms)).await,
                    found => return found,
                }
            }
            self.call_unless(&[404], Method::POST, &path, Some(body)).await
        };
        Ok(Some(search.within(READ_WITHIN).await?).filter(|answer| answer["error"].is_null()))
    }

    /// Writes documents in bulk. It is not an error if the index already has a later version of a document.
    pub async fn bulk(&self, alias: &str, lines: String, refresh: bool) -> Result<()> {
        let request =
            self.request(Method::POST, &format!("{alias}/_bulk?require_alias=true&filter_path=items.*.error"));
        let answer = send(request.header(CONTENT_TYPE, "application/x-ndjson").body(lines), &[]).await?;
        let outcomes = answer["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .flat_map(|item| item.values());
        if let Some(outcome) =
            outcomes.into_iter().find(|outcome| outcome["error"]["type"] != "version_conflict_engine_exception")
        {
            return Err(failed(&outcome["error"]));
        }
        if refresh {
            self.call(Method::POST, &format!("{alias}/_refresh"), None).await?;
        }
        Ok(())
    }
}
