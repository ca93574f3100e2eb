//! One type for each kind of id, so that one cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl From<Uuid> for $name {
            fn from(id: Uuid) -> Self {
                Self(id)
            }
        }

        impl From<$name> for Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )+};
}

ids!(
    ApiKeyId,
    /// Of clicks.
    BatchId,
    ChainId,
    /// Names a challenge, and also its participation.
    ChallengeId,
    ChatId,
    /// A hash of a link's code, the same in every letter case.
    CodeId,
    /// Derives from what a provider's bill and the log disagree about.
    DifferenceId,
    DisputeId,
    /// Derives from a user and a place.
    FavoriteId,
    /// Derives from two users, whichever of them follows the other.
    FollowId,
    ImageId,
    InvitationId,
    KnowledgeId,
    /// Derives from a user and a post.
    LikeId,
    LinkId,
    /// A user's message also names the turn that it begins.
    MessageId,
    /// Derives from a user and an event.
    NotificationId,
    OrderId,
    /// One attempt to pay for an order.
    PaymentId,
    /// Names a place, and also its reviews and its closures.
    PlaceId,
    PostId,
    PreferenceId,
    ProposalId,
    RedemptionId,
    RefundId,
    SplitId,
    /// Derives from a user and a place.
    StaffId,
    /// One group of words that mean the same.
    SynonymsId,
    /// Derives from a place and a bank's reference.
    TransferId,
    UserId,
    /// Names a voucher, and also its stock.
    VoucherId
);
