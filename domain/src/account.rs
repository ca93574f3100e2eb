//! The events of an account. Personal data is stored outside the log, where it can be erased.

use std::convert::Infallible;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::site::Versions;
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
    ChangeContact { contact: ContactKind, replaced: bool },
    SetWechat(bool),
    SetTotp(bool),
    AcceptPolicies(Versions),
    SendResetLink,
    EndSessions,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ContactKind {
    Phone,
    Email,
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
    /// Its phone number or email address was set or removed. If `replaced`, it had another before.
    AccountContactChanged { contact: ContactKind, replaced: bool },
    /// Signing in with WeChat was switched on or off.
    AccountWechatChanged { linked: bool },
    /// Its second factor was switched on or off, or its recovery codes were replaced.
    AccountTotpChanged { enabled: bool },
    /// Its owner accepted these versions of the site's terms and privacy policy.
    AccountPoliciesAccepted(Versions),
    /// The site's staff had a link sent to its owner, with which the owner can set a password.
    AccountResetLinkRequested,
    /// The site's staff signed its owner out everywhere.
    AccountSessionsEnded,
}

domain_event!(AccountEvent);

impl Account {
    pub fn is_open(&self) -> bool {
        self.role.is_some()
    }

    /// Returns the account's role, even if a suspension has put the role on hold.
    pub fn role(&self) -> Role {
        self.role.unwrap_or_default()
    }

    pub fn is_acting_admin(&self) -> bool {
        self.role == Some(Role::Admin) && !self.suspended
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
            (Some(_), AccountCommand::ChangeContact { contact, replaced }) => {
                vec![AccountEvent::AccountContactChanged { contact, replaced }]
            }
            (Some(_), AccountCommand::SetWechat(linked)) => vec![AccountEvent::AccountWechatChanged { linked }],
            (Some(_), AccountCommand::SetTotp(enabled)) => vec![AccountEvent::AccountTotpChanged { enabled }],
            (Some(_), AccountCommand::AcceptPolicies(versions)) => {
                vec![AccountEvent::AccountPoliciesAccepted(versions)]
            }
            (Some(_), AccountCommand::SendResetLink) => vec![AccountEvent::AccountResetLinkRequested],
            (Some(_), AccountCommand::EndSessions) => vec![AccountEvent::AccountSessionsEnded],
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
            AccountEvent::AccountProfileChanged
            | AccountEvent::AccountPasswordChanged
            | AccountEvent::AccountContactChanged { .. }
            | AccountEvent::AccountWechatChanged { .. }
            | AccountEvent::AccountTotpChanged { .. }
            | AccountEvent::AccountPoliciesAccepted(_)
            | AccountEvent::AccountResetLinkRequested
            | AccountEvent::AccountSessionsEnded => {}
            AccountEvent::AccountAvatarChanged { image_id, .. } => self.avatar_id = image_id,
            AccountEvent::AccountSuspended => self.suspended = true,
            AccountEvent::AccountReinstated => self.suspended = false,
            AccountEvent::AccountErased => *self = Self { erased: true, ..Self::default() },
        }
    }
}
