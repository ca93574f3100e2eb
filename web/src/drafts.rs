//! What an editor's fields hold when it opens: nothing, or what is there now.

use plaza_domain::Currency;
use plaza_domain::time::Time;
use plaza_domain::voucher::DEFAULT_PAY_WITHIN_SECS;

use crate::locale::Locale;
use crate::views::{Challenge, Place, Voucher};

pub(crate) trait Typed {
    /// Empty if there is none.
    fn typed(&self) -> String;
}

impl<T: ToString> Typed for Option<T> {
    fn typed(&self) -> String {
        self.as_ref().map(T::to_string).unwrap_or_default()
    }
}

impl Place {
    pub fn typed_price(&self, locale: &Locale) -> String {
        self.average_price.zip(self.currency).map(|(amount, currency)| locale.typed_money(&amount, &currency)).typed()
    }
}

#[derive(Default)]
pub(crate) struct VoucherDraft {
    pub title: String,
    pub price: String,
    pub currency: Option<Currency>,
    pub stock: Option<i64>,
    pub per_user_limit: Option<i64>,
    pub minutes_to_pay: f64,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
    pub refundable: bool,
}

impl VoucherDraft {
    pub fn blank() -> Self {
        Self { minutes_to_pay: f64::from(DEFAULT_PAY_WITHIN_SECS) / 60.0, ..Self::default() }
    }

    pub fn of(voucher: &Voucher, locale: &Locale) -> Self {
        Self {
            title: voucher.title.clone(),
            price: locale.typed_money(&voucher.price, &voucher.currency),
            currency: Some(voucher.currency),
            stock: voucher.stock,
            per_user_limit: voucher.per_user_limit,
            minutes_to_pay: (voucher.pay_within_secs as f64 / 0.6).round() / 100.0,
            starts_at: voucher.starts_at,
            ends_at: voucher.ends_at,
            valid_from: voucher.valid_from,
            valid_until: voucher.valid_until,
            refundable: voucher.refundable,
        }
    }
}

#[derive(Default)]
pub(crate) struct ChallengeDraft {
    pub title: String,
    pub description: Option<String>,
    pub slots: Option<i64>,
    pub points: Option<i64>,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub signup_opens_at: Option<Time>,
    pub signup_closes_at: Option<Time>,
}

impl ChallengeDraft {
    pub fn of(challenge: &Challenge) -> Self {
        Self {
            title: challenge.title.clone(),
            description: challenge.description.clone(),
            slots: Some(challenge.slots),
            points: Some(challenge.points),
            starts_at: Some(challenge.starts_at),
            ends_at: Some(challenge.ends_at),
            signup_opens_at: challenge.signup_opens_at,
            signup_closes_at: challenge.signup_closes_at,
        }
    }
}
