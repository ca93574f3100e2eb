//! Two made-up neighbours whom the visitor follows, with their posts and reviews. No one can sign in as them.

use anyhow::{Context as _, Result, bail};
use plaza_commands::started_by;
use plaza_domain::follow::{FollowAction, FollowCommand};
use plaza_domain::post::{Draft, PostText};
use plaza_domain::{Actor, PlaceId, Role, UserId};
use plaza_identity::NewAccount;
use serde::Deserialize;
use sqlx::types::Uuid;

use super::pictures::{self, Picture};
use super::{Keyed, once};
use crate::node::Node;

#[derive(Deserialize)]
struct Neighbour {
    name: String,
    posts: Vec<DemoPost>,
}

#[derive(Deserialize)]
struct DemoPost {
    place: Option<String>,
    rating: Option<f64>,
    title: Option<String>,
    body: String,
    #[serde(default)]
    pictures: Vec<Picture>,
    visitor_comment: Option<String>,
    owner_reply: Option<String>,
}

pub(super) struct Neighbours {
    pub diner: UserId,
    pub runner: UserId,
}

pub(super) async fn load(node: &Node, owner: UserId, visitor: UserId, places: &Keyed<PlaceId>) -> Result<Neighbours> {
    let posts = &node.use_cases.posts();
    let follows = &node.use_cases.follows();
    let hello =
        Draft::new(None, "刚搬到青溪，求推荐！ New to Clearbrook: where should I eat?", None, None, Vec::new())?;
    let (hello, _) = posts.publish(once(node, visitor, "hello"), visitor, hello).await?.value;
    let mut users = Vec::new();
    for Neighbour { name, posts: own } in serde_json::from_str::<Vec<_>>(include_str!("neighbours.json"))? {
        let user = account(node, &name).await?;
        for DemoPost { place, rating, title, body, pictures, visitor_comment, owner_reply } in own {
            let image_ids = pictures::upload(node, user, &body, &pictures).await?;
            let place_id = place.map(|key| places.get(&key)).transpose()?;
            let draft = Draft::new(title.as_deref(), &body, place_id, rating, image_ids)?;
            let (post, _) = posts.publish(once(node, user, &body), user, draft).await?.value;
            for (author, comment) in [(visitor, visitor_comment), (owner, owner_reply)] {
                if let Some(comment) = comment {
                    posts.comment(once(node, author, &comment), author, post, PostText::of_comment(&comment)?).await?;
                }
            }
        }
        posts.set_like(started_by(Actor::User(user)), user, hello, true).await?;
        for (user_id, other_id) in [(visitor, user), (user, visitor)] {
            let follow = FollowCommand { user_id, other_id, action: FollowAction::Follow };
            follows.act(started_by(Actor::User(user_id)), follow).await?;
        }
        users.push(user);
    }
    let [diner, runner] = users[..] else { bail!("the demo needs two neighbours") };
    Ok(Neighbours { diner, runner })
}

async fn account(node: &Node, name: &str) -> Result<UserId> {
    let known =
        sqlx::query_scalar::<_, Uuid>("SELECT id FROM accounts WHERE name = $1 AND username IS NULL AND phone IS NULL");
    if let Some(id) = known.bind(name).fetch_optional(&node.accounts.pool).await? {
        return Ok(id.into());
    }
    let account = NewAccount::new(Role::User).named(Some(name))?;
    let opened = node.accounts.open(started_by(Actor::Operator).metadata, vec![account]).await?.pop();
    Ok(opened.context("the account was not opened")?.user.id)
}
