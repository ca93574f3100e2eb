//! The help pages that every site has, about its own rules.
//!
//! A page's id comes from its place in its file, and sites store the ids of the pages that they have hidden. So add new
//! pages at the end.

use std::sync::LazyLock;

use uuid::Uuid;

use crate::{KnowledgeId, Language};

/// A UUID of version 8, which no other document has.
const FIRST_ID: u128 = 0x0000_0000_0000_8000_8000_0000_0000_0000;

pub struct HelpPage {
    pub id: KnowledgeId,
    pub language: Language,
    pub title: &'static str,
    pub body: &'static str,
}

impl HelpPage {
    /// Returns all pages, in the order of their ids.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<HelpPage>> = LazyLock::new(|| {
            let files = [
                (Language::English, include_str!("help.en.md"), 0x100),
                (Language::Chinese, include_str!("help.zh.md"), 0x200),
            ];
            let pages = files.into_iter().flat_map(|(language, file, first)| {
                let sections = file.split("# ").filter_map(|section| section.split_once('\n'));
                sections.zip(FIRST_ID + first..).map(move |((title, body), id)| HelpPage {
                    id: Uuid::from_u128(id).into(),
                    language,
                    title,
                    body: body.trim(),
                })
            });
            pages.collect()
        });
        &ALL
    }

    pub fn get(id: Uuid) -> Option<&'static Self> {
        Self::all().iter().find(|page| page.id.0 == id)
    }
}
