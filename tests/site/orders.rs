//! Never one too many, and never "sold out" while a unit is free.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use plaza::settings::Role;
use serde_json::json;

use crate::support::{TestApp, eventually, tally};

#[tokio::test]
async fn a_rush_through_two_nodes_sells_exactly_the_stock() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Commands]).await;
    let sale = app.flash_sale(100).await;
    let buyers = app.users(150).await;
    let on_both: Vec<_> = buyers.iter().flat_map(|buyer| [buyer.clone(), buyer.via(&other.public_url)]).collect();

    let answers = join_all(on_both.iter().map(|buyer| buyer.try_buy(&sale))).await;

    assert_eq!(tally(&answers), "201: 100, 409 limit_reached: 100, 409 sold_out: 100");
    let orders = app.admin.list(&format!("/v1/vouchers/{sale}/orders"), 33).await;
    let answered: BTreeSet<_> = answers.iter().filter_map(|answer| answer.body["id"].as_str()).collect();
    assert_eq!(orders.iter().filter_map(|order| order["id"].as_str()).collect::<BTreeSet<_>>(), answered);
    assert_eq!(orders.iter().map(|order| order["user_id"].as_str()).collect::<BTreeSet<_>>().len(), 100);
    assert_eq!((orders.len(), app.anyone.remaining(&sale).await), (100, json!(0)));
    assert_eq!(app.number("SELECT count(*) FROM events").await, app.head().await);
}

#[tokio::test]
async fn a_node_does_not_say_sold_out_from_memory_after_another_has_freed_a_unit() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Commands]).await;
    let sale = app.flash_sale(1).await;
    let first = app.user().await;
    let second = app.user().await;
    let order = first.buy(&sale).await;
    let refusal = second.try_buy(&sale).await;
    assert_eq!((refusal.outcome().as_str(), refusal.position()), ("409 sold_out", app.head().await));

    first.via(&other.public_url).cancel(&order).await.expect(200);

    assert_eq!(second.try_buy(&sale).await.outcome(), "201");
}

#[tokio::test]
async fn an_expired_order_gives_back_its_unit_and_its_buyers_allowance() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(1).await;
    let buyer = app.user().await;
    let order = buyer.buy(&sale).await;

    app.advance_clock_and_settle(600).await;
    assert_eq!(buyer.order(&order).await["status"], "pending");
    app.advance_clock_and_settle(300).await;

    assert_eq!(buyer.order(&order).await["status"], "expired");
    assert_eq!(app.anyone.remaining(&sale).await, 1);
    assert_eq!(buyer.cancel(&order).await.outcome(), "409 order_expired");
    assert_eq!(buyer.try_start_payment(&order).await.outcome(), "409 order_expired");
    buyer.buy(&sale).await;
}

#[tokio::test]
async fn a_backlog_of_deadlines_drains_once_a_worker_is_back() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(1200).await;
    let buyers = app.users(1200).await;
    for some in buyers.chunks(100) {
        join_all(some.iter().map(|buyer| buyer.buy(&sale))).await;
    }

    let _workers = [app.another_node(&[Role::Workers]).await, app.another_node(&[Role::Workers]).await];
    app.advance_clock_and_settle(900).await;

    assert_eq!((app.count("OrderExpired").await, app.count("StockReleased").await), (1200, 1200));
    assert_eq!(app.anyone.remaining(&sale).await, 1200);
}

#[tokio::test]
async fn cancelling_twice_frees_one_unit() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 3, "per_user_limit": 2})).await;
    let buyer = app.user().await;
    let order = buyer.buy(&sale).await;
    let kept = buyer.buy(&sale).await;
    assert_eq!(buyer.try_buy(&sale).await.outcome(), "409 limit_reached");

    let answers = join_all([buyer.cancel(&order), buyer.cancel(&order)]).await;

    assert_eq!(tally(&answers), "200: 2");
    assert_eq!(app.anyone.remaining(&sale).await, 2);
    let listed = async |path| buyer.list(path, 1).await.iter().map(|order| order["id"].clone()).collect::<Vec<_>>();
    assert_eq!(listed("/v1/me/orders").await, [json!(kept), json!(order)]);
    assert_eq!(listed("/v1/me/orders?status=Cancelled").await, [json!(order)]);
}

#[tokio::test]
async fn a_full_queue_is_answered_at_once_with_503() {
    let app = TestApp::with(&Role::ALL, &["--engine-queue=2"]).await;
    let sale = app.flash_sale(10).await;
    let buyers = app.users(3).await;
    let mut holder = app.database.begin().await.unwrap();
    // Not the log's own lock, which a waiter would take away.
    sqlx::query("LOCK receipts").execute(&mut *holder).await.unwrap();
    let mut purchases: futures_util::stream::FuturesUnordered<_> =
        buyers.iter().map(|buyer| buyer.try_buy(&sale)).collect();

    let first = futures_util::StreamExt::next(&mut purchases).await.unwrap();
    holder.commit().await.unwrap();

    assert_eq!(first.outcome(), "503 busy");
    assert_eq!(tally(&futures_util::StreamExt::collect::<Vec<_>>(purchases).await), "201: 2");
}

#[tokio::test]
async fn a_page_of_a_new_sale_reads_no_more_than_its_rows_when_the_statistics_know_nothing_of_it() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(1).await;
    let order = app.user().await.buy(&sale).await;
    app.node.caught_up().await.unwrap();
    let table = "SELECT relid::regclass::text FROM pg_stat_user_tables WHERE relname = 'orders'";
    let table: String = sqlx::query_scalar(table).fetch_one(&app.database).await.unwrap();
    let copies = |voucher_id: &str| {
        format!(
            "INSERT INTO orders (id, position, user_id, voucher_id, place_id, amount, currency, created_at, pay_by, status,
                                 refunded_amount, created_on, is_unused, quantity)
             SELECT gen_random_uuid(), 1000 + copy, user_id, {voucher_id}, place_id, amount, currency, created_at, pay_by,
                    status, 0, created_on, false, quantity
             FROM orders, generate_series(1, 10000) copy WHERE id = '{order}'"
        )
    };
    let of_other_sales = copies("md5((copy % 1000)::text)::uuid");
    app.sql(&format!("ALTER TABLE {table} SET (autovacuum_enabled = off); {of_other_sales}; ANALYZE {table}")).await;
    app.sql(&copies("voucher_id")).await;
    let other = app.another_node(&[Role::Queries]).await;

    for filter in ["", "&status=pending"] {
        let page = app.admin.via(&other.public_url).read(&format!("/v1/vouchers/{sale}/orders?limit=20{filter}")).await;
        assert_eq!(page["items"].as_array().unwrap().len(), 20);
    }

    // Postgres has a connection's counts at once when it closes.
    other.stop().await;
    let count = |what| format!("SELECT {what} FROM pg_stat_user_indexes WHERE indexrelname = 'orders_by_voucher'");
    eventually("both are counted", async || app.number(&count("idx_scan")).await >= 2).await;
    let read = app.number(&count("idx_tup_read")).await;
    assert!((40..100).contains(&read), "{read} rows were read");
}
