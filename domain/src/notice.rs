//! Something that some people are told, and that no other event says to whom it matters.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::hold::Subject;
use crate::{Money, PlaceId, PostId, ProposalId, Refusal, UserId, VoucherId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Topic {
    /// Someone other than the recipients set a voucher's price. A new voucher has no `old_price`.
    PriceSet { voucher_id: VoucherId, title: String, old_price: Option<Money>, price: Money },
    /// What the recipient wrote waits for a moderator.
    Held { subject: Subject, subject_id: Uuid },
    /// A moderator has judged it.
    Judged { subject: Subject, subject_id: Uuid, approved: bool },
    /// A moderator has hidden or deleted the recipient's post.
    PostRemoved { post_id: PostId },
    /// The recipients' reports were closed. They are `upheld` if what they reported was removed.
    ReportClosed { upheld: bool },
    /// Someone has commented on the recipient's post.
    Commented { post_id: PostId, from_place: bool },
    /// Someone has reviewed the recipients' place.
    Reviewed { post_id: PostId, place_id: PlaceId, place_name: String, rating: u8 },
    /// An admin has merged a duplicate, named `place_name`, into another place. The recipients own `place_id`, which is
    /// the duplicate if `is_duplicate`, and otherwise the place that stays.
    Merged { place_id: PlaceId, place_name: String, is_duplicate: bool },
    /// An admin has decided on the recipient's proposal. If `for_ownership`, it was a claim or an application.
    ProposalJudged { proposal_id: ProposalId, approved: bool, for_ownership: bool, place_id: Option<PlaceId> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notice {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum NoticeEvent {
    /// These people get a notification.
    NoticeGiven { recipient_ids: Vec<UserId>, topic: Topic },
}

domain_event!(NoticeEvent);

impl Decide for Notice {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, (recipient_ids, topic): (Vec<UserId>, Topic)) -> Result<Vec<NoticeEvent>, Refusal> {
        Ok(vec![NoticeEvent::NoticeGiven { recipient_ids, topic }])
    }
}

impl Aggregate for Notice {
    const TYPE: &'static str = "notice";
    type Command = (Vec<UserId>, Topic);
    type Event = NoticeEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, _: NoticeEvent) {}
}
