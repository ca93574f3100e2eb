//! The reasons why an order refuses a command.

use chrono::SecondsFormat;

use crate::time::Time;
use crate::{Invalid, Refusal};

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum OrderError {
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("this order exists already")]
    AlreadyExists,
    #[error("this order is paid")]
    AlreadyPaid,
    #[error("this order was cancelled")]
    OrderCancelled,
    #[error("this order has expired")]
    OrderExpired,
    #[error("an order takes at most {0} attempts to pay; cancel it and order again")]
    TooManyPayments(usize),
    #[error("this has not been paid")]
    NotPaid,
    #[error("this has been refunded, or is being refunded")]
    Refunded,
    #[error("only {0} of this payment is left to refund, in minor units")]
    ExceedsPayment(i64),
    #[error("this payment is known with another amount or currency")]
    PaymentMismatch,
    #[error("this refund is known with the amount {0}")]
    RefundMismatch(i64),
    #[error("an order takes at most {0} refunds")]
    TooManyRefunds(usize),
    #[error("only its place can refund this voucher")]
    NotRefundable,
    #[error("this voucher was redeemed at {}", shown(.0))]
    AlreadyRedeemed(Time),
    #[error("this voucher was redeemed at {}; to refund all of it even so, send even_if_redeemed", shown(.0))]
    #[strum(serialize = "already_redeemed")]
    RefundOfRedeemed(Time),
    #[error("a unit of this code was redeemed at {}, and {} more can be", shown(.0), .1)]
    PartlyRedeemed(Time, u32),
    #[error("the number of unused units in this order is only {0}")]
    TooFewUnits(u32),
    #[error(
        "this was paid through the provider {0}, which is no longer set up here; set it up again, or refund it there"
    )]
    OtherProvider(String),
    #[error("this voucher is not valid before {}", shown(.0))]
    NotYetValid(Time),
    #[error("this voucher was valid until {}", shown(.0))]
    OutOfDate(Time),
    #[error("a redemption can be undone at most {0} times")]
    TooManyUndos(u32),
    #[error("that redemption was undone already, and the voucher was redeemed again at {}", shown(.0))]
    RedeemedAgain(Time),
    #[error("this voucher was voided by its place")]
    Voided,
    #[error("the buyer's bank disputes this payment")]
    Disputed,
    #[error("an order takes at most {0} disputes")]
    TooManyDisputes(usize),
    #[error("this is a test order: it was made with play money, before the site went live")]
    TestOrder,
    #[error("this is a test order: it was made with play money, so there is nothing to refund")]
    #[strum(serialize = "other_provider")]
    RefundOfTest,
    #[error("nothing is owed on this order")]
    NothingOwed,
    #[error("no refund of this order has failed and left money owing")]
    NothingFailed,
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

fn shown(at: &Time) -> String {
    at.to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl From<OrderError> for Refusal {
    fn from(error: OrderError) -> Self {
        let (field, at) = match error {
            OrderError::NotFound(what) => return Self::NotFound(what),
            OrderError::Invalid(invalid) => return invalid.into(),
            OrderError::AlreadyRedeemed(at)
            | OrderError::RefundOfRedeemed(at)
            | OrderError::RedeemedAgain(at)
            | OrderError::PartlyRedeemed(at, _) => ("redeemed_at", at),
            OrderError::NotYetValid(at) => ("valid_from", at),
            OrderError::OutOfDate(at) => ("valid_until", at),
            rule => return Self::rule(rule),
        };
        Self::Dated { detail: error.to_string(), code: error.into(), field, at }
    }
}
