//! Changing an account's phone number and email address, and what its owner wants to get by mail.

use plaza_domain::account::{AccountCommand, ContactKind};
use plaza_domain::{Invalid, UserId};
use plaza_eventsourcing::{CommandError, Committed};
use serde_json::json;
use strum::VariantNames;

use super::{Accounts, Context, UnitOfWork, User, changes};
use crate::{Result, rule};

/// A kind of notification that can also come by mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum MailTopic {
    Receipts,
    Refunds,
    Reminders,
    Slots,
}

impl MailTopic {
    pub fn parse_all(typed: &[String]) -> Result<Vec<Self>, Invalid> {
        let topics =
            typed.iter().map(|topic| topic.trim().parse()).collect::<Result<std::collections::BTreeSet<_>, _>>();
        topics
            .map(Vec::from_iter)
            .map_err(|_| Invalid::new("topics", format!("may have only {}", Self::VARIANTS.join(", "))))
    }
}

impl Accounts {
    /// Sets or removes a contact. The old contact is told, and so is the other one, because a thief would change only one.
    pub async fn set_contact(
        &self,
        context: Context,
        user: &User,
        kind: ContactKind,
        new: Option<&str>,
    ) -> Result<Committed<()>> {
        let id = user.id;
        let old = user.contact(kind);
        let is_changed = old != new;
        let has_other_way = user.username.is_some() || user.phone.is_some() || user.has_wechat;
        let is_last_way = is_changed && new.is_none() && !has_other_way;
        let command = AccountCommand::ChangeContact { contact: kind, replaced: old.is_some() };
        let column: &str = kind.into();
        let change = json!({ "id": id, column: new });
        let unit = move |work: &mut UnitOfWork<'_>| {
            if is_last_way {
                return Err(super::wechat::last_way_in().into());
            }
            if is_changed {
                changes::execute(work, id, command.clone())?;
                changes::refresh_sessions(work, id)?;
                work.require_write(include_str!("set_contact.sql"), &change)?;
            }
            Ok(())
        };
        match (self.engine.run(context, unit).await, kind) {
            (Err(CommandError::NotWritten), ContactKind::Phone) => {
                Err(rule("phone_taken", "another account has this number").into())
            }
            (Err(CommandError::NotWritten), ContactKind::Email) => {
                Err(rule("email_taken", "another account has this address").into())
            }
            (committed, _) => Ok(committed?),
        }
    }

    pub async fn set_mail_topics(&self, context: Context, id: UserId, topics: Vec<MailTopic>) -> Result<Committed<()>> {
        let user = self.get(id).await?;
        let topics = Vec::from_iter(topics.iter().map(<&str>::from));
        let unit = move |work: &mut UnitOfWork<'_>| {
            if user.email.is_none() && !topics.is_empty() {
                return Err(rule("no_email", "add an email address first").into());
            }
            if user.mail_topics != topics && changes::execute(work, id, AccountCommand::ChangeProfile)? {
                work.require_write(changes::UPDATE_ROW, &json!({ "id": id, "mail_topics": topics }))?;
            }
            Ok(())
        };
        Ok(self.engine.run(context, unit).await?)
    }
}
