//! A voucher's fields, as a request sends them.

use plaza_clock::Zone;
use plaza_commands::vouchers;
use plaza_domain::stock::Quota;
use plaza_domain::time::{self, Time};
use plaza_domain::voucher::{DEFAULT_PAY_WITHIN_SECS, Repeat, Rights, Terms, TermsChange};
use plaza_domain::{Currency, Invalid, Money};
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::body::{ids, nullable};
use crate::parameters::given;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"place_id": Uuid::nil(), "title": "Two teas", "price": 300, "currency": "GBP", "stock": 100}))]
pub(in crate::commands) struct NewVoucher {
    place_id: Uuid,
    title: String,
    /// In minor units. An order of a free voucher is paid at once.
    price: i64,
    /// ISO 4217.
    currency: String,
    /// Makes it a flash sale.
    stock: Option<u32>,
    /// How many one person may hold. With a stock it defaults to 1. The pages show 1000000000 as no limit.
    per_user_limit: Option<u32>,
    #[schema(format = DateTime)]
    starts_at: Option<String>,
    #[schema(format = DateTime)]
    ends_at: Option<String>,
    #[schema(default = 900, minimum = 1)]
    pay_within_secs: Option<u32>,
    /// The first instant at which it can be redeemed.
    #[schema(format = DateTime)]
    valid_from: Option<String>,
    /// The first instant at which it can be neither redeemed nor bought.
    #[schema(format = DateTime)]
    valid_until: Option<String>,
    /// Whether a buyer can have it refunded while it is unused.
    #[schema(default = false)]
    refundable: Option<bool>,
    #[schema(default = false)]
    paused: Option<bool>,
    /// Whether units that are unused at `valid_until` are refunded automatically.
    #[schema(default = false)]
    refund_on_lapse: Option<bool>,
    /// Plain text.
    #[schema(max_length = 5000)]
    description: Option<String>,
    /// One line for each rule.
    #[schema(max_items = 50)]
    rules: Option<Vec<String>>,
    /// What the same costs without the voucher, in minor units. It must be higher than `price`.
    list_price: Option<i64>,
    /// From `POST /v1/images`. The first is the cover.
    #[schema(max_items = 10)]
    image_ids: Option<Vec<Uuid>>,
    /// The other places of its chain at which it is valid.
    #[schema(max_items = 500)]
    branch_ids: Option<Vec<Uuid>>,
    repeat: Option<NewRepeat>,
    draw: Option<NewDraw>,
    /// Whether a buyer needs a verified phone number.
    #[schema(default = false)]
    phone_required: Option<bool>,
    #[schema(maximum = 3650)]
    min_account_age_days: Option<u32>,
}

/// Sells the voucher in rounds, each with the whole stock and the whole limit for each buyer. The times are in the
/// site's time zone.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::commands) struct NewRepeat {
    /// When a round opens.
    #[schema(example = "10:00")]
    at: String,
    /// When it closes. Without this, it lasts until the next round.
    until: Option<String>,
    /// Some of `mon`, `tue`, `wed`, `thu`, `fri`, `sat` and `sun`. The default is all.
    days: Option<Vec<String>>,
}

/// Gives out the stock by a draw. It can only be chosen when the voucher is made.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::commands) struct NewDraw {
    /// Entries are taken from `starts_at` until then.
    #[schema(format = DateTime)]
    closes_at: String,
}

fn repeat(sent: Option<NewRepeat>, zone: Zone) -> Result<Option<Repeat>, Invalid> {
    sent.map(|sent| Repeat::parse(sent.days.as_deref(), &sent.at, given(&sent.until), zone.tz())).transpose()
}

fn draw(sent: Option<NewDraw>) -> Result<Option<Time>, Invalid> {
    time::optional("draw.closes_at", sent.map(|draw| draw.closes_at))
}

/// An absent field stays as it is. `null` removes what is optional, and a list replaces the whole list.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"stock": 200}))]
pub(in crate::commands) struct VoucherChange {
    #[serde(default, deserialize_with = "nullable")]
    title: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    price: Option<i64>,
    #[serde(default, deserialize_with = "nullable")]
    currency: Option<String>,
    /// The whole stock, with the units that are taken.
    #[serde(default, deserialize_with = "nullable")]
    stock: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    per_user_limit: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    starts_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    ends_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    pay_within_secs: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    valid_from: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    valid_until: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    refundable: Option<bool>,
    /// It is not sold meanwhile. What was bought can still be paid for and redeemed.
    #[serde(default, deserialize_with = "nullable")]
    paused: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    refund_on_lapse: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    description: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    rules: Option<Option<Vec<String>>>,
    #[serde(default, deserialize_with = "nullable")]
    list_price: Option<Option<i64>>,
    #[serde(default, deserialize_with = "nullable")]
    image_ids: Option<Option<Vec<Uuid>>>,
    #[serde(default, deserialize_with = "nullable")]
    branch_ids: Option<Option<Vec<Uuid>>>,
    #[serde(default, deserialize_with = "nullable")]
    repeat: Option<Option<NewRepeat>>,
    #[serde(default, deserialize_with = "nullable")]
    draw: Option<Option<NewDraw>>,
    #[serde(default, deserialize_with = "nullable")]
    phone_required: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    min_account_age_days: Option<Option<u32>>,
}

impl NewVoucher {
    pub fn parsed(self, zone: Zone) -> Result<vouchers::NewVoucher, Invalid> {
        let price = Money::new("price", self.price, Currency::parse("currency", &self.currency)?)?;
        let terms = Terms {
            starts_at: time::optional("starts_at", self.starts_at)?,
            ends_at: time::optional("ends_at", self.ends_at)?,
            pay_within_secs: self.pay_within_secs.unwrap_or(DEFAULT_PAY_WITHIN_SECS),
            rights: Rights {
                valid_from: time::optional("valid_from", self.valid_from)?,
                valid_until: time::optional("valid_until", self.valid_until)?,
                refundable: self.refundable.unwrap_or(false),
                refund_on_lapse: self.refund_on_lapse.unwrap_or(false),
            },
            paused: self.paused.unwrap_or(false),
            description: self.description,
            rules: self.rules.unwrap_or_default(),
            list_price: self.list_price,
            branch_ids: ids(self.branch_ids),
            repeat: repeat(self.repeat, zone)?,
            draw_closes_at: draw(self.draw)?,
            phone_required: self.phone_required.unwrap_or(false),
            min_account_age_days: self.min_account_age_days,
            ..Terms::new(self.title, price)
        };
        Ok(vouchers::NewVoucher {
            image_ids: ids(self.image_ids),
            place_id: self.place_id.into(),
            terms,
            quota: Quota::optional(self.stock, self.per_user_limit)?,
        })
    }
}

impl VoucherChange {
    pub fn parsed(self, zone: Zone) -> Result<vouchers::VoucherChange, Invalid> {
        let terms = TermsChange {
            title: self.title,
            price: self.price,
            currency: self.currency.map(|typed| Currency::parse("currency", &typed)).transpose()?,
            starts_at: time::change("starts_at", self.starts_at)?,
            ends_at: time::change("ends_at", self.ends_at)?,
            pay_within_secs: self.pay_within_secs,
            valid_from: time::change("valid_from", self.valid_from)?,
            valid_until: time::change("valid_until", self.valid_until)?,
            refundable: self.refundable,
            paused: self.paused,
            refund_on_lapse: self.refund_on_lapse,
            description: self.description,
            rules: self.rules.map(Option::unwrap_or_default),
            list_price: self.list_price,
            images: None,
            branch_ids: self.branch_ids.map(ids),
            repeat: self.repeat.map(|sent| repeat(sent, zone)).transpose()?,
            draw_closes_at: self.draw.map(draw).transpose()?,
            phone_required: self.phone_required,
            min_account_age_days: self.min_account_age_days,
        };
        Ok(vouchers::VoucherChange {
            terms,
            image_ids: self.image_ids.map(ids),
            stock: self.stock,
            per_user_limit: self.per_user_limit,
        })
    }
}
