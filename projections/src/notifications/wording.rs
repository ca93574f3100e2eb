//! Words a notification as a sentence in plain text.

use plaza_clock::Zone;
use plaza_domain::hold::Subject;
use plaza_domain::stock::Award;
use plaza_domain::time::Time;
use plaza_domain::{Language, Money};

use super::{Crowd, Fact, NotificationView};

impl NotificationView {
    pub fn text(&self, language: Language, zone: Zone) -> String {
        match language {
            Language::Chinese => chinese(self, zone),
            Language::English => english(self, zone),
        }
    }

    /// Returns the start of a paid order's validity, if that was still to come when the order was paid.
    fn usable_from(&self) -> Option<Time> {
        self.valid_from.filter(|from| *from > self.created_at)
    }

    fn first_name(&self) -> Option<&str> {
        self.people.iter().find_map(|person| person.name.as_deref())
    }
}

fn english(view @ NotificationView { fact, title, starts_at, .. }: &NotificationView, zone: Zone) -> String {
    let time = |at: Time| zone.local(at).format("%a %-d %b %Y at %H:%M");
    let count = |points| if points == 1 { "1 point".to_owned() } else { format!("{points} points") };
    let sum = |money: Money| match money
        .currency
        .symbol()
        .filter(|_| ["CNY", "EUR", "GBP"].contains(&money.currency.as_str()))
    {
        Some(sign) => format!("{sign}{}", money.decimal()),
        None => format!("{} {}", money.currency, money.decimal()),
    };
    let start = time(starts_at.unwrap_or_default());
    let usable = view.usable_from().map_or("is ready to use".into(), |from| format!("can be used from {}", time(from)));
    let who = |crowd: Crowd| match (view.first_name(), crowd.count) {
        (name, 1) => name.unwrap_or("Someone").to_owned(),
        (None, count) => format!("{count} people"),
        (Some(name), 2) => format!("{name} and one other"),
        (Some(name), count) => format!("{name} and {} others", count - 1),
    };
    let own = |subject| match subject {
        Subject::Post => "post",
        Subject::Name => "new name",
        Subject::Link => "short link",
    };
    match *fact {
        Fact::PriceSet { old_price: Some(old), price, .. } => {
            format!("Someone else has changed the price of “{title}” from {} to {}.", sum(old), sum(price))
        }
        Fact::PriceSet { price, .. } => {
            format!("Someone else has put “{title}” on sale at your place, for {}.", sum(price))
        }
        Fact::TextHeld { subject } => {
            format!("Your {} is waiting for a moderator. Until then, only you can see it.", own(subject))
        }
        Fact::TextApproved { subject } => format!("A moderator has approved your {}.", own(subject)),
        Fact::TextTurnedDown { subject } => {
            format!("A moderator has turned down your {}, because it breaks this site's rules.", own(subject))
        }
        Fact::PostRemoved => "A moderator has removed your post, because it breaks this site's rules.".to_owned(),
        Fact::ReportUpheld => "Thank you for your report. What you reported has been removed.".to_owned(),
        Fact::ReportDismissed => "Thank you for your report. A moderator has found that no rule was broken.".to_owned(),
        Fact::PostLiked { by } => format!("{} liked your post.", who(by)),
        Fact::NewFollower { by } => format!("{} started following you.", who(by)),
        Fact::Joined => format!("You have joined “{title}”. Its start is on {start}."),
        Fact::MovedUp => {
            format!("You have moved up from the waiting list, and have a slot in “{title}”. Its start is on {start}.")
        }
        Fact::ChallengeChanged { starts_at, ends_at, points } => {
            format!(
                "Details of “{title}” have changed. It runs from {} to {}, for {}.",
                time(starts_at),
                time(ends_at),
                count(points)
            )
        }
        Fact::ChallengeCancelled => format!("“{title}” has been cancelled."),
        Fact::VenueClosed => format!("The venue of “{title}” has closed."),
        Fact::StartingSoon { starts_at } => format!("“{title}” starts soon, on {}.", time(starts_at)),
        Fact::PointsWon { points } => format!("You have won {} for completing “{title}”.", count(points)),
        Fact::PointsTakenBack { points } => {
            format!("Your award of {} for “{title}” has been taken back.", count(points))
        }
        Fact::OrderPaid { money: Money { amount: 0, .. }, .. } => {
            format!("Your free voucher “{title}” {usable}.")
        }
        Fact::OrderPaid { money, .. } => format!("You have paid {} for “{title}”. It {usable}.", sum(money)),
        Fact::OrderExpired { .. } => format!("Your order for “{title}” was not paid in time, and has expired."),
        Fact::OrderRefunded { money, .. } => format!("You have been refunded {} for “{title}”.", sum(money)),
        Fact::RefundFailed { money, .. } => {
            format!(
                "A refund of {} for “{title}” has failed. The money is still owed to you, and your order shows what happens next.",
                sum(money)
            )
        }
        Fact::OrderLapsingSoon { valid_until, .. } => {
            format!("Your voucher “{title}” is valid only until {}. Use it before then.", time(valid_until))
        }
        Fact::OrderRedeemed { .. } => format!("Your voucher “{title}” has been redeemed."),
        Fact::OrderWon { award: Award::Draw, pay_by, .. } => {
            format!("You have won “{title}” in its draw. Pay by {}, or it goes to the next person.", time(pay_by))
        }
        Fact::OrderWon { pay_by, .. } => {
            format!("It is your turn for “{title}”. Pay by {}, or it goes to the next person.", time(pay_by))
        }
        Fact::PostCommented => "Someone has commented on your post.".to_owned(),
        Fact::PlaceReplied => "The place has replied to your post.".to_owned(),
        Fact::NewReview { rating, .. } => format!("“{title}” has a new review, with {rating} of 5 stars."),
        Fact::PlaceMerged { is_duplicate: true, .. } => {
            format!("“{title}” was a duplicate, and has been merged into another place, together with its vouchers.")
        }
        Fact::PlaceMerged { .. } => {
            format!("The duplicate “{title}” has been merged into your place. Its reviews and vouchers are now yours.")
        }
        Fact::ProposalApproved { for_ownership: true, .. } => {
            "Your request has been approved, and you can now manage your place.".to_owned()
        }
        Fact::ProposalApproved { .. } => "Thank you for your suggestion. It has been accepted.".to_owned(),
        Fact::ProposalTurnedDown { for_ownership: true } => {
            "Your request to manage a place has been turned down.".to_owned()
        }
        Fact::ProposalTurnedDown { .. } => "Thank you for your suggestion. It has not been accepted.".to_owned(),
        Fact::OrderVoided { fee: Money { amount: 0, .. }, .. } => {
            format!("The seller has voided your voucher “{title}”.")
        }
        Fact::OrderVoided { fee, .. } => {
            format!("The seller has voided your voucher “{title}”, and keeps a fee of {}.", sum(fee))
        }
        Fact::VouchersOutstanding { count, value } => {
            let vouchers = if count == 1 { "1 paid voucher".to_owned() } else { format!("{count} paid vouchers") };
            let worth = value.map(|value| format!(", worth {}", sum(value))).unwrap_or_default();
            format!("“{title}” has closed with {vouchers} unused{worth}. Please honour or refund them.")
        }
    }
}

fn chinese(view @ NotificationView { fact, title, starts_at, .. }: &NotificationView, zone: Zone) -> String {
    let time = |at: Time| zone.local(at).format("%Y年%-m月%-d日 %H:%M");
    let sum = |money: Money| format!("{} {}", money.decimal(), money.currency.as_str().replace("CNY", "元"));
    let start = time(starts_at.unwrap_or_default());
    let usable = view.usable_from().map_or("现在可以使用".into(), |from| format!("{} 起可以使用", time(from)));
    let who = |crowd: Crowd| match (view.first_name(), crowd.count) {
        (name, 1) => name.unwrap_or("有人").to_owned(),
        (None, count) => format!("{count} 人"),
        (Some(name), count) => format!("{name}等 {count} 人"),
    };
    let own = |subject| match subject {
        Subject::Post => "动态",
        Subject::Name => "新昵称",
        Subject::Link => "短链接",
    };
    match *fact {
        Fact::PriceSet { old_price: Some(old), price, .. } => {
            format!("“{title}”的价格已被他人从 {}改为 {}。", sum(old), sum(price))
        }
        Fact::PriceSet { price, .. } => format!("有人在你的店铺上架了“{title}”，价格为 {}。", sum(price)),
        Fact::TextHeld { subject } => format!("你的{}正在等待审核，通过前仅自己可见。", own(subject)),
        Fact::TextApproved { subject } => format!("你的{}已通过审核。", own(subject)),
        Fact::TextTurnedDown { subject } => format!("你的{}违反本站规则，未通过审核。", own(subject)),
        Fact::PostRemoved => "你的动态违反本站规则，已被移除。".to_owned(),
        Fact::ReportUpheld => "感谢举报，你举报的内容已被移除。".to_owned(),
        Fact::ReportDismissed => "感谢举报。经审核，未发现违规。".to_owned(),
        Fact::PostLiked { by } => format!("{}赞了你的帖子。", who(by)),
        Fact::NewFollower { by } => format!("{}关注了你。", who(by)),
        Fact::Joined => format!("你已成功报名“{title}”，开始时间为{start}。"),
        Fact::MovedUp => format!("候补成功，你已获得“{title}”的名额，开始时间为{start}。"),
        Fact::ChallengeChanged { starts_at, ends_at, points } => {
            format!("“{title}”的信息有变更，活动时间为{}至{}，完成可得 {points} 积分。", time(starts_at), time(ends_at))
        }
        Fact::ChallengeCancelled => format!("“{title}”已取消。"),
        Fact::VenueClosed => format!("“{title}”的场馆已关闭。"),
        Fact::StartingSoon { starts_at } => format!("“{title}”即将开始，开始时间为{}。", time(starts_at)),
        Fact::PointsWon { points } => format!("你完成了“{title}”，获得 {points} 积分。"),
        Fact::PointsTakenBack { points } => format!("你在“{title}”中获得的 {points} 积分已被收回。"),
        Fact::OrderPaid { money: Money { amount: 0, .. }, .. } => format!("你已领取“{title}”，{usable}。"),
        Fact::OrderPaid { money, .. } => format!("“{title}”支付成功，金额 {}，{usable}。", sum(money)),
        Fact::OrderExpired { .. } => format!("“{title}”的订单超时未支付，已关闭。"),
        Fact::OrderRefunded { money, .. } => format!("“{title}”的订单已退款 {}。", sum(money)),
        Fact::RefundFailed { money, .. } => {
            format!("“{title}”的退款（{}）未成功。这笔钱仍应退还给你，进展可在订单中查看。", sum(money))
        }
        Fact::OrderLapsingSoon { valid_until, .. } => {
            format!("你的“{title}”将于{}过期，请及时使用。", time(valid_until))
        }
        Fact::OrderRedeemed { .. } => format!("你的“{title}”已核销。"),
        Fact::OrderWon { award: Award::Draw, pay_by, .. } => {
            format!("你已抽中“{title}”，请在{}前付款，逾期将顺延给下一位。", time(pay_by))
        }
        Fact::OrderWon { pay_by, .. } => format!("“{title}”候补成功，请在{}前付款，逾期将顺延给下一位。", time(pay_by)),
        Fact::PostCommented => "有人评论了你的动态。".to_owned(),
        Fact::PlaceReplied => "商家回复了你的动态。".to_owned(),
        Fact::NewReview { rating, .. } => format!("“{title}”收到一条新的 {rating} 星点评。"),
        Fact::PlaceMerged { is_duplicate: true, .. } => format!("“{title}”因重复收录，已连同优惠券并入另一家店铺。"),
        Fact::PlaceMerged { .. } => format!("重复收录的“{title}”已并入你的店铺，其评价和优惠券已转到你的店铺。"),
        Fact::ProposalApproved { for_ownership: true, .. } => "你的申请已通过，现在可以管理店铺了。".to_owned(),
        Fact::ProposalApproved { .. } => "感谢反馈，你的建议已被采纳。".to_owned(),
        Fact::ProposalTurnedDown { for_ownership: true } => "你的店铺申请未通过。".to_owned(),
        Fact::ProposalTurnedDown { .. } => "感谢反馈，你的建议未被采纳。".to_owned(),
        Fact::OrderVoided { fee: Money { amount: 0, .. }, .. } => format!("商家已作废你的“{title}”。"),
        Fact::OrderVoided { fee, .. } => format!("商家已作废你的“{title}”，并收取手续费 {}。", sum(fee)),
        Fact::VouchersOutstanding { count, value } => {
            let worth = value.map(|value| format!("，共 {}", sum(value))).unwrap_or_default();
            format!("“{title}”已关闭，仍有 {count} 张已付款的券未使用{worth}。请安排核销或退款。")
        }
    }
}
