//! Holds what the clients were told against the log.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use super::entries::{Entries, has_passed};
use super::history::{Asked, Command, History, Terms, Told};
use super::log::{Log, value_at};
use super::rosters::Rosters;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Broken {
    Lost,
    AppliedTwice,
    Oversold,
    /// A draw or a waiting list did not keep to its order.
    Unfair,
    FalselyRefused,
    WrongAnswer,
    RefundMissing,
    Books,
    Stream,
    Verify,
}

/// How often each promise was broken, and the first time.
#[derive(Default)]
pub struct Verdict(BTreeMap<Broken, (u64, String)>);

impl Verdict {
    pub fn add(&mut self, broken: Broken, how: impl fmt::Display) {
        self.0.entry(broken).or_insert_with(|| (0, how.to_string())).0 += 1;
    }

    pub fn has(&self, broken: Broken) -> bool {
        self.0.contains_key(&broken)
    }

    pub fn is_clean(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(broken, (count, first))| writeln!(formatter, "{broken:?}, {count} times: {first}"))
    }
}

/// Each sale's terms, as they were asked for.
pub type Sales = HashMap<Uuid, Terms>;

pub async fn check(history: &History, database: &mut PgConnection) -> Result<Verdict> {
    let mut log = Log::read(database).await?;
    let mut verdict = Verdict::default();
    let rosters = Rosters::read(database, &mut verdict).await?;
    // The ids come from the log, because a try that was never answered may open a sale after its repeat was refused.
    let sales: Sales = (history.commands.iter())
        .filter_map(|command| match command.asked {
            Asked::OpenSale(terms) => Some((log.effects.get(&command.id)?.first()?.1, terms)),
            _ => None,
        })
        .collect();
    let entries = Entries::read(database, &sales, &log, &mut verdict).await?;

    for ((sale, buyer), changes) in &log.held {
        let most = sales.get(sale).map_or(0, |terms| if buyer.is_some() { terms.limit } else { terms.stock });
        if let Some((position, held)) = changes.iter().find(|(_, held)| *held > most) {
            verdict
                .add(Broken::Oversold, format_args!("{held} of {most} in sale {sale}, buyer {buyer:?}, at {position}"));
        }
    }
    for command in &history.commands {
        let broken = match command.asked {
            // The check of the books shows whether the terms took effect.
            Asked::SetTerms => None,
            Asked::Sport { challenge, act } => rosters.judge(command, challenge, act),
            Asked::Enter { sale, user } | Asked::Withdraw { sale, user } => entries.judge(command, sale, user, &log),
            _ => judge(command, &log, &sales, &entries),
        };
        if let Some(broken) = broken {
            verdict.add(broken, format_args!("{command:?} did {:?}", log.effects.get(&command.id)));
        }
        log.effects.remove(&command.id);
    }
    log.effects
        .iter()
        .for_each(|effects| verdict.add(Broken::AppliedTwice, format_args!("no one asked for {effects:?}")));
    log.turned_away.iter().for_each(|order| verdict.add(Broken::FalselyRefused, format_args!("the money for {order}")));
    for (sale, seen, left) in &history.pages {
        let held = sales.get(sale).map_or(0, |terms| terms.stock - left);
        let mut later = log.held.get(&(*sale, None)).into_iter().flatten().filter(|(at, _)| at > seen);
        if log.held_at(*sale, None, *seen) != held && !later.any(|(_, then)| *then == held) {
            verdict.add(Broken::WrongAnswer, format_args!("sale {sale} never had {left} left from position {seen} on"));
        }
    }
    for (seen, version) in
        history.versions.iter().filter(|(seen, version)| log.place.get(*version).is_some_and(|next| next <= seen))
    {
        verdict
            .add(Broken::WrongAnswer, format_args!("the place had version {version} for a reader who had seen {seen}"));
    }
    for award in history.awards.iter().filter(|award| !log.awards.contains(award)) {
        verdict.add(Broken::Lost, format_args!("an entrant was shown {award:?}"));
    }
    history.wrong_answers.iter().for_each(|answer| verdict.add(Broken::WrongAnswer, answer));
    if log.open_refunds != 0 {
        verdict.add(Broken::RefundMissing, format_args!("{} more were requested than ended", log.open_refunds));
    }
    Ok(verdict)
}

fn judge(command: &Command, log: &Log, sales: &Sales, entries: &Entries) -> Option<Broken> {
    let first = command.told.first()?;
    let effects = log.effects.get(&command.id).map_or(&[][..], Vec::as_slice);
    if effects.len() > 1 || command.told.iter().any(|told| (told.id, &told.refusal) != (first.id, &first.refusal)) {
        return Some(Broken::AppliedTwice);
    }
    if first.refusal.is_some() {
        // A try that was never answered may still succeed, but only after the refusal.
        let took_effect = effects.iter().any(|(at, _)| command.unanswered == 0 || *at <= first.position);
        return (took_effect || !is_true(first, command.asked, log, sales, entries)).then_some(Broken::FalselyRefused);
    }
    let is_there = match command.asked {
        Asked::Cancel { order: id } | Asked::Confirm { payment: id } => match log.settled.get(&id).map(Vec::as_slice) {
            Some([_, _, ..]) => return Some(Broken::AppliedTwice),
            settled => settled.is_some_and(|at| at[0] <= first.position),
        },
        _ => effects.iter().any(|(at, id)| *at <= first.position && Some(*id) == first.id),
    };
    (!is_there).then_some(Broken::Lost)
}

/// A refusal must hold at its position, and that must be no older than anything that was known when it was asked.
fn is_true(told: &Told, asked: Asked, log: &Log, sales: &Sales, entries: &Entries) -> bool {
    let holds = match (asked, told.refusal.as_deref()) {
        (Asked::Buy { sale, user, quantity }, Some(code)) => sales.get(&sale).is_some_and(|terms| match code {
            "sold_out" => log.held_at(sale, None, told.position) + quantity > terms.stock,
            "limit_reached" => log.held_at(sale, Some(user), told.position) + quantity > terms.limit,
            "draw_only" => entries.awaits_draw(sale, told.position),
            _ => false,
        }),
        (Asked::OpenSale(terms), Some("invalid")) => terms.closes_at.is_some_and(|at| has_passed(at, told.at)),
        (Asked::StartPayment { order } | Asked::Cancel { order }, Some("order_expired")) => {
            log.has(order, "OrderExpired", told.position)
        }
        (Asked::Refund { order, .. } | Asked::Redeem { order }, Some(code)) => {
            let left = log.amount(order) - value_at(log.promised.get(&order), told.position);
            match (code, asked) {
                ("not_paid", _) => !log.has(order, "OrderPaid", told.position),
                ("already_redeemed", Asked::Redeem { .. }) if log.unused_at(order, told.position) > 0 => false,
                ("already_redeemed", _) => log.has(order, "OrderRedeemed", told.position),
                ("refunded", _) => left <= 0,
                ("exceeds_payment", Asked::Refund { amount: Some(amount), .. }) => amount > left,
                _ => false,
            }
        }
        _ => false,
    };
    holds && told.position >= told.known_before
}
