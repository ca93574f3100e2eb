use serde_json::Value;

use super::Client;

/// Server-sent events.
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
    /// Its name and its data. `None` at the stream's end.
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

    /// Reads a chat's stream to its end. The deltas, after what was `heard` before, must add up to the answer.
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

    /// Reads deltas until they are as long as this text, which they must be.
    pub async fn hears(&mut self, text: &str) {
        let mut heard = String::new();
        while heard.len() < text.len() {
            heard += self.next_of("delta").await["text"].as_str().unwrap();
        }
        assert_eq!(heard, text);
    }

    /// The data of the next event with this name.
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
