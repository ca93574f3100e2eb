//! Changing my phone number, my email address, what I get by mail, and my WeChat sign-in.

use axum::extract::State;
use plaza_domain::account::ContactKind;
use plaza_identity::wechat::AppKind;
use plaza_identity::{Contact, Email, MailTopic, Phone};
use plaza_limiter::Limit;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{RecentlySignedIn, SignedIn};
use crate::body::Empty;
use crate::problem::ApiResult;
use crate::user::Me;

/// Each link sends a notice, which may be a text message that the operator pays for.
const WECHAT_LINK: Limit = Limit::new("wechat_link", 20, 86_400);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(set_phone))
        .route(routes!(set_email, remove_email))
        .route(routes!(set_mail_topics))
        .route(routes!(link_wechat, unlink_wechat))
        .limit(WECHAT_LINK)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPhone {
    phone: String,
    /// The code that `POST /v1/auth/codes` sent to this number.
    code: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewEmail {
    email: String,
    /// The code that `POST /v1/auth/codes` sent to this address.
    code: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MailTopics {
    /// Of `receipts`, `refunds`, `reminders` and `slots`.
    topics: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WechatCode {
    wechat_code: String,
    /// `browser`, `website` or `mini_program`.
    wechat_app: String,
}

/// Add or change my phone number.
///
/// My old contacts are told of a change. It needs a sign-in within the last 15 minutes, and is otherwise refused with
/// `recent_sign_in_required`. Refused with `phone_taken`.
#[utoipa::path(put, path = "/v1/me/phone", tag = "Accounts", security(("bearer" = [])),
    request_body = NewPhone, responses((status = 200, description = "Me, as changed.", body = Me)))]
pub(super) async fn set_phone(
    State(app): State<Commands>,
    command: Command<RecentlySignedIn, NewPhone>,
) -> ApiResult<Answer<Me>> {
    let id = command.who.0.id;
    let phone = Contact::Phone(Phone::parse(command.body.phone.clone(), app.phone_region).await?);
    app.me_after(id, app.sign_in.set_contact(command.context(), id, phone, &command.body.code).await).await
}

/// Add or change my email address.
///
/// My old contacts are told of a change. It needs a sign-in within the last 15 minutes, and is otherwise refused with
/// `recent_sign_in_required`. Refused with `email_taken`.
#[utoipa::path(put, path = "/v1/me/email", tag = "Accounts", security(("bearer" = [])),
    request_body = NewEmail, responses((status = 200, description = "Me, as changed.", body = Me)))]
pub(super) async fn set_email(
    State(app): State<Commands>,
    command: Command<RecentlySignedIn, NewEmail>,
) -> ApiResult<Answer<Me>> {
    let id = command.who.0.id;
    let email = Contact::Email(Email::parse(&command.body.email)?);
    app.me_after(id, app.sign_in.set_contact(command.context(), id, email, &command.body.code).await).await
}

/// Remove my email address.
///
/// It needs a sign-in within the last 15 minutes, and is otherwise refused with `recent_sign_in_required`. Refused with
/// `last_way_in`.
#[utoipa::path(delete, path = "/v1/me/email", tag = "Accounts", security(("bearer" = [])),
    responses((status = 204, description = "I have none.")))]
pub(super) async fn remove_email(
    State(app): State<Commands>,
    command: Command<RecentlySignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    let accounts = &app.sign_in.accounts;
    let user = accounts.get(command.who.0.id).await?;
    Ok(Answer::no_content(
        app.positioned(accounts.set_contact(command.context(), &user, ContactKind::Email, None).await).await?,
    ))
}

/// Choose which notifications I also get by mail.
///
/// Refused with `no_email`.
#[utoipa::path(put, path = "/v1/me/mail-topics", tag = "Accounts", security(("bearer" = [])),
    request_body = MailTopics, responses((status = 200, description = "Me, as changed.", body = Me)))]
pub(super) async fn set_mail_topics(
    State(app): State<Commands>,
    command: Command<SignedIn, MailTopics>,
) -> ApiResult<Answer<Me>> {
    let id = command.who.0.id;
    let topics = MailTopic::parse_all(&command.body.topics)?;
    app.me_after(id, app.sign_in.accounts.set_mail_topics(command.context(), id, topics).await).await
}

/// Let a WeChat user sign in to my account.
///
/// It needs a sign-in within the last 15 minutes, and is otherwise refused with `recent_sign_in_required`. Refused with
/// `wechat_taken`.
#[utoipa::path(put, path = "/v1/me/wechat", tag = "Accounts", security(("bearer" = [])),
    request_body = WechatCode, responses((status = 200, description = "Me, as changed.", body = Me)))]
pub(super) async fn link_wechat(
    State(app): State<Commands>,
    command: Command<RecentlySignedIn, WechatCode>,
) -> ApiResult<Answer<Me>> {
    let id = command.who.0.id;
    let kind = AppKind::parse(&command.body.wechat_app)?;
    app.me_after(id, app.sign_in.link_wechat(command.context(), id, kind, &command.body.wechat_code).await).await
}

/// Stop WeChat from signing in to my account.
///
/// It needs a sign-in within the last 15 minutes, and is otherwise refused with `recent_sign_in_required`. Refused with
/// `last_way_in`.
#[utoipa::path(delete, path = "/v1/me/wechat", tag = "Accounts", security(("bearer" = [])),
    responses((status = 204, description = "It no longer does.")))]
pub(super) async fn unlink_wechat(
    State(app): State<Commands>,
    command: Command<RecentlySignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    let unlinked = app.sign_in.accounts.unlink_wechat(command.context(), command.who.0.id).await;
    Ok(Answer::no_content(app.positioned(unlinked).await?))
}
