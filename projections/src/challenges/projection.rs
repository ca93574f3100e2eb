//! Challenges, their participants and users' points, in Postgres. All events of one challenge in a batch are merged
//! into one change of its row.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::challenge::{Challenge, ChallengeChange, Scheduled, Venue};
use plaza_domain::participation::ParticipantStatus::{self, Joined, Waiting};
use plaza_domain::participation::{Participation, ParticipationChange, ParticipationEvent};
use plaza_domain::place::{Place, PlaceEvent};
use plaza_domain::time::Time;
use plaza_domain::{ChallengeId, UserId};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::Challenges;
use crate::column;

events_of!(Subscribed: Challenge, Participation, Place);

#[derive(Default)]
struct Change<'a> {
    created: Option<&'a Recorded>,
    last: Option<&'a Recorded>,
    scheduled: Option<(i64, &'a Scheduled)>,
    cancelled: Option<i64>,
    slots: Option<u32>,
    joined: i64,
    waiting: i64,
    completed: i64,
}

#[derive(Default)]
struct Participant {
    signed_up: Option<(i64, Time)>,
    status: Option<ParticipantStatus>,
    completed: bool,
}

#[derive(Default)]
struct Batch<'a> {
    challenges: BTreeMap<Uuid, Change<'a>>,
    venues: BTreeMap<Uuid, (i64, Option<Venue>)>,
    participants: BTreeMap<(UserId, ChallengeId), Participant>,
    /// New rows for the table `points`, in the order of its columns.
    points: Vec<(Uuid, i64, Uuid, i64, Time)>,
}

#[async_trait]
impl PostgresModel for Challenges {
    const SPEC: Spec = Spec { name: "challenges", version: 1, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["challenges", "participants", "points"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut batch = Batch::default();
        events.iter().for_each(|recorded| batch.add(recorded));
        batch.write_challenges(connection).await?;
        batch.write_venues(connection).await?;
        batch.write_participants(connection).await?;
        batch.write_points(connection).await
    }
}

impl<'a> Batch<'a> {
    fn add(&mut self, recorded: &'a Recorded) {
        match Subscribed::of(&recorded.event) {
            Subscribed::Challenge(id, event) => {
                let change = self.challenges.entry(id.0).or_default();
                match event.change {
                    ChallengeChange::ChallengeCreated => change.created = Some(recorded),
                    ChallengeChange::ChallengeCancelled => change.cancelled = Some(recorded.position),
                    _ => {}
                }
                change.last = Some(recorded);
                change.scheduled = Some((recorded.position, &*event.challenge));
            }
            Subscribed::Participation(id, event) => self.add_participation(recorded, id, event),
            Subscribed::Place(_, PlaceEvent::PlaceCreated { .. }) => {}
            Subscribed::Place(id, event) => {
                _ = self.venues.insert(id.0, (recorded.position, event.after().map(Venue::from)))
            }
            _ => {}
        }
    }

    fn add_participation(&mut self, recorded: &'a Recorded, id: ChallengeId, event: &ParticipationEvent) {
        let change = self.challenges.entry(id.0).or_default();
        let here = Some((recorded.position, event.at));
        let mut set = |user_id: &UserId, signed_up: Option<_>, status, completed| {
            let participant = self.participants.entry((*user_id, id)).or_default();
            *participant = Participant { signed_up: signed_up.or(participant.signed_up), status, completed };
        };
        let mut book =
            |user_id: &UserId, points| self.points.push((user_id.0, recorded.position, id.0, points, event.at));
        change.last = Some(recorded);
        match &event.change {
            ParticipationChange::SlotsSet { slots } => change.slots = Some(*slots),
            ParticipationChange::ParticipantJoined { user_id } => {
                change.joined += 1;
                set(user_id, here, Some(Joined), false);
            }
            ParticipationChange::ParticipantWaitlisted { user_id } => {
                change.waiting += 1;
                set(user_id, here, Some(Waiting), false);
            }
            ParticipationChange::ParticipantsMovedUp { user_ids } => {
                change.joined += user_ids.len() as i64;
                change.waiting -= user_ids.len() as i64;
                user_ids.iter().for_each(|user_id| set(user_id, None, Some(Joined), false));
            }
            ParticipationChange::ParticipantLeft { user_id, joined_on } => {
                *if joined_on.is_some() { &mut change.joined } else { &mut change.waiting } -= 1;
                set(user_id, None, None, false);
            }
            ParticipationChange::PointsAwarded { user_id, points } => {
                change.completed += 1;
                set(user_id, None, Some(Joined), true);
                book(user_id, i64::from(*points));
            }
            ParticipationChange::PointsTakenBack { user_ids, points, .. } => {
                change.completed -= user_ids.len() as i64;
                for user_id in user_ids {
                    set(user_id, None, Some(Joined), false);
                    book(user_id, -i64::from(*points));
                }
            }
            ParticipationChange::SignUpsVoided { .. } => {}
        }
    }

    async fn write_challenges(&self, connection: &mut PgConnection) -> Result<()> {
        if self.challenges.is_empty() {
            return Ok(());
        }
        let changes = || self.challenges.values();
        let written: i64 = sqlx::query_scalar(include_str!("challenges.sql"))
            .bind(Vec::from_iter(self.challenges.keys()))
            .bind(column(changes(), |change| Some(change.created?.position)))
            .bind(column(changes(), |change| Some(change.created?.recorded_at)))
            .bind(column(changes(), |change| Some(change.last?.position)))
            .bind(column(changes(), |change| Some(change.last?.recorded_at)))
            .bind(column(changes(), |change| change.slots.map(i64::from)))
            .bind(column(changes(), |change| change.joined))
            .bind(column(changes(), |change| change.waiting))
            .bind(column(changes(), |change| change.completed))
            .bind(column(changes(), |change| Some(change.scheduled?.0)))
            .bind(column(changes(), |change| Some(Json(change.scheduled?.1))))
            .bind(column(changes(), |change| change.scheduled?.1.due_at()))
            .bind(column(changes(), |change| change.cancelled))
            .fetch_one(connection)
            .await?;
        if written != self.challenges.len() as i64 {
            return Err(Error::Unusable("the read model lacks this challenge; replay it".into()));
        }
        Ok(())
    }

    async fn write_venues(&self, connection: &mut PgConnection) -> Result<()> {
        if !self.venues.is_empty() {
            sqlx::query(
                "UPDATE challenges SET venue = place.venue
                 FROM unnest($1::uuid[], $2::bigint[], $3::jsonb[]) AS place (id, position, venue)
                 WHERE place_id = place.id AND place_id = ANY ($1) AND scheduled < place.position",
            )
            .bind(Vec::from_iter(self.venues.keys()))
            .bind(column(self.venues.values(), |(position, _)| position))
            .bind(column(self.venues.values(), |(_, venue)| Json(venue)))
            .execute(connection)
            .await?;
        }
        Ok(())
    }

    async fn write_participants(&self, connection: &mut PgConnection) -> Result<()> {
        if !self.participants.is_empty() {
            let keys = || self.participants.keys();
            let changes = || self.participants.values();
            sqlx::query(include_str!("participants.sql"))
                .bind(column(keys(), |(user, _)| user.0))
                .bind(column(keys(), |(_, challenge)| challenge.0))
                .bind(column(changes(), |change| Some(change.signed_up?.0)))
                .bind(column(changes(), |change| Some(change.signed_up?.1)))
                .bind(column(changes(), |change| change.status.map(<&str>::from)))
                .bind(column(changes(), |change| change.completed))
                .execute(connection)
                .await?;
        }
        Ok(())
    }

    async fn write_points(&self, connection: &mut PgConnection) -> Result<()> {
        if !self.points.is_empty() {
            sqlx::query("INSERT INTO points SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::bigint[], $5::timestamptz[])")
                .bind(column(&self.points, |row| row.0))
                .bind(column(&self.points, |row| row.1))
                .bind(column(&self.points, |row| row.2))
                .bind(column(&self.points, |row| row.3))
                .bind(column(&self.points, |row| row.4))
                .execute(connection)
                .await?;
        }
        Ok(())
    }
}
