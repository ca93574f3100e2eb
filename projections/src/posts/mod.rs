//! Posts, as one viewer may see them.
//!
//! A list holds only ids. Each post is then read from the cache, still encrypted, and is decrypted with its author's
//! key. Deleted and hidden posts are left out at that step, so no list has to be updated for them.

mod comments;
mod images;
mod lists;
mod projection;
mod reports;
mod verified;

use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_cache::Cache;
use plaza_domain::image::Picture;
use plaza_domain::like::{Like, LikeEvent};
use plaza_domain::post::{Post, PostText};
use plaza_domain::time::Time;
use plaza_domain::{Caller, Duty, Encrypted, PostId, UserId};
use plaza_eventsourcing::projection::{PostgresModel, ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Result, events_of};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use images::{ImageUse, ImageView};
pub use lists::{Cursor, PostFilter};
pub use reports::{Case, ReportView};

use self::projection::Tables;
use crate::cached_rows::{CachedRow, CachedRows};
use crate::follows::{Follows, Relationship};
use crate::people::{People, Person};
use crate::{PersonalData, ReadModels, Seen, Stores, column};

events_of!(Subscribed: Like, Post);

/// A post's row. A deleted post keeps its row, so that a list can skip the post without a query for the head of the
/// log.
#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct PostRow {
    #[sqlx(try_from = "Uuid")]
    pub id: PostId,
    pub created_at: Time,
    #[sqlx(try_from = "Uuid")]
    author_id: UserId,
    pub place_id: Option<Uuid>,
    pub rating: Option<i16>,
    pub parent_id: Option<Uuid>,
    pub from_place: bool,
    pub comments: i64,
    pub likes: i64,
    shown: bool,
    #[sqlx(json(nullable))]
    text: Option<Encrypted>,
    #[sqlx(json(nullable))]
    pub images: Option<Vec<Picture>>,
}

impl CachedRow for PostRow {
    type Id = PostId;

    const SPEC: Spec = Spec { aggregates: Subscribed::AGGREGATES, ..Tables::SPEC };
    const FILTER: (usize, f64) = (250_000, 0.001);
    const IS_SHOWN: &str = "true";
    const COLUMNS: &str = "posts.*";

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = PostId> {
        let ids = match Subscribed::of(event) {
            Subscribed::Post(id, event) => [Some(id), event.parent_id()],
            Subscribed::Like(_, LikeEvent::LikeGiven { post_id, .. } | LikeEvent::LikeTakenBack { post_id, .. }) => {
                [Some(*post_id), None]
            }
            _ => [None; 2],
        };
        ids.into_iter().flatten()
    }

    fn extra_weight(&self) -> u32 {
        self.text.as_ref().map_or(0, |text| text.ciphertext.len() as u32 / 2048)
    }
}

pub struct PostView {
    pub row: Arc<PostRow>,
    pub author: Arc<Person>,
    pub text: PostText,
    /// Whether the viewer likes the post.
    pub liked: bool,
    pub verified: bool,
}

impl PostView {
    /// Tells whether the post is hidden from everyone except its author and admins.
    pub fn is_hidden(&self) -> bool {
        !self.row.shown || self.author.suspended
    }
}

#[derive(Clone)]
pub struct Posts {
    pub model: Arc<ReadModel>,
    pub cache: Arc<Cache<CachedRows<PostRow>>>,
    pub(crate) people: People,
    pub(crate) follows: Follows,
    orders: Arc<ReadModel>,
}

/// A person's posts and comments, shown or hidden.
pub const OWN_POSTS: PersonalData = PersonalData {
    model: |models| &models.posts().model,
    select: "SELECT id FROM posts WHERE author_id = $1 AND shown AND parent_id IS NULL
             UNION ALL SELECT id FROM posts WHERE author_id = $1 AND shown AND parent_id IS NOT NULL
             UNION ALL SELECT id FROM posts WHERE author_id = $1 AND NOT shown AND text IS NOT NULL",
};
/// A person's posts that have open reports, even if they are deleted.
pub const OWN_REPORTED_POSTS: PersonalData = PersonalData {
    model: |models| &models.posts().model,
    select: "SELECT DISTINCT subject_id FROM reports WHERE user_id = $1 AND subject_id <> $1 AND outcome IS NULL",
};
/// The posts that a person likes.
pub const OWN_LIKES: PersonalData =
    PersonalData { model: |models| &models.posts().model, select: "SELECT other_id FROM likes WHERE user_id = $1" };
/// The pictures that a person has uploaded and that are not attached to a post.
pub const OWN_IMAGES: PersonalData = PersonalData {
    model: |models| &models.posts().model,
    select: "SELECT id FROM images WHERE owner_id = $1 AND used_as IS DISTINCT FROM 'post'",
};
/// Everyone with whom a person has a follow or a block, in either direction.
pub const OWN_RELATIONSHIPS: PersonalData = PersonalData {
    model: |models| &models.posts().model,
    select: "SELECT other_id FROM follows WHERE user_id = $1 UNION SELECT user_id FROM follows WHERE other_id = $1
             UNION SELECT other_id FROM blocks WHERE user_id = $1 UNION SELECT user_id FROM blocks WHERE other_id = $1",
};

impl ReadModels {
    pub fn posts(&self) -> &Posts {
        self.shared(|stores| Posts::new(stores, self.orders().model.clone()))
    }
}

impl Posts {
    pub(crate) fn new(stores: &Stores, orders: Arc<ReadModel>) -> Self {
        let model = stores.in_postgres::<Tables>();
        let people = People::new(stores, model.clone());
        let follows = Follows::new(stores, model.clone(), people.clone());
        Self { cache: CachedRows::cache(stores, model.clone()), model, people, follows, orders }
    }

    /// Returns a post if the viewer may see it. A block does not hide a post from a moderator who asks for the post by its
    /// id.
    pub async fn get(&self, seen: Seen, viewer: Option<Caller>, id: PostId) -> Result<Option<PostView>> {
        let Some(mut post) = self.get_alone(seen, viewer, id).await? else { return Ok(None) };
        let is_privileged = viewer.is_some_and(|viewer| viewer.id == post.author.id || viewer.has(Duty::Moderate));
        if let Some(parent) = post.row.parent_id.filter(|_| !is_privileged)
            && self.get_alone(seen, viewer, parent.into()).await?.is_none()
        {
            return Ok(None);
        }
        self.mark_verified(seen, std::slice::from_mut(&mut post)).await;
        Ok(Some(post))
    }

    /// Like [`Self::get`], but for a comment it does not matter whether the viewer may see its post.
    async fn get_alone(&self, seen: Seen, viewer: Option<Caller>, id: PostId) -> Result<Option<PostView>> {
        let Some(post) = self.open(seen, id).await? else { return Ok(None) };
        let Some(viewer) = viewer else { return Ok(Some(post).filter(|post| !post.is_hidden())) };
        let [liked, blocked] = self.relation(seen, viewer.id, &[&post]).await?[0];
        let is_kept_from = (post.is_hidden() && viewer.id != post.author.id) || blocked;
        Ok((!is_kept_from || viewer.has(Duty::Moderate)).then_some(PostView { liked, ..post }))
    }

    /// Returns the ids of the posts that the viewer may see.
    pub async fn visible(&self, seen: Seen, viewer: Option<UserId>, ids: &[Uuid]) -> Result<Vec<Uuid>> {
        let posts = try_join_all(ids.iter().map(|id| self.open(seen, PostId(*id)))).await?;
        let posts = Vec::from_iter(posts.iter().flatten().filter(|post| !post.is_hidden()));
        let relations = match viewer.filter(|_| !posts.is_empty()) {
            Some(viewer) => self.relation(seen, viewer, &posts).await?,
            None => vec![[false; 2]; posts.len()],
        };
        Ok(posts.iter().zip(relations).filter(|(_, [_, blocked])| !blocked).map(|(post, _)| post.row.id.0).collect())
    }

    /// Tells for each post whether the viewer likes it, and whether there is a block between the viewer and its author.
    async fn relation(&self, seen: Seen, viewer: UserId, posts: &[&PostView]) -> Result<Vec<[bool; 2]>> {
        let ids = column(posts, |post| post.row.id.0);
        let authors = column(posts, |post| post.author.id.0);
        let asked =
            [(Relationship::Likes, &ids[..]), (Relationship::Blocks, &authors), (Relationship::Blockers, &authors)];
        let [liked, blocks, blockers] = self.follows.among(seen, viewer, asked).await?;
        Ok((0..posts.len()).map(|index| [liked[index], blocks[index] || blockers[index]]).collect())
    }

    /// Reads and decrypts a post. Returns `None` if the post or its author's account was deleted.
    pub(crate) async fn open(&self, seen: Seen, id: PostId) -> Result<Option<PostView>> {
        let Some(row) = self.cache.find(seen, id).await? else { return Ok(None) };
        let Some(author) = self.people.get(seen, row.author_id).await? else { return Ok(None) };
        let text = author.key.as_ref().zip(row.text.as_ref()).map(|(key, text)| key.decrypt(id, text)).transpose()?;
        Ok(text.map(|text| PostView { row, author, text, liked: false, verified: false }))
    }
}
