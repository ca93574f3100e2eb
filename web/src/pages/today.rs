//! The admins' first page: today's sales, and what needs attention.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use plaza_api::queries::books::BooksLine;
use plaza_api::{ApiResult, Webhook};

use crate::failure::{Page, go, show};
use crate::visit::{Api, SiteStaff, Visit};

const PLACES_SHOWN: usize = 20;

/// Today's totals in one currency.
#[derive(Default)]
struct Totals {
    sold: i64,
    redeemed: i64,
    paid: i64,
    refunded: i64,
}

/// Something that an admin should see to, and the page on which they can. `href` is empty if there is none.
struct Matter {
    text: &'static str,
    href: &'static str,
}

#[derive(Template)]
#[template(path = "admin/today.html")]
struct TodayPage {
    v: Visit,
    matters: Vec<Matter>,
    totals: BTreeMap<String, Totals>,
    /// The places that have taken the most money today.
    places: Vec<BooksLine>,
    is_partial: bool,
}

/// No query here waits for a read model, and none can fail the page, because this page must lead to a stuck one.
pub(super) async fn today(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    if !v.is_admin() {
        return go(super::console::tabs(&v).first().map_or("/", |(href, _)| href));
    }
    let (lines, cases, holds, proposals, letters, projections, webhooks, differences, bills, splits, is_paused) = futures_util::join!(
        api.get_all_books().with("from", v.today).with("to", v.today).without_waiting().all::<BooksLine>(),
        api.list_cases().with("limit", 1).without_waiting().into_future(),
        api.list_holds().with("limit", 1).without_waiting().into_future(),
        api.has_open_proposals().without_waiting().into_future(),
        api.list_dead_letters().with("limit", 1).into_future(),
        api.list_projections().into_future(),
        api.list_webhooks().all::<Webhook>(),
        api.list_differences().with("limit", 1).without_waiting().into_future(),
        api.list_bills().with("limit", 100).into_future(),
        api.list_failed_splits().with("retrying", true).with("limit", 1).without_waiting().into_future(),
        api.are_effects_paused().into_future(),
    );
    let checks: [(ApiResult<bool>, _, _); 11] = [
        (
            is_paused,
            "",
            v.t(
                "Refunds, mail and webhooks are paused. To go on, run “plaza effects resume” on the server.",
                "退款、邮件和 Webhook 已暂停。要恢复，请在服务器上运行 plaza effects resume。",
            ),
        ),
        (
            Ok(v.is_money_owed),
            "/admin/owed",
            v.t("Some refunds have not reached their buyers.", "有退款尚未退到买家手中。"),
        ),
        (
            splits.map(|splits| !splits.items.is_empty()),
            "/admin/bills",
            v.t("A provider has refused to split off a commission.", "支付渠道拒绝了佣金分账。"),
        ),
        (
            differences.map(|differences| !differences.items.is_empty()),
            "/admin/bills",
            v.t("A provider’s bill differs from the site’s records.", "支付渠道的账单与本站记录有差异。"),
        ),
        (
            bills.map(|bills| bills.items.iter().any(|bill| super::bills::is_overdue(&v, bill))),
            "/admin/bills#fetched",
            v.t("A provider’s bill is overdue.", "有支付渠道的账单逾期未获取。"),
        ),
        (
            letters.map(|letters| !letters.items.is_empty()),
            "/admin/dead-letters",
            v.t("Some work keeps failing, and waits for you.", "有任务反复失败，等待处理。"),
        ),
        (
            projections.map(|all| all.items.iter().any(|projection| projection.error.is_some())),
            "/admin/projections",
            v.t("A read model is stuck.", "有读模型已停止更新。"),
        ),
        (
            cases.map(|cases| !cases.items.is_empty()),
            "/admin/reports",
            v.t("Reports are waiting for a moderator.", "有举报等待审核。"),
        ),
        (
            holds.map(|holds| !holds.items.is_empty()),
            "/admin/holds",
            v.t("Texts are held for a moderator.", "有内容等待审核。"),
        ),
        (proposals, "/admin/proposals", v.t("Proposals about places are waiting.", "有地点申请等待审核。")),
        (
            webhooks.map(|all| all.iter().any(|webhook| !webhook.enabled)),
            "/admin/webhooks",
            v.t("A webhook is switched off.", "有 Webhook 已停用。"),
        ),
    ];
    let is_partial = lines.is_err() || checks.iter().any(|(applies, ..)| applies.is_err());
    let due = checks.into_iter().filter(|(applies, ..)| matches!(applies, Ok(true)));
    let matters = due.map(|(_, href, text)| Matter { text, href }).collect();

    let mut places = lines.unwrap_or_default();
    let mut totals = BTreeMap::<String, Totals>::new();
    for line in &places {
        let total = totals.entry(line.currency.clone()).or_default();
        total.sold += line.sold.count;
        total.redeemed += line.redeemed.count;
        total.paid = total.paid.saturating_add(line.paid.amount);
        total.refunded = total.refunded.saturating_add(line.refunded.amount);
    }
    places.sort_by_key(|line| Reverse(line.paid.amount));
    places.truncate(PLACES_SHOWN);
    show(TodayPage { v, matters, totals, places, is_partial })
}
