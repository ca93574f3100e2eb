//! Challenges: by id, in lists, and as deadlines.

mod participants;
mod projection;

use std::sync::Arc;

use plaza_cache::Cache;
use plaza_domain::challenge::{Challenge, ChallengeStatus, Scheduled};
use plaza_domain::participation::Participation;
use plaza_domain::time::Time;
use plaza_domain::{ChallengeId, PlaceId};
use plaza_eventsourcing::projection::{PostgresModel, ReadModel, Spec};
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest};
use plaza_eventsourcing::{AnyEvent, Result, Timed, events_of};
use plaza_search::Document;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use participants::{MyChallenge, ParticipantView, PointsEntry};

use crate::cached_rows::{CachedRow, CachedRows};
use crate::places::lat_lon;
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen, Stores};

events_of!(Subscribed: Challenge, Participation);

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct ChallengeView {
    #[sqlx(try_from = "Uuid")]
    pub id: ChallengeId,
    position: i64,
    pub created_at: Time,
    #[sqlx(json)]
    pub challenge: Scheduled,
    pub slots: i64,
    pub joined: i64,
    pub waiting: i64,
    pub completed: i64,
}

impl CachedRow for ChallengeView {
    type Id = ChallengeId;

    const SPEC: Spec = Spec { aggregates: Subscribed::AGGREGATES, ..Challenges::SPEC };
    const FILTER: (usize, f64) = (50_000, 0.001);
    const IS_SHOWN: &str = "true";
    const COLUMNS: &str = "challenges.*";

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = ChallengeId> {
        if let Subscribed::Challenge(id, _) | Subscribed::Participation(id, _) = Subscribed::of(event) {
            Some(id)
        } else {
            None
        }
    }
}

/// A challenge's start time in milliseconds, and the position of the event that created the challenge.
type Cursor = (i64, i64);

#[derive(Clone)]
pub struct Challenges {
    pub model: Arc<ReadModel>,
    pub cache: Arc<Cache<CachedRows<ChallengeView>>>,
}

/// The challenges in which a person has a slot or is on the waiting list.
pub const OWN_SLOTS: PersonalData = PersonalData {
    model: |models| &models.challenges().model,
    select: "SELECT challenge_id FROM participants WHERE user_id = $1 AND NOT completed",
};

impl ReadModels {
    pub fn challenges(&self) -> &Challenges {
        self.shared(Challenges::new)
    }
}

impl Challenges {
    pub(crate) fn new(stores: &Stores) -> Self {
        let model = stores.in_postgres::<Self>();
        Self { cache: CachedRows::cache(stores, model.clone()), model }
    }

    pub async fn get(&self, seen: Seen, id: ChallengeId) -> Result<Option<Arc<ChallengeView>>> {
        self.cache.find(seen, id).await
    }

    /// Lists challenges, except those of closed places. A list of upcoming or running challenges is ordered by start
    /// time. Any other list is ordered newest first.
    pub async fn list(
        &self,
        seen: Seen,
        (status, now): (Option<ChallengeStatus>, Time),
        place: Option<PlaceId>,
        page: PageRequest<Cursor>,
    ) -> Result<Page<ChallengeView, Cursor>> {
        let when = match status {
            Some(ChallengeStatus::Upcoming) => "cancelled IS NULL AND starts_at > $1",
            Some(ChallengeStatus::Running) => "cancelled IS NULL AND starts_at <= $1 AND ends_at > $1",
            Some(ChallengeStatus::Ended) => "cancelled IS NULL AND ends_at <= $1",
            Some(ChallengeStatus::Cancelled) => "cancelled IS NOT NULL",
            None => "true",
        };
        let (order, first) = match status {
            Some(ChallengeStatus::Upcoming | ChallengeStatus::Running) => {
                ("(starts_at, position) > ($3, $4) ORDER BY starts_at, position", 0)
            }
            _ => ("position < $4 ORDER BY position DESC", i64::MAX),
        };
        let at_place = if place.is_some() { "place_id = $2" } else { "true" };
        let select =
            format!("SELECT * FROM challenges WHERE venue <> 'null' AND {when} AND {at_place} AND {order} LIMIT $5");
        let (millis, position) = page.after.unwrap_or((0, first));
        let starts_at = Time::from_timestamp_millis(millis.max(0)).unwrap_or_default();
        let query = |pool| {
            let query = sqlx::query_as(&select).bind(now).bind(place.map(Uuid::from)).bind(starts_at).bind(position);
            query.bind(page.rows()).fetch_all(pool).timed()
        };
        let cursor = |view: &ChallengeView| (view.challenge.terms.starts_at.timestamp_millis(), view.position);
        Ok(page.page(self.model.select(seen, query).await?, cursor))
    }

    /// Returns the challenges that need a command now, because a deadline has passed or their place has changed.
    pub async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = "SELECT id, due_at, scheduled AS position FROM challenges
                      WHERE due_at <= $1 AND (due_at, scheduled) > ($2, $3) ORDER BY due_at, scheduled LIMIT $4";
        self.model.select(request.seen, |pool| request.query(select).fetch_all(pool).timed()).await
    }
}

/// Returns a challenge's search document, or `None` if the challenge is cancelled or its place has closed.
pub(crate) fn document(id: ChallengeId, challenge: &Scheduled) -> Option<Document> {
    let Scheduled { venue, terms, status, .. } = challenge.clone();
    let venue = venue.filter(|_| status != ChallengeStatus::Cancelled)?;
    let texts = [("description", terms.description), ("venue", Some(venue.name)), ("address", venue.address)];
    Some(Document {
        kind: "challenge".to_owned(),
        id: id.0,
        name: terms.title,
        category: Some(venue.category),
        district: venue.district,
        status: Some(<&str>::from(status).to_owned()),
        point: venue.point.map(lat_lon),
        texts: texts.into_iter().filter_map(|(field, text)| Some((field.to_owned(), text?))).collect(),
        ..Document::default()
    })
}
