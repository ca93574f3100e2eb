//! Follows, blocks and likes: as sorted sets in Redis, in front of rows in Postgres. Feeds are built on them.

mod feed;
mod sets;
mod tie;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_domain::{AnyEvent, PostId, UserId};
use plaza_infra::postgres::Pool;
use plaza_infra::projection::{Freshness, Fronted, RedisCommands, RedisProjection};
use plaza_infra::{Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

pub use feed::FeedSettings;
pub(crate) use feed::Listed;
pub use tie::Tie;

use self::sets::{Members, Sets};
use crate::pairs::{self, Pairs};
use crate::people::{People, Person};
use crate::{Event, Page, PageRequest, Seen, Stores, column};

#[derive(Clone)]
pub struct Follows {
    sets: Arc<RedisProjection<Sets>>,
    pool: Pool,
    people: People,
    settings: FeedSettings,
    /// Those that an inbox answered, and those that it could not.
    reads: [metrics::Counter; 2],
    pub(crate) stores: Arc<Fronted<AnyEvent>>,
}

/// A person, as one viewer sees them.
pub struct Profile {
    pub person: Arc<Person>,
    pub followers: i64,
    pub following: i64,
    pub is_followed: bool,
    pub follows_me: bool,
    /// Either has blocked the other.
    pub is_blocked: bool,
}

impl Follows {
    pub(crate) fn new(stores: &Stores, rows: Arc<Freshness<AnyEvent>>, people: People) -> Self {
        let sets = Arc::new(RedisProjection::with_commands(stores.redis.clone(), &stores.feeds.lua()));
        let fronted = Fronted::new(stores.freshness(sets.clone()), rows, stores.log.clone());
        Self {
            sets,
            pool: stores.pool.clone(),
            people,
            settings: stores.feeds,
            reads: plaza_infra::cache_counters("feeds", "redis"),
            stores: fronted.into(),
        }
    }

    pub async fn profile(&self, seen: Seen, viewer: UserId, id: UserId) -> Result<Option<Profile>> {
        let Some(person) = self.people.get(seen, id).await? else { return Ok(None) };
        let asked =
            [Tie::Following, Tie::Followers, Tie::Blocks, Tie::Blockers].map(|tie| (tie, std::slice::from_ref(&id.0)));
        let (ties, (followers, following)) = tokio::try_join!(self.among(seen, viewer, asked), self.counts(seen, id))?;
        let [is_followed, follows_me, blocks, is_blocked_by] = ties.map(|found| found[0]);
        Ok(Some(Profile { person, followers, following, is_followed, follows_me, is_blocked: blocks || is_blocked_by }))
    }

    /// The latest first.
    pub async fn ids(&self, seen: Seen, tie: Tie, user: UserId, page: PageRequest) -> Result<Page<Uuid>> {
        let (table, own, other) = tie.columns();
        let select = format!("SELECT {other}, position FROM {table} WHERE {own} = $1 AND position < $2");
        self.members(seen, ("BEFORE", tie.key(user), None), (&select, [user; 2]), page).await
    }

    /// Those whom both follow, in the order of the second's list.
    pub async fn in_common(&self, seen: Seen, viewer: UserId, user: UserId, page: PageRequest) -> Result<Page<Uuid>> {
        let select = "SELECT other_id, position FROM follows WHERE user_id = $1 AND position < $2
                      AND other_id IN (SELECT other_id FROM follows WHERE user_id = $4)";
        let command = ("COMMON", Tie::Following.key(user), Some(viewer.0.simple().to_string()));
        self.members(seen, command, (select, [user, viewer]), page).await
    }

    /// The first first.
    pub async fn likers(&self, seen: Seen, post: PostId, page: PageRequest) -> Result<Page<Uuid>> {
        let select =
            "SELECT user_id, position FROM likes WHERE other_id = $1 AND position > $2 ORDER BY position LIMIT $3";
        let query = || sqlx::query_as(select).bind(post.0).bind(page.after.unwrap_or(0)).bind(page.rows());
        Ok(ids(page, self.stores.back.select(seen, |pool| query().fetch_all(pool).timed()).await?))
    }

    /// Without those who have left, or are kept from the viewer by a block.
    pub async fn people(&self, seen: Seen, viewer: Option<UserId>, ids: &[Uuid]) -> Result<Vec<Arc<Person>>> {
        let [blocks, blockers] = match viewer.filter(|_| !ids.is_empty()) {
            Some(viewer) => self.among(seen, viewer, [(Tie::Blocks, ids), (Tie::Blockers, ids)]).await?,
            None => [vec![false; ids.len()], vec![false; ids.len()]],
        };
        let wanted = (0..ids.len()).filter(|index| !blocks[*index] && !blockers[*index]);
        let people = try_join_all(wanted.map(|index| self.people.get(seen, UserId(ids[index])))).await?;
        Ok(people.into_iter().flatten().collect())
    }

    /// For each kind of tie, whether the user has it with each of some others. No list may be empty.
    pub(crate) async fn among<const N: usize>(
        &self,
        seen: Seen,
        user: UserId,
        asked: [(Tie, &[Uuid]); N],
    ) -> Result<[Vec<bool>; N]> {
        let in_redis = || async {
            let mut reads = RedisCommands::default();
            asked.iter().for_each(|(tie, ids)| {
                reads.push("ZMSCORE", tie.key(user), column(*ids, |id| id.simple().to_string()))
            });
            let (position, scores) = self.sets.read::<Vec<Option<i64>>>(reads).await?;
            Ok((position, column(&scores, |scores| column(scores, Option::is_some))))
        };
        let in_postgres = || try_join_all(asked.map(|(tie, ids)| self.among_rows(tie, user, ids)));
        let mut found = self.stores.read(seen, in_redis, in_postgres).await?.into_iter();
        Ok(std::array::from_fn(|_| found.next().unwrap_or_default()))
    }

    async fn among_rows(&self, tie: Tie, user: UserId, ids: &[Uuid]) -> Result<Vec<bool>> {
        let (table, own, other) = tie.columns();
        let select = format!("SELECT {other} FROM {table} WHERE {own} = $1 AND {other} = ANY ($2)");
        let found: Vec<Uuid> = sqlx::query_scalar(&select).bind(user.0).bind(ids).fetch_all(&self.pool).timed().await?;
        Ok(column(ids, |id| found.contains(id)))
    }

    async fn counts(&self, seen: Seen, user: UserId) -> Result<(i64, i64)> {
        let in_redis = || async {
            let mut reads = RedisCommands::default();
            [Tie::Followers, Tie::Following].iter().for_each(|tie| reads.push("ZCARD", tie.key(user), None::<&str>));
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
        let (before, select) = (page.after.unwrap_or(i64::MAX), format!("{select} ORDER BY position DESC LIMIT $3"));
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

pub(crate) async fn write_rows(connection: &mut PgConnection, events: &[&Event]) -> Result<()> {
    let mut changes = BTreeMap::<Tie, Pairs>::new();
    for recorded in events {
        if let Some((tie, pair, holds)) = Tie::changed(&recorded.event) {
            changes.entry(tie).or_default().insert(pair, holds.then_some(recorded.position));
        }
    }
    for (tie, changed) in changes {
        pairs::write(connection, tie.columns().0, "other_id", &changed).await?;
    }
    Ok(())
}
