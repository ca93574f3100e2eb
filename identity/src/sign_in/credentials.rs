//! Changing the ways in which a person signs in: their password, their contacts and WeChat.

use plaza_domain::account::ContactKind;
use plaza_domain::{Actor, Invalid, Metadata, UserId};
use plaza_eventsourcing::{Committed, Context};
use plaza_messaging::sms::Purpose;
use uuid::Uuid;

use super::SignIn;
use crate::wechat::AppKind;
use crate::{Contact, IdentityError, Password, PasswordChange, Phone, Result};

/// What entitles someone who is signed out to set a password.
pub enum ResetProof {
    Code(Contact, String),
    /// The token of a link that the site's staff had sent.
    Link(String),
}

impl SignIn {
    /// Changes the password of a signed-in user. The current password counts as a guess.
    pub async fn change_password(
        &self,
        context: Context<Metadata>,
        id: UserId,
        change: PasswordChange<'_>,
    ) -> Result<Committed<()>> {
        self.limits.count_own_password(id).await?;
        self.sessions.changing(id, self.accounts.change_password(context, id, change)).await
    }

    /// Sets a password, and ends all of the account's sessions. It starts none, so a second factor still applies.
    pub async fn reset_password(
        &self,
        request_id: Uuid,
        proof: ResetProof,
        password: Password,
    ) -> Result<Committed<()>> {
        let user = match proof {
            ResetProof::Code(contact, code) if self.codes.redeem(&contact, &code).await? => {
                self.accounts.with_contact(&contact).await?
            }
            ResetProof::Code(..) => None,
            ResetProof::Link(token) => self.accounts.with_reset_token(&token).await?,
        };
        let user = user.ok_or(IdentityError::WrongCredentials)?;
        let context = Metadata::new(Actor::User(user.id), request_id).into();
        self.sessions.changing(user.id, self.accounts.reset_own_password(context, &user, password)).await
    }

    /// Has a reset link sent to the account's email address, or else to its phone. Returns which of them.
    pub async fn send_reset_link(&self, context: Context<Metadata>, id: UserId) -> Result<Committed<ContactKind>> {
        let user = self.accounts.get(id).await?;
        let takes_sms = |phone: &String| {
            self.codes.sender.as_ref().is_some_and(|it| it.can_send(&Phone::stored(phone), Purpose::ResetLink))
        };
        let by_mail = user.email.filter(|_| self.codes.mailer.is_some()).map(|email| (ContactKind::Email, email));
        let to = by_mail.or(user.phone.filter(takes_sms).map(|phone| (ContactKind::Phone, phone)));
        if to.is_some() {
            self.limits.count_reset_link(id).await?;
        }
        self.accounts.request_reset_link(context, id, to).await
    }

    /// Adds or changes a contact. `code` must have been sent to the new contact.
    pub async fn set_contact(
        &self,
        context: Context<Metadata>,
        id: UserId,
        contact: Contact,
        code: &str,
    ) -> Result<Committed<()>> {
        let user = self.accounts.get(id).await?;
        // A request that is repeated after its answer was lost finds its code used up.
        if user.contact(contact.kind()) != Some(contact.as_str()) && !self.codes.redeem(&contact, code).await? {
            return Err(Invalid::new("code", "is wrong or no longer valid").into());
        }
        self.sessions
            .changing(id, self.accounts.set_contact(context, &user, contact.kind(), Some(contact.as_str())))
            .await
    }

    pub async fn link_wechat(
        &self,
        context: Context<Metadata>,
        id: UserId,
        kind: AppKind,
        code: &str,
    ) -> Result<Committed<()>> {
        match self.wechat.identify(kind, code).await {
            Err(IdentityError::WrongCredentials) => {
                Err(Invalid::new("wechat_code", "is wrong or no longer valid").into())
            }
            identity => self.accounts.link_wechat(context, id, identity?).await,
        }
    }
}
