//! Chats with the guide, and the documents that it cites.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::chats::{Chat, GuideAnswer, Message, Source, Speaker};
use plaza_api::queries::knowledge::{self, Document};

use crate::answer;
use crate::failure::{Page, show};
use crate::labels::TOOLS;
use crate::visit::{Api, Id, Visit};

#[derive(Template)]
#[template(path = "guide.html")]
struct GuidePage {
    v: Visit,
    chats: List<Chat>,
    chat: Option<Chat>,
    /// Oldest first.
    messages: Vec<Message>,
    /// The cursor of the messages before those that are shown.
    earlier: Option<String>,
}

impl GuidePage {
    fn is_waiting(&self) -> bool {
        self.v.is("before", "") && self.messages.last().is_some_and(|message| self.answer_in(message).is_none())
    }

    /// Returns the details of the guide's answer, or `None` if the user wrote the message.
    fn answer_in<'a>(&self, message: &'a Message) -> Option<&'a GuideAnswer> {
        match &message.speaker {
            Speaker::Assistant(answer) => Some(answer),
            Speaker::User { .. } => None,
        }
    }

    /// Only a model writes Markdown. An answer without one quotes other people's text.
    fn html(&self, text: &str, answer: &GuideAnswer) -> String {
        let render = if answer.ending == "model" { answer::from_markdown } else { answer::from_text };
        render(text, &answer.sources)
    }

    fn link_to(&self, source: &Source) -> Option<String> {
        answer::link_to(source)
    }

    /// Returns the tools' translated labels, for the script that shows the guide's progress while it answers.
    fn tool_names(&self) -> serde_json::Value {
        TOOLS.iter().map(|(name, ..)| (*name, self.v.tool(name))).collect()
    }
}

pub(super) async fn new_chat(v: Visit, Api(api): Api) -> Page {
    let chats = v.paged(api.list_chats()).optional().await?.unwrap_or_default();
    show(GuidePage { v, chats, chat: None, messages: Vec::new(), earlier: None })
}

pub(super) async fn chat(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let (chats, chat, messages) = futures_util::try_join!(
        v.paged(api.list_chats()).into_future(),
        api.get_chat(id).into_future(),
        api.list_messages(id)
            .with("sort", "newest")
            .with("limit", 100)
            .with("cursor", v.parameter("before"))
            .into_future(),
    )?;
    let List { items: mut messages, next: earlier } = messages;
    messages.reverse();
    show(GuidePage { v, chats, chat: Some(chat), messages, earlier })
}

#[derive(Template)]
#[template(path = "help.html")]
struct HelpPage {
    v: Visit,
    document: Document,
}

pub(super) async fn help(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    show(HelpPage { v, document: api.get_document(id).await? })
}

#[derive(Template)]
#[template(path = "help_index.html")]
struct HelpIndex {
    v: Visit,
    pages: Vec<knowledge::HelpPage>,
}

pub(super) async fn help_index(v: Visit, Api(api): Api) -> Page {
    let mut pages = api.list_help().await?.items;
    pages.retain(|page| page.language == v.t("en", "zh"));
    show(HelpIndex { v, pages })
}
