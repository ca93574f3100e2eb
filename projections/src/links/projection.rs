//! Short links and blocked domains, in Postgres. The text that a link's owner wrote stays encrypted.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::Encrypted;
use plaza_domain::blocklist::{Blocklist, BlocklistEvent};
use plaza_domain::link::{Created, Limits, Link, LinkEvent};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, events_of};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::column;

events_of!(Subscribed: Blocklist, Link);

pub(crate) struct Tables;

#[derive(Default)]
struct Change<'a> {
    /// `Some(None)` means that the link is deleted.
    text: Option<Option<(&'a Encrypted, Limits)>>,
    favorite: Option<bool>,
    blocked: Option<bool>,
}

#[async_trait]
impl PostgresModel for Tables {
    const SPEC: Spec = Spec { name: "links", version: 1, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["links", "blocked_domains"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = "
        CREATE INDEX IF NOT EXISTS links_by_id ON links (link_id);
        CREATE INDEX IF NOT EXISTS later_codes ON links (same_as) WHERE same_as IS NOT NULL;
        CREATE INDEX IF NOT EXISTS links_by_owner ON links (owner_id, position) WHERE text IS NOT NULL";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut codes = Vec::new();
        let mut changes = BTreeMap::new();
        let mut domains = BTreeMap::new();
        for &recorded in events {
            let (id, event) = match Subscribed::of(&recorded.event) {
                Subscribed::Link(id, event) => (id.0, event),
                Subscribed::Blocklist(_, event) => {
                    let (BlocklistEvent::DomainBlocked { domain } | BlocklistEvent::DomainUnblocked { domain }) = event;
                    let since = matches!(event, BlocklistEvent::DomainBlocked { .. }).then_some(recorded.position);
                    domains.insert(domain.as_str(), since);
                    continue;
                }
                _ => continue,
            };
            let code = event.changed_code().0;
            match event {
                LinkEvent::LinkCreated(link) => codes.push((code, recorded, Ok((id, &**link)))),
                LinkEvent::LinkRenamed { code_id, .. } => codes.push((code, recorded, Err(code_id.0))),
                _ => {
                    let (last, change) = changes.entry(code).or_insert((recorded, Change::default()));
                    *last = recorded;
                    match event {
                        LinkEvent::LinkChanged { text, limits, .. } => change.text = Some(Some((text, *limits))),
                        LinkEvent::LinkFavoriteSet { favorite, .. } => change.favorite = Some(*favorite),
                        LinkEvent::LinkBlockSet { blocked, .. } => change.blocked = Some(*blocked),
                        _ => change.text = Some(None),
                    }
                }
            }
        }
        if !codes.is_empty() {
            insert(connection, &codes).await?;
        }
        if !changes.is_empty() {
            update(connection, &changes).await?;
        }
        if !domains.is_empty() {
            let write = sqlx::query(
                "WITH change (domain, position) AS (SELECT * FROM unnest($1::text[], $2::bigint[])),
                 removed AS (DELETE FROM blocked_domains WHERE domain IN (SELECT domain FROM change WHERE position IS NULL))
                 INSERT INTO blocked_domains SELECT * FROM change WHERE position IS NOT NULL
                 ON CONFLICT (domain) DO UPDATE SET position = excluded.position",
            );
            write
                .bind(column(domains.keys(), |it| *it))
                .bind(Vec::from_iter(domains.values()))
                .execute(connection)
                .await?;
        }
        Ok(())
    }
}

/// A new code, the event that added it, and either the new link (`Ok`) or the first code of an existing link (`Err`).
type NewCode<'a> = (Uuid, &'a Recorded, Result<(Uuid, &'a Created), Uuid>);

fn json(text: &Encrypted) -> Option<String> {
    serde_json::to_string(text).ok()
}

async fn insert(connection: &mut PgConnection, codes: &[NewCode<'_>]) -> Result<()> {
    let links = || codes.iter().map(|(.., link)| link.ok().map(|(_, link)| link));
    sqlx::query(
        "INSERT INTO links (id, changed, position, updated_at, same_as, link_id, created_at, owner_id, expires_at,
                            max_clicks, imported_clicks, text)
         SELECT * FROM unnest($1::uuid[], $2::bigint[], $2, $3::timestamptz[], $4::uuid[], $5::uuid[], $6::timestamptz[],
                              $7::uuid[], $8::timestamptz[], $9::bigint[], $10::bigint[], $11::text[]::json[])",
    )
    .bind(column(codes, |(code, ..)| code))
    .bind(column(codes, |(_, recorded, _)| recorded.position))
    .bind(column(codes, |(_, recorded, _)| recorded.recorded_at))
    .bind(column(codes, |(.., link)| link.err()))
    .bind(column(codes, |(.., link)| link.ok().map(|(id, _)| id)))
    .bind(column(links(), |link| Some(link?.at)))
    .bind(column(links(), |link| Some(link?.owner_id.0)))
    .bind(column(links(), |link| link?.limits.expires_at))
    .bind(column(links(), |link| link?.limits.max_clicks.map(i64::from)))
    .bind(column(links(), |link| Some(i64::from(link?.imported?.clicks))))
    .bind(column(links(), |link| json(&link?.text)))
    .execute(connection)
    .await?;
    Ok(())
}

async fn update(connection: &mut PgConnection, changes: &BTreeMap<Uuid, (&Recorded, Change<'_>)>) -> Result<()> {
    let texts = || changes.values().map(|(_, change)| change.text);
    let update = sqlx::query(
        "UPDATE links SET changed = new.position, updated_at = new.at,
                          favorite = coalesce(new.favorite, links.favorite), blocked = coalesce(new.blocked, links.blocked),
                          text = CASE WHEN is_edit THEN new.text::json ELSE links.text END,
                          expires_at = CASE WHEN is_edit THEN new.expires_at ELSE links.expires_at END,
                          max_clicks = CASE WHEN is_edit THEN new.max_clicks ELSE links.max_clicks END
         FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::boolean[], $5::boolean[], $6::boolean[], $7::text[],
                     $8::timestamptz[], $9::bigint[])
              AS new (id, position, at, favorite, blocked, is_edit, text, expires_at, max_clicks)
         WHERE links.id = new.id",
    )
    .bind(Vec::from_iter(changes.keys()))
    .bind(column(changes.values(), |(last, _)| last.position))
    .bind(column(changes.values(), |(last, _)| last.recorded_at))
    .bind(column(changes.values(), |(_, change)| change.favorite))
    .bind(column(changes.values(), |(_, change)| change.blocked))
    .bind(column(texts(), |text| text.is_some()))
    .bind(column(texts(), |text| json(text??.0)))
    .bind(column(texts(), |text| text??.1.expires_at))
    .bind(column(texts(), |text| text??.1.max_clicks.map(i64::from)));
    if update.execute(connection).await?.rows_affected() != changes.len() as u64 {
        return Err(Error::Unusable("the read model lacks this link; replay it".into()));
    }
    Ok(())
}
