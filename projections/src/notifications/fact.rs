//! Which users an event concerns, and what their notification says.

use plaza_domain::challenge::{Challenge, ChallengeChange, ChallengeEvent, ChallengeStatus};
use plaza_domain::closure::{Closure, ClosureEvent};
use plaza_domain::follow::{Follow, FollowEvent};
use plaza_domain::hold::Subject;
use plaza_domain::like::{Like, LikeEvent};
use plaza_domain::notice::{Notice, NoticeEvent, Topic};
use plaza_domain::order::{Order, OrderChange, OrderEvent};
use plaza_domain::participation::{Participation, ParticipationChange};
use plaza_domain::stock::Award;
use plaza_domain::time::Time;
use plaza_domain::{Money, OrderId, PlaceId, PostId, UserId, VoucherId};
use plaza_eventsourcing::{AnyEvent, events_of};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

events_of!(Subscribed: Challenge, Closure, Follow, Like, Notice, Order, Participation);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    Joined,
    MovedUp,
    ChallengeChanged {
        starts_at: Time,
        ends_at: Time,
        points: u32,
    },
    ChallengeCancelled,
    VenueClosed,
    StartingSoon {
        starts_at: Time,
    },
    PointsWon {
        points: u32,
    },
    PointsTakenBack {
        points: u32,
    },
    OrderPaid {
        order_id: OrderId,
        money: Money,
    },
    OrderExpired {
        order_id: OrderId,
    },
    OrderRefunded {
        order_id: OrderId,
        money: Money,
    },
    RefundFailed {
        order_id: OrderId,
        money: Money,
    },
    /// A unit was set aside for someone who had entered a draw or joined a waiting list.
    OrderWon {
        order_id: OrderId,
        award: Award,
        pay_by: Time,
    },
    OrderRedeemed {
        order_id: OrderId,
        place_id: PlaceId,
    },
    OrderLapsingSoon {
        order_id: OrderId,
        valid_until: Time,
    },
    OrderVoided {
        order_id: OrderId,
        fee: Money,
    },
    /// A place has closed. `value` is the total of its unused vouchers, or `None` if they are in several currencies.
    VouchersOutstanding {
        count: u32,
        value: Option<Money>,
    },
    PostLiked {
        by: Crowd,
    },
    NewFollower {
        by: Crowd,
    },
    PriceSet {
        voucher_id: VoucherId,
        old_price: Option<Money>,
        price: Money,
    },
    TextHeld {
        subject: Subject,
    },
    TextApproved {
        subject: Subject,
    },
    TextTurnedDown {
        subject: Subject,
    },
    PostRemoved,
    ReportUpheld,
    ReportDismissed,
    PostCommented,
    PlaceReplied,
    NewReview {
        post_id: PostId,
        place_id: PlaceId,
        rating: u8,
    },
    PlaceMerged {
        place_id: PlaceId,
        is_duplicate: bool,
    },
    ProposalApproved {
        for_ownership: bool,
        place_id: Option<PlaceId>,
    },
    ProposalTurnedDown {
        for_ownership: bool,
    },
}

/// The people whom a grouped notification is about: their number, and the first three of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crowd {
    pub count: u32,
    pub first: [Option<UserId>; 3],
}

impl Crowd {
    fn of(user: UserId) -> Self {
        Self { count: 1, first: [Some(user), None, None] }
    }
}

impl Fact {
    pub fn crowd(mut self) -> Option<Crowd> {
        self.crowd_mut().copied()
    }

    pub(super) fn crowd_mut(&mut self) -> Option<&mut Crowd> {
        if let Self::PostLiked { by } | Self::NewFollower { by } = self { Some(by) } else { None }
    }
}

pub(super) enum Recipients<'a> {
    Users(&'a [UserId]),
    /// The challenge's participants at the time of the event.
    Participants {
        with_waiting: bool,
    },
}

pub(super) struct Announcement<'a> {
    pub to: Recipients<'a>,
    /// A challenge, a voucher, a place, a post, or the user who is followed.
    pub subject: Uuid,
    pub fact: Fact,
}

/// Returns the notification that an event causes. An event gives each user at most one notification, so the user and
/// the event's position identify a notification.
pub(super) fn announcement(event: &AnyEvent) -> Option<Announcement<'_>> {
    let one = |user_id| Recipients::Users(std::slice::from_ref(user_id));
    let (subject, (to, fact)) = match Subscribed::of(event) {
        Subscribed::Challenge(id, event) => (id.0, of_challenge(event)?),
        Subscribed::Order(id, event) => {
            (event.purchase.voucher_id.0, (one(&event.purchase.user_id), of_order(id, event)?))
        }
        Subscribed::Closure(id, ClosureEvent::ClosureReported(report)) => {
            let value = report.values.first().copied().filter(|_| report.values.len() == 1);
            (
                id.0,
                (Recipients::Users(&report.recipient_ids), Fact::VouchersOutstanding { count: report.vouchers, value }),
            )
        }
        Subscribed::Participation(id, event) => (
            id.0,
            match event.change {
                ParticipationChange::ParticipantJoined { ref user_id } => (one(user_id), Fact::Joined),
                ParticipationChange::ParticipantsMovedUp { ref user_ids } => {
                    (Recipients::Users(user_ids), Fact::MovedUp)
                }
                ParticipationChange::PointsAwarded { ref user_id, points: points @ 1.. } => {
                    (one(user_id), Fact::PointsWon { points })
                }
                ParticipationChange::PointsTakenBack { ref user_ids, points: points @ 1.., .. } => {
                    (Recipients::Users(user_ids), Fact::PointsTakenBack { points })
                }
                _ => return None,
            },
        ),
        Subscribed::Like(_, LikeEvent::LikeGiven { user_id, post_id, author_id, again: false })
            if user_id != author_id =>
        {
            (post_id.0, (one(author_id), Fact::PostLiked { by: Crowd::of(*user_id) }))
        }
        Subscribed::Follow(_, FollowEvent::FollowStarted { follower_id, followee_id, again: false }) => {
            (followee_id.0, (one(followee_id), Fact::NewFollower { by: Crowd::of(*follower_id) }))
        }
        Subscribed::Notice(id, NoticeEvent::NoticeGiven { recipient_ids, topic }) => {
            let (subject, fact) = of_notice(id, topic);
            (subject, (Recipients::Users(recipient_ids), fact))
        }
        _ => return None,
    };
    Some(Announcement { to, subject, fact })
}

fn of_notice(id: Uuid, topic: &Topic) -> (Uuid, Fact) {
    match *topic {
        Topic::PriceSet { voucher_id, old_price, price, .. } => (id, Fact::PriceSet { voucher_id, old_price, price }),
        Topic::Held { subject, subject_id } => (subject_id, Fact::TextHeld { subject }),
        Topic::Judged { subject, subject_id, approved: true } => (subject_id, Fact::TextApproved { subject }),
        Topic::Judged { subject, subject_id, approved: false } => (subject_id, Fact::TextTurnedDown { subject }),
        Topic::PostRemoved { post_id } => (post_id.0, Fact::PostRemoved),
        Topic::ReportClosed { upheld: true } => (id, Fact::ReportUpheld),
        Topic::ReportClosed { upheld: false } => (id, Fact::ReportDismissed),
        Topic::Commented { post_id, from_place } => {
            (post_id.0, if from_place { Fact::PlaceReplied } else { Fact::PostCommented })
        }
        Topic::Reviewed { post_id, place_id, rating, .. } => (id, Fact::NewReview { post_id, place_id, rating }),
        Topic::Merged { place_id, is_duplicate, .. } => (id, Fact::PlaceMerged { place_id, is_duplicate }),
        Topic::ProposalJudged { approved: true, for_ownership, place_id, .. } => {
            (id, Fact::ProposalApproved { for_ownership, place_id })
        }
        Topic::ProposalJudged { for_ownership, .. } => (id, Fact::ProposalTurnedDown { for_ownership }),
    }
}

fn of_challenge(ChallengeEvent { change, challenge }: &ChallengeEvent) -> Option<(Recipients<'static>, Fact)> {
    let starts_at = challenge.terms.starts_at;
    let ends_at = challenge.terms.ends_at;
    let fact = match change {
        ChallengeChange::ChallengeChanged => {
            Fact::ChallengeChanged { starts_at, ends_at, points: challenge.terms.points }
        }
        ChallengeChange::ChallengeCancelled => Fact::ChallengeCancelled,
        ChallengeChange::ChallengeStartingSoon => Fact::StartingSoon { starts_at },
        ChallengeChange::ChallengeVenueChanged
            if challenge.venue.is_none() && challenge.status < ChallengeStatus::Ended =>
        {
            Fact::VenueClosed
        }
        _ => return None,
    };
    Some((Recipients::Participants { with_waiting: *change != ChallengeChange::ChallengeStartingSoon }, fact))
}

fn of_order(order_id: OrderId, event: &OrderEvent) -> Option<Fact> {
    match event.change {
        OrderChange::OrderPaid { .. } => Some(Fact::OrderPaid { order_id, money: event.purchase.price }),
        OrderChange::OrderExpired => Some(Fact::OrderExpired { order_id }),
        OrderChange::OrderRefundConfirmed { refund } => Some(Fact::OrderRefunded { order_id, money: refund.money }),
        OrderChange::OrderRefundFailed { refund, .. } => Some(Fact::RefundFailed { order_id, money: refund.money }),
        OrderChange::OrderRedeemed { branch_id, .. } => {
            Some(Fact::OrderRedeemed { order_id, place_id: branch_id.unwrap_or(event.purchase.place_id) })
        }
        // A free voucher is paid at once, which has a notification of its own.
        OrderChange::OrderPlaced { awarded: Some(award), pay_by, .. } if event.purchase.price.amount > 0 => {
            Some(Fact::OrderWon { order_id, award, pay_by })
        }
        OrderChange::OrderLapsingSoon { valid_until } => Some(Fact::OrderLapsingSoon { order_id, valid_until }),
        OrderChange::OrderVoided { fee, .. } => {
            Some(Fact::OrderVoided { order_id, fee: Money { amount: fee, ..event.purchase.price } })
        }
        _ => None,
    }
}
