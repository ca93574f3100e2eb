//! Chat completions.

mod completion;

use std::pin::pin;

use futures_util::StreamExt;
use serde_json::{Value, json};

pub(crate) use completion::{Completion, MAX_TEXT_BYTES, Request};

use crate::service::{self, Failure, Service};

const PATH: &str = "chat/completions";

/// A function that receives the whole text so far, each time that the text changes.
pub(crate) type Reader<'a> = &'a (dyn Fn(&str) + Sync);

impl Service {
    /// Asks the model for a streamed answer. If the stream fails, asks once more for the whole answer.
    pub(crate) async fn complete(
        &self,
        messages: &[Value],
        tools: &[Value],
        reader: Reader<'_>,
    ) -> Result<Completion, Failure> {
        let mut body = json!({"model": self.model, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
        if !tools.is_empty() {
            body["tools"] = tools.into();
        }
        match self.stream(&body, reader).await {
            Err(Failure::Status(status)) if [401, 402, 403, 404, 429, 503].contains(&status.as_u16()) => {
                Err(Failure::Status(status))
            }
            Err(error) => {
                tracing::warn!(%error, "the model's stream failed; asking for its whole answer");
                body["stream"] = false.into();
                body.as_object_mut().map(|body| body.remove("stream_options"));
                // Without streaming, the endpoint is silent until the whole answer is ready, so only the turn's time
                // limit applies. But if the stream itself timed out, the retry keeps the short timeout.
                let service = if error == Failure::Silent { self.clone() } else { self.patient() };
                whole(&service.post(PATH, &body).await?.json().await?, reader)
            }
            completed => completed,
        }
    }

    async fn stream(&self, body: &Value, reader: Reader<'_>) -> Result<Completion, Failure> {
        let answer = self.post(PATH, body).await?;
        if answer.is_json() {
            return whole(&answer.json().await?, reader);
        }
        let mut completion = Completion::default();
        let mut events = pin!(answer.events());
        while !completion.is_full() {
            match events.next().await {
                Some(Ok(data)) if data.trim() == "[DONE]" => break,
                Some(Ok(data)) => completion.add(&service::json(data.as_bytes())?, "delta"),
                // The answer is complete, so a stream that breaks now loses only the token counts.
                _ if completion.is_finished => break,
                Some(Err(error)) => return Err(error),
                None => return Err(Failure::Broken("its stream was cut".into())),
            }
            reader(&completion.text);
        }
        Ok(completion)
    }
}

fn whole(answer: &Value, reader: Reader<'_>) -> Result<Completion, Failure> {
    if !answer["choices"][0]["message"].is_object() {
        return Err(Failure::Broken("its answer has no message".into()));
    }
    let mut completion = Completion::default();
    completion.add(answer, "message");
    reader(&completion.text);
    Ok(completion)
}
