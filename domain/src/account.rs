//! The events of an account. Personal data is stored outside the log, where it can be erased.

use std::convert::Infallible;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ImageId, Refusal, Role, UserId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    /// `None` before the account is opened, and after it is deleted.
    role: Option<Role>,
    suspended: bool,
    erased: bool,
    avatar_id: Option<ImageId>,
}

#[derive(Clone, Debug)]
pub enum AccountCommand {
    Open(Role),
    SetRole(Role),
    ChangeProfile,
    ChangePassword,
    SetAvatar(Option<ImageId>),
    SetSuspended(bool),
    Erase,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum AccountEvent {
    /// Someone got an account.
    AccountOpened { role: Role },
    /// An operator gave it another role.
    AccountRoleChanged { role: Role },
    /// Something personal changed, which the log does not hold.
    AccountProfileChanged,
    /// Its password was changed by its owner, or reset by an operator.
    AccountPasswordChanged,
    /// Its avatar was set, replaced or removed.
    AccountAvatarChanged { image_id: Option<ImageId>, replaced_id: Option<ImageId> },
    /// An admin suspended it: others no longer see its owner, who has no role and cannot post, like, follow or report.
    AccountSuspended,
    /// Its suspension was lifted.
    AccountReinstated,
    /// Its owner left. All that is personal is gone, and so is the key to what they wrote.
    AccountErased,
}

domain_event!(AccountEvent);

impl Account {
    pub fn is_open(&self) -> bool {
        self.role.is_some()
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    pub fn is_erased(&self) -> bool {
        self.erased
    }

    /// Checks that the owner may do things that others see, such as posting. The account must be open and not
    /// suspended.
    pub fn require_voice(&self) -> Result<(), Refusal> {
        match self {
            Self { role: None, .. } => Err(Refusal::NotFound("user")),
            Self { suspended: true, .. } => Err(Refusal::Suspended),
            _ => Ok(()),
        }
    }
}

impl Decide for Account {
    type Id = UserId;
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: AccountCommand) -> Result<Vec<AccountEvent>, Infallible> {
        Ok(match (self.role, command) {
            (None, AccountCommand::Open(role)) => vec![AccountEvent::AccountOpened { role }],
            (Some(old), AccountCommand::SetRole(role)) if old != role => {
                vec![AccountEvent::AccountRoleChanged { role }]
            }
            (Some(_), AccountCommand::ChangeProfile) => vec![AccountEvent::AccountProfileChanged],
            (Some(_), AccountCommand::ChangePassword) => vec![AccountEvent::AccountPasswordChanged],
            (Some(_), AccountCommand::SetAvatar(image_id)) if image_id != self.avatar_id => {
                vec![AccountEvent::AccountAvatarChanged { image_id, replaced_id: self.avatar_id }]
            }
            (Some(_), AccountCommand::SetSuspended(true)) if !self.suspended => vec![AccountEvent::AccountSuspended],
            (Some(_), AccountCommand::SetSuspended(false)) if self.suspended => vec![AccountEvent::AccountReinstated],
            (Some(_), AccountCommand::Erase) => vec![AccountEvent::AccountErased],
            _ => Vec::new(),
        })
    }
}

impl Aggregate for Account {
    const TYPE: &'static str = "account";
    type Command = AccountCommand;
    type Event = AccountEvent;
    type Error = Infallible;
    handled_by_deciding!();

    fn apply(&mut self, event: AccountEvent) {
        match event {
            AccountEvent::AccountOpened { role } | AccountEvent::AccountRoleChanged { role } => self.role = Some(role),
            AccountEvent::AccountProfileChanged | AccountEvent::AccountPasswordChanged => {}
            AccountEvent::AccountAvatarChanged { image_id, .. } => self.avatar_id = image_id,
            AccountEvent::AccountSuspended => self.suspended = true,
            AccountEvent::AccountReinstated => self.suspended = false,
            AccountEvent::AccountErased => *self = Self { erased: true, ..Self::default() },
        }
    }
}
