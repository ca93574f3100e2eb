//! Chats with the guide.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::chats::{Chat, GuideAnswer, Message, Source, Speaker};

use crate::failure::{Page, show};
use crate::labels::TOOLS;
use crate::visit::{Api, Id, Visit};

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
        self.messages.last().is_some_and(|message| self.answer_in(message).is_none())
    }

    /// Returns the details of the guide's answer, or `None` if the user wrote the message.
    fn answer_in<'a>(&self, message: &'a Message) -> Option<&'a GuideAnswer> {
        match &message.speaker {
            Speaker::Assistant(answer) => Some(answer),
            Speaker::User { .. } => None,
        }
    }

    /// Splits an answer's text at each citation, such as `[1]`, and pairs each piece with the source that it cites.
    /// Links are made only from these sources, never from text that the model wrote.
    fn pieces<'a>(&self, text: &'a str, sources: &'a [Source]) -> Vec<(&'a str, Option<&'a Source>)> {
        let pieces = text.split_inclusive(']').map(|piece| {
            let cited = piece.strip_suffix(']').and_then(|piece| piece.rsplit_once('[')).and_then(|(text, number)| {
                Some((text, Some(sources.iter().find(|source| number.parse() == Ok(source.number))?)))
            });
            cited.unwrap_or((piece, None))
        });
        pieces.collect()
    }

    fn link_to(&self, source: &Source) -> Option<String> {
        let pages = match source.r#type.as_str() {
            "review" => "post",
            kind @ ("place" | "voucher" | "challenge" | "order") => kind,
            _ => return None,
        };
        Some(format!("/{pages}s/{}", source.id?))
    }

    /// Returns the tools' translated labels, for the script that shows the guide's progress while it answers.
    fn tool_names(&self) -> serde_json::Value {
        TOOLS.iter().map(|(name, ..)| (*name, self.v.tool(name))).collect()
    }
}

pub(super) async fn new_chat(v: Visit, Api(api): Api) -> Page {
    let chats = v.paged(api.list_chats()).optional().await?.unwrap_or_default();
    show(GuidePage { v, chats, chat: None, messages: Vec::new() })
}

pub(super) async fn chat(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let (chats, chat, messages) = futures_util::try_join!(
        v.paged(api.list_chats()).into_future(),
        api.get_chat(id).into_future(),
        api.list_messages(id).all(),
    )?;
    show(GuidePage { v, chats, chat: Some(chat), messages })
}
