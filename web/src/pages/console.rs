//! The tabs of the console. Each of the site's staff sees those for which they have the duty.

use plaza_domain::Duty::{self, Books, Moderate, Operate, Orders, Support};

use crate::visit::Visit;

const TABS: [(&str, Duty, &str, &str); 23] = [
    ("/admin", Operate, "Today", "今日"),
    ("/admin/people", Support, "People", "用户"),
    ("/admin/books", Books, "Books", "账本"),
    ("/admin/statements", Books, "Statements", "结算单"),
    ("/admin/bills", Books, "Bills", "对账"),
    ("/admin/orders", Orders, "Orders", "订单"),
    ("/admin/owed", Orders, "Owed", "应退款"),
    ("/admin/reports", Moderate, "Moderation", "审核"),
    ("/admin/holds", Moderate, "Held texts", "待审内容"),
    ("/admin/words", Moderate, "Word list", "敏感词"),
    ("/admin/hidden-posts", Moderate, "Hidden posts", "已隐藏动态"),
    ("/admin/proposals", Operate, "Proposals", "地点申请"),
    ("/admin/duplicates", Operate, "Duplicates", "重复地点"),
    ("/admin/closed-places", Operate, "Closed places", "已关闭店铺"),
    ("/admin/import", Operate, "Import", "导入"),
    ("/admin/search", Operate, "Search", "搜索"),
    ("/admin/knowledge", Operate, "Knowledge", "知识库"),
    ("/admin/site", Operate, "Site", "网站信息"),
    ("/admin/data-views", Operate, "Data access", "查看记录"),
    ("/admin/events", Operate, "Events", "事件"),
    ("/admin/projections", Operate, "Read models", "读模型"),
    ("/admin/dead-letters", Operate, "Dead letters", "死信"),
    ("/admin/webhooks", Operate, "Webhooks", "Webhook"),
];

/// Returns the address and the label of each of the visitor's tabs.
pub(crate) fn tabs(v: &Visit) -> Vec<(&'static str, &'static str)> {
    let own = TABS.iter().filter(|(_, duty, ..)| v.has(*duty));
    own.map(|(href, _, english, chinese)| (*href, v.t(english, chinese))).collect()
}

pub(crate) fn is_at(v: &Visit, tab: &str) -> bool {
    match tab {
        "/admin" => v.path == tab,
        "/admin/events" => v.path == tab || v.path.starts_with("/admin/streams"),
        _ => v.path.starts_with(tab),
    }
}
