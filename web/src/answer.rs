//! Turns the text of the guide's answer into HTML.
//!
//! A model can be swayed by what it reads. So its text never becomes a link, a picture or HTML of its own. Only the
//! citation of a source that a tool has found becomes a link.

use askama::filters::{Html, escape};
use plaza_api::queries::chats::Source;
use plaza_domain::chat::citations;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};

/// Returns the address of a source's page, if it has one.
pub(crate) fn link_to(source: &Source) -> Option<String> {
    let pages = match source.r#type.as_str() {
        "knowledge" => return Some(format!("/help/{}", source.id?)),
        "review" => "post",
        kind @ ("place" | "voucher" | "challenge" | "order") => kind,
        _ => return None,
    };
    Some(format!("/{pages}s/{}", source.id?))
}

fn escaped(text: &str) -> String {
    let Ok(escaped) = escape(text, Html);
    escaped.to_string()
}

/// Escapes plain text, and links each citation in it, such as `[1]`, `[1, 2]` or `【1】`.
pub(crate) fn from_text(text: &str, sources: &[Source]) -> String {
    let citation =
        |number: u32| match sources.iter().find(|source| source.number == number).map(|it| (link_to(it), &it.title)) {
            Some((Some(href), title)) => {
                format!(r#"<a class="cite" href="{href}" aria-label="[{number}] {}">[{number}]</a>"#, escaped(title))
            }
            Some((None, _)) => format!(r#"<span class="cite quiet">[{number}]</span>"#),
            None => format!("[{number}]"),
        };
    citations(text).map(|(text, cited)| escaped(text) + &String::from_iter(cited.into_iter().map(citation))).collect()
}

/// Renders Markdown. The address of a link or a picture is shown as text.
pub(crate) fn from_markdown(markdown: &str, sources: &[Source]) -> String {
    // Without the backslash, `[1]: Tea` would define a link, and `[1](good)` would be one.
    let guarded =
        ('0'..='9').fold(markdown.to_owned(), |text, digit| text.replace(&format!("[{digit}"), &format!("\\[{digit}")));
    let mut addresses = Vec::new();
    let harmless = Parser::new_ext(&guarded, Options::ENABLE_TABLES).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. }) => {
            let is_own_text = matches!(link_type, LinkType::Autolink | LinkType::Email);
            addresses.push(if is_own_text { String::new() } else { format!(" ({dest_url})") });
            Event::Text("".into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => Event::Text(addresses.pop().unwrap_or_default().into()),
        // The page has its own headings.
        Event::Start(Tag::Heading { .. }) => Event::Html("<p><b>".into()),
        Event::End(TagEnd::Heading(_)) => Event::Html("</b></p>".into()),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        // The alignment of a column would be an inline style, which the page's security policy forbids.
        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
        Event::SoftBreak => Event::HardBreak,
        Event::Code(code) => Event::Code(code.replace("\\[", "[").into()),
        other => other,
    });
    let linked = TextMergeStream::new(harmless).map(|event| match event {
        Event::Text(text) => Event::InlineHtml(from_text(&text.replace("\\[", "["), sources).into()),
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, linked);
    html
}
