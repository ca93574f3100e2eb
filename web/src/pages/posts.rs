//! Feeds, posts and people.

use askama::Template;
use serde::Deserialize;

use crate::failure::{Page, show};
use crate::views::{List, Person, Post};
use crate::visit::{Id, Visit};

#[derive(Template)]
#[template(path = "posts/feed.html")]
struct FeedPage {
    v: Visit,
    tab: &'static str,
    posts: List<Post>,
}

pub(super) async fn feed(v: Visit) -> Page {
    let tabs = if v.me.is_some() { ["following", "hot", "new"] } else { ["hot", "new", "following"] };
    let tab = v.choice("tab", &tabs);
    let path = if tab == "following" { "/v1/me/feed".into() } else { format!("/v1/posts?sort={tab}") };
    show(FeedPage { posts: v.api.posts(v.passing(path, &["cursor"])).await?, tab, v })
}

#[derive(Template)]
#[template(path = "posts/post.html")]
struct PostPage {
    v: Visit,
    post: Post,
    likers: List<Person>,
}

pub(super) async fn post(v: Visit, Id(id): Id) -> Page {
    let post: Post = v.api.get(format!("/v1/posts/{id}")).await?;
    let (place, likers) = futures_util::join!(v.api.place(post.place_id), v.api.get(format!("/v1/posts/{id}/likers")));
    show(PostPage { v, post: Post { place, ..post }, likers: likers.unwrap_or_default() })
}

#[derive(Deserialize)]
struct Profile {
    #[serde(flatten)]
    person: Person,
    followers: i64,
    following: i64,
    followed_by_me: bool,
    follows_me: bool,
    suspended: bool,
}

#[derive(Template)]
#[template(path = "posts/person.html")]
struct PersonPage {
    v: Visit,
    profile: Profile,
    tab: &'static str,
    posts: List<Post>,
    people: List<Person>,
}

pub(super) async fn person(v: Visit, Id(id): Id) -> Page {
    let profile = v.api.get(format!("/v1/users/{id}")).await?;
    let tab = v.choice("tab", &["posts", "followers", "following", "common-follows"]);
    let own = if v.is_me(&id) { "/v1/me/posts".into() } else { format!("/v1/posts?sort=new&author_id={id}") };
    let (posts, people) = match tab {
        "posts" => (v.api.posts(v.passing(own, &["cursor"])).await?, List::default()),
        _ => (List::default(), v.api.get(v.passing(format!("/v1/users/{id}/{tab}"), &["cursor"])).await?),
    };
    show(PersonPage { v, profile, tab, posts, people })
}
