//! Changes to an account.

use plaza_domain::account::{Account, AccountCommand};
use plaza_domain::site::{SiteProfile, Versions};
use plaza_domain::version::{self, OnlyIf};
use plaza_domain::{Actor, ImageId, Language, Refusal, Role, UserId};
use plaza_eventsourcing::{CommandError, Committed};
use serde_json::json;

use super::{Abort, Accounts, Context, UnitOfWork, User, authority};
use crate::{Result, sessions};

/// Locks the account's row. No session can start until the commit, so the statements after this one see all sessions.
const LOCK_ROW: &str = "SELECT FROM accounts WHERE id = ($1->>'id')::uuid FOR UPDATE";
/// Sets the columns that the JSON argument has, and leaves the others alone. With `was`, it changes nothing unless the
/// name and the language are still those.
pub(super) const UPDATE_ROW: &str = "
    UPDATE accounts SET (role, name, language, avatar_id, suspended, mail_topics, terms_version, privacy_version) =
        (SELECT role, name, language, avatar_id, suspended, mail_topics, terms_version, privacy_version
         FROM jsonb_populate_record(accounts, $1))
    WHERE id = ($1->>'id')::uuid AND coalesce($1->'was' = jsonb_build_array(name, language), true)";
const DELETE_ROW: &str = "
    WITH invited AS (DELETE FROM invitations WHERE phone = (SELECT phone FROM accounts WHERE id = ($1->>'id')::uuid))
    DELETE FROM accounts WHERE id = ($1->>'id')::uuid";

/// What to change. `Some(None)` removes a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProfileChange<'a> {
    /// The name that others see.
    pub name: Option<Option<&'a str>>,
    pub language: Option<Option<Language>>,
}

impl User {
    /// Returns the version that an edit of the profile may require.
    pub fn edit_version(&self) -> i64 {
        version::of(&(&self.name, self.language.map(<&str>::from)))
    }
}

/// Stages a command on an open account, and tells whether it changes anything.
pub(super) fn execute(work: &mut UnitOfWork<'_>, id: UserId, command: AccountCommand) -> Result<bool, Abort> {
    if !work.read::<Account>(id)?.is_open() {
        return Err(Refusal::NotFound("user").into());
    }
    work.execute::<Account>(id, command)
}

/// Makes every node read the account's sessions again, within a second of the commit.
pub(super) fn refresh_sessions(work: &mut UnitOfWork<'_>, id: UserId) -> Result<(), Abort> {
    work.require_write(LOCK_ROW, &json!({ "id": id }))?;
    work.write(sessions::UNCACHE_ALL, &json!({ "id": id }))
}

/// Stages a new name, as part of a larger unit of work.
pub fn set_name(work: &mut UnitOfWork<'_>, id: UserId, name: &str) -> Result<(), Abort> {
    execute(work, id, AccountCommand::ChangeProfile)?;
    work.require_write(UPDATE_ROW, &json!({ "id": id, "name": name }))
}

impl Accounts {
    /// Records that a user has accepted the site's policies. The versions must be the present ones.
    pub async fn accept_policies(&self, context: Context, id: UserId, versions: Versions) -> Result<Committed<()>> {
        let is_new = self.get(id).await?.accepted != versions;
        let unit = move |work: &mut UnitOfWork<'_>| {
            if work.read::<SiteProfile>(SiteProfile::ID)?.versions != versions {
                return Err(SiteProfile::policy_changed().into());
            }
            if is_new && execute(work, id, AccountCommand::AcceptPolicies(versions))? {
                let Versions { terms_version, privacy_version } = versions;
                work.require_write(
                    UPDATE_ROW,
                    &json!({ "id": id, "terms_version": terms_version, "privacy_version": privacy_version }),
                )?;
            }
            Ok(())
        };
        Ok(self.engine.run(context, unit).await?)
    }

    /// Returns the user as changed. A repeated request changes nothing, and returns the user as it would have left them.
    pub async fn change(
        &self,
        context: Context,
        id: UserId,
        only_if: OnlyIf,
        change: ProfileChange<'_>,
    ) -> Result<Committed<User>> {
        let name = change.name.map(User::parse_name).transpose()?;
        let old = self.get(id).await?;
        let mut user = old.clone();
        let mut columns = json!({ "id": id });
        if let Some(name) = name {
            columns["name"] = json!(name);
            user.name = name;
        }
        if let Some(language) = change.language {
            columns["language"] = json!(language.map(<&str>::from));
            user.language = language;
        }
        if only_if.is_some() {
            columns["was"] = json!([old.name, old.language.map(<&str>::from)]);
        }
        let is_changed = user != old;
        let unit = move |work: &mut UnitOfWork<'_>| {
            version::require(&only_if, "profile", old.edit_version())?;
            if is_changed && execute(work, id, AccountCommand::ChangeProfile)? {
                work.require_write(UPDATE_ROW, &columns)?;
            }
            Ok(())
        };
        match self.engine.run(context, unit).await {
            Err(CommandError::NotWritten) => Err(Refusal::Changed("profile").into()),
            changed => Ok(changed?.map(|()| user)),
        }
    }

    pub async fn set_avatar(
        &self,
        context: Context,
        id: UserId,
        avatar_id: Option<ImageId>,
    ) -> Result<Committed<User>> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            if avatar_id.is_some() {
                work.read::<Account>(id)?.require_voice()?;
            }
            if execute(work, id, AccountCommand::SetAvatar(avatar_id))? {
                work.require_write(UPDATE_ROW, &json!({ "id": id, "avatar_id": avatar_id }))?;
            }
            Ok(())
        };
        let committed = self.engine.run(context, unit).await?;
        // A repeated request brings a new id, which was not stored. So the user is read again.
        let user = self.get(id).await?;
        Ok(committed.map(|()| user))
    }

    pub async fn set_suspended(&self, context: Context, id: UserId, suspended: bool) -> Result<Committed<()>> {
        let admins = self.some_admins().await?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            authority::require_over(work, context, id)?;
            if suspended {
                admins.require_another(work, context, id)?;
            }
            if execute(work, id, AccountCommand::SetSuspended(suspended))? {
                refresh_sessions(work, id)?;
                work.require_write(UPDATE_ROW, &json!({ "id": id, "suspended": suspended }))?;
            }
            Ok(())
        };
        Ok(self.engine.run(context, unit).await?)
    }

    /// The new role takes effect on every node within a second, also for sessions that exist.
    pub async fn set_role(&self, context: Context, id: UserId, role: Role) -> Result<Committed<()>> {
        let admins = self.some_admins().await?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            if let Actor::User(actor) = context.metadata.actor
                && !work.read::<Account>(actor)?.is_acting_admin()
            {
                return Err(Refusal::Forbidden("an admin").into());
            }
            if role != Role::Admin {
                admins.require_another(work, context, id)?;
            }
            if execute(work, id, AccountCommand::SetRole(role))? {
                refresh_sessions(work, id)?;
                work.require_write(UPDATE_ROW, &json!({ "id": id, "role": role }))?;
            }
            Ok(())
        };
        Ok(self.engine.run(context, unit).await?)
    }

    /// Deletes the row, and with it the key and the sessions, in the commit of the event that says so.
    pub async fn erase(&self, context: Context, id: UserId) -> Result<Committed<()>> {
        let admins = self.some_admins().await?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            if context.metadata.actor != Actor::User(id) {
                authority::require_over(work, context, id)?;
            }
            admins.require_another(work, context, id)?;
            execute(work, id, AccountCommand::Erase)?;
            refresh_sessions(work, id)?;
            work.require_write(DELETE_ROW, &json!({ "id": id }))
        };
        Ok(self.engine.run(context, unit).await?)
    }
}
