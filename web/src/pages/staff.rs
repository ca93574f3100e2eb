//! A place's staff, its invitations and its API keys, and the page that accepts an invitation.

use askama::Template;
use axum::extract::Path;
use futures_util::future::join_all;
use plaza_api::queries::api_keys::ApiKey;
use plaza_api::queries::people::Person;
use plaza_api::{Invitation, Reader};
use uuid::Uuid;

use super::desk::Desk;
use crate::failure::{Page, show};
use crate::views::WithPlace;
use crate::visit::{Api, Id, Visit};

struct Member {
    person: Person,
    role: String,
    /// How many of the place's API keys they have made.
    keys: usize,
    is_last_owner: bool,
}

#[derive(Template)]
#[template(path = "manage/staff.html")]
struct StaffPage {
    v: Visit,
    desk: Desk,
    staff: Vec<Member>,
    next: Option<String>,
    invitations: Vec<Invitation>,
    /// Each key, with the person who made it.
    keys: Vec<(ApiKey, Person)>,
}

/// Returns a person, without a name if the visitor may not see them.
pub(super) async fn person(api: &Reader, id: Uuid) -> Person {
    api.get_user(id).await.map_or(Person { id, name: None, avatar_url: None, site_staff: false }, |user| user.person)
}

pub(super) async fn staff(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    let roles = v.paged(api.list_staff(id).with("limit", 100)).await?;
    let (invitations, keys): (_, Vec<ApiKey>) = match desk.is_owner {
        true => (api.list_invitations(id).all().await?, api.list_keys(id).all().await?),
        false => Default::default(),
    };
    let owners = roles.items.iter().filter(|member| member.role == "owner").count();
    let staff = join_all(roles.items.iter().map(async |member| Member {
        person: person(&api, member.user_id).await,
        role: member.role.clone(),
        keys: keys.iter().filter(|key| key.created_by == Some(member.user_id)).count(),
        is_last_owner: member.role == "owner" && owners == 1,
    }))
    .await;
    let makers = join_all(keys.iter().map(|key| person(&api, key.created_by.unwrap_or_default()))).await;
    show(StaffPage { staff, next: roles.next, invitations, keys: keys.into_iter().zip(makers).collect(), desk, v })
}

#[derive(Template)]
#[template(path = "manage/invitation.html")]
struct InvitationPage {
    v: Visit,
    /// `None` if it was accepted or withdrawn, or has expired.
    invitation: Option<WithPlace<Invitation>>,
}

pub(super) async fn invitation(v: Visit, Api(api): Api, Path(code): Path<String>) -> Page {
    let invitation = match WithPlace::read(&api, api.get_invitation(code)).await {
        Err(failure) if failure.status == axum::http::StatusCode::NOT_FOUND => None,
        found => Some(found?),
    };
    show(InvitationPage { v, invitation })
}
