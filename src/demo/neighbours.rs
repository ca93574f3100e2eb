//! Two made-up neighbours whom the visitor follows, with their posts and reviews. No one can sign in as them.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Context as _, Result};
use plaza_commands::images::NewPicture;
use plaza_commands::started_by;
use plaza_domain::follow::{FollowAction, FollowCommand};
use plaza_domain::post::Draft;
use plaza_domain::{Actor, ImageId, PlaceId, Role, UserId};
use plaza_identity::NewAccount;
use serde::Deserialize;
use sqlx::types::Uuid;

use super::once;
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
    shows_brook: bool,
}

pub(super) async fn load(node: &Node, visitor: UserId, places: &HashMap<String, PlaceId>) -> Result<()> {
    let posts = &node.use_cases.posts();
    let follows = &node.use_cases.follows();
    let hello =
        Draft::new(None, "刚搬到青溪，求推荐！ New to Clearbrook: where should I eat?", None, None, Vec::new())?;
    let (hello, _) = posts.publish(once(node, visitor, "hello"), visitor, hello).await?.value;
    for Neighbour { name, posts: own } in serde_json::from_str::<Vec<_>>(include_str!("neighbours.json"))? {
        let user = account(node, &name).await?;
        for DemoPost { place, rating, title, body, shows_brook } in own {
            let pictures = if shows_brook { vec![brook(node, user).await?] } else { Vec::new() };
            let draft =
                Draft::new(title.as_deref(), &body, place.and_then(|key| places.get(&key).copied()), rating, pictures)?;
            posts.publish(once(node, user, &body), user, draft).await?;
        }
        posts.set_like(started_by(Actor::User(user)), user, hello, true).await?;
        for (user_id, other_id) in [(visitor, user), (user, visitor)] {
            let follow = FollowCommand { user_id, other_id, action: FollowAction::Follow };
            follows.act(started_by(Actor::User(user_id)), follow).await?;
        }
    }
    Ok(())
}

async fn brook(node: &Node, user: UserId) -> Result<ImageId> {
    let mut file = tempfile::tempfile()?;
    file.write_all(include_bytes!("brook.png"))?;
    Ok(node
        .use_cases
        .images()
        .upload(once(node, user, "brook"), user, NewPicture { file, quota: None })
        .await?
        .value
        .id)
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
