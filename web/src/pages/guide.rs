//! Chats with the guide.

use askama::Template;
use plaza_domain::time::Time;
use serde::Deserialize;
use uuid::Uuid;

use crate::failure::{Page, show};
use crate::labels::TOOLS;
use crate::views::List;
use crate::visit::{Id, Visit};

#[derive(Deserialize)]
struct Chat {
    id: Uuid,
    title: Option<String>,
    updated_at: Time,
}

#[derive(Deserialize)]
struct Source {
    number: u32,
    #[serde(rename = "type")]
    kind: String,
    id: Option<Uuid>,
    title: String,
}

impl Source {
    fn link(&self) -> Option<String> {
        let pages = match self.kind.as_str() {
            "review" => "post",
            kind @ ("place" | "voucher" | "challenge" | "order") => kind,
            _ => return None,
        };
        Some(format!("/{pages}s/{}", self.id?))
    }
}

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    duration_ms: i64,
    failed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: String,
    text: String,
    ending: String,
    sources: Vec<Source>,
    tool_calls: Vec<ToolCall>,
}

impl Message {
    /// Its text, cut at each citation. Only a source can become a link, never what a model wrote.
    fn pieces(&self) -> Vec<(&str, Option<&Source>)> {
        let pieces = self.text.split_inclusive(']').map(|piece| {
            let cited = piece.strip_suffix(']').and_then(|piece| piece.rsplit_once('[')).and_then(|(text, number)| {
                Some((text, Some(self.sources.iter().find(|source| number.parse() == Ok(source.number))?)))
            });
            cited.unwrap_or((piece, None))
        });
        pieces.collect()
    }
}

#[derive(Template)]
#[template(path = "guide.html")]
struct GuidePage {
    v: Visit,
    chats: List<Chat>,
    chat: Option<Chat>,
    messages: Vec<Message>,
}

impl GuidePage {
    fn is_waiting(&self) -> bool {
        self.messages.last().is_some_and(|message| message.role == "user")
    }

    /// For the script, which shows a turn as it happens.
    fn tool_names(&self) -> serde_json::Value {
        TOOLS.iter().map(|(name, ..)| (*name, self.v.tool(name))).collect()
    }
}

pub(super) async fn new_chat(v: Visit) -> Page {
    let chats = v.api.find(v.passing("/v1/chats", &["cursor"])).await?.unwrap_or_default();
    show(GuidePage { v, chats, chat: None, messages: Vec::new() })
}

pub(super) async fn chat(v: Visit, Id(id): Id) -> Page {
    let (chats, chat, messages) = futures_util::try_join!(
        v.api.get(v.passing("/v1/chats", &["cursor"])),
        v.api.get(format!("/v1/chats/{id}")),
        v.api.all(format!("/v1/chats/{id}/messages")),
    )?;
    show(GuidePage { v, chats, chat, messages })
}
