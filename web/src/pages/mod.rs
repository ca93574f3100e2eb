//! The routes of all pages. Access to a page is checked by its extractors, or by the API calls that it makes.

mod account;
mod admin;
mod bills;
mod books;
mod chains;
mod challenges;
pub(crate) mod console;
mod deals;
mod desk;
mod duplicates;
mod guide;
mod links;
mod log;
mod manage;
mod orders;
mod places;
mod posts;
mod proposals;
mod screening;
mod sign_in;
mod site;
mod staff;
mod statements;
mod support;
mod today;

use axum::Router;
use axum::routing::get;
use plaza_api::Cost;

use crate::failure::Failure;

/// Returns what kind of costly query the page of a route is. Nearly every page shows a list. The exceptions are those
/// that a buyer passes in a rush, and the page for an unknown address.
pub(crate) fn cost(route: Option<&str>) -> Option<Cost> {
    match route? {
        "/vouchers/{id}" | "/orders/{id}" | "/checkout/{id}" | "/paid/{id}" | "/sign-in" | "/language" => None,
        "/search" => Some(Cost::Search),
        _ => Some(Cost::List),
    }
}

pub(crate) fn router() -> Router {
    Router::new()
        .route("/", get(places::home))
        .route("/search", get(places::search))
        .route("/places/{id}", get(places::place))
        .route("/places/new", get(proposals::suggest))
        .route("/places/{id}/correct", get(proposals::correct))
        .route("/places/{id}/claim", get(proposals::claim))
        .route("/chains/{id}", get(chains::branches))
        .route("/vouchers", get(deals::deals))
        .route("/vouchers/{id}", get(deals::sale))
        .route("/vouchers/{id}/branches", get(chains::branches_of_voucher))
        .route("/vouchers/{id}/draw", get(deals::draw))
        .route("/orders", get(orders::orders))
        .route("/orders/{id}", get(orders::order))
        .route("/orders/{id}/branches", get(chains::branches_of_order))
        .route("/checkout/{id}", get(orders::checkout))
        .route("/paid/{id}", get(orders::paid))
        .route("/challenges", get(challenges::challenges))
        .route("/challenges/{id}", get(challenges::challenge))
        .route("/leaderboards", get(challenges::leaderboards))
        .route("/feed", get(posts::feed))
        .route("/posts/{id}", get(posts::post))
        .route("/people/{id}", get(posts::person))
        .route("/people/{id}/report", get(posts::report))
        .route("/links", get(links::links))
        .route("/links/{id}", get(links::link))
        .route("/guide", get(guide::new_chat))
        .route("/guide/{id}", get(guide::chat))
        .route("/help", get(guide::help_index))
        .route("/help/{id}", get(guide::help))
        .route("/sign-in", get(sign_in::sign_in))
        .route("/sign-in/wechat", get(sign_in::to_wechat))
        .route("/sign-in/wechat/back", get(sign_in::back_from_wechat))
        .route("/reset", get(sign_in::reset))
        .route("/terms", get(site::policy))
        .route("/privacy", get(site::policy))
        .route("/invitations/{code}", get(staff::invitation))
        .route("/me/security", get(account::security))
        .route("/me/entries", get(deals::entries))
        .route("/me/proposals", get(proposals::mine))
        .route("/language", get(account::language))
        .route("/me", get(account::me))
        .route("/notifications", get(account::notifications))
        .route("/manage", get(manage::places))
        .route("/manage/apply", get(proposals::apply))
        .route("/manage/places/{id}", get(manage::details))
        .route("/manage/places/{id}/vouchers", get(manage::vouchers))
        .route("/manage/places/{id}/challenges", get(manage::challenges))
        .route("/manage/places/{id}/staff", get(staff::staff))
        .route("/manage/places/{id}/redeem", get(manage::redeem))
        .route("/manage/places/{id}/find", get(manage::find))
        .route("/manage/places/{id}/unused", get(manage::unused))
        .route("/manage/places/{id}/owed", get(manage::owed))
        .route("/manage/places/{id}/books", get(books::books))
        .route("/manage/places/{id}/statement", get(statements::own))
        .route("/manage/places/{id}/chain", get(chains::manage))
        .route("/manage/vouchers/{id}", get(manage::sale))
        .route("/manage/challenges/{id}", get(manage::results))
        .route("/admin", get(today::today))
        .route("/admin/events", get(log::events))
        .route("/admin/streams", get(log::find))
        .route("/admin/streams/{type}/{id}", get(log::timeline))
        .route("/admin/projections", get(admin::projections))
        .route("/admin/dead-letters", get(admin::dead_letters))
        .route("/admin/owed", get(admin::owed))
        .route("/admin/people", get(support::people))
        .route("/admin/people/{id}", get(support::person))
        .route("/admin/orders", get(support::orders))
        .route("/admin/data-views", get(support::data_views))
        .route("/admin/books", get(books::all_books))
        .route("/admin/statements", get(statements::of_all_places))
        .route("/admin/statements/{id}", get(statements::of_place))
        .route("/admin/bills", get(bills::bills))
        .route("/admin/holds", get(screening::holds))
        .route("/admin/words", get(screening::words))
        .route("/admin/site", get(site::edit))
        .route("/admin/import", get(admin::import))
        .route("/admin/search", get(admin::search))
        .route("/admin/reports", get(admin::reports))
        .route("/admin/hidden-posts", get(admin::hidden_posts))
        .route("/admin/closed-places", get(admin::closed_places))
        .route("/admin/proposals", get(proposals::queue))
        .route("/admin/duplicates", get(duplicates::duplicates))
        .route("/admin/duplicates/merge", get(duplicates::merge))
        .route("/admin/knowledge", get(admin::knowledge))
        .route("/admin/webhooks", get(admin::webhooks))
        .route("/admin/webhooks/{id}", get(admin::webhook))
        .fallback(async || Failure::NOT_FOUND)
}
