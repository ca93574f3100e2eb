//! The demo's vouchers. Their times count from the moment at which the demo is loaded.

use anyhow::Result;
use chrono::{DurationRound, TimeDelta};
use plaza_commands::vouchers::NewVoucher;
use plaza_domain::stock::Quota;
use plaza_domain::voucher::{Repeat, Rights, Terms};
use plaza_domain::{Caller, Currency, Money, PlaceId, VoucherId};
use serde::Deserialize;

use super::pictures::{self, Picture};
use super::{Keyed, once};
use crate::node::Node;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DemoVoucher {
    /// Only a voucher that the demo goes on to use has a key.
    pub key: Option<String>,
    title: String,
    description: Option<String>,
    rules: Vec<String>,
    pictures: Vec<Picture>,
    price: i64,
    list_price: Option<i64>,
    stock: Option<u32>,
    per_user_limit: Option<u32>,
    starts_in_minutes: Option<i64>,
    /// Units that are unused after this many days are refunded.
    valid_days: Option<i64>,
    daily_at: Option<String>,
    draw_in_days: Option<i64>,
    /// The keys of the other places at which it can be redeemed.
    branches: Vec<String>,
}

impl DemoVoucher {
    pub async fn create(
        self,
        node: &Node,
        admin: Caller,
        place_id: PlaceId,
        places: &Keyed<PlaceId>,
    ) -> Result<VoucherId> {
        let context = once(node, admin.id, &self.title);
        let image_ids = pictures::upload(node, admin.id, &self.title, &self.pictures).await?;
        let quota = Quota::optional(self.stock, self.per_user_limit)?;
        let price = Money::new("price", self.price, Currency::parse("currency", "CNY")?)?;
        let clock = &node.accounts.clock;
        let minute = clock.now().duration_trunc(TimeDelta::minutes(1))?;
        let zone = clock.zone().name().parse()?;
        let rights = Rights {
            valid_until: self.valid_days.map(|days| minute + TimeDelta::days(days)),
            refundable: quota.is_none(),
            refund_on_lapse: self.valid_days.is_some(),
            ..Rights::default()
        };
        let terms = Terms {
            description: self.description,
            rules: self.rules,
            list_price: self.list_price,
            starts_at: self.starts_in_minutes.map(|minutes| minute + TimeDelta::minutes(minutes)),
            repeat: self.daily_at.map(|at| Repeat::parse(None, &at, None, zone)).transpose()?,
            draw_closes_at: self.draw_in_days.map(|days| minute + TimeDelta::days(days)),
            branch_ids: self.branches.iter().map(|key| places.get(key)).collect::<Result<_>>()?,
            rights,
            ..Terms::new(self.title, price)
        };
        let new = NewVoucher { place_id, terms, quota, image_ids };
        Ok(node.use_cases.vouchers().create(context, admin, new).await?.value)
    }
}
