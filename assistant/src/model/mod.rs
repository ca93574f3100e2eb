//! Chat completions.

mod completion;

use serde_json::{Value, json};

pub(crate) use completion::{Completion, MAX_TEXT_BYTES, Request};

use crate::service::{self, Failure, Service};

const PATH: &str = "chat/completions";

/// Is shown the whole text so far, each time that it changes.
pub(crate) type Reader<'a> = &'a (dyn Fn(&str) + Sync);

impl Service {
    /// As a stream, and if that fails, once more as a whole.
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
                // A whole answer is silent until it is finished, so only the turn's time bounds it, unless it hangs already.
                let service = if error == Failure::Silent { self.clone() } else { self.patient() };
                whole(&service.post(PATH, &body).await?.json().await?, reader)
            }
            completed => completed,
        }
    }

    async fn stream(&self, body: &Value, reader: Reader<'_>) -> Result<Completion, Failure> {
        let mut answer = self.post(PATH, body).await?;
        if answer.is_json() {
            return whole(&answer.json().await?, reader);
        }
        let mut completion = Completion::default();
        let mut unread = Vec::new();
        loop {
            let known = unread.len();
            let goes_on = answer.read(&mut unread).await;
            let lines_end = match goes_on {
                Ok(true) => unread[known..].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| known + end + 1),
                // Only the count of tokens was still to come.
                Err(_) if completion.is_finished => return Ok(completion),
                Ok(false) => unread.len(),
                Err(error) => return Err(error),
            };
            for line in unread[..lines_end].split(|byte| *byte == b'\n') {
                match line.strip_prefix(b"data:").map(<[u8]>::trim_ascii) {
                    Some(b"[DONE]") => return Ok(completion),
                    Some(data) if !data.is_empty() => completion.add(&service::json(data)?, "delta"),
                    _ => continue,
                }
                reader(&completion.text);
            }
            unread.drain(..lines_end);
            if completion.is_full() || (completion.is_finished && goes_on != Ok(true)) {
                return Ok(completion);
            } else if goes_on != Ok(true) {
                return Err(Failure::Broken("its stream was cut".into()));
            }
        }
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
