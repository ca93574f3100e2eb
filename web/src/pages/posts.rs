//! Feeds, posts and people.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::people::{Person, User};
use uuid::Uuid;

use crate::failure::{Page, show};
use crate::views::Post;
use crate::visit::{Api, Id, Visit};

#[derive(Template)]
#[template(path = "posts/feed.html")]
struct FeedPage {
    v: Visit,
    tab: &'static str,
    posts: List<Post>,
}

pub(super) async fn feed(v: Visit, Api(api): Api) -> Page {
    let tabs = if v.me.is_some() { ["following", "hot", "new"] } else { ["hot", "new", "following"] };
    let tab = v.choice("tab", &tabs);
    let posts = if tab == "following" { api.get_feed() } else { api.list_posts().with("sort", tab) };
    show(FeedPage { posts: Post::list(&api, v.paged(posts)).await?, tab, v })
}

#[derive(Template)]
#[template(path = "posts/post.html")]
struct PostPage {
    v: Visit,
    post: Post,
    likers: List<Person>,
}

pub(super) async fn post(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let post = Post::read(&api, api.get_post(id)).await?;
    show(PostPage { likers: v.paged(api.list_likers(id)).await.unwrap_or_default(), v, post })
}

#[derive(Template)]
#[template(path = "posts/person.html")]
struct PersonPage {
    v: Visit,
    profile: User,
    tab: &'static str,
    posts: List<Post>,
    people: List<Person>,
}

pub(super) async fn person(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let profile = api.get_user(id).await?;
    let tab = v.choice("tab", &["posts", "followers", "following", "common-follows"]);
    let mut page = PersonPage { v, profile, tab, posts: List::default(), people: List::default() };
    let v = &page.v;
    match tab {
        "followers" => page.people = v.paged(api.list_followers(id)).await?,
        "following" => page.people = v.paged(api.list_following(id)).await?,
        "common-follows" => page.people = v.paged(api.list_common_follows(id)).await?,
        _ if v.is_me(&id) => page.posts = Post::list(&api, v.paged(api.list_my_posts())).await?,
        _ => page.posts = Post::list(&api, v.paged(api.list_posts().with("sort", "new").with("author_id", id))).await?,
    }
    show(page)
}

#[derive(Template)]
#[template(path = "posts/report.html")]
struct ReportPage {
    v: Visit,
    id: Uuid,
}

/// The form for reporting a person. It does not read their profile, which a block would hide.
pub(super) async fn report(v: Visit, Id(id): Id) -> Page {
    v.signed_in()?;
    show(ReportPage { v, id })
}
