//! The pages for the visitor's own account and their notifications.

use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use plaza_api::queries::List;
use plaza_api::queries::accounts::Session;
use plaza_api::queries::chats::Preference;
use plaza_api::queries::notifications::Notification;
use plaza_api::queries::participation::MyPoints;
use plaza_api::queries::people::Person;
use plaza_api::queries::screening::HeldText;
use plaza_api::queries::staff::StaffMember;
use plaza_api::{Me, TotpSetup, cookie};

use crate::drafts::Typed;
use crate::failure::{Page, show};
use crate::order::Order;
use crate::views::Place;
use crate::visit::{Api, Visit};

pub(super) async fn language(v: Visit) -> Page {
    let cookie = cookie::lasting(cookie::LANGUAGE, v.choice("to", &["en", "zh"]), 365).to_string();
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(v.next())).into_response())
}

#[derive(Template)]
#[template(path = "account/me.html")]
struct MePage {
    v: Visit,
    me: Me,
    points: MyPoints,
    roles: List<StaffMember>,
    favorites: List<Place>,
    blocks: Vec<Person>,
    preferences: Vec<Preference>,
    /// The orders that would be left behind if the account were deleted.
    held: List<Order>,
    /// A new name that waits for a moderator.
    held_name: Option<String>,
    has_invitations: bool,
}

pub(super) async fn me(v: Visit, Api(api): Api) -> Page {
    let me = api.get_me().await?;
    let (points, roles, favorites, blocks, preferences, held) = futures_util::try_join!(
        api.list_my_points().with("limit", 1).into_future(),
        api.list_my_roles().with("limit", 100).into_future(),
        v.paged(api.list_favorites()).into_future(),
        api.list_my_blocks().all(),
        api.list_preferences().all(),
        api.list_my_orders().with("held", true).into_future(),
    )?;
    let holds: Vec<HeldText> = api.list_my_holds().all().await?;
    show(MePage {
        held_name: holds.into_iter().find(|hold| hold.r#type == "name").and_then(|hold| hold.text),
        has_invitations: !api.list_my_invitations().await?.items.is_empty(),
        v,
        me,
        points,
        roles,
        favorites: favorites.map(Place),
        blocks,
        preferences,
        held: Order::each(&api, held).await,
    })
}

impl MePage {
    fn owns_a_place(&self) -> bool {
        self.roles.items.iter().any(|role| role.role == "owner")
    }
}

#[derive(Template)]
#[template(path = "account/security.html")]
struct SecurityPage {
    v: Visit,
    me: Me,
    sessions: List<Session>,
    /// A secret for an authenticator app that the visitor has yet to confirm.
    pending: Option<TotpSetup>,
    can_link_wechat: bool,
}

impl SecurityPage {
    fn wants_mail(&self, topic: &str) -> bool {
        self.me.mail_topics.iter().any(|chosen| chosen == topic)
    }
}

pub(super) async fn security(v: Visit, Api(api): Api, headers: header::HeaderMap) -> Page {
    let me = api.get_me().await?;
    let sessions = v.paged(api.list_my_sessions()).await?;
    let can_link_wechat = super::sign_in::wechat_app(&v, &headers).is_some();
    show(SecurityPage { v, me, sessions, pending: api.get_pending_totp().await.ok(), can_link_wechat })
}

trait Linked {
    /// Returns the address of the page that a notification is about.
    fn link(&self) -> String;
}

impl Linked for Notification {
    fn link(&self) -> String {
        match (self.r#type, self.place_id, self.order_id, self.post_id) {
            ("vouchers_outstanding", Some(place), ..) => return format!("/manage/places/{place}/unused"),
            ("place_merged", Some(place), ..) => return format!("/manage/places/{place}"),
            ("order_redeemed", Some(place), ..) => return format!("/places/{place}?review=1#reviews"),
            ("order_won", _, Some(order), _) => return format!("/orders/{order}"),
            ("post_commented" | "place_replied", .., Some(post)) => return format!("/posts/{post}#discussion"),
            ("proposal_approved" | "proposal_turned_down", ..) => return "/me/proposals".into(),
            _ => {}
        }
        let person = self.users.iter().flatten().next().map(|person| person.id);
        let subjects = [
            ("manage/vouchers", self.voucher_id),
            ("links", self.link_id),
            ("orders", self.order_id),
            ("challenges", self.challenge_id),
            ("posts", self.post_id),
            ("people", person),
        ];
        subjects.into_iter().find_map(|(pages, id)| Some(format!("/{pages}/{}", id?))).unwrap_or("/me".into())
    }
}

#[derive(Template)]
#[template(path = "account/notifications.html")]
struct NotificationsPage {
    v: Visit,
    notifications: List<Notification>,
}

pub(super) async fn notifications(v: Visit, Api(api): Api) -> Page {
    show(NotificationsPage { notifications: v.paged(api.list_notifications()).await?.page, v })
}
