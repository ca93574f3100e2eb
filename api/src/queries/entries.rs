//! Reading my entries, and the public data of a draw.

use axum::Json;
use axum::extract::State;
use plaza_domain::VoucherId;
use plaza_domain::time::Time;
use plaza_projections::vouchers::{EntryStatus, EntryView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen, cursor, page};
use super::{Cost, Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(get_entry))
        .route(routes!(list_my_entries))
        .exported()
        .route(routes!(get_draw))
        .costly(Cost::List)
}

calls! {
    get_entry(voucher: Uuid) -> Entry;
    list_my_entries() -> List<Entry>;
    get_draw(voucher: Uuid) -> Draw;
}

#[derive(Serialize, ToSchema)]
pub struct Entry {
    pub voucher_id: Uuid,
    pub title: String,
    /// `entered` until the draw, `waiting` for a unit that someone else leaves, `won`, or `lost` once none can come.
    pub status: &'static str,
    /// The order that I have won.
    pub order_id: Option<Uuid>,
    /// My number in the draw.
    pub ticket: Option<u32>,
    /// How many people are before me on a waiting list, counted up to 10,000.
    pub ahead: Option<i64>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl Entry {
    fn new(view: &EntryView, now: Time) -> Self {
        let status = view.status(now);
        Self {
            voucher_id: view.voucher.id.0,
            title: view.voucher.terms.title.clone(),
            status: status.into(),
            order_id: view.order_id,
            ticket: view.ticket.map(|ticket| ticket as u32),
            ahead: view.ahead.filter(|_| status == EntryStatus::Waiting),
            created_at: view.entered_at,
        }
    }
}

/// All that is needed to repeat a draw. It names nobody.
#[derive(Serialize, ToSchema)]
pub struct Draw {
    /// The SHA-256 of the seed's text, in hex. It was published together with the voucher.
    pub commitment: String,
    #[schema(value_type = String, format = DateTime)]
    pub closes_at: Time,
    /// The tickets are numbered from 1 to this.
    pub tickets: u32,
    /// `null` until the draw is held.
    pub seed: Option<String>,
    /// The tickets whose turn has come so far, in the drawn order. A page has up to 10,000.
    pub drawn: Vec<DrawnTicket>,
    /// The `cursor` of the next page of `drawn`, if there is one.
    pub next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DrawnTicket {
    pub ticket: u32,
    /// `won`, or `skipped` if its owner had withdrawn.
    pub outcome: &'static str,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DrawQuery {
    cursor: Option<String>,
}

/// My entry in a sale's draw, or on its waiting list.
#[utoipa::path(get, path = "/v1/vouchers/{id}/entry", tag = "Vouchers", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The entry.", body = Entry)))]
pub(super) async fn get_entry(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<VoucherId>,
) -> ApiResult<Json<Entry>> {
    let found = app.read_models.entry(seen, me.id, id).await?;
    Ok(Json(Entry::new(&found.ok_or_else(|| Problem::not_found("entry"))?, app.clock.now())))
}

/// List my entries in draws and on waiting lists, newest first.
#[utoipa::path(get, path = "/v1/me/entries", tag = "Vouchers", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Entry>)))]
pub(super) async fn list_my_entries(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Entry>>> {
    let found = app.read_models.entries(seen, me.id, None, query.page()?).await?;
    Ok(Json(List::of(&found, |view| Entry::new(view, app.clock.now()))))
}

/// A sale's draw.
///
/// Attempt 0, 1, 2 and so on each picks a ticket: take the SHA-256 of `{seed}:{attempt}`, read its first 16 bytes as a
/// big-endian number, divide by `tickets`, and add 1 to the remainder. A ticket that was picked before is passed over.
#[utoipa::path(get, path = "/v1/vouchers/{id}/draw", tag = "Vouchers", security(()), params(("id" = Uuid, Path), DrawQuery),
    responses((status = 200, description = "The draw.", body = Draw)))]
pub(super) async fn get_draw(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<VoucherId>,
    Parameters(query): Parameters<DrawQuery>,
) -> ApiResult<Json<Draw>> {
    let vouchers = app.read_models.vouchers();
    let after = page(&None, &query.cursor)?.after;
    let missing = || Problem::not_found("draw");
    let closes_at =
        vouchers.get(seen, id).await?.and_then(|voucher| voucher.terms.draw_closes_at).ok_or_else(missing)?;
    let (draw, drawn) = vouchers.draw(seen, id, after).await?.ok_or_else(missing)?;
    let tickets = drawn
        .items
        .iter()
        .map(|it| DrawnTicket { ticket: it.ticket, outcome: if it.has_won { "won" } else { "skipped" } });
    Ok(Json(Draw {
        commitment: draw.commitment,
        closes_at,
        tickets: draw.tickets,
        seed: draw.seed,
        drawn: tickets.collect(),
        next: cursor(drawn.next),
    }))
}
