//! Signs requests, and sends them to Alipay's gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use plaza_domain::time::Time;
use plaza_eventsourcing::{Clock, Error};
use reqwest::Url;
use serde_json::Value;

use super::answer::{self, Answer};
use super::trust::{AlipayTrust, Trust};
use crate::keys::PrivateKey;
use crate::pacing::Pacer;
use crate::{Pacing, ProviderError, Urgency, china};

const ANSWER_WITHIN: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(super) type Parameters = BTreeMap<&'static str, String>;

pub(super) struct Client {
    pub url: Url,
    pub app_id: String,
    pub trust: Trust,
    http: reqwest::Client,
    key: PrivateKey,
    clock: Clock,
    pacer: Pacer,
}

/// Makes calls for one account: a merchant's if there is a token, and otherwise the site's own.
pub(super) struct Seller<'a> {
    client: &'a Client,
    token: Option<String>,
    urgency: Urgency,
}

/// Writes a time as the gateway expects it, which is in Beijing time and without an offset.
pub(super) fn format_time(at: Time) -> String {
    china::in_beijing(at).format("%Y-%m-%d %H:%M:%S").to_string()
}

impl Client {
    pub fn new(
        url: &str,
        app_id: String,
        key: PrivateKey,
        trust: AlipayTrust,
        clock: Clock,
        pacing: &Pacing,
    ) -> plaza_eventsourcing::Result<Self> {
        let http = plaza_http::client(url, ANSWER_WITHIN)?;
        let mut url = Url::parse(url).map_err(|error| Error::Unusable(error.to_string()))?;
        // Alipay's examples add `?charset=…` to the address. Every parameter must be signed, and appear only once.
        url.set_query(None);
        let trust = Trust::new(trust, &key.public_key()).map_err(Error::Unusable)?;
        Ok(Self { url, app_id, trust, http, key, clock, pacer: Pacer::start("alipay".to_owned(), pacing) })
    }

    pub fn seller(&self, token: Option<String>, urgency: Urgency) -> Seller<'_> {
        Seller { client: self, token, urgency }
    }

    /// Adds the common parameters and the signature, which covers the sorted parameters before they are escaped.
    pub fn sign(&self, method: &str, content: &Value, at: Time, mut parameters: Parameters) -> Parameters {
        parameters.extend(self.trust.parameters.iter().cloned());
        parameters.extend([
            ("app_id", self.app_id.clone()),
            ("biz_content", content.to_string()),
            ("charset", "utf-8".to_owned()),
            ("format", "json".to_owned()),
            ("method", method.to_owned()),
            ("sign_type", "RSA2".to_owned()),
            ("timestamp", format_time(at)),
            ("version", "1.0".to_owned()),
        ]);
        let pairs = Vec::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value}")));
        parameters.insert("sign", self.key.sign(pairs.join("&").as_bytes()));
        parameters
    }

    pub fn address(&self, parameters: &Parameters) -> Url {
        let mut address = self.url.clone();
        address.query_pairs_mut().extend_pairs(parameters);
        address
    }
}

impl Seller<'_> {
    /// Returns the verified answer to a call that has succeeded.
    pub async fn call(&self, method: &str, content: Value) -> Result<Answer, ProviderError> {
        let client = self.client;
        client.pacer.turn(self.urgency, 0).await?;
        client.pacer.before_sending().await;
        let token = self.token.clone().map(|token| ("app_auth_token", token));
        let parameters = client.sign(method, &content, client.clock.now(), Parameters::from_iter(token));
        // The gateway needs the charset before it reads the body, so the common parameters go in the address.
        let (body, query): (Parameters, Parameters) =
            parameters.into_iter().partition(|(name, _)| *name == "biz_content");
        let request = client.http.post(client.address(&query)).form(&body);
        let response = plaza_http::send(request, MAX_ANSWER_BYTES).await.map_err(ProviderError::Unavailable)?;
        match response.status.as_u16() {
            200 => answer::read(&response.body, method, &client.trust),
            429 => Err(ProviderError::Busy),
            _ => Err(ProviderError::Unavailable(format!("Alipay answered {}", response.status))),
        }
    }
}
