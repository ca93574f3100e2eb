//! The initial values of a form's fields: blank for a new item, or the current values of the item that is being edited.

use plaza_api::queries::challenges::Challenge;
use plaza_domain::Currency;
use plaza_domain::stock::Quota;
use plaza_domain::time::Time;
use plaza_domain::voucher::DEFAULT_PAY_WITHIN_SECS;
use uuid::Uuid;

use crate::locale::Locale;
use crate::views::Place;
use crate::visit::Visit;
use crate::voucher::Voucher;

pub(crate) const NO_PICTURES: &[Uuid] = &[];

pub(crate) trait Typed {
    /// Returns the value as the text of a form field. The text is empty if there is no value.
    fn typed(&self) -> String;
}

impl<T: ToString> Typed for Option<T> {
    fn typed(&self) -> String {
        self.as_ref().map(T::to_string).unwrap_or_default()
    }
}

impl Typed for [Uuid] {
    fn typed(&self) -> String {
        Vec::from_iter(self.iter().map(Uuid::to_string)).join(",")
    }
}

impl Place {
    pub fn cover_ids(&self) -> Vec<Uuid> {
        self.cover.iter().map(|image| image.id).collect()
    }

    pub fn image_ids(&self) -> Vec<Uuid> {
        self.images.iter().map(|image| image.id).collect()
    }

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
    pub is_new: bool,
    pub title: String,
    pub description: Option<String>,
    pub rules: Vec<String>,
    pub image_ids: Vec<Uuid>,
    pub price: String,
    pub list_price: Option<String>,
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
    pub refund_on_lapse: bool,
    /// The other places of the chain, which the form offers.
    pub branches: Vec<Place>,
    pub branch_ids: Vec<Uuid>,
    pub repeat_at: Option<String>,
    pub repeat_until: Option<String>,
    /// Empty if the sale does not recur. The form then offers every day.
    pub repeat_days: Vec<String>,
    pub has_draw: bool,
    /// When entries close, while that can still be changed.
    pub draw_closes_at: Option<Time>,
    pub phone_required: bool,
    pub min_account_age_days: Option<u32>,
}

impl VoucherDraft {
    /// Returns the limit that an empty field stands for.
    pub fn no_limit(&self) -> u32 {
        Quota::NO_LIMIT
    }

    pub fn repeats_on(&self, day: &str) -> bool {
        self.repeat_days.is_empty() || self.repeat_days.iter().any(|chosen| chosen == day)
    }

    pub fn is_valid_at(&self, branch: &Place) -> bool {
        self.branch_ids.contains(&branch.id)
    }

    pub fn blank() -> Self {
        let minutes_to_pay = f64::from(DEFAULT_PAY_WITHIN_SECS) / 60.0;
        Self { is_new: true, minutes_to_pay, refund_on_lapse: true, ..Self::default() }
    }

    pub fn of(voucher: &Voucher, v: &Visit) -> Self {
        let repeat = voucher.repeat.as_ref();
        Self {
            is_new: false,
            title: voucher.title.clone(),
            description: voucher.description.clone(),
            rules: voucher.rules.clone(),
            image_ids: voucher.image_ids.clone(),
            price: v.typed_money(&voucher.price, &voucher.currency),
            list_price: voucher.list_price.map(|price| v.typed_money(&price, &voucher.currency)),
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
            refund_on_lapse: voucher.refund_on_lapse,
            branches: Vec::new(),
            branch_ids: voucher.branch_ids.clone(),
            repeat_at: repeat.map(|repeat| repeat.at.clone()),
            repeat_until: repeat.and_then(|repeat| repeat.until.clone()),
            repeat_days: repeat.map(|repeat| repeat.days.clone()).unwrap_or_default(),
            has_draw: voucher.draw.is_some(),
            draw_closes_at: voucher.draws_at().filter(|at| *at > v.now),
            phone_required: voucher.phone_required,
            min_account_age_days: voucher.min_account_age_days,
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
