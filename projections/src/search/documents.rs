//! The documents of the search index. To make a new kind of thing searchable, return its documents here and raise the
//! version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::challenge::Challenge;
use plaza_domain::place::{Place, PlaceDetails, PlaceEvent};
use plaza_domain::post::{Post, PostEvent, PostText, Published};
use plaza_domain::reviews::{Reviews, Tally};
use plaza_domain::voucher::{Terms, Voucher, VoucherEvent};
use plaza_domain::{PostId, VoucherId};
use plaza_eventsourcing::cqrs_es::Aggregate;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::Spec;
use plaza_eventsourcing::subscription::Reader;
use plaza_eventsourcing::{Aggregates, AnyEvent, Recorded, Result, Timed, aggregates, events_of};
use plaza_search::{Changes, Document, Documents};
use uuid::Uuid;

use super::NAME;
use crate::{challenges, column, people, places};

events_of!(Subscribed: Account, Place, Post, Reviews, Voucher);

const NAME_CHARS: usize = 60;

struct Searched {
    pool: Pool,
    reader: Reader,
}

pub fn documents(pool: Pool) -> Arc<dyn Documents> {
    let mut aggregates = Aggregates::default();
    aggregates.add::<Place>().add::<Reviews>().add::<Post>().add::<Voucher>();
    Arc::new(Searched { reader: Reader::new(Log::new(pool.clone()), aggregates), pool })
}

#[async_trait]
impl Documents for Searched {
    fn spec(&self) -> Spec {
        Spec { name: NAME, version: 3, aggregates: aggregates![Place, Reviews, Challenge, Post, Account, Voucher] }
    }

    async fn changes(&self, events: &[&Recorded]) -> Result<Changes> {
        let challenges = events.iter().filter_map(|recorded| match recorded.event.of::<Challenge>() {
            Some((id, event)) => Some((id.0, (recorded.position, challenges::document(id, &event.challenge)))),
            _ => None,
        });
        let places = self.places(events).await?;
        let posts = self.posts(events).await?;
        Ok(challenges.chain(places).chain(posts).chain(self.vouchers(events).await?).collect())
    }

    fn erases(&self, event: &AnyEvent) -> bool {
        matches!(
            Subscribed::of(event),
            Subscribed::Account(_, AccountEvent::AccountErased)
                | Subscribed::Post(_, PostEvent::PostDeleted { author_left: true, .. })
        )
    }
}

impl Searched {
    /// A place's document combines the last events of two aggregates: the place and its reviews. Both events are read
    /// from the log, so that an old description is never written under the position of a newer rating.
    async fn places(&self, events: &[&Recorded]) -> Result<Changes> {
        let changed = BTreeSet::from_iter(events.iter().filter_map(|recorded| match Subscribed::of(&recorded.event) {
            Subscribed::Place(id, _) | Subscribed::Reviews(id, _) => Some(id.0),
            _ => None,
        }));
        let changed = Vec::from_iter(changed);
        let described = self.reader.ends_of(Place::TYPE, &changed, true).await?;
        let reviews = self.reader.ends_of(Reviews::TYPE, &changed, true).await?;
        let tallies = BTreeMap::from_iter(reviews.iter().filter_map(|recorded| match recorded.event.of::<Reviews>() {
            Some((id, event)) => Some((id, (recorded.position, event.tally()))),
            _ => None,
        }));
        let documents = described.iter().filter_map(|recorded| {
            let (id, event) = recorded.event.of::<Place>()?;
            let (rated_at, tally) = tallies.get(&id).copied().unwrap_or((0, Tally::default()));
            Some((id.0, (recorded.position.max(rated_at), places::document(id, event, tally))))
        });
        Ok(documents.collect())
    }

    /// A voucher is found by its place's name and location too, so its document also changes when its place does.
    async fn vouchers(&self, events: &[&Recorded]) -> Result<Changes> {
        let mut ids = BTreeSet::new();
        let mut changed_places = Vec::new();
        for recorded in events {
            match Subscribed::of(&recorded.event) {
                Subscribed::Voucher(id, _) => _ = ids.insert(id.0),
                Subscribed::Place(_, PlaceEvent::PlaceCreated { .. }) => {}
                Subscribed::Place(id, _) => changed_places.push(id.to_string()),
                _ => {}
            }
        }
        if !changed_places.is_empty() {
            let select = "SELECT aggregate_id::uuid FROM events_of_type('voucher')
                          WHERE event_type <> 'VoucherChanged' AND payload->>'place_id' = ANY ($1)";
            ids.extend(sqlx::query_scalar::<_, Uuid>(select).bind(changed_places).fetch_all(&self.pool).timed().await?);
        }
        if ids.is_empty() {
            return Ok(Changes::new());
        }
        let vouchers = self.reader.ends_of(Voucher::TYPE, &Vec::from_iter(ids), true).await?;
        let vouchers = Vec::from_iter(vouchers.iter().filter_map(|it| Some((it.position, it.event.of::<Voucher>()?))));
        let place_of = |event: &VoucherEvent| event.place_id().0;
        let place_ids = BTreeSet::from_iter(vouchers.iter().map(|(_, (_, event))| place_of(event)));
        let places = self.reader.ends_of(Place::TYPE, &Vec::from_iter(place_ids), true).await?;
        let places = BTreeMap::from_iter(places.iter().filter_map(|recorded| {
            let (id, event) = recorded.event.of::<Place>()?;
            Some((id.0, (recorded.position, event.after())))
        }));
        let documents = vouchers.into_iter().map(|(position, (id, event))| {
            let (described_at, place) = places.get(&place_of(event)).copied().unwrap_or_default();
            (id.0, (position.max(described_at), place.and_then(|place| voucher(id, event.terms(), place))))
        });
        Ok(documents.collect())
    }

    /// Returns the changes to posts. A post whose author's account was deleted cannot be decrypted, so it has no
    /// document.
    async fn posts(&self, events: &[&Recorded]) -> Result<Changes> {
        let mut changes = Changes::new();
        let mut shown = BTreeMap::new();
        let mut restored = BTreeSet::new();
        for &recorded in events {
            let Some((PostId(id), event)) = recorded.event.of::<Post>() else { continue };
            // Comments are not searched, and a post's document does not name its place.
            if event.parent_id().is_some() || matches!(event, PostEvent::PostMoved { .. }) {
                continue;
            }
            changes.insert(id, (recorded.position, None));
            shown.remove(&id);
            restored.remove(&id);
            match event {
                PostEvent::PostPublished(_) => drop(shown.insert(id, recorded)),
                PostEvent::PostRestored { shown: true, .. } => drop(restored.insert(id)),
                _ => {}
            }
        }
        let restored = self.reader.ends_of(Post::TYPE, &Vec::from_iter(restored), false).await?;
        let shown =
            Vec::from_iter(shown.into_values().chain(&restored).filter_map(
                |recorded| match recorded.event.of::<Post>() {
                    Some((id, PostEvent::PostPublished(post))) => Some((id, recorded.position, &**post)),
                    _ => None,
                },
            ));
        let keys = people::keys(&self.pool, column(&shown, |(.., post)| post.author_id.0)).await?;
        for (id, position, Published { author_id, text, .. }) in shown {
            if let Some((key, (_, document))) = keys.get(&author_id.0).zip(changes.get_mut(&id.0)) {
                *document = Some(post(id, position, key.decrypt(id, text)?));
            }
        }
        Ok(changes)
    }
}

/// Returns a voucher's document, or `None` while its sale is paused.
fn voucher(id: VoucherId, terms: &Terms, place: &PlaceDetails) -> Option<Document> {
    let names = Vec::from_iter([&place.name].into_iter().chain(place.other_names.values()).map(String::as_str));
    let texts = [("venue", Some(names.join("\n"))), ("address", place.address.clone())];
    let ends_at = [terms.ends_at, terms.rights.valid_until].into_iter().flatten().min();
    (!terms.paused).then(|| Document {
        kind: "voucher".to_owned(),
        id: id.0,
        name: terms.title.clone(),
        category: Some(place.category.clone()),
        district: place.known_district().map(str::to_owned),
        point: place.point.map(places::lat_lon),
        opening_hours: place.opening_hours.clone(),
        until_ms: ends_at.map(|at| at.timestamp_millis()),
        texts: texts.into_iter().filter_map(|(field, text)| Some((field.to_owned(), text?))).collect(),
        ..Document::default()
    })
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the start of a text, as a title for a text that has none. The cut is between words, so that no part of a
/// word becomes a search term.
pub fn opening(text: &str) -> String {
    let text = one_line(text);
    match text.char_indices().nth(NAME_CHARS) {
        Some((end, _)) => match text[..end].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).trim_end() {
            "" => format!("{}…", &text[..end]),
            words => format!("{words}…"),
        },
        None => text,
    }
}

fn post(id: PostId, position: i64, PostText { title, body }: PostText) -> Document {
    let name = title.unwrap_or_else(|| opening(&body));
    let body = one_line(&body);
    Document {
        kind: "post".to_owned(),
        id: id.0,
        name,
        texts: vec![("body".to_owned(), body)],
        written: Some(position),
        ..Document::default()
    }
}
