//! 青溪 Clearbrook, a made-up city, loaded through the same use cases as real data.
//!
//! Every step has an idempotency key, so the next load finishes an interrupted load without creating duplicates.

mod neighbours;

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use chrono::{DurationRound, TimeDelta};
use plaza_commands::challenges::NewChallenge;
use plaza_commands::links::{Destination, Draft};
use plaza_commands::vouchers::NewVoucher;
use plaza_commands::{CommandError, Context, Resources, started_by};
use plaza_domain::challenge::ChallengeTerms;
use plaza_domain::knowledge::Document;
use plaza_domain::link::Code;
use plaza_domain::order::{PaymentStatus, PaymentStatusUpdate};
use plaza_domain::place::PlaceDetails;
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::stock::Quota;
use plaza_domain::voucher::{Rights, Terms};
use plaza_domain::{Actor, Caller, Currency, Money, PlaceId, Role, UserId, VoucherId};
use plaza_eventsourcing::log::idempotency::Idempotency;
use plaza_importers::{PlaceImporter, SourcePlace};
use plaza_payments::Sandbox;
use serde::Deserialize;
use sqlx::types::Uuid;

use crate::node::Node;

#[derive(Deserialize)]
struct DemoPlace {
    key: String,
    place: PlaceDetails,
    #[serde(default)]
    vouchers: Vec<DemoVoucher>,
    #[serde(default)]
    challenges: Vec<DemoChallenge>,
}

#[derive(Deserialize)]
struct DemoChallenge {
    title: String,
    description: Option<String>,
    slots: u32,
    points: u32,
    starts_in_days: i64,
    days: i64,
}

#[derive(Deserialize)]
struct DemoVoucher {
    title: String,
    price: i64,
    stock: Option<u32>,
    per_user_limit: Option<u32>,
    starts_in_minutes: Option<i64>,
}

pub async fn load(node: &Node, admin: UserId, visitor: UserId) -> Result<()> {
    let mut ordinary = None;
    let caller = Caller::new(admin, Role::Admin);
    let Resources { engine, log, .. } = node.use_cases.resources();
    let importer = PlaceImporter { engine: engine.clone(), log: log.clone() };
    let mut place_ids = HashMap::new();
    for DemoPlace { key, place, vouchers, challenges } in serde_json::from_str::<Vec<_>>(include_str!("city.json"))? {
        let row = SourcePlace { source_id: format!("demo:{key}"), details: place, has_category: true };
        let place_id = importer.import(started_by(Actor::User(admin)), row, Default::default()).await?.value.id;
        for DemoVoucher { title, price, stock, per_user_limit, starts_in_minutes } in vouchers {
            let context = once(node, admin, &title);
            let quota = Quota::optional(stock, per_user_limit)?;
            let price = Money::new("price", price, Currency::parse("currency", "CNY")?)?;
            let minute = node.accounts.clock.now().duration_trunc(TimeDelta::minutes(1))?;
            let terms = Terms {
                starts_at: starts_in_minutes.map(|minutes| minute + TimeDelta::minutes(minutes)),
                rights: Rights { refundable: quota.is_none(), ..Rights::default() },
                ..Terms::new(title, price)
            };
            let id =
                node.use_cases.vouchers().create(context, caller, NewVoucher { place_id, terms, quota }).await?.value;
            ordinary = ordinary.or(quota.is_none().then_some(id));
        }
        for challenge in challenges {
            hold(node, caller, visitor, place_id, challenge).await?;
        }
        place_ids.insert(key, place_id);
    }
    let place_id = *place_ids.get("noodles").context("the demo has no noodles")?;
    let owner = SetStaff { place_id, user_id: admin, role: Some(StaffRole::Owner) };
    node.use_cases.set_staff(once(node, admin, "owner"), caller, owner, Default::default()).await?;
    let shared = Destination::Voucher(ordinary.context("the demo has no ordinary voucher")?);
    let draft = Draft { alias: Some(Code::alias("welcome")?), ..Draft::default() };
    match node.use_cases.links().create(once(node, visitor, "link"), visitor, shared, draft).await {
        // Someone may have taken the alias.
        Ok(_) | Err(CommandError::Refused { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    for document in serde_json::from_str::<Vec<Document>>(include_str!("knowledge.json"))? {
        node.use_cases.knowledge().add(once(node, admin, &document.title), document).await?;
    }
    neighbours::load(node, visitor, &place_ids).await?;
    buy_and_pay(node, visitor, ordinary.context("the demo has no ordinary voucher")?).await
}

/// Creates a challenge. If the challenge is already running, the visitor completes it and makes its place a favourite.
async fn hold(node: &Node, admin: Caller, visitor: UserId, place_id: PlaceId, challenge: DemoChallenge) -> Result<()> {
    let DemoChallenge { title, description, slots, points, starts_in_days, days } = challenge;
    let starts_at = node.accounts.clock.now().duration_trunc(TimeDelta::hours(1))? + TimeDelta::days(starts_in_days);
    let context = once(node, admin.id, &title);
    let ends_at = starts_at + TimeDelta::days(days);
    let terms = ChallengeTerms {
        title,
        description,
        points,
        starts_at,
        ends_at,
        signup_opens_at: None,
        signup_closes_at: None,
    };
    let challenges = &node.use_cases.challenges();
    let id = challenges.create(context, admin, NewChallenge { place_id, terms, slots }).await?.value;
    if starts_in_days == 0 {
        challenges.join(once(node, visitor, "join"), visitor, id, false).await?;
        challenges.record(once(node, admin.id, "result"), admin, id, visitor, true).await?;
        node.use_cases.places().set_favorite(once(node, visitor, "favorite"), visitor, place_id, true).await?;
    }
    Ok(())
}

async fn buy_and_pay(node: &Node, visitor: UserId, voucher: VoucherId) -> Result<()> {
    let orders = &node.use_cases.orders();
    let payments = &node.use_cases.payments();
    let order = orders.place(once(node, visitor, "order"), visitor, voucher, None).await?.value;
    if payments.provider_name() == Sandbox::NAME {
        let caller = Caller::new(visitor, Role::User);
        let payment_id = payments.start(once(node, visitor, "payment"), caller, order.id).await?.value.id;
        payments
            .record(
                started_by(Actor::Provider(Sandbox::NAME)),
                PaymentStatusUpdate::new(payment_id, PaymentStatus::Paid),
            )
            .await?;
    }
    Ok(())
}

fn once(node: &Node, user: UserId, step: &str) -> Context {
    let key = Uuid::from_u128(node.stores.site.digest("demo", &[step.as_bytes()]));
    Context { idempotency: Some(Idempotency { key, request: key }), ..started_by(Actor::User(user)) }
}
