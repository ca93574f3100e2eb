//! My short links, and their statistics.

use askama::Template;
use chrono::Days;
use plaza_domain::time::{Day, Time};
use serde::Deserialize;
use uuid::Uuid;

use crate::chart::Chart;
use crate::drafts::Typed;
use crate::failure::{Page, show};
use crate::views::List;
use crate::visit::{Id, Visit};

#[derive(Deserialize)]
struct Link {
    id: Uuid,
    code: String,
    short_url: String,
    url: String,
    title: Option<String>,
    tags: Vec<String>,
    status: String,
    favorite: bool,
    clicks: i64,
    expires_at: Option<Time>,
    max_clicks: Option<i64>,
}

impl Link {
    fn shown(&self) -> &str {
        self.short_url.split_once("://").map_or(&self.short_url, |(_, rest)| rest)
    }
}

#[derive(Template)]
#[template(path = "links/links.html")]
struct LinksPage {
    v: Visit,
    links: List<Link>,
}

pub(super) async fn links(v: Visit) -> Page {
    show(LinksPage { links: v.api.get(v.passing("/v1/links", &["q", "tag", "favorite", "cursor"])).await?, v })
}

#[derive(Deserialize)]
struct Share {
    name: String,
    clicks: i64,
}

#[derive(Deserialize)]
struct Step {
    local: String,
    clicks: i64,
    bots: i64,
}

#[derive(Deserialize)]
struct Stats {
    clicks: i64,
    bots: i64,
    unique_visitors: i64,
    detailed_clicks: i64,
    trend: Vec<Step>,
    referrers: Vec<Share>,
    devices: Vec<Share>,
    browsers: Vec<Share>,
    regions: Vec<Share>,
}

#[derive(Template)]
#[template(path = "links/link.html")]
struct LinkPage {
    v: Visit,
    link: Link,
    stats: Stats,
    trend: Chart,
    days: &'static str,
    /// The query for these days.
    span: String,
}

pub(super) async fn link(v: Visit, Id(id): Id) -> Page {
    let days = v.choice("days", &["30", "1", "7", "366"]);
    let from = v.today - Days::new(days.parse().unwrap_or(1) - 1);
    let span = format!("from={from}&by={}", if days == "1" { "hour" } else { "day" });
    let (link, stats) = futures_util::try_join!(
        v.api.get(format!("/v1/links/{id}")),
        v.api.get::<Stats>(format!("/v1/links/{id}/stats?{span}"))
    )?;
    let label = |local: &str| match local.split_once(' ') {
        Some((_, hour)) => hour.to_owned(),
        None => local.parse::<Day>().map(|day| v.day(&day)).unwrap_or_default(),
    };
    let trend = Chart::new(stats.trend.iter().map(|step| (label(&step.local), [step.clicks, step.bots])).collect());
    show(LinkPage { v, link, stats, trend, days, span })
}
