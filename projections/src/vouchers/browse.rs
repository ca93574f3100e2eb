//! The city's vouchers, by category, distance and price.

use plaza_domain::Point;
use plaza_domain::time::Time;
use plaza_eventsourcing::{Result, Timed};
use plaza_search::fold;

use super::{CURRENT, OFFERED, VoucherView, Vouchers};
use crate::{Page, PageRequest, Seen};

/// A stored time is in UTC, so its first 19 characters sort in time order, to the second. Postgres can index that text.
const STARTS: &str = r#"left(terms->>'starts_at', 19) COLLATE "C""#;
const PRICE: &str = "(terms->'price'->>'amount')::bigint";
/// How many recurring sales a list of upcoming ones considers. Their next rounds are computed outside Postgres.
const MOST_RECURRING: i64 = 10_000;

/// The value by which a voucher is sorted, and its position.
pub type Cursor = (f64, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum VoucherSort {
    #[default]
    New,
    Price,
    Distance,
}

#[derive(Clone, Debug, Default)]
pub struct VoucherFilter {
    pub category: Option<String>,
    /// A point, and a radius around it in metres.
    pub around: Option<(Point, Option<f64>)>,
    pub min_price: Option<i64>,
    pub max_price: Option<i64>,
}

impl VoucherView {
    /// Returns when the voucher can next be bought, unless that is now or never.
    fn opens_at(&self, now: Time) -> Option<Time> {
        let mut openings = self
            .terms
            .rounds(now)
            .map(|round| round.opens_at)
            .chain(self.terms.starts_at.filter(|_| self.terms.repeat.is_none()));
        openings.find(|at| *at > now).filter(|_| !self.can_be_bought(now))
    }
}

impl Vouchers {
    /// Lists the vouchers that can be bought now, or whose draw takes entries.
    pub async fn on_sale(
        &self,
        seen: Seen,
        now: Time,
        filter: &VoucherFilter,
        sort: VoucherSort,
        page: PageRequest<Cursor>,
    ) -> Result<Page<VoucherView, Cursor>> {
        let key = match sort {
            VoucherSort::New => "0",
            VoucherSort::Price => PRICE,
            VoucherSort::Distance => "distance_m",
        };
        let order = match sort {
            VoucherSort::New => "position < $4 ORDER BY position DESC".to_owned(),
            _ => format!("({key}, -position) > ($3, -$4) ORDER BY {key}, position DESC"),
        };
        let rest =
            &format!("{key} IS NOT NULL AND coalesce((terms->>'starts_at')::timestamptz <= $2, true) AND {order}");
        let cursor = |voucher: &VoucherView| match sort {
            VoucherSort::New => (0.0, voucher.position),
            VoucherSort::Price => (voucher.terms.price.amount as f64, voucher.position),
            VoucherSort::Distance => (voucher.distance_m.unwrap_or_default(), voucher.position),
        };
        let read = |page: PageRequest<Cursor>| async move {
            let (value, position) = page.after.unwrap_or((-1.0, i64::MAX));
            let mut found =
                page.page(self.matching(seen, now, filter, rest, (value, position.max(0)), page.rows()).await?, cursor);
            found.items.retain(|voucher| voucher.can_be_bought(now));
            Ok(found)
        };
        page.filled(read).await
    }

    /// Lists the vouchers whose sale or next round starts later, the soonest first.
    pub async fn upcoming(
        &self,
        seen: Seen,
        now: Time,
        filter: &VoucherFilter,
        page: PageRequest<Cursor>,
    ) -> Result<Page<VoucherView, Cursor>> {
        let after = page.after.unwrap_or((0.0, 0));
        let later = format!(
            "NOT terms ? 'repeat' AND {STARTS} >= '{}' AND (terms->>'starts_at')::timestamptz > $2
             AND (extract(epoch FROM (terms->>'starts_at')::timestamptz) * 1000, position) > ($3, $4)
             ORDER BY (terms->>'starts_at')::timestamptz, position",
            now.format("%F")
        );
        let mut found = self.matching(seen, now, filter, &later, after, page.rows()).await?;
        found.extend(
            self.matching(seen, now, filter, "terms ? 'repeat' ORDER BY position DESC", after, MOST_RECURRING).await?,
        );
        let opening = found
            .into_iter()
            .filter_map(|voucher| Some(((voucher.opens_at(now)?.timestamp_millis(), voucher.position), voucher)));
        let mut opening = Vec::from_iter(opening.filter(|((at, position), _)| (*at as f64, *position) > after));
        opening.sort_by_key(|(key, _)| *key);
        let Page { items, next } = page.page(opening, |((at, position), _)| (*at as f64, *position));
        Ok(Page { items: items.into_iter().map(|(_, voucher)| voucher).collect(), next })
    }

    /// `rest` is a further condition and an order. In it, `$2` is the time, and `$3` and `$4` are the cursor.
    async fn matching(
        &self,
        seen: Seen,
        now: Time,
        filter: &VoucherFilter,
        rest: &str,
        after: Cursor,
        limit: i64,
    ) -> Result<Vec<VoucherView>> {
        let distance = if filter.around.is_some() { include_str!("distance.sql") } else { "NULL::float8" };
        let conditions = [
            filter
                .category
                .as_ref()
                .map(|_| "EXISTS (SELECT FROM places WHERE places.id = place_id AND category_key = $5)".to_owned()),
            filter.around.and_then(|(_, radius_m)| radius_m).map(|_| "distance_m <= $8".to_owned()),
            filter.min_price.map(|_| format!("{PRICE} >= $9")),
            filter.max_price.map(|_| format!("{PRICE} <= $10")),
        ];
        let conditions = String::from_iter(conditions.into_iter().flatten().map(|condition| condition + " AND "));
        let select = format!(
            "SELECT vouchers.*, distance_m FROM vouchers, LATERAL (SELECT ({distance}) AS distance_m OFFSET 0) nearest
             WHERE {OFFERED} AND {CURRENT} AND {conditions}{rest} LIMIT $1"
        );
        let (point, radius_m) = filter.around.unzip();
        let query = |pool| {
            let query = sqlx::query_as(&select).bind(limit).bind(now).bind(after.0).bind(after.1);
            let query = query
                .bind(filter.category.as_deref().map(fold))
                .bind(point.map(Point::lat))
                .bind(point.map(Point::lon));
            query.bind(radius_m.flatten()).bind(filter.min_price).bind(filter.max_price).fetch_all(pool).timed()
        };
        self.stores.fallback.select(seen, query).await
    }
}
