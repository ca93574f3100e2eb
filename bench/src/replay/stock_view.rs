//! The baseline: cqrs-es's own replay, into a view that postgres-es stores.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cqrs_es::persist::{GenericQuery, QueryReplay};
use cqrs_es::{EventEnvelope, View};
use plaza_domain::order::{Order, OrderChange, OrderStatus, Purchase};
use plaza_domain::time::Time;
use postgres_es::{PostgresEventRepository, PostgresViewRepository};
use serde::{Deserialize, Serialize};
use sqlx::Executor;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use tokio::time::sleep;

const MEASURE_FOR: Duration = Duration::from_secs(15);
const TABLE: &str = "DROP TABLE IF EXISTS order_views;
                     CREATE TABLE order_views (view_id text PRIMARY KEY, version bigint NOT NULL, payload json NOT NULL)";

/// The same facts as a row of Plaza's.
#[derive(Debug, Default, Serialize, Deserialize)]
struct OrderView {
    purchase: Option<Purchase>,
    created_at: Time,
    pay_by: Time,
    status: Option<OrderStatus>,
    paid_at: Option<Time>,
    refunded_amount: i64,
}

impl View<Order> for OrderView {
    fn update(&mut self, EventEnvelope { payload: event, .. }: &EventEnvelope<Order>) {
        match event.change {
            OrderChange::OrderPlaced { pay_by, .. } => {
                self.purchase = Some(event.purchase);
                self.created_at = event.at;
                self.pay_by = pay_by;
                self.status = Some(OrderStatus::Pending);
            }
            OrderChange::OrderPaid { .. } => (self.status, self.paid_at) = (Some(OrderStatus::Paid), Some(event.at)),
            OrderChange::OrderCancelled => self.status = Some(OrderStatus::Cancelled),
            OrderChange::OrderExpired => self.status = Some(OrderStatus::Expired),
            OrderChange::OrderRefundConfirmed { refund } => self.refunded_amount += refund.money.amount,
            _ => {}
        }
    }
}

/// Events a second, over a stretch that begins at its first row: it is spared the sort that it starts with.
pub async fn rate(url: &str, synchronous_commit: &str) -> Result<f64> {
    let options = url.parse::<PgConnectOptions>()?.options([("synchronous_commit", synchronous_commit)]);
    let pool =
        PgPoolOptions::new().test_before_acquire(false).connect_with(options.application_name("baseline")).await?;
    pool.execute(TABLE).await?;
    let views = PostgresViewRepository::<OrderView, Order>::new("order_views", pool.clone());
    let replay = QueryReplay::new(PostgresEventRepository::new(pool.clone()), GenericQuery::new(views.into()));
    let applied =
        || sqlx::query_scalar::<_, i64>("SELECT coalesce(sum(version), 0)::bigint FROM order_views").fetch_one(&pool);
    let measure = async {
        while applied().await? == 0 {
            sleep(Duration::from_millis(100)).await;
        }
        let before = applied().await?;
        let started = Instant::now();
        sleep(MEASURE_FOR).await;
        let elapsed = started.elapsed();
        let after = applied().await?;
        ensure!(after > before, "the baseline stands still");
        Ok((after - before) as f64 / elapsed.as_secs_f64())
    };
    let rate = tokio::select! {
        rate = measure => rate,
        ended = replay.replay_all() => bail!("the baseline ended early: {ended:?}"),
    };
    // Its reading of the log would go on into the next measurement.
    pool.close().await;
    rate
}
