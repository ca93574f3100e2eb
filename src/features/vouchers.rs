//! Vouchers and their stock.

use plaza_api::{commands, queries};
use plaza_domain::stock::Stock;
use plaza_domain::voucher::Voucher;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Voucher>()
        .aggregate::<Stock>()
        .read_model(|models| &models.vouchers().stores.fallback)
        .read_model(|models| &models.vouchers().stores.redis)
        .cache(|models| &models.vouchers().cache)
        .invariant("stock", include_str!("invariants/stock_limits.sql"))
        .invariant("stock", include_str!("invariants/stock_and_orders.sql"))
        .commands(commands::vouchers::routes)
        .queries(queries::vouchers::routes);
}
