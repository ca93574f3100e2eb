//! What the caches share that tell whether a table has a row for a user and a voucher.

use std::fmt;

use plaza_cache::{Row, Source};
use plaza_domain::{UserId, VoucherId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Error, Result, Timed};

use crate::{Seen, column};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Buyer {
    pub user: UserId,
    pub voucher: VoucherId,
}

impl fmt::Display for Buyer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.user, self.voucher)
    }
}

/// Tells for each buyer whether `table`, which belongs to `model`, has a row with their `user_id` and `voucher_id`.
pub(crate) async fn load<S: Source<Key = Buyer, Value = bool>>(
    pool: &Pool,
    model: &ReadModel,
    table: &str,
    seen: Seen,
    buyers: &[Buyer],
) -> Result<(i64, Vec<Row<S>>)> {
    // `OFFSET 0` makes the planner read the user's own rows, and never all rows of the voucher.
    let select = format!(
        "SELECT position, ARRAY(
             SELECT EXISTS (
                 SELECT FROM (SELECT voucher_id FROM {table} WHERE user_id = buyer.user_id OFFSET 0) own
                 WHERE own.voucher_id = buyer.voucher_id
             )
             FROM unnest($1::uuid[], $2::uuid[]) WITH ORDINALITY AS buyer (user_id, voucher_id, number)
             ORDER BY number
         )
         FROM projection_generations WHERE name = $3 AND live"
    );
    let users = column(buyers, |buyer| buyer.user.0);
    let vouchers = column(buyers, |buyer| buyer.voucher.0);
    let name = model.projection().spec().name;
    let query = || sqlx::query_as(&select).bind(&users).bind(&vouchers).bind(name).fetch_optional(pool).timed();
    let (at, found): (i64, Vec<bool>) = model.read(seen, query).await?.ok_or(Error::Building)?;
    Ok((at, buyers.iter().zip(found).map(|(key, value)| Row { key: *key, changed: at, value: Some(value) }).collect()))
}
