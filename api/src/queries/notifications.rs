//! Reading the caller's notifications, as a list and as a live stream.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::response::sse::Event;
use plaza_clock::Zone;
use plaza_domain::hold::Subject;
use plaza_domain::time::Time;
use plaza_domain::{Language, UserId};
use plaza_projections::notifications::{Fact, Listener, MAX_LISTENERS_PER_USER, News, NotificationView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::events::{Events, Source, last_event_id, serve};
use super::people::Person;
use super::reader::calls;
use super::request::{List, Parameters, Seen, page};
use super::{Queries, QueryRoutes, QueryState};
use crate::access::SignedIn;
use crate::language;
use crate::parameters::flag;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_notifications))
        .exported()
        .route(routes!(count_unread))
        .route(routes!(stream_notifications))
}

calls! {
    list_notifications() -> Notifications;
}

/// A fact, and its wording. It has only those of the optional fields that its `type` needs.
#[derive(Default, Serialize, ToSchema)]
pub struct Notification {
    pub id: Uuid,
    /// `joined`, `moved_up`, `challenge_changed`, `challenge_cancelled`, `venue_closed`, `starting_soon`, `points_won`,
    /// `points_taken_back`, `order_paid`, `order_expired`, `order_refunded`, `refund_failed`, `order_redeemed`,
    /// `order_lapsing_soon`,
    /// `order_voided`, `vouchers_outstanding`, `post_liked`, `new_follower`, `price_set`, `text_held`, `text_approved`,
    /// `text_turned_down`, `post_removed`, `report_upheld`, `report_dismissed`, `order_won`, `post_commented`,
    /// `place_replied`, `new_review`, `place_merged`, `proposal_approved` or `proposal_turned_down`. More may come.
    pub r#type: &'static str,
    /// Plain text, in my language and the site's time zone.
    pub text: String,
    pub read: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// Of the challenge, of the voucher as it was bought, or of the place that has closed or was reviewed. Otherwise it is empty.
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voucher_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_id: Option<Uuid>,
    /// How many vouchers or people it tells of. The number of people grows for a day, while it is unread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// The first three of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<Person>>,
}

impl Notification {
    fn new(view: &NotificationView, language: Language, zone: Zone) -> Self {
        let of_challenge = Self { challenge_id: Some(view.subject_id), ..Self::default() };
        let facts = match view.fact {
            Fact::Joined | Fact::MovedUp | Fact::ChallengeCancelled | Fact::VenueClosed => of_challenge,
            Fact::ChallengeChanged { starts_at, .. } | Fact::StartingSoon { starts_at } => {
                Self { starts_at: Some(starts_at), ..of_challenge }
            }
            Fact::PointsWon { points } | Fact::PointsTakenBack { points } => {
                Self { points: Some(points), ..of_challenge }
            }
            Fact::PostLiked { by } | Fact::NewFollower { by } => Self {
                post_id: matches!(view.fact, Fact::PostLiked { .. }).then_some(view.subject_id),
                count: Some(by.count),
                users: Some(view.people.iter().map(|person| (&**person).into()).collect()),
                ..Self::default()
            },
            Fact::PriceSet { voucher_id, price, .. } => Self {
                voucher_id: Some(voucher_id.0),
                amount: Some(price.amount),
                currency: Some(price.currency.into()),
                ..Self::default()
            },
            Fact::TextHeld { subject } | Fact::TextApproved { subject } | Fact::TextTurnedDown { subject } => Self {
                post_id: (subject == Subject::Post).then_some(view.subject_id),
                link_id: (subject == Subject::Link).then_some(view.subject_id),
                ..Self::default()
            },
            Fact::PostRemoved | Fact::PostCommented | Fact::PlaceReplied => {
                Self { post_id: Some(view.subject_id), ..Self::default() }
            }
            Fact::ReportUpheld | Fact::ReportDismissed | Fact::ProposalTurnedDown { .. } => Self::default(),
            Fact::ProposalApproved { place_id, .. } => Self { place_id: place_id.map(Uuid::from), ..Self::default() },
            Fact::PlaceMerged { place_id, .. } => Self { place_id: Some(place_id.0), ..Self::default() },
            Fact::NewReview { post_id, place_id, .. } => {
                Self { post_id: Some(post_id.0), place_id: Some(place_id.0), ..Self::default() }
            }
            Fact::OrderRedeemed { order_id, place_id } => {
                Self { order_id: Some(order_id.0), place_id: Some(place_id.0), ..Self::default() }
            }
            Fact::OrderExpired { order_id }
            | Fact::OrderWon { order_id, .. }
            | Fact::OrderLapsingSoon { order_id, .. } => Self { order_id: Some(order_id.0), ..Self::default() },
            Fact::VouchersOutstanding { count, value } => Self {
                place_id: Some(view.subject_id),
                count: Some(count),
                amount: value.map(|value| value.amount),
                currency: value.map(|value| value.currency.into()),
                ..Self::default()
            },
            Fact::OrderVoided { order_id, fee: money }
            | Fact::OrderPaid { order_id, money }
            | Fact::OrderRefunded { order_id, money }
            | Fact::RefundFailed { order_id, money } => {
                let amount = Some(money.amount);
                let currency = Some(money.currency.into());
                Self { order_id: Some(order_id.0), amount, currency, ..Self::default() }
            }
        };
        let text = view.text(language, zone);
        let title = view.title.clone();
        Self {
            id: view.id,
            r#type: view.fact.into(),
            text,
            read: view.is_read,
            created_at: view.created_at,
            title,
            ..facts
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Unread {
    unread: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Notifications {
    #[serde(flatten)]
    #[schema(inline)]
    pub page: List<Notification>,
    /// On all pages.
    pub unread: i64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct NotificationsQuery {
    /// Only those that I have not read.
    #[param(value_type = Option<bool>)]
    unread: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

impl QueryState {
    async fn language_of(&self, user: UserId, headers: &HeaderMap) -> ApiResult<Language> {
        Ok(language::wanted(headers, self.accounts.get(user).await?.language).unwrap_or(self.language))
    }
}

/// List my notifications, newest first.
///
/// They are worded in the language that was chosen on a page, or else that of my account, or else that of `Accept-Language`, or else the site's.
#[utoipa::path(get, path = "/v1/me/notifications", tag = "Notifications", security(("bearer" = [])), params(NotificationsQuery),
    responses((status = 200, description = "A page of them.", body = Notifications)))]
pub(super) async fn list_notifications(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    headers: HeaderMap,
    Parameters(query): Parameters<NotificationsQuery>,
) -> ApiResult<Json<Notifications>> {
    let model = app.read_models.notifications();
    let language = app.language_of(me.id, &headers).await?;
    let found = model.list(seen, me.id, flag("unread", &query.unread)?, page(&query.limit, &query.cursor)?).await?;
    let page = List::of(&found, |view| Notification::new(view, language, app.clock.zone()));
    Ok(Json(Notifications { page, unread: model.unread(seen, me.id).await? }))
}

/// How many of my notifications are unread.
#[utoipa::path(get, path = "/v1/me/notifications/unread", tag = "Notifications", security(("bearer" = [])),
    responses((status = 200, description = "Their number.", body = Unread)))]
pub(super) async fn count_unread(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
) -> ApiResult<Json<Unread>> {
    Ok(Json(Unread { unread: app.read_models.notifications().unread(seen, me.id).await? }))
}

/// Get my notifications as they come, as server-sent events.
///
/// An event `notification` has one as the list gives it. An event `unread` has their unread number; it comes first, and
/// after every change. With `Last-Event-ID`, on any node, the stream begins with what came since. It ends when I sign
/// out. Refused with `too_many_streams`.
#[utoipa::path(get, path = "/v1/me/notifications/stream", tag = "Notifications", security(("bearer" = [])),
    params(("Last-Event-ID" = Option<i64>, Header)),
    responses((status = 200, description = "The stream.", content_type = "text/event-stream", body = String)))]
pub(super) async fn stream_notifications(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    headers: HeaderMap,
) -> ApiResult<Response> {
    let after = last_event_id(&headers, |id| id.parse::<i64>().ok().filter(|id| *id >= 0))?;
    let language = app.language_of(me.id, &headers).await?;
    let zone = app.clock.zone();
    let listener = app.read_models.notifications().listen(me.id, after).await?;
    let listener = listener.ok_or_else(|| Problem::too_many_streams(MAX_LISTENERS_PER_USER))?;
    serve(app, &headers, Live { language, zone, listener })
}

struct Live {
    language: Language,
    zone: Zone,
    listener: Listener,
}

impl Source for Live {
    async fn next(&mut self) -> Option<Events> {
        let News { notifications, unread, position } = self.listener.next().await?;
        let event = |name, position: i64| Event::default().event(name).id(position.to_string());
        let worded = |view| Notification::new(view, self.language, self.zone);
        let each = notifications.iter().map(|view| event("notification", view.position).json_data(worded(view)));
        Some(each.chain([event("unread", position).json_data(Unread { unread })]).collect())
    }
}
