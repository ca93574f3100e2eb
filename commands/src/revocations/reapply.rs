//! Applies again the revocations that a restore has lost. Nothing here gives anyone more access than they have.

use std::collections::{BTreeMap, HashSet};

use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::api_key::{ApiKey, ApiKeyCommand, ApiKeyEvent};
use plaza_domain::blocklist::{Blocklist, BlocklistEvent, SetBlocked};
use plaza_domain::chat::{Chat, ChatCommand};
use plaza_domain::follow::{Follow, FollowAction, FollowCommand, FollowEvent};
use plaza_domain::link::{Link, LinkCommand, LinkEvent};
use plaza_domain::post::{Ground, Post, PostCommand, PostEvent};
use plaza_domain::staff::{SetStaff, Staff, StaffEvent};
use plaza_domain::time::Time;
use plaza_domain::{Actor, Role, StaffId};
use plaza_eventsourcing::log::{Checkpoint, Log};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Aggregates, AnyEvent, Error, Result, Timed, events_of};
use plaza_identity::Accounts;
use serde::Serialize;

use super::checkpoint;
use super::file::Line;
use crate::{Abort, CommandError, Context, Engine, UnitOfWork, posts};

events_of!(Subscribed: Account, ApiKey, Blocklist, Chat, Follow, Link, Post, Staff);

/// How many revocations of each kind were applied again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Reapplied {
    pub erasures: u64,
    pub suspensions: u64,
    pub passwords: u64,
    pub roles: u64,
    pub api_keys: u64,
    /// Posts, chats and links that were deleted or hidden, and blocks.
    pub removals: u64,
}

/// Returns the topic of an event, such as an account's suspension. A later event overrules an earlier one on the same
/// topic, so only an aggregate's latest event on each topic counts.
fn topic(event_type: &str, payload: &str) -> String {
    let kind = match event_type {
        "AccountReinstated" => "AccountSuspended",
        "StaffRemoved" => "StaffAppointed",
        "PostRestored" => "PostHidden",
        "DomainUnblocked" => "DomainBlocked",
        "BlockEnded" => "BlockStarted",
        other => other,
    };
    let payload: serde_json::Value = serde_json::from_str(payload).unwrap_or_default();
    let subject = ["ground", "domain", "blocker_id"].iter().find_map(|field| payload[field].as_str());
    format!("{kind} {}", subject.unwrap_or_default())
}

pub(super) async fn lost(
    engine: &Engine,
    aggregates: &Aggregates,
    accounts: &Accounts,
    lines: &[Line],
    in_log: &[Checkpoint],
) -> Result<()> {
    let mut by_time = Vec::from_iter(lines);
    by_time.sort_by_key(|line| (line.recorded_at, line.position));
    let latest = BTreeMap::from_iter(
        by_time.into_iter().map(|line| ((line.aggregate_id, topic(&line.event_type, &line.payload)), line)),
    );
    let in_log = HashSet::<_>::from_iter(in_log);
    let waived = sqlx::query_scalar("SELECT revocations_waived_until FROM site");
    let waived_until: Option<Time> = waived.fetch_one(&accounts.pool).timed().await?;

    let before = Log::new(accounts.pool.clone()).head().await?.position;
    for line in latest.into_values() {
        if in_log.contains(&checkpoint(line)) || Some(line.recorded_at) <= waived_until {
            continue;
        }
        match one(engine, aggregates, accounts, line).await {
            // A refusal means that the restored site never had the revoked thing, or has removed it already.
            Ok(()) | Err(CommandError::Refused { .. }) => {}
            Err(error) => return Err(Error::Interrupted(format!("a lost revocation was not carried out: {error}"))),
        }
    }
    let reapplied = count(&accounts.pool, before).await?;
    if reapplied != Reapplied::default() {
        tracing::warn!(?reapplied, "revocations that the log had lost were carried out again");
    }
    Ok(())
}

/// Counts the revocations after a position whose actor is the operator. Every reapplied revocation has that actor.
pub(super) async fn count(pool: &Pool, after: i64) -> Result<Reapplied> {
    let select = concat!("SELECT event_type FROM (", include_str!("since.sql"), ") since WHERE actor = $3");
    let select = sqlx::query_scalar::<_, String>(select).bind(after).bind(i64::MAX).bind(Actor::Operator.to_string());
    let mut counts = Reapplied::default();
    for event_type in select.fetch_all(pool).timed().await? {
        let count = match event_type.as_str() {
            "AccountErased" => &mut counts.erasures,
            "AccountSuspended" => &mut counts.suspensions,
            "AccountPasswordChanged" => &mut counts.passwords,
            "AccountRoleChanged" | "StaffAppointed" | "StaffRemoved" => &mut counts.roles,
            "ApiKeyRevoked" => &mut counts.api_keys,
            _ => &mut counts.removals,
        };
        *count += 1;
    }
    Ok(counts)
}

async fn one(engine: &Engine, aggregates: &Aggregates, accounts: &Accounts, line: &Line) -> Result<(), CommandError> {
    let Line { aggregate_type, aggregate_id, event_type, event_version, payload, .. } = line;
    let event = aggregates.decode(aggregate_type, *aggregate_id, event_type, event_version, payload);
    let context = crate::started_by(Actor::Operator);
    // A later event on the same topic in the log overrules this line, even if the file does not contain that event.
    let overruling =
        sqlx::query_as("SELECT event_type, payload::text FROM events_of_aggregate($1, $2) WHERE recorded_at >= $3");
    let overruling = overruling.bind(aggregate_type).bind(aggregate_id).bind(line.recorded_at);
    let overruling: Vec<(String, String)> = overruling.fetch_all(&accounts.pool).timed().await?;
    if overruling.iter().any(|(later_type, later)| topic(later_type, later) == topic(event_type, payload)) {
        return Ok(());
    }
    let event = event.map_err(|error| CommandError::Fault(error.to_string()))?;
    match Subscribed::of(&event) {
        Subscribed::Account(id, AccountEvent::AccountErased) => {
            accounts.erase(context, id).await?;
        }
        Subscribed::Account(id, AccountEvent::AccountSuspended) if !accounts.get(id).await?.suspended => {
            accounts.set_suspended(context, id, true).await?;
        }
        Subscribed::Account(id, &AccountEvent::AccountRoleChanged { role }) => match accounts.get(id).await?.role {
            present if role == present || role == Role::Admin || present == Role::User => {}
            // Only an admin has every duty of the new role. Anyone else would gain some by getting it.
            present => {
                _ = accounts.set_role(context, id, if present == Role::Admin { role } else { Role::User }).await?
            }
        },
        Subscribed::Account(id, AccountEvent::AccountPasswordChanged) if line.password_hash.is_some() => {
            accounts.restore_password(context, id, line.password_hash.clone().unwrap_or_default()).await?;
        }
        Subscribed::ApiKey(id, ApiKeyEvent::ApiKeyRevoked { place_id }) => {
            let place_id = *place_id;
            let revoke = move |work: &mut UnitOfWork<'_>| work.execute::<ApiKey>(id, ApiKeyCommand::Revoke(place_id));
            engine.run(context, revoke).await?;
        }
        Subscribed::Staff(id, event) => lower_role(engine, context, id, event.clone()).await?,
        _ => engine.run(context, move |work| remove(work, &event)).await?.value,
    }
    Ok(())
}

fn remove(work: &mut UnitOfWork<'_>, event: &AnyEvent) -> Result<(), Abort> {
    match Subscribed::of(event) {
        Subscribed::Post(id, PostEvent::PostDeleted { author_left: false, .. }) => {
            posts::change(work, id, PostCommand::Delete { author_left: false })
        }
        Subscribed::Post(id, PostEvent::PostHidden { ground: Ground::Moderation, .. }) => {
            posts::change(work, id, PostCommand::SetHidden(Ground::Moderation, true))
        }
        Subscribed::Chat(id, _) => work.execute::<Chat>(id, ChatCommand::Delete).map(drop),
        Subscribed::Link(id, LinkEvent::LinkDeleted { .. }) => work.execute::<Link>(id, LinkCommand::Delete).map(drop),
        Subscribed::Link(id, LinkEvent::LinkBlockSet { blocked: true, .. }) => {
            work.execute::<Link>(id, LinkCommand::SetBlocked(true)).map(drop)
        }
        Subscribed::Blocklist(id, BlocklistEvent::DomainBlocked { domain }) => {
            work.execute::<Blocklist>(id, SetBlocked { domain: domain.clone(), blocked: true }).map(drop)
        }
        Subscribed::Follow(id, &FollowEvent::BlockStarted { blocker_id, blocked_id })
            if work.read::<Account>(blocker_id)?.is_open() && work.read::<Account>(blocked_id)?.is_open() =>
        {
            let block = FollowCommand { user_id: blocker_id, other_id: blocked_id, action: FollowAction::Block };
            work.execute::<Follow>(id, block).map(drop)
        }
        _ => Ok(()),
    }
}

async fn lower_role(engine: &Engine, context: Context, id: StaffId, event: StaffEvent) -> Result<(), CommandError> {
    let set = match event {
        StaffEvent::StaffAppointed { place_id, user_id, role } => SetStaff { place_id, user_id, role: Some(role) },
        StaffEvent::StaffRemoved { place_id, user_id } => SetStaff { place_id, user_id, role: None },
    };
    let unit = move |work: &mut UnitOfWork<'_>| {
        if work.read::<Staff>(id)?.role() > set.role {
            work.execute::<Staff>(id, set)?;
        }
        Ok(())
    };
    engine.run(context, unit).await.map(drop)
}
