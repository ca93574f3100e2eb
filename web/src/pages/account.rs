//! Signing in, my own page, and my notifications.

use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use plaza_domain::time::Time;
use serde::Deserialize;
use uuid::Uuid;

use crate::drafts::Typed;
use crate::failure::{Page, go, show};
use crate::queries::Role;
use crate::views::{List, Me, Person, Place};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "account/sign_in.html")]
struct SignInPage {
    v: Visit,
    by: &'static str,
}

pub(super) async fn sign_in(v: Visit) -> Page {
    if v.me.is_some() {
        go(v.next())
    } else {
        show(SignInPage { by: v.choice("by", &["password", "phone", "new"]), v })
    }
}

pub(super) async fn language(v: Visit) -> Page {
    let cookie = format!(
        "{}={}; Path=/; Max-Age=31536000; SameSite=Lax",
        plaza_api::cookie::LANGUAGE,
        v.choice("to", &["en", "zh"])
    );
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(v.next())).into_response())
}

#[derive(Deserialize)]
struct Preference {
    id: Uuid,
    text: String,
}

#[derive(Deserialize)]
struct Points {
    total: i64,
}

#[derive(Template)]
#[template(path = "account/me.html")]
struct MePage {
    v: Visit,
    me: Me,
    points: Points,
    roles: List<Role>,
    favorites: List<Place>,
    blocks: Vec<Person>,
    preferences: Vec<Preference>,
}

pub(super) async fn me(v: Visit) -> Page {
    let me = v.signed_in()?;
    let (points, roles, favorites, blocks, preferences) = futures_util::try_join!(
        v.api.get("/v1/me/points?limit=1"),
        v.api.get("/v1/me/roles?limit=1"),
        v.api.get(v.passing("/v1/me/favorites", &["cursor"])),
        v.api.all("/v1/me/blocks"),
        v.api.all("/v1/me/preferences"),
    )?;
    show(MePage { v, me, points, roles, favorites, blocks, preferences })
}

#[derive(Deserialize)]
struct Notification {
    id: Uuid,
    r#type: String,
    text: String,
    read: bool,
    created_at: Time,
    order_id: Option<Uuid>,
    challenge_id: Option<Uuid>,
    post_id: Option<Uuid>,
    place_id: Option<Uuid>,
    users: Option<Vec<Person>>,
}

impl Notification {
    fn link(&self) -> String {
        if let ("vouchers_outstanding", Some(place)) = (self.r#type.as_str(), self.place_id) {
            return format!("/manage/places/{place}/unused");
        }
        let person = self.users.iter().flatten().next().map(|person| person.id);
        let subjects =
            [("orders", self.order_id), ("challenges", self.challenge_id), ("posts", self.post_id), ("people", person)];
        subjects.into_iter().find_map(|(pages, id)| Some(format!("/{pages}/{}", id?))).unwrap_or("/me".into())
    }
}

#[derive(Template)]
#[template(path = "account/notifications.html")]
struct NotificationsPage {
    v: Visit,
    notifications: List<Notification>,
}

pub(super) async fn notifications(v: Visit) -> Page {
    show(NotificationsPage { notifications: v.api.get(v.passing("/v1/me/notifications", &["cursor"])).await?, v })
}
