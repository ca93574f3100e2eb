//! 青溪 Clearbrook, a made-up city, loaded through the same use cases as real data.
//!
//! Every step has an idempotency key, so the next load finishes an interrupted load without creating duplicates.

mod neighbours;
mod orders;
mod pictures;
mod proposals;
mod vouchers;

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use chrono::{DurationRound, TimeDelta};
use plaza_commands::challenges::NewChallenge;
use plaza_commands::links::{Destination, Draft};
use plaza_commands::places::PlaceEdit;
use plaza_commands::{CommandError, Context, Resources, started_by};
use plaza_domain::challenge::ChallengeTerms;
use plaza_domain::knowledge::Document;
use plaza_domain::link::Code;
use plaza_domain::place::PlaceDetails;
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::{Actor, Caller, Commission, PlaceId, Role, UserId};
use plaza_eventsourcing::log::idempotency::Idempotency;
use plaza_importers::{PlaceImporter, SourcePlace};
use serde::Deserialize;
use sqlx::types::Uuid;

use self::pictures::Picture;
use self::vouchers::DemoVoucher;
use crate::node::Node;

#[derive(Deserialize)]
struct DemoPlace {
    key: String,
    place: PlaceDetails,
    cover: Option<Picture>,
    #[serde(default)]
    gallery: Vec<Picture>,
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

/// The ids of places or vouchers, by their keys in `city.json`.
struct Keyed<Id>(HashMap<String, Id>);

impl<Id: Copy> Keyed<Id> {
    fn get(&self, key: &str) -> Result<Id> {
        self.0.get(key).copied().with_context(|| format!("the demo has nothing with the key {key}"))
    }
}

pub async fn load(node: &Node, admin: UserId, visitor: UserId) -> Result<()> {
    let caller = Caller::new(admin, Role::Admin);
    let city: Vec<DemoPlace> = serde_json::from_str(include_str!("city.json"))?;
    let mut places = Keyed(HashMap::new());
    for place in &city {
        places.0.insert(place.key.clone(), open(node, caller, place).await?);
    }
    let branches = vec![places.get("hotpot")?, places.get("hotpot-south")?];
    let name = "三桥火锅 Three Bridges Hotpot".to_owned();
    node.use_cases.create_chain(once(node, admin, "chain"), caller, name, branches).await?;
    for key in ["noodles", "hotpot"] {
        let context = once(node, admin, &format!("commission of {key}"));
        node.use_cases.set_commission(context, places.get(key)?, Some(Commission::new(500)?)).await?;
    }

    let mut vouchers = Keyed(HashMap::new());
    for place in city {
        let place_id = places.get(&place.key)?;
        for voucher in place.vouchers {
            let key = voucher.key.clone();
            let id = voucher.create(node, caller, place_id, &places).await?;
            vouchers.0.extend(key.map(|key| (key, id)));
        }
        for challenge in place.challenges {
            hold(node, caller, visitor, place_id, challenge).await?;
        }
    }
    let owner = SetStaff { place_id: places.get("noodles")?, user_id: admin, role: Some(StaffRole::Owner) };
    node.use_cases.set_staff(once(node, admin, "owner"), caller, owner, Default::default()).await?;
    let shared = Destination::Voucher(vouchers.get("noodles")?);
    let draft = Draft { alias: Some(Code::alias("welcome")?), ..Draft::default() };
    match node.use_cases.links().create(once(node, visitor, "link"), visitor, shared, draft).await {
        // Someone may have taken the alias.
        Ok(_) | Err(CommandError::Refused { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    for document in serde_json::from_str::<Vec<Document>>(include_str!("knowledge.json"))? {
        node.use_cases.knowledge().add(once(node, admin, &document.title), document).await?;
    }
    let neighbours = neighbours::load(node, admin, visitor, &places).await?;
    proposals::load(node, &neighbours, &places).await?;
    orders::load(node, caller, visitor, &neighbours, &places, &vouchers).await
}

/// Imports a place, and gives it its pictures.
async fn open(node: &Node, admin: Caller, place: &DemoPlace) -> Result<PlaceId> {
    let Resources { engine, log, .. } = node.use_cases.resources();
    let importer = PlaceImporter { engine: engine.clone(), log: log.clone() };
    let source_id = format!("demo:{}", place.key);
    let row = SourcePlace { source_id: source_id.clone(), details: place.place.clone(), has_category: true };
    let id = importer.import(started_by(Actor::User(admin.id)), row, Default::default()).await?.value.id;
    let pictures = Vec::from_iter(place.gallery.iter().copied().chain(place.cover));
    if !pictures.is_empty() {
        let mut image_ids = pictures::upload(node, admin.id, &source_id, &pictures).await?;
        let cover_id = place.cover.map(|_| image_ids.pop());
        let edit = PlaceEdit { cover_id, image_ids: Some(image_ids), ..PlaceEdit::default() };
        node.use_cases.places().change(once(node, admin.id, &source_id), admin, id, None, edit).await?;
    }
    Ok(id)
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

fn once(node: &Node, user: UserId, step: &str) -> Context {
    let key = Uuid::from_u128(node.stores.site.digest("demo", &[step.as_bytes()]));
    Context { idempotency: Some(Idempotency { key, request: key }), ..started_by(Actor::User(user)) }
}
