//! Short links, as their owners see them.

mod domains;
mod projection;
mod redirect;

use std::sync::Arc;
use std::time::Duration;

use plaza_cache::{Cache, CacheSettings};
use plaza_clock::Clock;
use plaza_domain::link::{LinkText, Target};
use plaza_domain::time::Time;
use plaza_domain::{Caller, Encrypted, LinkId, UserId};
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::subscription::Subscription;
use plaza_eventsourcing::{Redis, Result, Timed};
use plaza_search::fold;
use uuid::Uuid;

pub use redirect::{Gone, Redirect};

use self::domains::Blocked;
use self::redirect::CodeRow;
use crate::cached_rows::CachedRows;
use crate::clicks::Clicks;
use crate::people::People;
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen, Stores, column};

/// A search must decrypt the owner's links to match them. For one page, it reads batches of this many links, until it
/// has read either of the amounts below.
const SCAN_BATCH: i64 = 500;
const SCANNED_LINKS: usize = 20_000;
const SCANNED_BYTES: usize = 16 << 20;

#[derive(sqlx::FromRow)]
pub struct LinkRow {
    #[sqlx(try_from = "Uuid")]
    pub link_id: LinkId,
    #[sqlx(try_from = "Uuid")]
    pub owner_id: UserId,
    position: i64,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub max_clicks: Option<i64>,
    pub imported_clicks: Option<i64>,
    pub favorite: bool,
    blocked: bool,
    #[sqlx(json)]
    text: Encrypted,
}

pub struct LinkView {
    pub row: LinkRow,
    pub text: LinkText,
    pub clicks: i64,
    pub bots: i64,
    is_blocked: bool,
}

impl LinkView {
    /// Returns the version that an edit may require. Every edit encrypts the text anew, even an edit of the limits.
    pub fn edit_version(&self) -> i64 {
        plaza_domain::version::of(&self.row.text)
    }

    pub fn gone(&self, now: Time) -> Option<Gone> {
        let is_expired = self.row.expires_at.is_some_and(|end| end <= now);
        let is_used_up = self.row.max_clicks.is_some_and(|cap| cap <= self.clicks);
        let reasons = [(self.is_blocked, Gone::Blocked), (is_expired, Gone::Expired), (is_used_up, Gone::UsedUp)];
        reasons.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }
}

/// A filter for a user's links. `tag` must be in lower case.
#[derive(Default)]
pub struct LinkFilter {
    pub words: Vec<String>,
    pub tag: Option<String>,
    pub favorite: Option<bool>,
}

#[derive(Clone)]
pub struct Links {
    pub clicks: Clicks,
    pub model: Arc<ReadModel>,
    cache: Arc<Cache<CachedRows<CodeRow>>>,
    blocked: Arc<Cache<Blocked>>,
    people: People,
}

/// A person's links that are not deleted.
pub const OWN_LINKS: PersonalData = PersonalData {
    model: |models| &models.links().model,
    select: "SELECT link_id FROM links WHERE owner_id = $1 AND text IS NOT NULL",
};

impl ReadModels {
    pub fn links(&self) -> &Links {
        self.shared(|stores| Links::new(stores, self.people().clone()))
    }
}

impl Links {
    pub(crate) fn new(stores: &Stores, people: People) -> Self {
        let model = stores.in_postgres::<projection::Tables>();
        let blocked =
            Cache::new(Blocked { pool: stores.pool.clone(), model: model.clone() }, stores.log.clone()).into();
        Self { clicks: Clicks::new(stores), cache: CachedRows::cache(stores, model.clone()), blocked, model, people }
    }

    /// Warms this node's caches and keeps them current, for as long as the node runs.
    pub async fn keep_caches_current(
        &self,
        subscription: &Subscription,
        redis: &Redis,
        clock: &Clock,
        settings: CacheSettings,
    ) {
        let warm = async {
            tokio::join!(
                self.cache.started(),
                self.people.cache.started(),
                self.blocked.started(),
                self.clicks.cache.started()
            );
            while self.warm(clock.now()).await.is_err_and(|error| error.is_temporary()) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::join!(
            self.cache.run(subscription, redis, clock, settings),
            self.blocked.run(subscription, redis, clock, CacheSettings { entries: 16, ..settings }),
            self.clicks.cache.run(subscription, redis, clock, settings),
            warm,
        );
    }

    /// Returns a link to its owner, a moderator or an admin. For anyone else there is no such link.
    pub async fn get(&self, seen: Seen, caller: Caller, id: LinkId) -> Result<Option<LinkView>> {
        let select = "SELECT * FROM links WHERE link_id = $1 AND text IS NOT NULL";
        let query = |pool| sqlx::query_as::<_, LinkRow>(select).bind(id.0).fetch_optional(pool).timed();
        let row = self.model.find(seen, query).await?;
        let Some(row) = row.filter(|row| caller.id == row.owner_id || caller.has(plaza_domain::Duty::Moderate)) else {
            return Ok(None);
        };
        let links = self.open(seen, row.owner_id, vec![row], &LinkFilter::default()).await?;
        Ok(self.with_totals(seen, links).await?.pop())
    }

    /// Lists a user's links, newest first. A search stops after 20,000 links or 16 MiB, so its page may be short.
    pub async fn list(
        &self,
        seen: Seen,
        owner: UserId,
        filter: &LinkFilter,
        page: PageRequest,
    ) -> Result<Page<LinkView>> {
        let select = "SELECT * FROM links WHERE owner_id = $1 AND text IS NOT NULL AND position < $2
                      AND ($3::boolean IS NULL OR favorite = $3) ORDER BY position DESC LIMIT $4";
        let step = if filter.words.is_empty() && filter.tag.is_none() { page.rows() } else { SCAN_BATCH };
        let mut found = Vec::new();
        let mut next = page.after.or(Some(i64::MAX));
        let mut scanned_links = 0;
        let mut scanned_bytes = 0;
        while scanned_links < SCANNED_LINKS && scanned_bytes < SCANNED_BYTES {
            let Some(before) = next.filter(|_| found.len() <= page.limit as usize) else { break };
            let query = |pool| {
                sqlx::query_as(select)
                    .bind(owner.0)
                    .bind(before)
                    .bind(filter.favorite)
                    .bind(step)
                    .fetch_all(pool)
                    .timed()
            };
            let rows: Vec<LinkRow> = self.model.select(seen, query).await?;
            next = rows.get(step as usize - 1).map(|last| last.position);
            scanned_links += rows.len();
            scanned_bytes += rows.iter().map(|row| row.text.ciphertext.len()).sum::<usize>();
            found.extend(self.open(seen, owner, rows, filter).await?);
        }
        let page = page.page(found, |link| link.row.position);
        Ok(Page { items: self.with_totals(seen, page.items).await?, next: page.next.or(next) })
    }

    async fn open(&self, seen: Seen, owner: UserId, rows: Vec<LinkRow>, filter: &LinkFilter) -> Result<Vec<LinkView>> {
        let owner = self.people.get(seen, owner).await?;
        let domains = self.domains(seen).await?;
        let Some((key, owner)) = owner.as_ref().and_then(|owner| Some((owner.key.as_ref()?, owner))) else {
            return Ok(Vec::new());
        };
        let mut links = Vec::new();
        let words = column(&filter.words, |word| fold(word));
        for row in rows {
            let text: LinkText = key.decrypt(row.link_id, &row.text)?;
            let has_tag = |wanted: &String| text.tags.iter().any(|tag| tag.to_lowercase() == *wanted);
            if filter.tag.as_ref().is_none_or(has_tag) && (filter.words.is_empty() || has_all(&text, &words)) {
                let is_blocked =
                    row.blocked || owner.suspended || Target::parse(&text.url).is_ok_and(|to| domains.has(&to));
                links.push(LinkView { row, text, clicks: 0, bots: 0, is_blocked });
            }
        }
        Ok(links)
    }

    async fn with_totals(&self, seen: Seen, mut links: Vec<LinkView>) -> Result<Vec<LinkView>> {
        for (id, clicks, bots) in self.clicks.totals(seen, &column(&links, |link| link.row.link_id.0)).await? {
            links
                .iter_mut()
                .filter(|link| link.row.link_id.0 == id)
                .for_each(|link| (link.clicks, link.bots) = (clicks, bots));
        }
        Ok(links)
    }
}

/// Tells whether a link matches all words of a search. A pasted short URL also matches its link.
fn has_all(text: &LinkText, folded: &[String]) -> bool {
    let all = fold(&text.words());
    let end = fold(&format!("/{}", text.code.as_str()));
    folded.iter().all(|word| all.contains(word) || word.ends_with(&end))
}
