//! Turns events into the rows of the settlement.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::difference::{Difference, DifferenceEvent};
use plaza_domain::merchant_terms::{MerchantTerms, MerchantTermsEvent};
use plaza_domain::month::{Month, Months, MonthsEvent};
use plaza_domain::order::{Order, Settlement};
use plaza_domain::time::Day;
use plaza_domain::transfer::{Transfer, TransferEvent};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, aggregates};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::rows::Rows;
use super::{Settlements, orders};

#[async_trait]
impl PostgresModel for Settlements {
    const SPEC: Spec = Spec {
        name: "settlement",
        version: 1,
        aggregates: aggregates![Order, Months, Transfer, Difference, MerchantTerms],
    };
    const TABLES: &'static [&'static str] = &[
        "statement_lines",
        "statements",
        "closed_months",
        "transfers",
        "order_splits",
        "unbilled",
        "differences",
        "commissions",
        "merchant_accounts",
    ];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        // A purchase moves no money, so a flash sale costs no query here.
        let is_relevant = |it: &&&Recorded| it.event.of::<Order>().is_none_or(|(_, event)| orders::moves_money(event));
        let mut events = events.iter().filter(is_relevant).peekable();
        if events.peek().is_none() {
            return Ok(());
        }
        let select = sqlx::query_scalar::<_, Option<Day>>("SELECT max(month) FROM closed_months");
        let mut first_open = select.fetch_one(&mut *connection).await?.map(|day| Month::of(day).next());
        let mut rows = Rows::default();
        let mut of_orders = BTreeMap::new();
        for recorded in events {
            let month_of = |day| Month::of(day).max(first_open.unwrap_or(Month::of(day)));
            if let Some((id, event)) = recorded.event.of::<Order>() {
                of_orders.insert(recorded.position, (id, month_of(event.day)));
            } else if let Some((id, event)) = recorded.event.of::<Transfer>() {
                let (TransferEvent::TransferRecorded { transfer, at, day }
                | TransferEvent::TransferWithdrawn { transfer, at, day }) = event;
                let is_withdrawal = matches!(event, TransferEvent::TransferWithdrawn { .. });
                let amount = if is_withdrawal { -transfer.money.amount } else { transfer.money.amount };
                let month = month_of(*day);
                let change = Settlement { settled: amount, ..Settlement::default() };
                rows.add_to_statement(transfer.place_id, month, transfer.money.currency, change);
                let insert = sqlx::query("INSERT INTO transfers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)");
                let insert =
                    insert.bind(recorded.position).bind(id.0).bind(transfer.place_id.0).bind(month.first_day());
                let insert = insert.bind(amount).bind(transfer.money.currency.as_str()).bind(&transfer.reference);
                insert.bind(at).bind(is_withdrawal).bind(<&str>::from(transfer.mode)).execute(&mut *connection).await?;
            } else if let Some((_, MonthsEvent::MonthClosed { month })) = recorded.event.of::<Months>() {
                first_open = Some(month.next());
                let insert = sqlx::query("INSERT INTO closed_months VALUES ($1)").bind(month.first_day());
                insert.execute(&mut *connection).await?;
            } else if let Some((id, event)) = recorded.event.of::<Difference>() {
                apply_difference(connection, id.0, recorded.position, event).await?;
            } else if let Some((_, event)) = recorded.event.of::<MerchantTerms>() {
                apply_terms(connection, event).await?;
            }
        }
        orders::apply(connection, &of_orders, &mut rows).await?;
        rows.write(connection).await
    }
}

async fn apply_difference(
    connection: &mut PgConnection,
    id: Uuid,
    position: i64,
    event: &DifferenceEvent,
) -> Result<()> {
    let change = match event {
        DifferenceEvent::DifferenceFound { finding, at } => {
            let insert = sqlx::query("INSERT INTO differences VALUES ($1, $2, $3, $4)");
            insert.bind(id).bind(position).bind(Json(finding)).bind(at)
        }
        DifferenceEvent::DifferenceResolved { by, at } => {
            let update = sqlx::query("UPDATE differences SET resolved_at = $2, resolved_by = $3 WHERE id = $1");
            update.bind(id).bind(at).bind(by.map(Uuid::from))
        }
    };
    Ok(change.execute(connection).await.map(drop)?)
}

async fn apply_terms(connection: &mut PgConnection, event: &MerchantTermsEvent) -> Result<()> {
    let set_commission = |id: Uuid, bps: u32| {
        let upsert = "INSERT INTO commissions VALUES ($1, $2) ON CONFLICT (place_id) DO UPDATE SET bps = $2";
        sqlx::query(upsert).bind(id).bind(bps as i32)
    };
    let change = match event {
        MerchantTermsEvent::SiteCommissionSet { bps } => set_commission(Uuid::nil(), bps.bps()),
        MerchantTermsEvent::PlaceCommissionSet { place_id, bps: Some(bps) } => set_commission(place_id.0, bps.bps()),
        MerchantTermsEvent::PlaceCommissionSet { place_id, bps: None } => {
            sqlx::query("DELETE FROM commissions WHERE place_id = $1").bind(place_id.0)
        }
        MerchantTermsEvent::MerchantAccountSet { place_id, provider, account: Some(account) } => {
            let upsert = "INSERT INTO merchant_accounts VALUES ($1, $2, $3)
                          ON CONFLICT (place_id, provider) DO UPDATE SET account = $3";
            sqlx::query(upsert).bind(place_id.0).bind(<&str>::from(provider)).bind(account)
        }
        MerchantTermsEvent::MerchantAccountSet { place_id, provider, account: None } => {
            let delete = sqlx::query("DELETE FROM merchant_accounts WHERE place_id = $1 AND provider = $2");
            delete.bind(place_id.0).bind(<&str>::from(provider))
        }
    };
    Ok(change.execute(connection).await.map(drop)?)
}
