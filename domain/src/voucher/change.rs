//! An edit of some of a voucher's terms.

use super::{Repeat, Rights, Terms};
use crate::image::Picture;
use crate::time::Time;
use crate::{Currency, Invalid, Money, PlaceId};

/// `None` leaves a term as it is, and `Some(None)` removes it.
#[derive(Clone, Debug, Default)]
pub struct TermsChange {
    pub title: Option<String>,
    pub price: Option<i64>,
    pub currency: Option<Currency>,
    pub starts_at: Option<Option<Time>>,
    pub ends_at: Option<Option<Time>>,
    pub pay_within_secs: Option<u32>,
    pub valid_from: Option<Option<Time>>,
    pub valid_until: Option<Option<Time>>,
    pub refundable: Option<bool>,
    pub refund_on_lapse: Option<bool>,
    pub paused: Option<bool>,
    pub description: Option<Option<String>>,
    pub rules: Option<Vec<String>>,
    pub list_price: Option<Option<i64>>,
    pub images: Option<Vec<Picture>>,
    pub branch_ids: Option<Vec<PlaceId>>,
    pub repeat: Option<Option<Repeat>>,
    pub draw_closes_at: Option<Option<Time>>,
    pub phone_required: Option<bool>,
    pub min_account_age_days: Option<Option<u32>>,
}

impl TermsChange {
    pub(super) fn applied_to(self, old: &Terms) -> Result<Terms, Invalid> {
        let draw_closes_at = self.draw_closes_at.unwrap_or(old.draw_closes_at);
        if draw_closes_at.is_some() != old.draw_closes_at.is_some() {
            return Err(Invalid::new("draw", "cannot be added to a voucher or removed from it; make a new voucher"));
        }
        let new = Terms {
            version: old.version,
            title: self.title.unwrap_or_else(|| old.title.clone()),
            price: Money {
                amount: self.price.unwrap_or(old.price.amount),
                currency: self.currency.unwrap_or(old.price.currency),
            },
            starts_at: self.starts_at.unwrap_or(old.starts_at),
            ends_at: self.ends_at.unwrap_or(old.ends_at),
            pay_within_secs: self.pay_within_secs.unwrap_or(old.pay_within_secs),
            rights: Rights {
                valid_from: self.valid_from.unwrap_or(old.rights.valid_from),
                valid_until: self.valid_until.unwrap_or(old.rights.valid_until),
                refundable: self.refundable.unwrap_or(old.rights.refundable),
                refund_on_lapse: self.refund_on_lapse.unwrap_or(old.rights.refund_on_lapse),
            },
            paused: self.paused.unwrap_or(old.paused),
            description: self.description.unwrap_or_else(|| old.description.clone()),
            rules: self.rules.unwrap_or_else(|| old.rules.clone()),
            list_price: self.list_price.unwrap_or(old.list_price),
            images: self.images.unwrap_or_else(|| old.images.clone()),
            branch_ids: self.branch_ids.unwrap_or_else(|| old.branch_ids.clone()),
            repeat: self.repeat.unwrap_or_else(|| old.repeat.clone()),
            draw_closes_at,
            phone_required: self.phone_required.unwrap_or(old.phone_required),
            min_account_age_days: self.min_account_age_days.unwrap_or(old.min_account_age_days),
        }
        .cleaned()?;
        let is_same_deal = new.title == old.title
            && new.price == old.price
            && new.rights == old.rights
            && new.description == old.description
            && new.rules == old.rules
            && new.branch_ids == old.branch_ids;
        Ok(Terms { version: old.version.saturating_add(u32::from(!is_same_deal)), ..new })
    }
}
