//! Draws: how fast people can enter one, and how long a large one takes while another sale goes on.

mod entries;
mod large;
pub mod order;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use uuid::Uuid;

use crate::Options;
use crate::load::Rush;
use crate::plaza::Site;
use crate::rig::Rig;

#[derive(Args)]
pub struct DrawOptions {
    /// People who enter the large draw. They also buy from the other sale, so fewer would meet the rate limit
    #[arg(long, default_value = "1000000", value_parser = clap::value_parser!(u32).range(10_000..=2_000_000))]
    entrants: u32,

    /// Units in the large draw
    #[arg(long, default_value = "10000", value_parser = clap::value_parser!(u32).range(1..=2_000_000))]
    winners: u32,

    /// Connections that buy from another sale while the large draw is held
    #[arg(long, default_value = "200", value_parser = clap::value_parser!(u32).range(1..=500))]
    other_connections: u32,
}

pub async fn run(rig: &Rig, options: &Options) -> Result<()> {
    ensure!(options.draw.winners <= options.draw.entrants, "--winners must not be more than --entrants");
    entries::run(rig, options.buyers as usize, options.rounds).await?;
    large::run(rig, &options.draw, options.million_rounds).await
}

/// Opens a draw that stays open until its closing time is moved. Returns it, and the rush of everyone entering it.
async fn open(site: &Site, stock: usize) -> Result<(Uuid, Rush)> {
    let terms = json!({
        "place_id": site.place, "title": "Bench", "price": 100, "currency": "GBP", "stock": stock,
        "draw": {"closes_at": chrono::Utc::now() + chrono::TimeDelta::days(1)},
    });
    let id = serde_json::from_value(site.create("/v1/vouchers", terms).await?)?;
    Ok((id, Rush { asking: format!("PUT /v1/vouchers/{id}/entry"), ..site.rush(id) }))
}

/// Every entrant has one ticket, and the tickets are numbered from 1 without a gap.
async fn check_entries(site: &mut Site, draw: Uuid, entrants: usize) -> Result<()> {
    let count = sqlx::query_as(
        "SELECT count(*), count(DISTINCT user_id), count(DISTINCT ticket), max(ticket)
         FROM events, json_to_record(payload) AS fields (user_id uuid, ticket bigint)
         WHERE aggregate_type = 'stock' AND aggregate_id = $1 AND event_type = 'DrawEntered'",
    );
    let counts: (i64, i64, i64, i64) = count.bind(draw.to_string()).fetch_one(&mut site.database).await?;
    ensure!(
        <[i64; 4]>::from(counts) == [entrants as i64; 4],
        "{entrants} entered; entries, users, tickets, highest ticket: {counts:?}"
    );
    Ok(())
}
