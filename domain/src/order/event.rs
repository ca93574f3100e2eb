//! What happens to an order.

use plaza_eventsourcing::domain_event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dispute, Split};
use crate::event_fields::{is_one, one};
use crate::stock::Award;
use crate::time::{Day, Time};
use crate::voucher::Rights;
use crate::{Commission, Money, PaymentId, PlaceId, RedemptionId, RefundId, UserId, VoucherId};

/// Who bought what, where and for how much. Every event repeats it, so that a consumer needs no other event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Purchase {
    pub user_id: UserId,
    pub voucher_id: VoucherId,
    pub place_id: PlaceId,
    /// The price of all units together.
    #[serde(flatten)]
    pub price: Money,
    /// How many units were bought.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub quantity: u32,
}

/// Money on its way back to the buyer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refund {
    pub id: RefundId,
    pub payment_id: PaymentId,
    #[serde(flatten)]
    pub money: Money,
}

/// Why an order could not take a payment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Surplus {
    /// The order had expired or been cancelled.
    Late,
    /// Another payment had paid it.
    AlreadyPaid,
    /// The amount or the currency was not the order's.
    WrongAmount,
}

/// Who began a refund.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefundOrigin {
    /// Plaza, for money that the order could not take.
    Surplus,
    Buyer,
    Staff,
    /// Someone at the provider, of whom Plaza has only heard.
    Provider,
    /// Plaza or staff, in place of a refund that failed.
    Retry,
    /// Staff, who returned the money without the provider after a refund had failed.
    Outside,
    /// Plaza, for units that were still unused when their validity ended.
    Lapse,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OrderEvent {
    #[serde(flatten)]
    pub change: OrderChange,
    #[serde(flatten)]
    pub purchase: Purchase,
    /// When the command was given, by the database's clock.
    pub at: Time,
    /// The same as a date in the site's time zone.
    pub day: Day,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum OrderChange {
    /// Someone bought a voucher. If `counted`, the order holds its units of the voucher's stock.
    OrderPlaced {
        pay_by: Time,
        counted: bool,
        #[serde(flatten)]
        rights: Rights,
        /// The version of the voucher's terms that it was bought with.
        #[serde(default = "one", skip_serializing_if = "is_one")]
        terms_version: u32,
        /// Set if Plaza placed it for someone who had entered a draw or joined a waiting list.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        awarded: Option<Award>,
        /// For a recurring sale, the date on which its round opened.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        round: Option<Day>,
        /// The site's commission on what the order earns, in hundredths of a percent.
        #[serde(default, skip_serializing_if = "Commission::is_zero")]
        commission_bps: Commission,
    },
    /// Some units can no longer be used, while others can or were. A refund of their `value` is requested in the same
    /// commit. If `returns_unit`, they go back to the stock.
    OrderUnitsReturned { units: u32, value: i64, returns_unit: bool },
    /// The buyer had to wait in line for the payment provider, so the order's deadline is now `pay_by`.
    OrderDeadlineExtended { pay_by: Time },
    /// The buyer asked to pay.
    OrderPaymentStarted {
        payment_id: PaymentId,
        provider: String,
        /// The merchant's own account at the provider. Without it, the money goes to the site's account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        account: Option<String>,
        /// The place whose account that is: the seller, or the head of its chain.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        holder_id: Option<PlaceId>,
    },
    /// The provider has a checkout for that payment, under its own reference.
    OrderCheckoutOpened { payment_id: PaymentId, reference: String },
    /// The buyer has paid in a way that takes days. The order waits for that until `pay_by`.
    OrderPaymentDelayed { payment_id: PaymentId, pay_by: Time },
    /// A payment ran out or failed. The order's deadline is now `pay_by`.
    OrderPaymentClosed { payment_id: PaymentId, pay_by: Time },
    /// Its money arrived. A free order is paid without a payment.
    OrderPaid { payment_id: Option<PaymentId> },
    /// Money arrived that the order could not take. A request to refund it follows in the same commit.
    OrderSurplusReceived { payment_id: PaymentId, received: Money, reason: Surplus, pay_by: Time },
    /// Money is owed to the buyer.
    OrderRefundRequested { refund: Refund, provider: String, origin: RefundOrigin },
    /// The provider has returned it.
    OrderRefundConfirmed { refund: Refund },
    /// The provider could not. If `was_confirmed`, the money has come back from the buyer's bank.
    OrderRefundFailed {
        refund: Refund,
        was_confirmed: bool,
        reason: Option<String>,
        /// When Plaza will ask for another refund by itself, if it will.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        retry_at: Option<Time>,
        /// Whether an operator gave it up without an answer from the provider.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        discarded: bool,
    },
    /// A refund that was stuck or discarded is under way again, with the same id.
    OrderRefundResubmitted { refund: Refund },
    /// The buyer's bank has begun to dispute a payment, or its dispute has moved on.
    OrderDisputeChanged { dispute: Dispute },
    /// The provider is asked to move commission from the merchant's account to the site's, or back.
    OrderSplitRequested { split: Split },
    /// The provider has done that.
    OrderSplitMade { split: Split },
    /// The provider could not.
    OrderSplitFailed { split: Split, reason: Option<String> },
    /// The provider's bill for `bill_day` shows a payment, or a refund of it. A fee that was given back is negative.
    /// A later event about the same line of the same bill replaces this one.
    OrderBilled { payment_id: PaymentId, refund_id: Option<RefundId>, fee: i64, bill_day: Day },
    /// Staff ended its unused units, and the place keeps `fee`. The rest is requested as a refund in the same commit.
    OrderVoided {
        by: UserId,
        fee: i64,
        paid_on: Day,
        returns_unit: bool,
        /// The place whose own account has the money, if the place that sold the voucher does not use that account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        held_by: Option<PlaceId>,
    },
    /// Its money was play money, and the site has gone live. It no longer counts. `paid_on` is set if it was a sale.
    OrderMarkedAsTest { paid_on: Option<Day>, returns_unit: bool },
    /// Its whole price has gone back, and its code is void. If `returns_unit`, its unused units are released in the same commit.
    OrderRefunded { paid_on: Day, returns_unit: bool },
    /// Staff, or an API key, took its code. `value` is the price of those units without what had been refunded.
    OrderRedeemed {
        by: UserId,
        value: i64,
        /// Without one, the order's id names this redemption.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        redemption_id: Option<RedemptionId>,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        units: u32,
        /// The place that took the code, if that is not the place that sold the voucher.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        branch_id: Option<PlaceId>,
        /// The place whose own account has the money, if the place that took the code does not use that account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        held_by: Option<PlaceId>,
    },
    /// That was a mistake, and the code can be used again.
    OrderRedemptionUndone {
        by: UserId,
        value: i64,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        units: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        branch_id: Option<PlaceId>,
        /// Which of the order's redemptions it was, counted from 0. Without this, it was the last one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        index: Option<u32>,
    },
    /// Its voucher is unused, and cannot be redeemed from `valid_until` on. The buyer is reminded.
    OrderLapsingSoon { valid_until: Time },
    /// The order was ended unpaid: by its buyer or its place's staff, because its place closed, or because it was a
    /// test.
    OrderCancelled,
    /// Its deadline passed unpaid.
    OrderExpired,
}

impl From<&OrderEvent> for &'static str {
    fn from(event: &OrderEvent) -> Self {
        (&event.change).into()
    }
}

domain_event!(OrderEvent);
