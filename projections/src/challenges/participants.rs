//! Who takes part in which challenge, and where each user's points come from.

use plaza_domain::participation::ParticipantStatus;
use plaza_domain::time::Time;
use plaza_domain::{ChallengeId, UserId};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::{ChallengeView, Challenges};
use crate::{Page, PageRequest, Seen};

/// The columns of [`ParticipantView`], for a query on `participants`.
const COLUMNS: &str = "user_id, participants.position AS signed_up, signed_up_at, status,
                       participants.completed AS has_completed";
const WAITING_NUMBER: &str = "CASE status WHEN 'waiting' THEN (
    SELECT count(*) FROM participants ahead
    WHERE ahead.challenge_id = participants.challenge_id AND ahead.status = 'waiting' AND ahead.position <= participants.position
) END AS waiting_number";

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct ParticipantView {
    pub user_id: Uuid,
    signed_up: i64,
    pub signed_up_at: Time,
    pub status: String,
    pub has_completed: bool,
    /// The user's number on the waiting list, starting at 1. It is computed only when users read their own
    /// participation.
    #[sqlx(default)]
    pub waiting_number: Option<i64>,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct MyChallenge {
    #[sqlx(flatten)]
    pub challenge: ChallengeView,
    #[sqlx(flatten)]
    pub participant: ParticipantView,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct PointsEntry {
    position: i64,
    pub challenge_id: Uuid,
    pub place_id: Uuid,
    pub title: String,
    pub points: i64,
    /// `completed`, `corrected` or `cancelled`.
    pub reason: String,
    pub at: Time,
}

impl Challenges {
    /// Lists a challenge's participants in the order in which they signed up.
    pub async fn participants(
        &self,
        seen: Seen,
        id: ChallengeId,
        status: Option<ParticipantStatus>,
        page: PageRequest,
    ) -> Result<Page<ParticipantView>> {
        let filter = status.map_or(String::new(), |status| format!("AND status = '{}'", <&str>::from(status)));
        let select = format!(
            "SELECT {COLUMNS} FROM participants WHERE challenge_id = $1 {filter} AND position > $2 ORDER BY position LIMIT $3"
        );
        let query = || sqlx::query_as(&select).bind(id.0).bind(page.after.unwrap_or(0)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &ParticipantView| row.signed_up))
    }

    pub async fn participant(&self, seen: Seen, id: ChallengeId, user: UserId) -> Result<Option<ParticipantView>> {
        let select =
            format!("SELECT {COLUMNS}, {WAITING_NUMBER} FROM participants WHERE user_id = $1 AND challenge_id = $2");
        self.model.find(seen, |pool| sqlx::query_as(&select).bind(user.0).bind(id.0).fetch_optional(pool).timed()).await
    }

    /// Lists a user's challenges, the latest sign-up first.
    pub async fn of_user(&self, seen: Seen, user: UserId, page: PageRequest) -> Result<Page<MyChallenge>> {
        let select = format!(
            "SELECT challenges.*, {COLUMNS}, {WAITING_NUMBER} FROM participants JOIN challenges ON id = challenge_id
             WHERE user_id = $1 AND participants.position < $2 ORDER BY participants.position DESC LIMIT $3"
        );
        let query = || sqlx::query_as(&select).bind(user.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &MyChallenge| row.participant.signed_up))
    }

    /// Returns a user's total points, and a page of the entries behind the total, newest first.
    pub async fn points(&self, seen: Seen, user: UserId, page: PageRequest) -> Result<(i64, Page<PointsEntry>)> {
        let entries = "SELECT points.*, place_id, challenge->'terms'->>'title' AS title,
                              CASE WHEN points > 0 THEN 'completed' WHEN points.position > cancelled THEN 'cancelled' ELSE 'corrected' END AS reason
                       FROM points JOIN challenges ON id = challenge_id
                       WHERE user_id = $1 AND points <> 0 AND points.position < $2 ORDER BY points.position DESC LIMIT $3";
        let total = "SELECT coalesce(sum(points), 0)::bigint FROM points WHERE user_id = $1";
        let query = |pool| async move {
            let rows = sqlx::query_as(entries).bind(user.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
            let rows = rows.fetch_all(pool).timed().await?;
            Ok((sqlx::query_scalar(total).bind(user.0).fetch_one(pool).timed().await?, rows))
        };
        let (total, rows) = self.model.select(seen, query).await?;
        Ok((total, page.page(rows, |row: &PointsEntry| row.position)))
    }
}
