//! Sends an SMS through any service that takes one HTTP request. The operator gives a template for the request.

use async_trait::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plaza_eventsourcing::Error;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use super::{MAX_ANSWER_BYTES, Message, Purpose, SEND_WITHIN, SendError, Sms, not_sent};

pub struct TemplateSms {
    http: reqwest::Client,
    url: String,
    headers: HeaderMap,
    body: Option<String>,
    expected: String,
}

fn is_json(body: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(body).is_ok()
}

fn in_url(value: &str) -> String {
    utf8_percent_encode(value, NON_ALPHANUMERIC).to_string()
}

fn in_json(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

impl TemplateSms {
    /// `headers` has one `Name: value` on each line, or separated by `|`. A response counts as a success only if its
    /// body contains `expected`.
    pub fn new(
        url: String,
        headers: &str,
        body: Option<String>,
        expected: String,
    ) -> plaza_eventsourcing::Result<Self> {
        let wrong = |reason: &str| Err(Error::Unusable(reason.to_owned()));
        let has = |names: [&str; 2]| {
            names.iter().any(|name| url.contains(name) || body.as_ref().is_some_and(|body| body.contains(name)))
        };
        if !has(["{phone}", "{national}"]) || !has(["{code}", "{text}"]) {
            return wrong("the address or the body must have {phone} or {national}, and {code} or {text}");
        }
        let kind = match &body {
            Some(body) if is_json(body) => Some("application/json"),
            Some(body) if body.trim_start().starts_with(['{', '[']) => {
                return wrong("the body is not JSON; put each placeholder inside quotes");
            }
            Some(_) => Some("application/x-www-form-urlencoded"),
            None => None,
        };
        let mut all = HeaderMap::from_iter(kind.map(|kind| (CONTENT_TYPE, HeaderValue::from_static(kind))));
        for line in headers.split(['\n', '|']).map(str::trim).filter(|line| !line.is_empty()) {
            let header = line
                .split_once(':')
                .and_then(|(name, value)| name.trim().parse::<HeaderName>().ok().zip(value.trim().parse().ok()));
            let Some((name, value)) = header else {
                return wrong("each header must be like Authorization: Bearer SECRET");
            };
            all.insert(name, value);
        }
        Ok(Self { http: plaza_http::client(&url, SEND_WITHIN)?, url, headers: all, body, expected })
    }
}

#[async_trait]
impl Sms for TemplateSms {
    fn can_send(&self, purpose: Purpose) -> bool {
        purpose == Purpose::Code || self.body.iter().chain([&self.url]).any(|template| template.contains("{text}"))
    }

    async fn send(
        &self,
        Message { phone, national, calling_code, code, text, .. }: Message<'_>,
    ) -> Result<(), SendError> {
        // The text comes last, so that nothing in it is taken for a placeholder.
        let values = [
            ("{phone}", phone),
            ("{national}", national),
            ("{calling_code}", &calling_code.to_string()),
            ("{code}", code),
            ("{text}", text),
        ];
        let fill = |template: &str, escape: fn(&str) -> String| {
            values.iter().fold(template.to_owned(), |filled, (name, value)| filled.replace(name, &escape(value)))
        };
        let request = match &self.body {
            Some(body) => {
                self.http.post(fill(&self.url, in_url)).body(fill(body, if is_json(body) { in_json } else { in_url }))
            }
            None => self.http.get(fill(&self.url, in_url)),
        };
        match plaza_http::send(request.headers(self.headers.clone()), MAX_ANSWER_BYTES).await.map_err(not_sent)? {
            answer if !answer.status.is_success() => Err(not_sent(format_args!("it answered {}", answer.status))),
            answer if !String::from_utf8_lossy(&answer.body).contains(&self.expected) => {
                Err(not_sent("its answer lacks PLAZA_SMS_EXPECT"))
            }
            _ => Ok(()),
        }
    }
}
