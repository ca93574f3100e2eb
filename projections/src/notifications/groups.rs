//! Groups the likes of one post, and a user's new followers. A new like or follower joins the last such notification,
//! if that notification is unread and less than a day old.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::TimeDelta;
use plaza_domain::inbox::{Inbox, InboxEvent};
use plaza_domain::time::Time;
use plaza_eventsourcing::{Recorded, Result};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::fact::{Announcement, Fact, Recipients, announcement};
use crate::column;
use crate::pairs::{self, Pairs};

const OPEN_FOR: TimeDelta = TimeDelta::days(1);

/// A user and a subject.
type Topic = (Uuid, Uuid);

#[derive(sqlx::FromRow)]
struct Group {
    user_id: Uuid,
    subject_id: Uuid,
    position: i64,
    created_at: Time,
    #[sqlx(json)]
    fact: Fact,
    is_read: bool,
}

fn grouped(recorded: &Recorded) -> Option<(Topic, Fact)> {
    match announcement(&recorded.event)? {
        Announcement { to: Recipients::Users([user]), subject, fact } if fact.crowd().is_some() => {
            Some(((user.0, subject), fact))
        }
        _ => None,
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let (users, subjects): (Vec<Uuid>, Vec<Uuid>) = events.iter().filter_map(|it| Some(grouped(it)?.0)).unzip();
    if users.is_empty() {
        return Ok(());
    }
    let select = sqlx::query_as::<_, Group>(
        "SELECT last.* FROM (SELECT DISTINCT * FROM unnest($1::uuid[], $2::uuid[])) topic (user_id, subject_id), LATERAL (
             SELECT notifications.* FROM notification_groups known JOIN notifications USING (user_id, position)
             WHERE (known.user_id, known.subject_id) = (topic.user_id, topic.subject_id) LIMIT 1
         ) last",
    );
    let known = select.bind(users).bind(subjects).fetch_all(&mut *connection).await?;
    let mut last = BTreeMap::from_iter(known.into_iter().map(|group| ((group.user_id, group.subject_id), group)));
    let mut closed = Vec::new();
    let mut begun = Pairs::new();
    for recorded in events {
        if let Some((user, positions)) = marked_read(recorded) {
            mark(&mut last, user, positions);
        }
        let Some((topic @ (user_id, subject_id), fact)) = grouped(recorded) else { continue };
        let Recorded { position, recorded_at: created_at, .. } = **recorded;
        let open = last.get_mut(&topic).filter(|group| !group.is_read && created_at < group.created_at + OPEN_FOR);
        if let Some((crowd, new)) = open.and_then(|group| group.fact.crowd_mut()).zip(fact.crowd()) {
            crowd.first.iter_mut().skip(crowd.count as usize).take(1).for_each(|free| *free = new.first[0]);
            crowd.count += 1;
        } else {
            closed
                .extend(last.insert(topic, Group { user_id, subject_id, position, created_at, fact, is_read: false }));
            begun.insert(topic, Some(position));
        }
    }
    let groups = Vec::from_iter(closed.iter().chain(last.values()));
    sqlx::query(
        "INSERT INTO notifications SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::uuid[], $5::jsonb[])
         ON CONFLICT (user_id, position) DO UPDATE SET fact = excluded.fact",
    )
    .bind(column(&groups, |group| group.user_id))
    .bind(column(&groups, |group| group.position))
    .bind(column(&groups, |group| group.created_at))
    .bind(column(&groups, |group| group.subject_id))
    .bind(column(&groups, |group| Json(group.fact)))
    .execute(&mut *connection)
    .await?;
    pairs::write(connection, "notification_groups", "subject_id", &begun).await
}

fn mark(groups: &mut BTreeMap<Topic, Group>, user: Uuid, positions: RangeInclusive<i64>) {
    for (_, group) in groups.range_mut((user, Uuid::nil())..=(user, Uuid::max())) {
        group.is_read |= positions.contains(&group.position);
    }
}

/// The user, and the positions of the notifications, that an event marks as read.
pub(super) fn marked_read(recorded: &Recorded) -> Option<(Uuid, RangeInclusive<i64>)> {
    match recorded.event.of::<Inbox>() {
        Some((user, &InboxEvent::NotificationRead { position })) => {
            Some((user.0, position..=position.min(recorded.position)))
        }
        Some((user, &InboxEvent::NotificationsRead { through })) => Some((user.0, 0..=through.min(recorded.position))),
        _ => None,
    }
}
