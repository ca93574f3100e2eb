//! Repeats every draw and waiting list from the log, and holds the entrants' answers against them. It uses none of
//! Plaza's code.

mod line;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use sqlx::PgConnection;
use uuid::Uuid;

use self::line::{Event, Line};
use super::checker::{Broken, Sales, Verdict};
use super::history::{Asked, Award, Command, Told};
use super::log::Log;

/// The events of each stock that has had a draw or a waiting list.
const EVENTS: &str = "
    SELECT position, commit_id, event_type, aggregate_id::uuid AS sale, (metadata->>'correlation_id')::uuid AS command,
           recorded_at, fields.*, (pick->>'ticket')::bigint AS picked_ticket
    FROM events, json_to_record(payload) AS fields (
        user_id uuid, order_id uuid, awarded boolean, commitment text, seed text, tickets bigint, ticket bigint, pick json)
    WHERE aggregate_type = 'stock' AND aggregate_id IN (
        SELECT aggregate_id FROM events WHERE event_type IN ('DrawOpened', 'WaitingListJoined'))
    ORDER BY aggregate_id, position";

/// The last position of each commit.
const COMMIT_ENDS: &str = "SELECT commit_id, max(position) FROM events GROUP BY commit_id";

/// A node estimates the database's clock, so its time may be a little ahead.
const CLOCK_ERROR: TimeDelta = TimeDelta::milliseconds(500);

pub fn has_passed(deadline: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    now + CLOCK_ERROR >= deadline
}

pub struct Entries<'a> {
    sales: &'a Sales,
    /// By sale, from each position on.
    timelines: HashMap<Uuid, Vec<(i64, Line)>>,
    /// By command, where it made or withdrew an entry.
    effects: HashMap<Uuid, Vec<i64>>,
}

impl<'a> Entries<'a> {
    pub async fn read(database: &mut PgConnection, sales: &'a Sales, log: &Log, verdict: &mut Verdict) -> Result<Self> {
        let events: Vec<Event> = sqlx::query_as(EVENTS).fetch_all(&mut *database).await?;
        let commit_ends = HashMap::<Uuid, i64>::from_iter(sqlx::query_as(COMMIT_ENDS).fetch_all(database).await?);
        let mut entries = Self { sales, timelines: HashMap::new(), effects: HashMap::new() };
        events.iter().for_each(|event| entries.add(event, verdict));

        for event in &events {
            let end = commit_ends.get(&event.commit_id).copied().unwrap_or(event.position);
            let is_owed = entries.line_at(event.sale, end).is_some_and(|line| !line.awaits_draw() && !line.is_empty());
            if is_owed && entries.has_free_unit(event.sale, end, log) {
                verdict.add(Broken::Unfair, format_args!("{} has a free unit at {end}, and a line", event.sale));
            }
        }
        for sale in entries.timelines.keys().filter(|sale| entries.awaits_draw(**sale, i64::MAX)) {
            verdict.add(Broken::Unfair, format_args!("the draw of {sale} has not been held"));
        }
        check_awards(&events, log, verdict);
        Ok(entries)
    }

    fn add(&mut self, event: &Event, verdict: &mut Verdict) {
        let Event { sale, position, .. } = *event;
        let timeline = self.timelines.entry(sale).or_default();
        let mut line = timeline.last().map(|(_, line)| line.clone()).unwrap_or_default();
        if let Err(fault) = line.apply(event, self.sales.get(&sale).copied().unwrap_or_default()) {
            verdict.add(Broken::Unfair, format_args!("{fault} in {sale}, at {position}"));
        }
        timeline.push((position, line));
        if ["DrawEntered", "WaitingListJoined", "EntryWithdrawn"].contains(&event.event_type.as_str()) {
            self.effects.entry(event.command).or_default().push(position);
        }
    }

    pub fn awaits_draw(&self, sale: Uuid, position: i64) -> bool {
        self.line_at(sale, position).is_some_and(Line::awaits_draw)
    }

    /// Judges a command that enters or withdraws.
    pub fn judge(&self, command: &Command, sale: Uuid, user: Uuid, log: &Log) -> Option<Broken> {
        let told = command.told.first()?;
        let effects = self.effects.get(&command.id).map_or(&[][..], Vec::as_slice);
        let differs = |again: &Told| (again.ticket, &again.refusal) != (told.ticket, &told.refusal);
        if effects.len() > 1 || command.told.iter().any(differs) {
            return Some(Broken::AppliedTwice);
        }
        let nobody = Line::default();
        let then = self.line_at(sale, told.position).unwrap_or(&nobody);
        let Some(code) = told.refusal.as_deref() else {
            let holds = match command.asked {
                Asked::Enter { .. } if told.is_waiting => then.has(user) && !then.awaits_draw(),
                Asked::Enter { .. } => then.has(user) && then.awaits_draw() && then.ticket_of(user) == told.ticket,
                _ => !then.has(user),
            };
            return (!holds).then_some(Broken::Lost);
        };
        let terms = self.sales.get(&sale).copied().unwrap_or_default();
        let holds = match code {
            "not_sold_out" => !then.awaits_draw() && self.has_free_unit(sale, told.position, log),
            "limit_reached" => log.held_at(sale, Some(user), told.position) >= terms.limit,
            "entries_closed" => then.awaits_draw() && terms.closes_at.is_some_and(|at| has_passed(at, told.at)),
            _ => false,
        };
        // A try that was never answered may still succeed, but only after the refusal.
        let took_effect = effects.iter().any(|at| command.unanswered == 0 || *at <= told.position);
        (!holds || took_effect || told.position < told.known_before).then_some(Broken::FalselyRefused)
    }

    fn line_at(&self, sale: Uuid, position: i64) -> Option<&Line> {
        let timeline = self.timelines.get(&sale)?;
        timeline[..timeline.partition_point(|(at, _)| *at <= position)].last().map(|(_, line)| line)
    }

    fn has_free_unit(&self, sale: Uuid, position: i64, log: &Log) -> bool {
        self.sales.get(&sale).is_some_and(|terms| log.held_at(sale, None, position) < terms.stock)
    }
}

/// Each awarded unit has one order, and each awarded order has one unit.
fn check_awards(events: &[Event], log: &Log, verdict: &mut Verdict) {
    let mut reserved = HashSet::new();
    for event in events.iter().filter(|event| event.awarded == Some(true)) {
        let user = event.user_id.unwrap_or_default();
        let award = Award { sale: event.sale, user, order: event.order_id.unwrap_or_default() };
        if !reserved.insert(award) {
            verdict.add(Broken::Unfair, format_args!("{award:?} got two units"));
        }
    }
    for award in reserved.symmetric_difference(&log.awards) {
        verdict.add(Broken::Unfair, format_args!("{award:?} lacks its order or its unit"));
    }
}
