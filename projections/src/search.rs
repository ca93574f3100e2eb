//! What can be searched for. A kind of thing joins by giving its document here, and raising the version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use plaza_domain::account::AccountEvent;
use plaza_domain::post::{PostEvent, PostText, Published};
use plaza_domain::reviews::Tally;
use plaza_domain::{AnyEvent, PostId};
use plaza_infra::Result;
use plaza_infra::feed::Reader;
use plaza_infra::log::Log;
use plaza_infra::postgres::Pool;
use plaza_infra::projection::Spec;
use plaza_infra::search::{Changes, Document, Documents};

use crate::{Event, challenges, column, people, places};

pub const NAME: &str = "search";
const NAME_CHARS: usize = 60;

struct Searched {
    pool: Pool,
    reader: Reader<AnyEvent>,
}

pub fn documents(pool: Pool) -> Arc<dyn Documents<AnyEvent>> {
    Arc::new(Searched { reader: crate::reader(Log::new(pool.clone())), pool })
}

#[async_trait]
impl Documents<AnyEvent> for Searched {
    fn spec(&self) -> Spec {
        Spec { name: NAME, version: 2, follows: &["place", "reviews", "challenge", "post", "account"] }
    }

    async fn changes(&self, events: &[&Event]) -> Result<Changes> {
        let challenges = events.iter().filter_map(|recorded| match &recorded.event {
            AnyEvent::Challenge(id, event) => {
                Some((id.0, (recorded.position, challenges::document(*id, &event.challenge))))
            }
            _ => None,
        });
        let (places, posts) = (self.places(events).await?, self.posts(events).await?);
        Ok(challenges.chain(places).chain(posts).collect())
    }

    fn erases(&self, event: &AnyEvent) -> bool {
        matches!(
            event,
            AnyEvent::Account(_, AccountEvent::AccountErased)
                | AnyEvent::Post(_, PostEvent::PostDeleted { author_left: true, .. })
        )
    }
}

impl Searched {
    /// A place's document is made of the last events of two streams. Both are read from the log, so that an older
    /// description is never written under a newer rating's position.
    async fn places(&self, events: &[&Event]) -> Result<Changes> {
        let changed = BTreeSet::from_iter(events.iter().filter_map(|recorded| match recorded.event {
            AnyEvent::Place(id, _) | AnyEvent::Reviews(id, _) => Some(id.0),
            _ => None,
        }));
        let changed = Vec::from_iter(changed);
        let described = self.reader.ends_of("place", &changed, true).await?;
        let reviews = self.reader.ends_of("reviews", &changed, true).await?;
        let tallies = BTreeMap::from_iter(reviews.iter().filter_map(|recorded| match &recorded.event {
            AnyEvent::Reviews(id, event) => Some((*id, (recorded.position, event.tally()))),
            _ => None,
        }));
        let documents = described.iter().filter_map(|recorded| {
            let AnyEvent::Place(id, event) = &recorded.event else { return None };
            let (rated_at, tally) = tallies.get(id).copied().unwrap_or((0, Tally::default()));
            Some((id.0, (recorded.position.max(rated_at), places::document(*id, event, tally))))
        });
        Ok(documents.collect())
    }

    /// One whose author has left has no key, and so no document.
    async fn posts(&self, events: &[&Event]) -> Result<Changes> {
        let (mut changes, mut shown, mut restored) = (Changes::new(), BTreeMap::new(), BTreeSet::new());
        for &recorded in events {
            let AnyEvent::Post(PostId(id), event) = &recorded.event else { continue };
            changes.insert(*id, (recorded.position, None));
            (_, _) = (shown.remove(id), restored.remove(id));
            match event {
                PostEvent::PostPublished(_) => drop(shown.insert(*id, recorded)),
                PostEvent::PostRestored { shown: true, .. } => drop(restored.insert(*id)),
                _ => {}
            }
        }
        let restored = self.reader.ends_of("post", &Vec::from_iter(restored), false).await?;
        let shown = Vec::from_iter(shown.into_values().chain(&restored).filter_map(|recorded| match &recorded.event {
            AnyEvent::Post(id, PostEvent::PostPublished(post)) => Some((*id, recorded.position, &**post)),
            _ => None,
        }));
        let keys = people::keys(&self.pool, column(&shown, |(.., post)| post.author_id.0)).await?;
        for (id, position, Published { author_id, text, .. }) in shown {
            if let Some((key, (_, document))) = keys.get(&author_id.0).zip(changes.get_mut(&id.0)) {
                *document = Some(post(id, position, key.open(id, text)?));
            }
        }
        Ok(changes)
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What stands for a text that has no title. It ends between words, so that no part of one becomes a term.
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
    let (name, body) = (title.unwrap_or_else(|| opening(&body)), one_line(&body));
    Document {
        kind: "post".to_owned(),
        id: id.0,
        name,
        texts: vec![("body".to_owned(), body)],
        written: Some(position),
        ..Document::default()
    }
}
