//! A provider's daily bill.

use plaza_domain::order::RefundStatus;
use plaza_domain::{Money, PaymentId, RefundId};

/// One payment or refund in a bill. Lines whose trade number cannot be one of Plaza's are left out of a bill.
#[derive(Clone, Debug, PartialEq)]
pub struct BillLine {
    pub payment_id: PaymentId,
    /// Set if the line is a refund. A refund whose number is not Plaza's is never `Requested`, because Plaza could not
    /// ask about it later.
    pub refund: Option<(RefundId, RefundStatus)>,
    /// The merchant's own account, if the payment did not go to the site's.
    pub account: Option<String>,
    /// The provider's own number for the payment, by which a person finds it there.
    pub transaction: String,
    /// The amount that Plaza asked for, before any discount by the provider. It is positive for a refund too.
    pub money: Money,
    /// What the provider charged. A fee that it gave back is negative.
    pub fee: i64,
    /// Whether the line has the mark of another Plaza site that shares this account.
    pub is_of_other_site: bool,
}
