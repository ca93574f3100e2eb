//! An order in the form that the API returns.

use plaza_domain::order::{Dispute, Redemption};
use plaza_domain::stock::Award;
use plaza_domain::time::Time;
use plaza_projections::orders::{Debt, OrderState, OrderView, RefundView};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Serialize, ToSchema)]
pub struct Order {
    pub id: Uuid,
    pub user_id: Uuid,
    pub voucher_id: Uuid,
    pub place_id: Uuid,
    /// As it was bought.
    pub title: String,
    /// The voucher's `terms_version` when it was bought.
    pub terms_version: u32,
    /// These three are as it was bought.
    pub description: Option<String>,
    pub rules: Vec<String>,
    pub branch_ids: Vec<Uuid>,
    /// `draw` or `waiting_list`, if Plaza placed it when its buyer's turn came.
    pub awarded: Option<&'static str>,
    /// How many units were bought.
    pub quantity: u32,
    pub redeemed_quantity: u32,
    /// The units that were refunded or voided, or whose refund is under way.
    pub refunded_quantity: u32,
    /// The units that are paid for, and were neither redeemed nor refunded.
    pub unused_quantity: u32,
    /// What those units are worth, after any refunds.
    pub unused_amount: i64,
    /// In minor units.
    pub unit_price: i64,
    /// `pending`, `paid`, `redeemed`, `cancelled`, `expired`, `refunded` or `voided`. It stays `paid` while a unit is unused.
    pub status: String,
    /// What to tell people: `to_pay`, `paying` while the money is on its way, `not_yet_valid`, `ready`, `lapsed`,
    /// `refunding`, `owed` after a refund has come back, `disputed`, `redeemed`, `refunded`, `voided`, `cancelled`,
    /// `expired` or `test`. Its code is accepted only while it is `ready`.
    pub state: &'static str,
    /// It was made with play money, and the site has gone live since. It has no code, and is not in the books.
    pub test: bool,
    /// The buyer's bank disputes its payment, so its code is refused.
    pub disputed: bool,
    /// The total, in minor units.
    pub amount: i64,
    pub currency: String,
    /// All that went back to the buyer, late and surplus money included.
    pub refunded_amount: i64,
    /// `amount` without its refunds that are done or under way. Refunds of late or surplus money do not count.
    pub unrefunded_amount: i64,
    /// What has yet to reach the buyer in the order's currency, from refunds that are under way or have failed.
    pub owed_amount: i64,
    /// The part of `owed_amount` whose refund has failed and is not under way again.
    pub failed_refund_amount: i64,
    /// All that is owed, by currency. A payment that came in the wrong currency is owed in that currency.
    pub owed: Vec<OrderDebt>,
    /// When Plaza tries the failed refund again. If money is owed and this is `null`, staff must.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub refund_retry_at: Option<Time>,
    /// What the place kept when it voided the order.
    pub cancellation_fee: Option<i64>,
    /// While it is paid or redeemed, and not for staff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redemption_code: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub pay_by: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paid_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub redeemed_at: Option<Time>,
    /// As it was bought, or earlier if its voucher now says so.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_from: Option<Time>,
    /// As it was bought, or later if its voucher now says so.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_until: Option<Time>,
    pub refundable: bool,
    pub refund_on_lapse: bool,
    pub refunds: Vec<OrderRefund>,
    /// With those that were undone.
    pub redemptions: Vec<OrderRedemption>,
    pub disputes: Vec<OrderDispute>,
}

#[derive(Serialize, ToSchema)]
pub struct OrderDebt {
    pub amount: i64,
    /// The part whose refund has failed and is not under way again.
    pub failed_amount: i64,
    pub currency: String,
}

impl From<Debt> for OrderDebt {
    fn from(debt: Debt) -> Self {
        Self { amount: debt.amount, failed_amount: debt.failed, currency: debt.currency.into() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct OrderDispute {
    pub id: Uuid,
    pub payment_id: Uuid,
    pub amount: i64,
    pub currency: String,
    /// `inquiry`, `dropped`, `open`, `lost` or `won`. The bank has the money while it is `open` or `lost`.
    pub status: &'static str,
}

impl From<Dispute> for OrderDispute {
    fn from(Dispute { id, payment_id, money, status }: Dispute) -> Self {
        Self {
            id: id.0,
            payment_id: payment_id.0,
            amount: money.amount,
            currency: money.currency.into(),
            status: status.into(),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct OrderRefund {
    pub id: Uuid,
    pub payment_id: Uuid,
    pub amount: i64,
    pub currency: String,
    /// `requested`, `confirmed` or `failed`.
    pub status: &'static str,
    /// `buyer`, `staff`, `provider`, `surplus` for money that the order could not take, `retry` in place of a refund that
    /// failed, `lapse` for units that lapsed unused, or `outside` for money that was returned without the provider.
    pub origin: &'static str,
    /// Why the order could not take the payment: `late`, `already_paid` or `wrong_amount`. Otherwise `null`.
    pub surplus_reason: Option<&'static str>,
    /// The provider's code for why it failed.
    pub reason: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Time,
}

impl From<RefundView> for OrderRefund {
    fn from(RefundView { refund, origin, surplus, status, reason, requested_at }: RefundView) -> Self {
        let id = refund.id.0;
        let payment_id = refund.payment_id.0;
        let amount = refund.money.amount;
        let currency = refund.money.currency.into();
        Self {
            id,
            payment_id,
            amount,
            currency,
            status: status.into(),
            origin: origin.into(),
            surplus_reason: surplus.map(Into::into),
            reason,
            requested_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct OrderRedemption {
    /// Undoes this redemption.
    pub id: Uuid,
    pub quantity: u32,
    /// The place that took the code.
    pub place_id: Uuid,
    #[schema(value_type = String, format = DateTime)]
    pub redeemed_at: Time,
    /// A user or an API key.
    pub redeemed_by: Uuid,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub undone_at: Option<Time>,
    pub undone_by: Option<Uuid>,
}

impl OrderRedemption {
    fn new(redemption: &Redemption, order: &OrderView) -> Self {
        let Redemption { id, at, by, units, branch_id, undone, .. } = *redemption;
        let (undone_at, undone_by) = undone.map(|(at, by)| (at, by.0)).unzip();
        Self {
            id: id.map_or(order.id.0, Uuid::from),
            quantity: units,
            place_id: branch_id.unwrap_or(order.place_id).0,
            redeemed_at: at,
            redeemed_by: by.0,
            undone_at,
            undone_by,
        }
    }
}

impl Order {
    pub(super) fn new(view: OrderView, now: Time) -> Self {
        let state = view.state(now);
        let refunds = view.refunds();
        let units = &view.standing.units;
        let redemptions = units.redemptions.iter().map(|redemption| OrderRedemption::new(redemption, &view)).collect();
        let is_waiting =
            matches!(state, OrderState::NotYetValid | OrderState::Ready | OrderState::Lapsed | OrderState::Disputed);
        let unused_quantity = if is_waiting { units.unused() } else { 0 };
        let was_paid = view.paid_at.is_some() && !view.is_test;
        let terms = view.terms.as_deref();
        let rights = view.rights.unwrap_or_default();
        let own_debt = view.standing.debts.iter().find(|debt| debt.currency.as_str() == view.currency).copied();
        Self {
            id: view.id.0,
            user_id: view.user_id.0,
            voucher_id: view.voucher_id.0,
            place_id: view.seller_id().0,
            description: terms.and_then(|terms| terms.description.clone()),
            rules: terms.map(|terms| terms.rules.clone()).unwrap_or_default(),
            branch_ids: terms.iter().flat_map(|terms| &terms.branch_ids).map(|id| id.0).collect(),
            awarded: [Award::Draw, Award::WaitingList]
                .map(<&str>::from)
                .into_iter()
                .find(|it| view.awarded.as_deref() == Some(it)),
            quantity: view.quantity,
            redeemed_quantity: units.redeemed(),
            refunded_quantity: if was_paid { view.quantity - units.redeemed() - unused_quantity } else { 0 },
            unused_quantity,
            unused_amount: if is_waiting { view.standing.value } else { 0 },
            unit_price: view.amount / i64::from(view.quantity),
            redeemed_at: units.last_used_at(),
            title: view.terms.as_ref().map(|terms| terms.title.clone()).unwrap_or_default(),
            terms_version: view.terms.as_ref().map_or(1, |terms| terms.version),
            status: view.status,
            state: state.into(),
            test: view.is_test,
            disputed: view.standing.is_disputed,
            unrefunded_amount: view.standing.unrefunded,
            owed_amount: own_debt.map_or(0, |debt| debt.amount),
            failed_refund_amount: own_debt.map_or(0, |debt| debt.failed),
            owed: view.standing.debts.into_iter().map(Into::into).collect(),
            refund_retry_at: view.standing.retry_at,
            cancellation_fee: view.standing.fee,
            disputes: view.standing.disputes.into_iter().map(Into::into).collect(),
            amount: view.amount,
            currency: view.currency,
            refunded_amount: view.refunded_amount,
            redemption_code: view.redemption_code,
            created_at: view.created_at,
            pay_by: view.pay_by,
            paid_at: view.paid_at,
            valid_from: rights.valid_from,
            valid_until: rights.valid_until,
            refundable: rights.refundable,
            refunds: refunds.into_iter().map(Into::into).collect(),
            redemptions,
            refund_on_lapse: rights.refund_on_lapse,
        }
    }
}
