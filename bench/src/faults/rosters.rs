//! Who had which part in each challenge at every position, to hold answers against. It uses none of Plaza's code.

use std::collections::HashMap;

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use super::checker::{Broken, Verdict};
use super::history::{Act, Command};

const EVENTS: &str = "
    SELECT position, commit_id, event_type, aggregate_id::uuid AS challenge, (metadata->>'correlation_id')::uuid AS command,
           coalesce(user_ids, array_remove(ARRAY[user_id], NULL)) AS users, slots
    FROM events, json_to_record(payload) AS fields (user_id uuid, user_ids uuid[], slots bigint)
    WHERE aggregate_type = 'participation' ORDER BY position";

/// The boards hold each user's points as the log has them.
const WRONG_SCORES: &str = "
    SELECT id FROM (SELECT id, score FROM scores WHERE board = 'users:all') boards FULL JOIN (
        SELECT id, sum(CASE event_type WHEN 'PointsAwarded' THEN points ELSE -points END) AS points
        FROM events, json_to_record(payload) AS fields (user_id uuid, user_ids uuid[], points bigint),
             unnest(coalesce(user_ids, ARRAY[user_id])) id
        WHERE event_type IN ('PointsAwarded', 'PointsTakenBack') GROUP BY id
    ) logged USING (id) WHERE coalesce(score, 0) <> coalesce(points, 0)";

#[derive(sqlx::FromRow)]
struct Event {
    position: i64,
    commit_id: Uuid,
    event_type: String,
    challenge: Uuid,
    command: Uuid,
    users: Vec<Uuid>,
    slots: Option<i64>,
}

#[derive(Clone, Default)]
struct Roster {
    slots: i64,
    joined: Vec<Uuid>,
    waiting: Vec<Uuid>,
    winners: Vec<Uuid>,
    is_cancelled: bool,
}

#[derive(Default)]
pub struct Rosters {
    /// By challenge, from each position on.
    timelines: HashMap<Uuid, Vec<(i64, Roster)>>,
    /// By command, where each run of its events ends.
    effects: HashMap<Uuid, Vec<(Uuid, i64)>>,
}

impl Rosters {
    pub async fn read(database: &mut PgConnection, verdict: &mut Verdict) -> Result<Self> {
        let mut rosters = Self::default();
        for event in sqlx::query_as(EVENTS).fetch_all(database).await? {
            rosters.add(event, verdict);
        }
        Ok(rosters)
    }

    fn add(
        &mut self,
        Event { position, commit_id, event_type, challenge, command, users, slots }: Event,
        verdict: &mut Verdict,
    ) {
        let timeline = self.timelines.entry(challenge).or_default();
        let mut roster = timeline.last().map(|(_, roster)| roster.clone()).unwrap_or_default();
        let is_other = |user: &Uuid| !users.contains(user);
        let is_in_turn = match &*event_type {
            "ParticipantJoined" => roster.waiting.is_empty(),
            "ParticipantsMovedUp" => roster.waiting.starts_with(&users),
            _ => true,
        };
        match &*event_type {
            "ParticipantJoined" | "ParticipantsMovedUp" => {
                roster.waiting.retain(is_other);
                roster.joined.extend(&users);
            }
            "ParticipantWaitlisted" => roster.waiting.extend(&users),
            "ParticipantLeft" => {
                [&mut roster.joined, &mut roster.waiting].into_iter().for_each(|list| list.retain(is_other))
            }
            "PointsAwarded" => roster.winners.extend(&users),
            "PointsTakenBack" => roster.winners.retain(is_other),
            "SignUpsVoided" => roster.is_cancelled = true,
            _ => roster.slots = slots.unwrap_or(0),
        }
        if roster.joined.len() as i64 > roster.slots || !is_in_turn {
            verdict.add(Broken::Oversold, format_args!("a slot too many or out of turn in {challenge}, at {position}"));
        }
        timeline.push((position, roster));
        let effects = self.effects.entry(command).or_default();
        effects.pop_if(|last| *last == (commit_id, position - 1));
        effects.push((commit_id, position));
    }

    pub fn judge(&self, command: &Command, challenge: Uuid, act: Act) -> Option<Broken> {
        let told = command.told.first()?;
        let effects = self.effects.get(&command.id).map_or(&[][..], Vec::as_slice);
        if effects.len() > 1
            || command.told.iter().any(|again| (again.position, &again.refusal) != (told.position, &told.refusal))
        {
            return Some(Broken::AppliedTwice);
        }
        let timeline = self.timelines.get(&challenge).map_or(&[][..], Vec::as_slice);
        let Some((_, then)) = timeline[..timeline.partition_point(|(at, _)| *at <= told.position)].last() else {
            return Some(Broken::Lost);
        };
        let has_part = |user| then.joined.contains(&user) || then.waiting.contains(&user);
        let Some(code) = told.refusal.as_deref() else {
            let holds = match act {
                Act::Join { user } => if told.is_waiting { &then.waiting } else { &then.joined }.contains(&user),
                Act::Leave { user } => !has_part(user),
                Act::Record { user, completed } => then.winners.contains(&user) == completed,
                Act::SetSlots(slots) => then.slots == slots,
                Act::Cancel => then.is_cancelled && then.winners.is_empty(),
            };
            let leaves_a_slot_unused = !then.waiting.is_empty() && (then.joined.len() as i64) < then.slots;
            return (!holds || leaves_a_slot_unused).then_some(Broken::Lost);
        };
        let holds = match (act, code) {
            (_, "cancelled") => then.is_cancelled,
            (Act::Join { user }, "full") => then.joined.len() as i64 >= then.slots && !has_part(user),
            (Act::Leave { user }, "already_completed") => then.winners.contains(&user),
            (Act::Record { user, .. }, "not_joined") => !then.joined.contains(&user),
            (Act::SetSlots(slots), "slots_below_taken") => slots < then.joined.len() as i64,
            _ => false,
        };
        // A try that was never answered may still succeed, but only after the refusal.
        let took_effect = effects.iter().any(|(_, at)| command.unanswered == 0 || *at <= told.position);
        (!holds || took_effect || told.position < told.known_before).then_some(Broken::FalselyRefused)
    }
}

/// For a site that has settled.
pub async fn check_scores(database: &mut PgConnection, verdict: &mut Verdict) -> Result<()> {
    for user in sqlx::query_scalar::<_, Uuid>(WRONG_SCORES).fetch_all(database).await? {
        verdict.add(Broken::WrongAnswer, format_args!("the board has other points for {user} than the log"));
    }
    Ok(())
}
