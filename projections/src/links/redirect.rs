//! Resolves a code to its target. Usually everything that this needs is in the node's memory.

use std::borrow::Cow;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, TryStreamExt, stream};
use plaza_domain::link::{Link, LinkText, Target};
use plaza_domain::time::Time;
use plaza_domain::{CodeId, Encrypted, LinkId, UserId};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result, Timed, aggregates};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Links;
use super::projection::Tables;
use crate::Seen;
use crate::cached_rows::CachedRow;

const WARMED: i64 = 5000;

/// The row of one code. The row stays after its link is deleted.
#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct CodeRow {
    same_as: Option<Uuid>,
    link_id: Option<Uuid>,
    owner_id: Option<Uuid>,
    expires_at: Option<Time>,
    max_clicks: Option<i64>,
    blocked: bool,
    #[sqlx(json(nullable))]
    text: Option<Encrypted>,
    /// The decrypted target, which is kept only in this node's memory.
    #[serde(skip)]
    #[sqlx(skip)]
    opened: OnceLock<Opened>,
}

struct Opened {
    target: Target,
    forward_query: bool,
}

impl CachedRow for CodeRow {
    type Id = CodeId;

    const SPEC: Spec = Spec { aggregates: aggregates![Link], ..Tables::SPEC };
    const FILTER: (usize, f64) = (10_000_000, 0.01);
    const IS_SHOWN: &str = "true";
    const COLUMNS: &str = "links.*";

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = CodeId> {
        if let Some((_, event)) = event.of::<Link>() { Some(event.changed_code()) } else { None }
    }

    fn extra_weight(&self) -> u32 {
        self.text.as_ref().map_or(0, |text| text.ciphertext.len() as u32 / 2048)
    }
}

/// Why a link does not redirect.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Gone {
    Deleted,
    /// The link or its target's domain is blocked, or the link's owner is suspended.
    Blocked,
    Expired,
    UsedUp,
}

pub struct Redirect {
    pub link_id: LinkId,
    row: Arc<CodeRow>,
}

impl Redirect {
    /// Returns where a visitor goes whose short link had this query.
    pub fn location(&self, query: Option<&str>) -> Cow<'_, str> {
        let Some(Opened { target, forward_query }) = self.row.opened.get() else { return "".into() };
        match query.filter(|_| *forward_query) {
            Some(query) => target.with_query(query).as_str().to_owned().into(),
            None => target.as_str().into(),
        }
    }
}

impl Links {
    /// Returns where a code leads, or `None` if no link ever had this code. A click by a person counts against the
    /// link's click limit.
    pub async fn redirect(
        &self,
        seen: Seen,
        code: CodeId,
        now: Time,
        is_person: bool,
    ) -> Result<Option<Result<Redirect, Gone>>> {
        let Some(row) = self.of_code(seen, code).await? else { return Ok(None) };
        let gone = |why| Ok(Some(Err(why)));
        let (Some(link_id), Some(owner_id), Some(text)) = (row.link_id, row.owner_id, &row.text) else {
            return gone(Gone::Deleted);
        };
        let Some(owner) = self.people.get(seen, UserId(owner_id)).await? else { return gone(Gone::Deleted) };
        if let (None, Some(key)) = (row.opened.get(), &owner.key) {
            let LinkText { url, forward_query, .. } = key.decrypt(link_id, text)?;
            let target = Target::parse(&url).map_err(|invalid| Error::Unusable(invalid.to_string()))?;
            let _ = row.opened.set(Opened { target, forward_query });
        }
        let domains = self.domains(seen).await?;
        if row.blocked || owner.suspended || row.opened.get().is_none_or(|opened| domains.has(&opened.target)) {
            return gone(Gone::Blocked);
        }
        if row.expires_at.is_some_and(|end| end <= now) {
            return gone(Gone::Expired);
        }
        if let Some(cap) = row.max_clicks {
            let so_far = self.clicks.so_far(seen, LinkId(link_id)).await?;
            let take = |clicks: i64| (clicks < cap).then_some(clicks + i64::from(is_person));
            if so_far.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_err() {
                return gone(Gone::UsedUp);
            }
        }
        Ok(Some(Ok(Redirect { link_id: LinkId(link_id), row })))
    }

    /// The link that has or had this code.
    pub async fn id_of(&self, seen: Seen, code: CodeId) -> Result<Option<LinkId>> {
        Ok(self.of_code(seen, code).await?.and_then(|row| row.link_id).map(LinkId))
    }

    async fn of_code(&self, seen: Seen, mut code: CodeId) -> Result<Option<Arc<CodeRow>>> {
        for _ in 0..2 {
            let row = self.cache.find(seen, code).await?;
            match row.as_ref().and_then(|row| row.same_as) {
                Some(first) => code = CodeId(first),
                None => return Ok(row),
            }
        }
        Ok(None)
    }

    /// Loads the most clicked links into memory, with all their codes and everything else that their redirects need.
    pub(super) async fn warm(&self, now: Time) -> Result<()> {
        let top = self.clicks.top(now, WARMED).await?;
        let select = "WITH top AS (SELECT id FROM links WHERE link_id = ANY ($1))
                      TABLE top UNION ALL SELECT id FROM links WHERE same_as = ANY (ARRAY(TABLE top))";
        let query = |pool| sqlx::query_scalar(select).bind(&top).fetch_all(pool).timed();
        let codes: Vec<Uuid> = self.model.select(None, query).await?;
        let count = codes.len();
        let warm = |code| async move { self.redirect(None, CodeId(code), now, false).await.map(drop) };
        stream::iter(codes).map(Ok).try_for_each_concurrent(500, warm).await?;
        metrics::gauge!("plaza_links_warmed").set(count as f64);
        Ok(())
    }
}
