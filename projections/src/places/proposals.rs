//! Suggestions and claims: each person's own, and the admins' queue.

use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_domain::UserId;
use plaza_domain::place::PlaceDetails;
use plaza_domain::proposal::{Proposal, ProposalEvent, ProposalText, Submitted, Verdict};
use plaza_domain::time::Time;
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::people::Person;
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen};

/// A person's proposals that no admin has decided on.
pub const OWN_PROPOSALS: PersonalData = PersonalData {
    model: |models| &models.places().model,
    select: "SELECT id FROM proposals WHERE user_id = $1 AND is_open",
};

#[derive(sqlx::FromRow)]
pub struct ProposalRow {
    pub id: Uuid,
    position: i64,
    pub created_at: Time,
    #[sqlx(json)]
    pub submitted: Submitted,
    #[sqlx(json(nullable))]
    pub verdict: Option<Verdict>,
    pub is_open: bool,
    /// The present details of the place that it is about, unless it proposes a new one.
    #[sqlx(json(nullable))]
    pub place: Option<PlaceDetails>,
    pub has_owner: bool,
    pub place_is_closed: bool,
}

pub struct ProposalView {
    pub row: ProposalRow,
    pub author: Arc<Person>,
    pub text: ProposalText,
    pub reason: Option<String>,
}

impl ReadModels {
    /// Lists one person's proposals, newest first. Without a person, it lists everyone's open ones, oldest first.
    pub async fn proposals(&self, seen: Seen, author: Option<UserId>, page: PageRequest) -> Result<Page<ProposalView>> {
        let (rest, start) = match author {
            Some(_) => ("user_id = $1 AND position < $2 ORDER BY position DESC", i64::MAX),
            None => ("$1::uuid IS NULL AND is_open AND position > $2 ORDER BY position", 0),
        };
        let select = format!(
            "SELECT *, (SELECT coalesce(details, last_details) FROM places WHERE places.id = (submitted->>'place_id')::uuid) AS place,
                    EXISTS (SELECT FROM staff WHERE place_id = (submitted->>'place_id')::uuid AND role = 'owner') AS has_owner,
                    EXISTS (SELECT FROM places WHERE places.id = (submitted->>'place_id')::uuid AND details IS NULL) AS place_is_closed
             FROM proposals WHERE {rest} LIMIT $3"
        );
        let query =
            || sqlx::query_as(&select).bind(author.map(Uuid::from)).bind(page.after.unwrap_or(start)).bind(page.rows());
        let rows = self.places().model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        let Page { items, next } = page.page(rows, |row: &ProposalRow| row.position);
        let opened = try_join_all(items.into_iter().map(|row| self.open_proposal(seen, row))).await?;
        Ok(Page { items: opened.into_iter().flatten().collect(), next })
    }

    /// Returns `None` if the author's account has been deleted.
    async fn open_proposal(&self, seen: Seen, row: ProposalRow) -> Result<Option<ProposalView>> {
        let author = self.people().get(seen.max(Some(row.position)), row.submitted.user_id).await?;
        let Some((author, key)) = author.as_ref().and_then(|author| Some((author.clone(), author.key.as_ref()?)))
        else {
            return Ok(None);
        };
        let text = key.decrypt(row.id, &row.submitted.text)?;
        let reason = row.verdict.as_ref().and_then(|verdict| verdict.reason.as_ref());
        let reason = reason.map(|reason| key.decrypt(row.id, reason)).transpose()?;
        Ok(Some(ProposalView { row, author, text, reason }))
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for recorded in events {
        let Some((id, event)) = recorded.event.of::<Proposal>() else { continue };
        let close = |verdict| {
            sqlx::query("UPDATE proposals SET is_open = false, verdict = $2 WHERE id = $1").bind(id.0).bind(verdict)
        };
        let write = match event {
            ProposalEvent::ProposalSubmitted(submitted) => {
                let insert = sqlx::query("INSERT INTO proposals VALUES ($1, $2, $3, $4, $5)").bind(id.0);
                insert
                    .bind(recorded.position)
                    .bind(recorded.recorded_at)
                    .bind(submitted.user_id.0)
                    .bind(Json(submitted))
            }
            ProposalEvent::ProposalJudged(verdict) => close(Some(Json(verdict))),
            ProposalEvent::ProposalWithdrawn => close(None),
        };
        write.execute(&mut *connection).await?;
    }
    Ok(())
}
