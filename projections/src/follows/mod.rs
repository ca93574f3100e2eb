//! Follows, blocks and likes, as sorted sets in Redis with a fallback in Postgres. Feeds are built on them.

mod access;
mod feed;
mod relationship;
mod sets;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_domain::{PostId, UserId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, RedisCommands, RedisProjection, RedisWithFallback};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

pub(crate) use feed::Listed;
pub use relationship::Relationship;

use self::sets::{Members, Sets};
use crate::pairs::{self, Pairs};
use crate::people::{People, Person};
use crate::{FeedSettings, Page, PageRequest, ReadModels, Seen, Stores, column};

#[derive(Clone)]
pub struct Follows {
    sets: Arc<RedisProjection<Sets>>,
    pool: Pool,
    people: People,
    settings: FeedSettings,
    /// Counts the feed reads that an inbox answered, and the reads that it could not answer.
    reads: [metrics::Counter; 2],
    pub stores: Arc<RedisWithFallback>,
}

/// A person, as one viewer sees them.
pub struct Profile {
    pub person: Arc<Person>,
    pub followers: i64,
    pub following: i64,
    pub is_followed: bool,
    pub follows_me: bool,
    /// Whether the viewer has blocked this person, or this person has blocked the viewer.
    pub is_blocked: bool,
}

impl ReadModels {
    pub fn follows(&self) -> &Follows {
        &self.posts().follows
    }
}

impl Follows {
    pub(crate) fn new(stores: &Stores, rows: Arc<ReadModel>, people: People) -> Self {
        let sets = Arc::new(RedisProjection::with_commands(stores.redis.clone(), &stores.feeds.lua()));
        let with_fallback = RedisWithFallback::new(stores.read_model(sets.clone()), rows, stores.log.clone());
        Self {
            sets,
            pool: stores.pool.clone(),
            people,
            settings: stores.feeds,
            reads: stores.pool.namespace().cache_counters("feeds", "redis"),
            stores: with_fallback.into(),
        }
    }

    async fn profile(&self, seen: Seen, viewer: UserId, id: UserId) -> Result<Option<Profile>> {
        let Some(person) = self.people.get(seen, id).await? else { return Ok(None) };
        let asked = [Relationship::Following, Relationship::Followers, Relationship::Blocks, Relationship::Blockers]
            .map(|relationship| (relationship, std::slice::from_ref(&id.0)));
        let (relationships, (followers, following)) =
            tokio::try_join!(self.among(seen, viewer, asked), self.counts(seen, id))?;
        let [is_followed, follows_me, blocks, is_blocked_by] = relationships.map(|found| found[0]);
        Ok(Some(Profile { person, followers, following, is_followed, follows_me, is_blocked: blocks || is_blocked_by }))
    }

    /// Lists the ids with which a user has this relationship, the latest first.
    pub async fn ids(
        &self,
        seen: Seen,
        relationship: Relationship,
        user: UserId,
        page: PageRequest,
    ) -> Result<Page<Uuid>> {
        let (table, own, other) = relationship.columns();
        let select = format!("SELECT {other}, position FROM {table} WHERE {own} = $1 AND position < $2");
        self.members(seen, ("BEFORE", relationship.key(user), None), (&select, [user; 2]), page).await
    }

    /// Lists the people whom both `viewer` and `user` follow, in the order of `user`'s list.
    pub async fn in_common(&self, seen: Seen, viewer: UserId, user: UserId, page: PageRequest) -> Result<Page<Uuid>> {
        let select = "SELECT other_id, position FROM follows WHERE user_id = $1 AND position < $2
                      AND other_id IN (SELECT other_id FROM follows WHERE user_id = $4)";
        let command = ("COMMON", Relationship::Following.key(user), Some(viewer.0.simple().to_string()));
        self.members(seen, command, (select, [user, viewer]), page).await
    }

    /// Lists the users who like a post, the earliest like first.
    pub async fn likers(&self, seen: Seen, post: PostId, page: PageRequest) -> Result<Page<Uuid>> {
        let select =
            "SELECT user_id, position FROM likes WHERE other_id = $1 AND position > $2 ORDER BY position LIMIT $3";
        let query = || sqlx::query_as(select).bind(post.0).bind(page.after.unwrap_or(0)).bind(page.rows());
        Ok(ids(page, self.stores.fallback.select(seen, |pool| query().fetch_all(pool).timed()).await?))
    }

    /// Returns these people, except for deleted accounts and for people who have a block with the viewer in either
    /// direction.
    pub(crate) async fn people(&self, seen: Seen, viewer: Option<UserId>, ids: &[Uuid]) -> Result<Vec<Arc<Person>>> {
        let [blocks, blockers] = match viewer.filter(|_| !ids.is_empty()) {
            Some(viewer) => {
                self.among(seen, viewer, [(Relationship::Blocks, ids), (Relationship::Blockers, ids)]).await?
            }
            None => [vec![false; ids.len()], vec![false; ids.len()]],
        };
        let wanted = (0..ids.len()).filter(|index| !blocks[*index] && !blockers[*index]);
        let people = try_join_all(wanted.map(|index| self.people.get(seen, UserId(ids[index])))).await?;
        Ok(people.into_iter().flatten().collect())
    }

    /// For each kind of relationship, tells whether the user has that relationship with each of the given ids. No list
    /// of ids may be empty.
    pub(crate) async fn among<const N: usize>(
        &self,
        seen: Seen,
        user: UserId,
        asked: [(Relationship, &[Uuid]); N],
    ) -> Result<[Vec<bool>; N]> {
        let in_redis = || async {
            let mut reads = RedisCommands::default();
            asked.iter().for_each(|(relationship, ids)| {
                reads.push("ZMSCORE", relationship.key(user), column(*ids, |id| id.simple().to_string()))
            });
            let (position, scores) = self.sets.read::<Vec<Option<i64>>>(reads).await?;
            Ok((position, column(&scores, |scores| column(scores, Option::is_some))))
        };
        let in_postgres = || try_join_all(asked.map(|(relationship, ids)| self.among_rows(relationship, user, ids)));
        let mut found = self.stores.read(seen, in_redis, in_postgres).await?.into_iter();
        Ok(std::array::from_fn(|_| found.next().unwrap_or_default()))
    }

    async fn among_rows(&self, relationship: Relationship, user: UserId, ids: &[Uuid]) -> Result<Vec<bool>> {
        let (table, own, other) = relationship.columns();
        let select = format!("SELECT {other} FROM {table} WHERE {own} = $1 AND {other} = ANY ($2)");
        let found: Vec<Uuid> = sqlx::query_scalar(&select).bind(user.0).bind(ids).fetch_all(&self.pool).timed().await?;
        Ok(column(ids, |id| found.contains(id)))
    }

    async fn counts(&self, seen: Seen, user: UserId) -> Result<(i64, i64)> {
        let in_redis = || async {
            let mut reads = RedisCommands::default();
            [Relationship::Followers, Relationship::Following]
                .iter()
                .for_each(|relationship| reads.push("ZCARD", relationship.key(user), None::<&str>));
            self.sets.read::<i64>(reads).await.map(|(position, counts)| (position, (counts[0], counts[1])))
        };
        let select = "SELECT (SELECT count(*) FROM follows WHERE other_id = $1), (SELECT count(*) FROM follows WHERE user_id = $1)";
        self.stores.read(seen, in_redis, || sqlx::query_as(select).bind(user.0).fetch_one(&self.pool).timed()).await
    }

    async fn members(
        &self,
        seen: Seen,
        (command, key, argument): (&str, String, Option<String>),
        (select, [user, viewer]): (&str, [UserId; 2]),
        page: PageRequest,
    ) -> Result<Page<Uuid>> {
        let before = page.after.unwrap_or(i64::MAX);
        let select = format!("{select} ORDER BY position DESC LIMIT $3");
        let in_redis = || async {
            let mut read = RedisCommands::default();
            read.push(command, &key, (before, page.rows(), &argument));
            let (position, mut answers) = self.sets.read::<Vec<(String, i64)>>(read).await?;
            Ok((position, sets::members(answers.pop().unwrap_or_default())?))
        };
        let in_postgres = || {
            sqlx::query_as(&select)
                .bind(user.0)
                .bind(before)
                .bind(page.rows())
                .bind(viewer.0)
                .fetch_all(&self.pool)
                .timed()
        };
        Ok(ids(page, self.stores.read(seen, in_redis, in_postgres).await?))
    }
}

fn ids(page: PageRequest, members: Members) -> Page<Uuid> {
    let Page { items, next } = page.page(members, |(_, position)| *position);
    Page { items: column(items, |(id, _)| id), next }
}

pub(crate) async fn write_rows(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let mut changes = BTreeMap::<Relationship, Pairs>::new();
    for recorded in events {
        if let Some((relationship, pair, holds)) = Relationship::changed(&recorded.event) {
            changes.entry(relationship).or_default().insert(pair, holds.then_some(recorded.position));
        }
    }
    for (relationship, changed) in changes {
        pairs::write(connection, relationship.columns().0, "other_id", &changed).await?;
    }
    Ok(())
}
