//! The terms and the privacy policy, and the admin's page that edits them and the operator's details.

use askama::Template;
use plaza_api::queries::site::Policy;
use pulldown_cmark::{CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use crate::drafts::Typed;
use crate::failure::{Failure, Page, show};
use crate::visit::{Api, SiteStaff, Visit};

#[derive(Template)]
#[template(path = "policy.html")]
struct PolicyPage {
    v: Visit,
    name: String,
    policy: Policy,
    html: String,
}

/// Renders the operator's Markdown. HTML in it stays text, and a link can lead only to a page or to an email address.
fn rendered(markdown: &str) -> String {
    let link = |link_type, address: CowStr<'_>| {
        let is_safe = ["/", "#", "http://", "https://", "mailto:"].iter().any(|start| address.starts_with(start));
        let dest_url = if is_safe || link_type == LinkType::Email { address.into_static() } else { "#".into() };
        Event::Start(Tag::Link { link_type, dest_url, title: "".into(), id: "".into() })
    };
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
            link(link_type, dest_url)
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        // The page has its own main heading.
        Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) => Event::Html("<h2>".into()),
        Event::End(TagEnd::Heading(HeadingLevel::H1)) => Event::Html("</h2>".into()),
        // The alignment of a column would be an inline style, which the page's security policy forbids.
        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// The page's path is the policy's name.
pub(super) async fn policy(v: Visit, Api(api): Api) -> Page {
    let name = v.path.trim_start_matches('/').to_owned();
    let policy = v.passing(api.get_policy(name.clone()), &["version"]).await?;
    show(PolicyPage { html: rendered(&policy.body), v, name, policy })
}

#[derive(Template)]
#[template(path = "admin/site.html")]
struct EditPage {
    v: Visit,
    /// The name of each policy, with its present version and text.
    policies: Vec<(&'static str, u32, String)>,
}

pub(super) async fn edit(SiteStaff(mut v): SiteStaff, Api(api): Api) -> Page {
    if !v.is_admin() {
        return Err(Failure::FORBIDDEN);
    }
    // Unlike the footer, this page must show what its visitor has just saved.
    v.info = api.get_site().await?;
    let mut policies = Vec::new();
    for name in ["terms", "privacy"] {
        let present = api.get_policy(name.to_owned()).optional().await?;
        policies.push(present.map_or((name, 0, String::new()), |policy| (name, policy.version, policy.body)));
    }
    show(EditPage { v, policies })
}
