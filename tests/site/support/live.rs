use serde_json::Value;

use super::Client;

/// An open stream of server-sent events.
pub struct Live {
    response: reqwest::Response,
    unread: Vec<u8>,
    pub last_id: String,
}

impl Client {
    pub async fn listen(&self, path: &str) -> Live {
        let response = self.request("GET", path, Vec::new()).await.unwrap();
        assert!(response.headers()["content-type"] == "text/event-stream", "{path}: {:?}", response.text().await);
        Live { response, unread: Vec::new(), last_id: String::new() }
    }
}

impl Live {
    /// Returns the next event's name and data, or `None` at the end of the stream.
    pub async fn next(&mut self) -> Option<(String, Value)> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name: &str| event.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
            if let Some(name) = field("event: ") {
                self.last_id = field("id: ").unwrap_or(self.last_id.clone());
                return Some((name, serde_json::from_str(&field("data: ").unwrap()).unwrap()));
            }
        }
    }

    /// Reads a chat's stream to its end and returns the answer. `heard` is the text that was received earlier. Checks
    /// that `heard` and the remaining deltas add up to the answer's text.
    pub async fn answer(&mut self, heard: &str) -> Value {
        let mut heard = heard.to_owned();
        loop {
            let (name, data) = self.next().await.unwrap();
            match name.as_str() {
                "delta" => heard += data["text"].as_str().unwrap(),
                "status" if data["state"] == "restarted" => heard.clear(),
                "status" => {}
                _ => {
                    assert!(
                        name == "done" && (data["text"] == heard || data["ending"] == "stopped"),
                        "{heard}: {data}"
                    );
                    assert_eq!(self.next().await, None);
                    return data;
                }
            }
        }
    }

    /// Reads deltas until their total length reaches that of `text`, and asserts that they add up to `text`.
    pub async fn hears(&mut self, text: &str) {
        let mut heard = String::new();
        while heard.len() < text.len() {
            heard += self.next_of("delta").await["text"].as_str().unwrap();
        }
        assert_eq!(heard, text);
    }

    /// Skips to the next event with this name, and returns its data.
    pub async fn next_of(&mut self, name: &str) -> Value {
        loop {
            if let (found, data) = self.next().await.unwrap()
                && found == name
            {
                return data;
            }
        }
    }
}
