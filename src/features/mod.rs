//! Plaza's features. Each file here registers all of one feature, and `docs/extending.md` shows how to add one.

mod app;
mod services;

mod accounts;
mod chains;
mod challenges;
mod entries;
mod follows;
mod guide;
mod leaderboards;
mod links;
mod mail;
mod merges;
mod nearby;
mod notifications;
mod operators;
mod orders;
mod payments;
mod pictures;
mod places;
mod posts;
mod proposals;
mod refunds;
mod screening;
mod search;
mod settlement;
mod site;
mod staff;
mod support;
mod vouchers;
mod webhooks;

use std::sync::LazyLock;

pub use app::App;
pub use services::Services;

/// Returns all features. Their order is that of `plaza status` and `plaza verify`, and the order in which a deleted
/// account's data is erased.
pub fn all() -> &'static App {
    static ALL: LazyLock<App> = LazyLock::new(|| {
        let mut app = App::default();
        places::register(&mut app);
        staff::register(&mut app);
        chains::register(&mut app);
        proposals::register(&mut app);
        merges::register(&mut app);
        vouchers::register(&mut app);
        entries::register(&mut app);
        orders::register(&mut app);
        payments::register(&mut app);
        refunds::register(&mut app);
        settlement::register(&mut app);
        nearby::register(&mut app);
        challenges::register(&mut app);
        leaderboards::register(&mut app);
        notifications::register(&mut app);
        posts::register(&mut app);
        follows::register(&mut app);
        pictures::register(&mut app);
        accounts::register(&mut app);
        links::register(&mut app);
        guide::register(&mut app);
        search::register(&mut app);
        screening::register(&mut app);
        support::register(&mut app);
        site::register(&mut app);
        mail::register(&mut app);
        webhooks::register(&mut app);
        operators::register(&mut app);
        app
    });
    &ALL
}
