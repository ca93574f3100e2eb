//! The documents of the search index. To make a new kind of thing searchable, return its documents here and raise the
//! version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::challenge::Challenge;
use plaza_domain::place::Place;
use plaza_domain::post::{Post, PostEvent, PostText, Published};
use plaza_domain::reviews::{Reviews, Tally};
use plaza_domain::{PostId, UserId};
use plaza_eventsourcing::cqrs_es::Aggregate;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::Spec;
use plaza_eventsourcing::subscription::Reader;
use plaza_eventsourcing::{Aggregates, AnyEvent, Recorded, Result, aggregates, events_of};
use plaza_search::{Changes, Document, Documents, Hit, Request, Results, Search};

use crate::{ReadModels, Seen, challenges, column, people, places};

events_of!(Subscribed: Account, Place, Post, Reviews);

pub const NAME: &str = "search";
/// A page is shorter than its limit if this many searches do not find enough visible hits.
const READS_PER_PAGE: usize = 4;
const NAME_CHARS: usize = 60;

struct Searched {
    pool: Pool,
    reader: Reader,
}

pub fn documents(pool: Pool) -> Arc<dyn Documents> {
    let mut aggregates = Aggregates::default();
    aggregates.add::<Place>().add::<Reviews>().add::<Post>();
    Arc::new(Searched { reader: Reader::new(Log::new(pool.clone()), aggregates), pool })
}

impl ReadModels {
    /// Returns the search read model. It is `None` if each node keeps its own index and this process answers no
    /// queries.
    pub fn search(&self) -> Option<&Search> {
        self.shared(|stores| stores.search.clone().map(|index| Search::new(index, stores.log.clone()))).as_ref()
    }

    /// Returns a page of the hits that a viewer may see, and reads on if some are hidden. The index is the same for all
    /// viewers, so the total still counts the hidden hits of other pages.
    pub async fn hits_for(
        &self,
        seen: Seen,
        viewer: Option<UserId>,
        search: &Search,
        request: Request,
    ) -> Result<Results> {
        let mut results = self.without_hidden(seen, viewer, search.find(seen, request.clone()).await?).await?;
        for _ in 1..READS_PER_PAGE {
            let missing = request.limit.saturating_sub(results.hits.len());
            if missing == 0 || results.next.is_none() || request.is_suggestion {
                break;
            }
            let found = search.find(seen, Request { limit: missing, after: results.next, ..request.clone() }).await?;
            let total = found.total;
            let more = self.without_hidden(seen, viewer, found).await?;
            results.total = results.total.saturating_sub(total - more.total);
            results.hits.extend(more.hits);
            results.next = more.next;
        }
        Ok(results)
    }

    async fn without_hidden(&self, seen: Seen, viewer: Option<UserId>, mut results: Results) -> Result<Results> {
        let is_post = |hit: &Hit| hit.document.written.is_some();
        let posts = column(results.hits.iter().filter(|hit| is_post(hit)), |hit| hit.document.id);
        let visible = self.posts().visible(seen, viewer, &posts).await?;
        results.hits.retain(|hit| !is_post(hit) || visible.contains(&hit.document.id));
        results.total = results.total.saturating_sub((posts.len() - visible.len()) as u64);
        Ok(results)
    }
}

#[async_trait]
impl Documents for Searched {
    fn spec(&self) -> Spec {
        Spec { name: NAME, version: 2, aggregates: aggregates![Place, Reviews, Challenge, Post, Account] }
    }

    async fn changes(&self, events: &[&Recorded]) -> Result<Changes> {
        let challenges = events.iter().filter_map(|recorded| match recorded.event.of::<Challenge>() {
            Some((id, event)) => Some((id.0, (recorded.position, challenges::document(id, &event.challenge)))),
            _ => None,
        });
        let places = self.places(events).await?;
        let posts = self.posts(events).await?;
        Ok(challenges.chain(places).chain(posts).collect())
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

    /// Returns the changes to posts. A post whose author's account was deleted cannot be decrypted, so it has no
    /// document.
    async fn posts(&self, events: &[&Recorded]) -> Result<Changes> {
        let mut changes = Changes::new();
        let mut shown = BTreeMap::new();
        let mut restored = BTreeSet::new();
        for &recorded in events {
            let Some((PostId(id), event)) = recorded.event.of::<Post>() else { continue };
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
