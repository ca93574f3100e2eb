//! The admin pages: projections, dead letters, money owed, imports, search, moderation, the guide's documents and webhooks.

use askama::Template;
use plaza_api::Webhook;
use plaza_api::queries::List;
use plaza_api::queries::admin::{DeadLetter, Projection, Rebuild};
use plaza_api::queries::districts::District;
use plaza_api::queries::knowledge::{Document, HelpPage};
use plaza_api::queries::moderation::Case;
use plaza_api::queries::synonyms::Synonyms;
use plaza_api::queries::webhooks::Delivery;

use crate::failure::{Failure, Page, show};
use crate::order::Order;
use crate::views::{Place, Post};
use crate::visit::{Api, Id, SiteStaff, Visit};

#[derive(Template)]
#[template(path = "admin/projections.html")]
struct ProjectionsPage {
    v: Visit,
    projections: Vec<Projection>,
    head: i64,
}

impl ProjectionsPage {
    fn secs_taken(&self, rebuild: &Rebuild) -> f64 {
        rebuild.ended_at.map_or(0.0, |ended| (ended - rebuild.asked_at).as_seconds_f64())
    }

    fn is_asked_for(&self, projection: &Projection) -> bool {
        projection.rebuild.as_ref().is_some_and(|rebuild| rebuild.ended_at.is_none())
    }
}

pub(super) async fn projections(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let projections = api.list_projections().await?.items;
    let head = projections.iter().find_map(|it| Some(it.position? + it.lag?)).unwrap_or(0);
    show(ProjectionsPage { v, projections, head })
}

#[derive(Template)]
#[template(path = "admin/dead_letters.html")]
struct DeadLettersPage {
    v: Visit,
    letters: List<DeadLetter>,
}

pub(super) async fn dead_letters(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(DeadLettersPage { letters: v.paged(api.list_dead_letters()).await?, v })
}

#[derive(Template)]
#[template(path = "admin/owed.html")]
struct OwedPage {
    v: Visit,
    orders: List<Order>,
}

pub(super) async fn owed(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(OwedPage { orders: Order::list(&api, v.paged(api.list_all_owed_orders())).await?, v })
}

#[derive(Template)]
#[template(path = "admin/import.html")]
struct ImportPage {
    v: Visit,
}

pub(super) async fn import(SiteStaff(v): SiteStaff) -> Page {
    if v.is_admin() { show(ImportPage { v }) } else { Err(Failure::FORBIDDEN) }
}

#[derive(Template)]
#[template(path = "admin/search.html")]
struct SearchPage {
    v: Visit,
    districts: Vec<District>,
    synonyms: List<Synonyms>,
}

pub(super) async fn search(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(SearchPage { districts: api.list_districts().all().await?, synonyms: v.paged(api.list_synonyms()).await?, v })
}

#[derive(Template)]
#[template(path = "admin/reports.html")]
struct ReportsPage {
    v: Visit,
    /// Each case, with the post that it is about.
    cases: List<(Case, Option<Post>)>,
}

pub(super) async fn reports(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let cases = v.paged(api.list_cases()).await?.map(|mut case| {
        let post = case.post.take().map(Post::alone);
        (case, post)
    });
    show(ReportsPage { v, cases })
}

#[derive(Template)]
#[template(path = "admin/hidden_posts.html")]
struct HiddenPostsPage {
    v: Visit,
    posts: List<Post>,
}

pub(super) async fn hidden_posts(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(HiddenPostsPage { posts: Post::list(&api, v.paged(api.list_hidden_posts())).await?, v })
}

#[derive(Template)]
#[template(path = "admin/closed_places.html")]
struct ClosedPlacesPage {
    v: Visit,
    places: List<Place>,
}

pub(super) async fn closed_places(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(ClosedPlacesPage { places: v.paged(api.list_closed_places()).await?.map(Place), v })
}

#[derive(Template)]
#[template(path = "admin/knowledge.html")]
struct KnowledgePage {
    v: Visit,
    documents: List<Document>,
    help: Vec<HelpPage>,
}

pub(super) async fn knowledge(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(KnowledgePage { documents: v.paged(api.list_documents()).await?, help: api.list_help().await?.items, v })
}

#[derive(Template)]
#[template(path = "admin/webhooks.html")]
struct WebhooksPage {
    v: Visit,
    webhooks: List<Webhook>,
}

pub(super) async fn webhooks(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(WebhooksPage { webhooks: v.paged(api.list_webhooks()).await?, v })
}

#[derive(Template)]
#[template(path = "admin/webhook.html")]
struct WebhookPage {
    v: Visit,
    webhook: Webhook,
    deliveries: List<Delivery>,
}

pub(super) async fn webhook(SiteStaff(v): SiteStaff, Api(api): Api, Id(id): Id) -> Page {
    let webhook = api.get_webhook(id).await?;
    show(WebhookPage { deliveries: v.paged(api.list_deliveries(id)).await?, webhook, v })
}
