//! Feeds, posts and people.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::people::{Person, User};
use uuid::Uuid;

use crate::failure::{Page, go, show};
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
    /// `None` if they cannot be read, or if the post is itself a comment.
    comments: Option<List<Post>>,
    /// The comment that a link has led to, if it is not among `comments`.
    linked: Option<Post>,
}

impl PostPage {
    fn is_linked(&self, comment: &Post) -> bool {
        self.v.is("comment", &comment.id.to_string()) && self.v.is("after", "")
    }
}

pub(super) async fn post(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let post = Post::read(&api, api.get_post(id)).await?;
    if let Some(parent) = post.parent_id {
        // Its author and the moderators can still open a comment whose post they cannot see.
        return match api.get_post(parent).optional().await? {
            Some(_) => go(&format!("/posts/{parent}?comment={id}#linked")),
            None => show(PostPage { v, post, likers: List::default(), comments: None, linked: None }),
        };
    }
    let (likers, comments) = futures_util::join!(
        v.paged(api.list_likers(id)).into_future(),
        api.list_comments(id).with("cursor", v.parameter("after")).into_future(),
    );
    let comments = comments.ok().map(|comments| comments.map(Post::alone));
    let is_listed = |id: &Uuid| comments.iter().flat_map(|list| &list.items).any(|comment| comment.id == *id);
    let linked = match v.parameter("comment").parse().ok().filter(|comment| !is_listed(comment)) {
        Some(comment) => api.get_post(comment).await.ok().filter(|comment| comment.parent_id == Some(id)),
        None => None,
    };
    show(PostPage { v, post, likers: likers.unwrap_or_default(), comments, linked: linked.map(Post::alone) })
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
