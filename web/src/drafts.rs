//! The initial values of a form's fields: blank for a new item, or the current values of the item that is being edited.

use plaza_api::queries::challenges::Challenge;
use plaza_domain::Currency;
use plaza_domain::stock::Quota;
use plaza_domain::time::Time;
use plaza_domain::voucher::DEFAULT_PAY_WITHIN_SECS;

use crate::locale::Locale;
use crate::views::{Place, Voucher};

pub(crate) trait Typed {
    /// Returns the value as the text of a form field. The text is empty if there is no value.
    fn typed(&self) -> String;
}

impl<T: ToString> Typed for Option<T> {
    fn typed(&self) -> String {
        self.as_ref().map(T::to_string).unwrap_or_default()
    }
}

impl Place {
    pub fn typed_price(&self, locale: &Locale) -> String {
        let price = self.average_price.zip(self.currency.as_ref());
        price.map(|(amount, currency)| locale.typed_money(&amount, currency)).typed()
    }

    pub fn chosen_currency(&self) -> Option<Currency> {
        Currency::parse("currency", self.currency.as_ref()?).ok()
    }
}

#[derive(Default)]
pub(crate) struct VoucherDraft {
    pub title: String,
    pub price: String,
    pub currency: Option<Currency>,
    /// A voucher that was made with neither a stock nor a limit cannot be given either.
    pub is_unlimited: bool,
    pub stock: Option<u32>,
    pub per_user_limit: Option<u32>,
    pub minutes_to_pay: f64,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
    pub refundable: bool,
}

impl VoucherDraft {
    /// Returns the limit that an empty field stands for.
    pub fn no_limit(&self) -> u32 {
        Quota::NO_LIMIT
    }

    pub fn blank() -> Self {
        Self { minutes_to_pay: f64::from(DEFAULT_PAY_WITHIN_SECS) / 60.0, ..Self::default() }
    }

    pub fn of(voucher: &Voucher, locale: &Locale) -> Self {
        Self {
            title: voucher.title.clone(),
            price: locale.typed_money(&voucher.price, &voucher.currency),
            currency: Currency::parse("currency", &voucher.currency).ok(),
            is_unlimited: voucher.stock.is_none() && voucher.per_user_limit.is_none(),
            stock: voucher.stock,
            per_user_limit: voucher.limit(),
            minutes_to_pay: (f64::from(voucher.pay_within_secs) / 0.6).round() / 100.0,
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
    pub points: Option<u32>,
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
