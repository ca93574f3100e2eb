//! English and Chinese labels for the API's codes.

use plaza_api::queries::orders::OrderRefund;
use plaza_domain::ORDER_STATES;
use plaza_domain::category::Category;
use uuid::Uuid;

use crate::locale::Locale;

pub(crate) type Words = &'static [(&'static str, &'static str, &'static str)];

const CODES: Words = &[
    ("pending", "Unpaid", "未付款"),
    ("paid", "Unused", "未使用"),
    ("partly_refunded", "Partly refunded", "已部分退款"),
    ("refund_under_way", "Refund under way", "有退款处理中"),
    ("closed", "Closed", "已关闭"),
    ("requested", "Under way", "处理中"),
    ("confirmed", "Done", "已完成"),
    ("failed", "Failed", "失败"),
    ("delivered", "Delivered", "已送达"),
    ("open", "On sale", "在售"),
    ("upcoming", "Coming up", "即将开始"),
    ("running", "On now", "进行中"),
    ("ended", "Ended", "已结束"),
    ("paused", "Paused", "已暂停"),
    ("sold_out", "Sold out", "已售罄"),
    ("entering", "Draw open", "抽签报名中"),
    ("drawing", "Being drawn", "正在抽签"),
    ("entered", "In the draw", "已报名抽签"),
    ("won", "Won", "已获得名额"),
    ("lost", "Not this time", "未获得名额"),
    ("joined", "Joined", "已报名"),
    ("waiting", "Waiting", "候补中"),
    ("completed", "Completed", "已完成"),
    ("corrected", "Corrected", "已更正"),
    ("admin", "Admin", "管理员"),
    ("finance", "Finance", "财务"),
    ("support", "Support", "客服"),
    ("moderator", "Moderator", "审核员"),
    ("user", "User", "普通用户"),
    ("terms", "Terms", "用户协议"),
    ("privacy_policy", "Privacy policy", "隐私政策"),
    ("receipts", "Receipts", "支付凭证"),
    ("refunds", "Refunds", "退款"),
    ("reminders", "Reminders", "到期和开始提醒"),
    ("slots", "A slot or a voucher that I have won", "中签或候补成功"),
    ("word_list", "Word list", "命中敏感词"),
    ("service", "Screening service", "审核服务标记"),
    ("no_answer", "The screening service did not answer", "审核服务未响应"),
    ("hold", "Hold for a moderator", "转人工审核"),
    ("refuse", "Refuse", "禁止发布"),
    ("dismissed", "Dismissed", "已驳回"),
    ("hidden", "Hidden", "已隐藏"),
    ("suspended", "Suspended", "已禁言"),
    ("deleted", "Deleted", "已删除"),
    ("search", "Search", "搜索"),
    ("account", "Account", "账号资料"),
    ("orders", "Orders", "订单"),
    ("reports", "Reports", "举报"),
    ("evidence", "Evidence for a claim", "认领证明材料"),
    ("timeline", "Timeline", "时间线"),
    ("books", "Books", "账本"),
    ("challenges", "Challenges", "挑战"),
    ("redemptions", "Redeeming", "核销"),
    ("vouchers", "Vouchers", "优惠券"),
    ("cashier", "Cashier", "收银员"),
    ("owner", "Owner", "店主"),
    ("staff", "Staff", "店员"),
    ("active", "Active", "有效"),
    ("blocked", "Blocked", "已封禁"),
    ("used_up", "Used up", "次数已用完"),
    ("place", "Place", "地点"),
    ("challenge", "Challenge", "挑战"),
    ("post", "Post", "动态"),
    ("user", "Person", "用户"),
    ("review", "Review", "评价"),
    ("voucher", "Voucher", "优惠券"),
    ("order", "Order", "订单"),
    ("knowledge", "Help", "帮助文档"),
    ("estimate", "Estimate", "估算"),
    ("weather", "Weather", "天气"),
    ("tool", "Tool", "工具"),
    ("all", "All time", "总榜"),
    ("month", "This month", "本月"),
    ("week", "This week", "本周"),
    ("spam", "Spam", "垃圾广告"),
    ("abuse", "Abuse", "辱骂骚扰"),
    ("fake", "Fake", "虚假信息"),
    ("illegal", "Illegal", "违法内容"),
    ("privacy", "Privacy", "侵犯隐私"),
    ("other", "Other", "其他"),
    ("direct", "Direct", "直接访问"),
    ("desktop", "Computer", "电脑"),
    ("mobile", "Phone", "手机"),
    ("tablet", "Tablet", "平板"),
];

const REFUND_ORIGINS: Words = &[
    ("buyer", "Asked for by the buyer", "买家申请"),
    ("staff", "By the place or the site", "商家或平台发起"),
    ("provider", "Made at the payment provider", "在支付渠道发起"),
    ("surplus", "A payment that the order could not take", "多付或逾期的款项"),
    ("lapse", "Unused when it lapsed", "过期自动退款"),
    ("retry", "Another try", "重新退款"),
    ("outside", "Returned another way", "已通过其他方式退还"),
];

const SURPLUS_REASONS: Words = &[
    ("late", "The payment arrived after the order had ended", "付款到账时订单已关闭"),
    ("already_paid", "The order was paid twice", "订单重复付款"),
    ("wrong_amount", "The payment was not for the order’s amount", "付款金额与订单不符"),
];

const DISPUTE_STATUSES: Words = &[
    ("inquiry", "The bank is asking questions", "银行正在调查"),
    ("dropped", "Dropped", "已撤销"),
    ("open", "The bank holds the money until it decides", "款项已被银行暂扣，等待裁定"),
    ("lost", "Decided for the buyer", "已裁定退还买家"),
    ("won", "Decided for the place", "已裁定归商家"),
];

const PROVIDERS: Words = &[("wechat", "WeChat Pay", "微信支付"), ("alipay", "Alipay", "支付宝")];

const BILL_STATUSES: Words = &[
    ("waiting", "Waiting", "等待获取"),
    ("failing", "Failing", "获取失败"),
    ("matched", "Matched", "已核对"),
    ("given_up", "Given up", "已放弃"),
];

const DIFFERENCES: Words = &[
    ("unknown", "Unknown to this site", "本站查无此单"),
    ("unrecorded", "Not recorded in time", "本站漏记"),
    ("amount_differs", "The amounts differ", "金额不一致"),
    ("status_differs", "The outcomes differ", "退款结果不一致"),
    ("account_differs", "The accounts differ", "收款账户不一致"),
    ("not_in_bill", "Missing from the bill", "账单中没有"),
];

/// What each kind of difference means, and what finance should do about it.
const DIFFERENCE_ADVICE: Words = &[
    (
        "unknown",
        "The bill has a payment that no order here has started, or a refund of one. Restoring a backup can cause this. \
         The buyer has no voucher, so look the payment up at the provider, and refund there what is left of it.",
        "账单中的这笔付款（或其退款）不属于本站任何订单，可能是恢复备份造成的。买家没有拿到券，请到支付渠道查找这笔交易，并退还尚未退回的款项。",
    ),
    (
        "unrecorded",
        "The site learnt of this only from the bill, and adds it to the order by itself. A payment that the order \
         cannot take is refunded. Check that the order shows it. If this happens often, callbacks are not arriving.",
        "本站通过账单才得知这笔款项，会自动补记到订单，订单无法接收的付款将自动退回。请确认订单中已有记录。如果经常出现，说明支付回调没有送达。",
    ),
    (
        "amount_differs",
        "The bill has another amount than the order. Look the payment up at the provider. Refund what the buyer paid \
         too much, or ask the provider to explain the amount.",
        "账单金额与订单记录不同。请到支付渠道核实这笔交易，退还买家多付的部分，或请支付渠道说明原因。",
    ),
    (
        "status_differs",
        "One side had this refund as made, and the other as failed. Ask the provider whether the buyer has the money, \
         and check that the order agrees. If the order shows money as owed, retry its refund.",
        "这笔退款一方记为成功，另一方记为失败。请向支付渠道确认买家是否已收到退款，并核对订单。如果订单显示仍有应退款，请重试退款。",
    ),
    (
        "account_differs",
        "The money moved in another account than the one that the site asked for. Find out who has it, check the \
         place’s accounts in its statement, and correct the balance with a transfer.",
        "这笔款项发生在本站指定账户之外的账户。请查明款项去向，在店铺结算单中核对收款账户，并通过转账调整。",
    ),
    (
        "not_in_bill",
        "The site has recorded this, but no bill shows it. Fetch that day again. If a later bill shows it, this \
         resolves itself. Otherwise ask the provider whether the money has moved.",
        "本站有这笔记录，但账单中没有。请重新获取当天的账单。如果它出现在之后的账单中，此差异会自动关闭，否则请向支付渠道确认款项是否实际发生。",
    ),
];

pub(crate) const WEEKDAYS: Words = &[
    ("mon", "Mon", "周一"),
    ("tue", "Tue", "周二"),
    ("wed", "Wed", "周三"),
    ("thu", "Thu", "周四"),
    ("fri", "Fri", "周五"),
    ("sat", "Sat", "周六"),
    ("sun", "Sun", "周日"),
];

/// The events of accounts and orders, which a person's timeline shows.
const EVENTS: Words = &[
    ("AccountOpened", "Signed up", "注册账号"),
    ("AccountRoleChanged", "Role changed", "角色变更"),
    ("AccountProfileChanged", "Profile changed", "修改资料"),
    ("AccountPasswordChanged", "Password changed", "修改密码"),
    ("AccountAvatarChanged", "Picture changed", "更换头像"),
    ("AccountSuspended", "Suspended", "账号被禁言"),
    ("AccountReinstated", "Suspension lifted", "解除禁言"),
    ("AccountErased", "Account erased", "账号已注销"),
    ("AccountContactChanged", "Phone or email changed", "更换手机号或邮箱"),
    ("AccountWechatChanged", "WeChat linked or unlinked", "绑定或解绑微信"),
    ("AccountTotpChanged", "Two-step sign-in changed", "修改两步验证"),
    ("AccountPoliciesAccepted", "Accepted the terms", "同意协议"),
    ("AccountResetLinkRequested", "Reset link sent", "发送重置链接"),
    ("AccountSessionsEnded", "Signed out everywhere", "退出所有设备"),
    ("OrderPlaced", "Ordered", "下单"),
    ("OrderPaymentStarted", "Began to pay", "发起支付"),
    ("OrderCheckoutOpened", "Checkout opened", "打开收银台"),
    ("OrderPaymentDelayed", "Payment delayed", "支付延迟"),
    ("OrderPaymentClosed", "Checkout closed", "关闭收银台"),
    ("OrderDeadlineExtended", "More time to pay", "延长付款时间"),
    ("OrderPaid", "Paid", "付款成功"),
    ("OrderSurplusReceived", "A payment that the order could not take", "收到多付或逾期的款项"),
    ("OrderCancelled", "Order cancelled", "取消订单"),
    ("OrderExpired", "Not paid in time", "超时未付款"),
    ("OrderVoided", "Order voided", "订单作废"),
    ("OrderLapsingSoon", "Reminded before the voucher lapses", "到期提醒"),
    ("OrderRedeemed", "Redeemed", "核销"),
    ("OrderRedemptionUndone", "Redemption undone", "撤销核销"),
    ("OrderUnitsReturned", "Unused units given back", "退回未使用的份数"),
    ("OrderRefundRequested", "Refund requested", "申请退款"),
    ("OrderRefundResubmitted", "Refund sent again", "重新提交退款"),
    ("OrderRefundConfirmed", "Refund confirmed", "退款到账"),
    ("OrderRefundFailed", "Refund failed", "退款失败"),
    ("OrderRefunded", "Refunded", "已退款"),
    ("OrderDisputeChanged", "Dispute changed", "争议状态变更"),
    ("OrderSplitRequested", "Split of the commission requested", "发起佣金分账"),
    ("OrderSplitMade", "Split of the commission made", "佣金分账完成"),
    ("OrderSplitFailed", "Split of the commission failed", "佣金分账失败"),
    ("OrderBilled", "Found in the provider’s bill", "已与渠道账单核对"),
    ("OrderMarkedAsTest", "Marked as a test", "标记为测试订单"),
];

pub(crate) const TOOLS: Words = &[
    ("search_places", "Searching places", "搜索地点"),
    ("nearby_places", "Looking nearby", "查看附近"),
    ("place_details", "Reading about a place", "查看地点详情"),
    ("search_reviews", "Reading reviews", "查阅评价"),
    ("open_vouchers", "Checking deals", "查看优惠"),
    ("open_challenges", "Checking challenges", "查看挑战"),
    ("my_orders", "Checking your orders", "查看你的订单"),
    ("search_knowledge", "Reading the help pages", "查阅帮助文档"),
    ("route", "Estimating the way", "估算路线"),
    ("weather", "Checking the weather", "查询天气"),
];

impl Locale {
    pub fn word(&self, words: Words, code: &str) -> String {
        let known = words.iter().find(|word| word.0.eq_ignore_ascii_case(code));
        known.map_or_else(|| code.replace('_', " "), |word| self.t(word.1, word.2).to_owned())
    }

    pub fn category(&self, category: &str) -> String {
        Category::label(category, self.language)
    }

    /// Returns the id of a category's icon.
    pub fn icon(&self, category: &str) -> &'static str {
        Category::find(category).map_or("pin", |known| known.icon)
    }

    pub fn label(&self, code: &str) -> String {
        self.word(if ORDER_STATES.iter().any(|state| state.0 == code) { ORDER_STATES } else { CODES }, code)
    }

    /// Returns why a refund was made.
    pub fn refund_cause(&self, refund: &OrderRefund) -> String {
        match refund.surplus_reason {
            Some(reason) if refund.origin == "surplus" => self.word(SURPLUS_REASONS, reason),
            _ => self.word(REFUND_ORIGINS, refund.origin),
        }
    }

    pub fn event(&self, event_type: &str) -> String {
        self.word(EVENTS, event_type)
    }

    pub fn provider(&self, name: &str) -> String {
        self.word(PROVIDERS, name)
    }

    pub fn bill_status(&self, status: &str) -> String {
        self.word(BILL_STATUSES, status)
    }

    pub fn difference(&self, kind: &str) -> String {
        self.word(DIFFERENCES, kind)
    }

    pub fn difference_advice(&self, kind: &str) -> String {
        self.word(DIFFERENCE_ADVICE, kind)
    }

    pub fn weekday(&self, day: &str) -> String {
        self.word(WEEKDAYS, day)
    }

    pub fn dispute_status(&self, status: &str) -> String {
        self.word(DISPUTE_STATUSES, status)
    }

    pub fn facet(&self, name: &str, value: &str) -> String {
        match name {
            "type" => self.label(value),
            "category" => self.category(value),
            _ => value.into(),
        }
    }

    /// Returns the label of a row in a link's statistics. Codes such as `direct` and `mobile` are translated. Names,
    /// such as a host or a browser, are shown unchanged.
    pub fn origin(&self, name: &str) -> String {
        if ["direct", "other", "desktop", "mobile", "tablet"].contains(&name) { self.label(name) } else { name.into() }
    }

    pub fn tool(&self, name: &str) -> String {
        self.word(TOOLS, name)
    }

    /// Returns a person's name. Someone without a name is told apart by their tag.
    pub fn person(&self, name: &Option<String>, id: &Uuid) -> String {
        name.clone().unwrap_or_else(|| format!("{} {}", self.t("Neighbour", "街坊"), self.tag(id)))
    }

    /// Returns a short tag that always stands for the same person. It is the end of the id, which is random.
    pub fn tag(&self, id: &Uuid) -> String {
        format!("#{:06X}", id.as_u128() & 0xFF_FFFF)
    }

    /// Returns the initial that is shown in place of a missing avatar.
    pub fn initial(&self, name: &str) -> String {
        name.chars().find(|c| c.is_alphanumeric()).unwrap_or('·').to_uppercase().collect()
    }

    /// Picks one of the stylesheet's six colours. The same text always gets the same colour.
    pub fn hue(&self, text: impl ToString) -> u8 {
        blake3::hash(text.to_string().as_bytes()).as_bytes()[0] % 6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_category_has_its_icon() {
        for Category { code, icon, .. } in Category::all() {
            assert!(include_str!("../assets/icons.svg").contains(&format!(r#"id="{icon}""#)), "{code}");
        }
    }
}
