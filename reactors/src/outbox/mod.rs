//! Sends the mail and the text messages that wait in the outbox, and puts notifications there for those who want mail.
//!
//! A row is deleted after its message is sent, so a crash in between sends that message twice.

mod wording;

use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_domain::{Language, NAMESPACE, UserId};
use plaza_eventsourcing::effects::RestoreDetector;
use plaza_eventsourcing::{Result, Timed, retry};
use plaza_identity::{Accounts, IdentityError, MailTopic, Mailer, Phone, Sender};
use plaza_messaging::SendError;
use plaza_messaging::mail::Letter;
use plaza_messaging::sms::Purpose;
use plaza_projections::ReadModels;
use plaza_projections::notifications::Fact;
use uuid::Uuid;

use self::wording::{Worded, Wording};

/// Makes the mail start at the head of the log, so that no one gets mail about imported events.
pub const AFTER_IMPORT: &str = "DELETE FROM mail_progress";

const LOOK_EVERY: Duration = Duration::from_millis(500);
const AT_ONCE: i64 = 8;
/// While this many messages wait, further notifications stay in their read model.
const MAX_WAITING: i64 = 10_000;
const POSITIONS_PER_STEP: i64 = 5000;
/// An older notification is no longer worth a mail.
const FRESH_FOR: TimeDelta = TimeDelta::days(1);
/// The pauses between attempts. After the last, a message is given up.
const DELAYS_SECS: [i64; 6] = [10, 60, 600, 3600, 14_400, 57_600];

pub struct Outbox {
    pub accounts: Accounts,
    pub read_models: ReadModels,
    pub restore_detector: RestoreDetector,
    pub mailer: Option<Mailer>,
    pub sms: Option<Sender>,
    pub language: Language,
    pub site_name: String,
    pub public_url: String,
}

#[derive(sqlx::FromRow)]
struct Waiting {
    id: Uuid,
    #[sqlx(try_from = "Uuid")]
    user_id: UserId,
    kind: String,
    address: String,
    position: Option<i64>,
    attempts: i32,
}

impl Outbox {
    /// The two loops are separate, so that a stuck read model does not hold up a security notice.
    pub async fn run(self) {
        let rest_if_idle = async |was_busy: Result<bool>| {
            if !was_busy? {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            Ok(())
        };
        tokio::join!(
            retry::forever(&NAMESPACE, "queueing mail", || async {
                rest_if_idle(self.queue_notifications().await).await
            }),
            retry::forever(&NAMESPACE, "the outbox", || async { rest_if_idle(self.send_due().await).await }),
        );
    }

    /// Returns whether more notifications may be waiting.
    async fn queue_notifications(&self) -> Result<bool> {
        let pool = &self.read_models.stores().pool;
        let select = sqlx::query_as(
            "SELECT (SELECT position FROM mail_progress), log_head(), EXISTS (SELECT FROM accounts WHERE mail_topics <> '{}'),
                    (SELECT count(*) FROM outbox)",
        );
        let (reached, head, is_wanted, waiting): (Option<i64>, i64, bool, i64) = select.fetch_one(pool).timed().await?;
        let Some(reached) = reached.filter(|reached| is_wanted && self.mailer.is_some() && *reached <= head) else {
            if reached != Some(head) {
                let skip = "INSERT INTO mail_progress (position) VALUES ($1) ON CONFLICT (is_only_row) DO UPDATE SET position = $1";
                sqlx::query(skip).bind(head).execute(pool).timed().await?;
            }
            return Ok(false);
        };
        if reached == head || waiting >= MAX_WAITING {
            return Ok(false);
        }
        let through = head.min(reached + POSITIONS_PER_STEP);
        self.read_models.notifications().model.reach(through).await?;
        let queue = sqlx::query(include_str!("queue.sql")).bind(reached).bind(through);
        queue.bind(self.accounts.clock.now() - FRESH_FOR).execute(pool).patiently().await?;
        Ok(through < head)
    }

    /// Returns whether anything was due. Security notices go first.
    async fn send_due(&self) -> Result<bool> {
        let select = sqlx::query_as("SELECT * FROM outbox WHERE due_at <= $1 ORDER BY position NULLS FIRST LIMIT $2");
        let due: Vec<Waiting> = select
            .bind(self.accounts.clock.now())
            .bind(AT_ONCE)
            .fetch_all(&self.read_models.stores().pool)
            .timed()
            .await?;
        if due.is_empty() || !self.restore_detector.allow_effects().await? {
            return Ok(false);
        }
        join_all(due.iter().map(|waiting| self.attempt(waiting)))
            .await
            .into_iter()
            .collect::<Result<()>>()
            .map(|()| true)
    }

    async fn attempt(&self, waiting: &Waiting) -> Result<()> {
        let sent = self.send(waiting).await.unwrap_or_else(|error| Err(SendError::NotSent(error.to_string())));
        let (result, delay_secs) = match (&sent, DELAYS_SECS.get(waiting.attempts as usize)) {
            (Ok(()), _) => ("done", None),
            (Err(SendError::NotSent(cause)), delay_secs) => {
                tracing::warn!(cause, kind = waiting.kind, "a message was not sent");
                (if delay_secs.is_some() { "retried" } else { "given_up" }, delay_secs)
            }
            (Err(SendError::Recipient), _) => ("given_up", None),
        };
        metrics::counter!("plaza_outbox_total", "result" => result).increment(1);
        let write = match delay_secs {
            Some(secs) => sqlx::query("UPDATE outbox SET attempts = attempts + 1, due_at = $2 WHERE id = $1")
                .bind(waiting.id)
                .bind(self.accounts.clock.now() + TimeDelta::seconds(*secs)),
            None => sqlx::query("DELETE FROM outbox WHERE id = $1").bind(waiting.id),
        };
        write.execute(&self.read_models.stores().pool).timed().await.map(drop)
    }

    /// A message that is no longer wanted counts as sent.
    async fn send(
        &self,
        Waiting { user_id, kind, address, position, .. }: &Waiting,
    ) -> Result<Result<(), SendError>, IdentityError> {
        let Some(user) = self.accounts.find(*user_id).await? else { return Ok(Ok(())) };
        let language = user.language.unwrap_or(self.language);
        let wording = Wording { language, site_name: &self.site_name, public_url: &self.public_url };
        let mut token = String::new();
        let (purpose, Worded { subject, text }) = match kind.parse::<MailTopic>().ok().zip(*position) {
            Some((topic, position)) => {
                let view = self.read_models.notifications().at(*user_id, position).await?;
                let Some(view) = view.filter(|_| user.mail_topics.contains(kind)) else { return Ok(Ok(())) };
                let text = view.text(language, self.accounts.clock.zone());
                (None, wording.notification(topic, &text, &page_of(view.fact, view.subject_id)))
            }
            None if kind == "reset_link" => {
                let Some(new) = self.accounts.new_reset_token(*user_id, address).await? else { return Ok(Ok(())) };
                token = new;
                (Some(Purpose::ResetLink), wording.reset_link(&token))
            }
            None => (Some(Purpose::ContactChanged), wording.contact_changed()),
        };
        let phone = Phone::stored(address);
        Ok(match (address.contains('@'), &self.mailer, self.sms.as_ref().zip(purpose)) {
            (true, Some(mailer), _) => mailer.mail.send(Letter { to: address, subject: &subject, text: &text }).await,
            (false, _, Some((sms, purpose))) if sms.can_send(&phone, purpose) => {
                sms.send(&phone, purpose, &token, &text).await
            }
            _ => {
                tracing::warn!(kind, "a message was not sent, because no sender or template is set for it");
                Err(SendError::Recipient)
            }
        })
    }
}

fn page_of(fact: Fact, subject_id: Uuid) -> String {
    match fact {
        Fact::OrderPaid { order_id, .. }
        | Fact::OrderRefunded { order_id, .. }
        | Fact::RefundFailed { order_id, .. }
        | Fact::OrderWon { order_id, .. }
        | Fact::OrderVoided { order_id, .. }
        | Fact::OrderLapsingSoon { order_id, .. } => format!("/orders/{order_id}"),
        _ => format!("/challenges/{subject_id}"),
    }
}
