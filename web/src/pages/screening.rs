//! The moderators' pages for held texts and for the word list.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::screening::{HeldText, Word};

use crate::failure::{Page, show};
use crate::views::Post;
use crate::visit::{Api, SiteStaff, Visit};

#[derive(Template)]
#[template(path = "admin/holds.html")]
struct HoldsPage {
    v: Visit,
    holds: List<(HeldText, Option<Post>)>,
}

pub(super) async fn holds(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let holds = v.paged(api.list_holds()).await?.map(|mut hold| {
        let post = hold.post.take().map(Post::alone);
        (hold, post)
    });
    show(HoldsPage { v, holds })
}

#[derive(Template)]
#[template(path = "admin/words.html")]
struct WordsPage {
    v: Visit,
    words: List<Word>,
}

pub(super) async fn words(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(WordsPage { words: v.passing(api.list_words().with("limit", 100), &["q", "cursor"]).await?, v })
}
