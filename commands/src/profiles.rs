//! The name that others see. A new name is screened first, and the old one stays while the new one is held.

use plaza_domain::hold::{Cause, Held, Subject};
use plaza_domain::version::OnlyIf;
use plaza_domain::{Caller, Metadata, Refusal, UserId};
use plaza_identity::{Accounts, Keys, ProfileChange, User};

use crate::screening::{Screening, holds};
use crate::{CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases};

#[derive(Clone)]
pub struct Profiles {
    engine: Engine,
    accounts: Accounts,
    keys: Keys,
    screening: Screening,
}

/// A name that screening has not refused.
pub enum ScreenedName {
    Passed(Option<String>),
    Held(String, Cause),
}

impl ScreenedName {
    /// Returns the name if it can be shown at once.
    pub fn passed(&self) -> Option<&str> {
        if let Self::Passed(name) = self { name.as_deref() } else { None }
    }
}

impl UseCases {
    pub fn profiles(&self) -> &Profiles {
        self.shared(|with| Profiles {
            engine: with.engine.clone(),
            accounts: with.accounts.clone(),
            keys: with.keys.clone(),
            screening: self.screening().clone(),
        })
    }
}

impl Profiles {
    /// Screens a name. `caller` is `None` for someone who is signing up.
    pub async fn screen_name(&self, caller: Option<Caller>, typed: Option<&str>) -> Result<ScreenedName, CommandError> {
        let name = User::parse_name(typed).map_err(Refusal::from)?;
        let Some(name) = name else { return Ok(ScreenedName::Passed(None)) };
        if !caller.is_some_and(|caller| caller.role.is_site_staff()) {
            self.screening.refuse_reserved("name", &name).map_err(Refusal::from)?;
        }
        let author = caller.map_or(UserId(uuid::Uuid::nil()), |caller| caller.id);
        Ok(match self.screening.texts("name", author, &[("name", Some(&name))]).await? {
            Some(cause) => ScreenedName::Held(name, cause),
            None => ScreenedName::Passed(Some(name)),
        })
    }

    /// Puts a held name into the moderators' queue. A name that has passed replaces one that is still waiting there.
    pub async fn queue(&self, metadata: Metadata, user_id: UserId, name: ScreenedName) -> CommandResult<()> {
        let held = match name {
            ScreenedName::Passed(_) => None,
            ScreenedName::Held(name, cause) => {
                let text = Some(self.keys.of(user_id).await?.encrypt(user_id, &name)?);
                Some(Held { user_id, subject: Subject::Name, cause, text })
            }
        };
        let unit = move |work: &mut UnitOfWork<'_>| match &held {
            Some(held) => holds::open(work, user_id.0, held.clone()),
            None => holds::withdraw(work, user_id.0),
        };
        self.engine.run(metadata.into(), unit).await
    }

    pub async fn change(
        &self,
        context: Context,
        caller: Caller,
        only_if: OnlyIf,
        change: ProfileChange<'_>,
    ) -> CommandResult<User> {
        let present = self.accounts.get(caller.id).await?.name;
        // A name that the account has already is not screened again, so that a stricter list cannot block other edits.
        let Some(typed) = change.name.filter(|typed| *typed != present.as_deref()) else {
            return Ok(self.accounts.change(context, caller.id, only_if, change).await?);
        };
        let name = self.screen_name(Some(caller), typed).await?;
        let shown = matches!(name, ScreenedName::Passed(_)).then(|| name.passed());
        let changed =
            self.accounts.change(context, caller.id, only_if, ProfileChange { name: shown, ..change }).await?;
        let is_held = shown.is_none();
        let queued = self.queue(context.metadata, caller.id, name).await?;
        Ok(if is_held { queued.map(|()| changed.value) } else { changed })
    }
}
