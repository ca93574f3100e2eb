//! Plaza's business rules: aggregates, their commands and events, and the value types they use.
//!
//! Nothing here does I/O, reads a clock or draws a random number. A command brings the time and the ids.

pub mod account;
pub mod api_key;
pub mod blocklist;
pub mod catalogue;
pub mod category;
pub mod chain;
pub mod challenge;
pub mod chat;
pub mod clicks;
pub mod closure;
mod commission;
mod crs;
pub mod data_view;
pub mod difference;
pub mod directions;
pub mod district;
mod encrypted;
mod event_fields;
pub mod favorite;
pub mod follow;
pub mod hold;
mod id;
pub mod image;
pub mod inbox;
mod invalid;
pub mod invitation;
pub mod knowledge;
mod language;
pub mod like;
pub mod link;
pub mod merchant_terms;
mod metadata;
mod money;
pub mod month;
pub mod notice;
pub mod order;
pub mod pair;
pub mod participation;
pub mod place;
mod point;
pub mod post;
pub mod preferences;
pub mod proposal;
mod refusal;
pub mod report;
pub mod reviews;
mod role;
pub mod site;
pub mod staff;
pub mod stock;
pub mod synonyms;
#[cfg(test)]
mod testing;
pub mod text;
pub mod time;
pub mod transfer;
pub mod version;
pub mod voucher;
pub mod word_list;

pub use commission::Commission;
pub use crs::Crs;
pub use encrypted::Encrypted;
pub use id::{
    ApiKeyId, BatchId, ChainId, ChallengeId, ChatId, CodeId, DifferenceId, DisputeId, FavoriteId, FollowId, ImageId,
    InvitationId, KnowledgeId, LikeId, LinkId, MessageId, NotificationId, OrderId, PaymentId, PlaceId, PostId,
    PreferenceId, ProposalId, RedemptionId, RefundId, SplitId, StaffId, SynonymsId, TransferId, UserId, VoucherId,
};
pub use invalid::Invalid;
pub use language::{Language, ORDER_STATES};
pub use metadata::{Actor, Caller, Metadata};
pub use money::{Currency, Money};
pub use point::Point;
pub use refusal::Refusal;
pub use role::{Duty, Role};

/// The prefix of Plaza's metrics, Redis keys and NATS subjects, and its name in messages.
pub static NAMESPACE: plaza_eventsourcing::Namespace =
    plaza_eventsourcing::Namespace::new("plaza").with_instance_setting("PLAZA_NAMESPACE");
