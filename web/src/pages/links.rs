//! The visitor's short links, and their statistics.

use askama::Template;
use chrono::Days;
use plaza_api::queries::List;
use plaza_api::queries::link_stats::Stats;
use plaza_api::queries::links::Link;

use crate::chart::Chart;
use crate::drafts::Typed;
use crate::failure::{Page, show};
use crate::visit::{Api, Id, Visit};

trait Shown {
    /// Returns the short URL without its scheme, and with its code as it was typed and not percent-encoded.
    fn shown(&self) -> String;
}

impl Shown for Link {
    fn shown(&self) -> String {
        let address = self.short_url.split_once("://").map_or(&*self.short_url, |(_, rest)| rest);
        format!("{}/{}", address.rsplit_once('/').map_or(address, |(base, _)| base), self.code)
    }
}

#[derive(Template)]
#[template(path = "links/links.html")]
struct LinksPage {
    v: Visit,
    links: List<Link>,
}

pub(super) async fn links(v: Visit, Api(api): Api) -> Page {
    show(LinksPage { links: v.passing(api.list_links(), &["q", "tag", "favorite", "cursor"]).await?, v })
}

#[derive(Template)]
#[template(path = "links/link.html")]
struct LinkPage {
    v: Visit,
    link: Link,
    stats: Stats,
    trend: Chart,
    days: &'static str,
    /// The query string that selects the chosen period, for the download links.
    span: String,
}

pub(super) async fn link(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let days = v.choice("days", &["30", "1", "7", "366"]);
    let from = v.today - Days::new(days.parse().unwrap_or(1) - 1);
    let by = if days == "1" { "hour" } else { "day" };
    let span = format!("from={from}&by={by}");
    let link = api.get_link(id).await?;
    let stats = api.get_link_stats(id).with("from", from).with("by", by).await?;
    let steps = stats.trend.iter().map(|step| (&step.local, [step.clicks, step.bots]));
    let trend = if by == "hour" {
        let hours = steps.filter_map(|(local, values)| Some((local.split_once(' ')?.1.to_owned(), values)));
        Chart::new(v.t("By hour", "按小时"), hours.collect())
    } else {
        Chart::of_days(&v, steps.filter_map(|(local, values)| Some((local.parse().ok()?, values))).collect())
    };
    show(LinkPage { v, link, stats, trend, days, span })
}
