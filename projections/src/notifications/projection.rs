//! Notifications in Postgres. Marking a notification as read is an event too, so a replay gives the same rows.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::challenge::Challenge;
use plaza_domain::closure::{Closure, ClosureEvent};
use plaza_domain::follow::Follow;
use plaza_domain::inbox::Inbox;
use plaza_domain::like::Like;
use plaza_domain::notice::{Notice, NoticeEvent, Topic};
use plaza_domain::order::Order;
use plaza_domain::participation::{Participation, ParticipationChange};
use plaza_domain::voucher::Voucher;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::fact::{Announcement, Fact, Recipients, announcement};
use super::{Notifications, groups};
use crate::column;

events_of!(Subscribed: Challenge, Closure, Notice);

/// For each challenge and user, whether the user is on the waiting list. `None` means that the user left the challenge.
type Audiences = BTreeMap<(Uuid, Uuid), Option<bool>>;

#[async_trait]
impl PostgresModel for Notifications {
    const SPEC: Spec = Spec {
        name: "notifications",
        version: 5,
        aggregates: aggregates![
            Challenge,
            Participation,
            Voucher,
            Order,
            Inbox,
            Like,
            Follow,
            Account,
            Closure,
            Notice
        ],
    };
    const TABLES: &'static [&'static str] = &[
        "notifications",
        "notification_subjects",
        "notification_audiences",
        "notification_groups",
        "notification_voucher_titles",
    ];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = "CREATE INDEX IF NOT EXISTS notifications_by_position ON notifications (position)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut audiences = Audiences::new();
        let mut addressed = Vec::new();
        for &recorded in events {
            note_audience(&recorded.event, &mut audiences);
            let Some(Announcement { to, subject, fact }) = announcement(&recorded.event) else { continue };
            match to {
                _ if fact.crowd().is_some() => {}
                Recipients::Users(users) => {
                    addressed.extend(users.iter().map(|user| (user.0, recorded, subject, fact)))
                }
                Recipients::Participants { with_waiting } => {
                    write_audiences(connection, std::mem::take(&mut audiences)).await?;
                    let insert = sqlx::query(
                        "INSERT INTO notifications SELECT user_id, $2, $3, $1, $4 FROM notification_audiences
                         WHERE challenge_id = $1 AND ($5 OR NOT is_waiting)",
                    );
                    let insert =
                        insert.bind(subject).bind(recorded.position).bind(recorded.recorded_at).bind(Json(fact));
                    insert.bind(with_waiting).execute(&mut *connection).await?;
                }
            }
        }
        write_audiences(connection, audiences).await?;
        write_addressed(connection, addressed).await?;
        write_subjects(connection, events).await?;
        write_voucher_titles(connection, events).await?;
        groups::apply(connection, events).await?;
        mark_read(connection, events).await?;
        forget_deleted_accounts(connection, events).await
    }
}

fn note_audience(event: &AnyEvent, audiences: &mut Audiences) {
    let Some((id, event)) = event.of::<Participation>() else { return };
    let (users, is_waiting) = match &event.change {
        ParticipationChange::ParticipantJoined { user_id } => (std::slice::from_ref(user_id), Some(false)),
        ParticipationChange::ParticipantWaitlisted { user_id } => (std::slice::from_ref(user_id), Some(true)),
        ParticipationChange::ParticipantsMovedUp { user_ids } => (&user_ids[..], Some(false)),
        ParticipationChange::ParticipantLeft { user_id, .. } => (std::slice::from_ref(user_id), None),
        _ => return,
    };
    audiences.extend(users.iter().map(|user| ((id.0, user.0), is_waiting)));
}

async fn write_audiences(connection: &mut PgConnection, audiences: Audiences) -> Result<()> {
    if !audiences.is_empty() {
        sqlx::query(include_str!("audiences.sql"))
            .bind(column(audiences.keys(), |(challenge, _)| challenge))
            .bind(column(audiences.keys(), |(_, user)| user))
            .bind(Vec::from_iter(audiences.values()))
            .execute(connection)
            .await?;
    }
    Ok(())
}

async fn write_addressed(connection: &mut PgConnection, rows: Vec<(Uuid, &Recorded, Uuid, Fact)>) -> Result<()> {
    if !rows.is_empty() {
        sqlx::query("INSERT INTO notifications SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::uuid[], $5::jsonb[])")
            .bind(column(&rows, |(user, ..)| user))
            .bind(column(&rows, |(_, event, ..)| event.position))
            .bind(column(&rows, |(_, event, ..)| event.recorded_at))
            .bind(column(&rows, |(.., subject, _)| subject))
            .bind(column(&rows, |(.., fact)| Json(fact)))
            .execute(connection)
            .await?;
    }
    Ok(())
}

async fn write_subjects(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let titles = events.iter().filter_map(|recorded| match Subscribed::of(&recorded.event) {
        Subscribed::Challenge(id, event) => {
            Some((id.0, (&*event.challenge.terms.title, Some(event.challenge.terms.starts_at))))
        }
        Subscribed::Closure(id, ClosureEvent::ClosureReported(report)) => Some((id.0, (&*report.place_name, None))),
        Subscribed::Notice(
            id,
            NoticeEvent::NoticeGiven {
                topic:
                    Topic::PriceSet { title, .. }
                    | Topic::Reviewed { place_name: title, .. }
                    | Topic::Merged { place_name: title, .. },
                ..
            },
        ) => Some((id, (&**title, None))),
        _ => None,
    });
    let (ids, (titles, starts)): (Vec<_>, (Vec<_>, Vec<_>)) = BTreeMap::from_iter(titles).into_iter().unzip();
    if !ids.is_empty() {
        let upsert = "INSERT INTO notification_subjects SELECT * FROM unnest($1::uuid[], $2::text[], $3::timestamptz[])
                      ON CONFLICT (id) DO UPDATE SET title = excluded.title, starts_at = excluded.starts_at";
        sqlx::query(upsert).bind(ids).bind(titles).bind(starts).execute(connection).await?;
    }
    Ok(())
}

async fn write_voucher_titles(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let titles = Vec::from_iter(events.iter().filter_map(|recorded| match recorded.event.of::<Voucher>() {
        Some((id, event)) => Some((id.0, recorded.position, &*event.terms().title)),
        _ => None,
    }));
    if !titles.is_empty() {
        sqlx::query(
            "INSERT INTO notification_voucher_titles SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::text[])",
        )
        .bind(column(&titles, |(id, ..)| id))
        .bind(column(&titles, |(_, position, _)| position))
        .bind(column(&titles, |(.., title)| *title))
        .execute(connection)
        .await?;
    }
    Ok(())
}

/// Deletes the notifications of deleted accounts. Only notifications from before the deletion are removed, so that the
/// result is the same however the events are batched.
async fn forget_deleted_accounts(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for recorded in events {
        if let Some((user, AccountEvent::AccountErased)) = recorded.event.of::<Account>() {
            let delete = "WITH groups AS (DELETE FROM notification_groups WHERE user_id = $1)
                          DELETE FROM notifications WHERE user_id = $1 AND position < $2";
            sqlx::query(delete).bind(user.0).bind(recorded.position).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

async fn mark_read(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let ranges = Vec::from_iter(events.iter().filter_map(|recorded| groups::marked_read(recorded)));
    if !ranges.is_empty() {
        sqlx::query(
            "UPDATE notifications SET is_read = true FROM unnest($1::uuid[], $2::bigint[], $3::bigint[]) AS marked (id, low, high)
             WHERE user_id = id AND user_id = ANY ($1) AND position BETWEEN low AND high AND NOT is_read",
        )
        .bind(column(&ranges, |range| range.0))
        .bind(column(&ranges, |range| range.1.start()))
        .bind(column(&ranges, |range| range.1.end()))
        .execute(connection)
        .await?;
    }
    Ok(())
}
