//! Users' reports, and the admins' queue of open reports.

use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_domain::post::{Post, PostEvent};
use plaza_domain::report::{Report, ReportEvent};
use plaza_domain::time::Time;
use plaza_domain::{Encrypted, PostId, UserId};
use plaza_eventsourcing::{Recorded, Result, Timed, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::{PostView, Posts};
use crate::people::Person;
use crate::{Page, PageRequest, Seen};

events_of!(Subscribed: Post, Report);

/// How many reports of one case are shown.
const SHOWN: i64 = 10;

#[derive(sqlx::FromRow)]
pub struct ReportView {
    pub subject_id: Uuid,
    position: i64,
    pub created_at: Time,
    pub reporter_id: Uuid,
    user_id: Uuid,
    pub reason: String,
    #[sqlx(rename = "note", json(nullable))]
    encrypted: Option<Encrypted>,
    /// The decrypted note. It is also `None` if the reporter's account was deleted.
    #[sqlx(skip)]
    pub note: Option<String>,
    pub outcome: Option<String>,
    /// The number of people with an open report on the same subject. Only the query for the queue sets it.
    #[sqlx(default)]
    count: i64,
}

impl ReportView {
    pub fn is_of_post(&self) -> bool {
        self.subject_id != self.user_id
    }
}

/// A post or a person with open reports.
pub struct Case {
    pub id: Uuid,
    pub user: Arc<Person>,
    /// `None` for a report on a person, and for a post that its author has deleted.
    pub post: Option<PostView>,
    pub count: i64,
    /// The earliest of the open reports.
    pub reports: Vec<ReportView>,
}

impl Posts {
    /// Lists the open cases. The case that has waited longest comes first.
    pub async fn cases(&self, seen: Seen, page: PageRequest) -> Result<Page<Case>> {
        let select = "SELECT first.*, count FROM (
                          SELECT subject_id, min(position) AS since, count(DISTINCT reporter_id) FROM reports
                          WHERE outcome IS NULL GROUP BY subject_id HAVING min(position) > $1 ORDER BY since LIMIT $2
                      ) open, LATERAL (
                          SELECT * FROM reports WHERE subject_id = open.subject_id AND outcome IS NULL ORDER BY position LIMIT $3
                      ) first ORDER BY since, position";
        let query = || sqlx::query_as(select).bind(page.after.unwrap_or(0)).bind(page.rows()).bind(SHOWN);
        let mut grouped = Vec::<Vec<ReportView>>::new();
        for report in
            self.with_notes(seen, self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?).await?
        {
            match grouped.last_mut().filter(|reports| reports[0].subject_id == report.subject_id) {
                Some(reports) => reports.push(report),
                None => grouped.push(vec![report]),
            }
        }
        let Page { items, next } = page.page(grouped, |reports| reports[0].position);
        let cases = try_join_all(items.into_iter().map(|reports| self.case(seen, reports))).await?;
        Ok(Page { items: cases, next })
    }

    /// Lists the reports that a user has made, newest first.
    pub async fn reports_by(&self, seen: Seen, reporter: UserId, page: PageRequest) -> Result<Page<ReportView>> {
        self.reports_where(seen, "reporter_id = $1", reporter, page).await
    }

    /// Lists the reports that a user has made, and those about them or their posts, newest first.
    pub async fn reports_concerning(&self, seen: Seen, user: UserId, page: PageRequest) -> Result<Page<ReportView>> {
        self.reports_where(seen, "(reporter_id = $1 OR user_id = $1)", user, page).await
    }

    async fn reports_where(
        &self,
        seen: Seen,
        condition: &str,
        user: UserId,
        page: PageRequest,
    ) -> Result<Page<ReportView>> {
        let select =
            &format!("SELECT * FROM reports WHERE {condition} AND position < $2 ORDER BY position DESC LIMIT $3");
        let query = || sqlx::query_as(select).bind(user.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(self.with_notes(seen, rows).await?, |row| row.position))
    }

    async fn case(&self, seen: Seen, reports: Vec<ReportView>) -> Result<Case> {
        let ReportView { subject_id: id, user_id, count, .. } = reports[0];
        let post = if reports[0].is_of_post() { self.open(seen, PostId(id)).await? } else { None };
        let departed = || Person::unnamed(UserId(user_id)).into();
        let user = self.people.get(seen, UserId(user_id)).await?.unwrap_or_else(departed);
        Ok(Case { id, user, post, count, reports })
    }

    async fn with_notes(&self, seen: Seen, reports: Vec<ReportView>) -> Result<Vec<ReportView>> {
        let opened = reports.into_iter().map(|report| async move {
            let reporter = self.people.get(seen, UserId(report.reporter_id)).await?;
            let encrypted = reporter.as_ref().and_then(|reporter| reporter.key.as_ref()).zip(report.encrypted.as_ref());
            Ok(ReportView {
                note: encrypted.map(|(key, note)| key.decrypt(report.subject_id, note)).transpose()?,
                ..report
            })
        });
        try_join_all(opened).await
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let mut deleted = Vec::new();
    for recorded in events {
        let write = match Subscribed::of(&recorded.event) {
            Subscribed::Report(id, ReportEvent::ReportFiled(filed)) => {
                let insert = sqlx::query("INSERT INTO reports VALUES ($1, $2, $3, $4, $5, $6, $7)").bind(id);
                let insert = insert.bind(recorded.position).bind(recorded.recorded_at).bind(filed.reporter_id.0);
                insert.bind(filed.user_id.0).bind(<&str>::from(filed.reason)).bind(filed.note.as_ref().map(Json))
            }
            Subscribed::Report(id, ReportEvent::ReportsClosed { outcome }) => {
                close_deleted(connection, std::mem::take(&mut deleted)).await?;
                let close = sqlx::query("UPDATE reports SET outcome = $2 WHERE subject_id = $1 AND outcome IS NULL");
                close.bind(id).bind(<&str>::from(outcome))
            }
            Subscribed::Post(id, PostEvent::PostDeleted { .. }) => {
                deleted.push((id.0, recorded.metadata.actor.as_str()));
                continue;
            }
            _ => continue,
        };
        write.execute(&mut *connection).await?;
    }
    close_deleted(connection, deleted).await
}

/// Closes the reports on deleted posts, each of which is given with the actor who deleted it. The reports stay open if
/// that was the author, who would otherwise escape them.
async fn close_deleted(connection: &mut PgConnection, deleted: Vec<(Uuid, &str)>) -> Result<()> {
    if !deleted.is_empty() {
        let (posts, actors): (Vec<_>, Vec<_>) = deleted.into_iter().unzip();
        let close = sqlx::query(
            "UPDATE reports SET outcome = 'deleted' FROM unnest($1::uuid[], $2::text[]) AS deleted (id, actor)
             WHERE subject_id = deleted.id AND outcome IS NULL AND actor <> 'user:' || user_id",
        );
        close.bind(posts).bind(actors).execute(connection).await?;
    }
    Ok(())
}
