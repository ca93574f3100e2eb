use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use serde_json::Value;

use super::eventually;

/// A mock HTTP server on the loopback interface, which records the requests that it receives.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    answer: Arc<Mutex<Answering>>,
}

/// The function that makes the mock's responses. If it returns `None`, the request never gets a response.
type Answering = Box<dyn Fn(&Call) -> Option<Response> + Send>;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Endpoint {
    /// Starts the server. It responds with 200 until [`Self::answer`] sets another response.
    pub async fn start() -> Self {
        let answer: Answering = Box::new(|_| Some(().into_response()));
        let endpoint = Self { url: String::new(), calls: Arc::default(), answer: Arc::new(Mutex::new(answer)) };
        let own = endpoint.clone();
        let router = axum::Router::new().fallback(async move |method, uri, headers, body| {
            let call = Call { method, uri, headers, body };
            let answer = own.answer.lock().unwrap()(&call);
            own.calls.lock().unwrap().push(call);
            let Some(answer) = answer else { return std::future::pending().await };
            answer
        });
        Self { url: plaza_stand_ins::serve(router).await.unwrap(), ..endpoint }
    }

    pub fn answer<R: IntoResponse>(&self, with: impl Fn(&Call) -> Option<R> + Send + 'static) {
        *self.answer.lock().unwrap() = Box::new(move |call| with(call).map(R::into_response));
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// Waits for the request with this number, counting from 1, and returns that request.
    pub async fn call(&self, number: usize) -> Call {
        eventually(&format!("call {number} has come"), async || self.calls().len() >= number).await;
        self.calls().remove(number - 1)
    }
}

impl Call {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// Computes a signature as the Standard Webhooks specification defines it.
    pub fn signature(secret: &str, id: &str, timestamp: &str, body: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap());
        format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes())))
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        let expected = Self::signature(secret, self.header("webhook-id"), self.header("webhook-timestamp"), &self.body);
        self.header("webhook-signature").split(' ').any(|signature| signature == expected)
    }
}
