//! The three ways to get a session, and changing a password, each within its rate limits.

use std::net::IpAddr;

use plaza_domain::{Actor, Metadata, Role, UserId};
use plaza_eventsourcing::{Committed, Context};
use uuid::Uuid;

use crate::{
    Accounts, Codes, IdentityError, NewAccount, Password, PasswordChange, Phone, Result, Sent, Session, Sessions,
    SignInLimits, Username,
};

#[derive(Clone)]
pub struct SignIn {
    pub accounts: Accounts,
    pub codes: Codes,
    pub limits: SignInLimits,
}

impl SignIn {
    pub async fn register(
        &self,
        request_id: Uuid,
        username: Username,
        password: Password,
        name: Option<&str>,
    ) -> Result<Session> {
        let account = NewAccount::new(Role::User).named(name)?.with_password(username, password).await?;
        self.open(request_id, account).await?.ok_or(IdentityError::UsernameTaken)
    }

    /// Signs in with a password. `username` is `None` if the typed text is not a valid username. That case gets the
    /// same answer as an unknown username.
    pub async fn by_password(
        &self,
        username: Option<Username>,
        password: Password,
        address: IpAddr,
    ) -> Result<Session> {
        self.limits.count_password(username.as_ref(), address).await?;
        let found = match username {
            Some(username) => self.accounts.with_username(&username).await?,
            None => None,
        };
        match (password.matches(found.as_ref().and_then(|(_, hash)| hash.clone())).await?, found) {
            (true, Some((user, Some(hash)))) => self.accounts.start_session_if(user, Some(&hash)).await,
            _ => Err(IdentityError::WrongCredentials),
        }
    }

    /// Changes the password of a signed-in user. The current password counts as a guess.
    pub async fn change_password(
        &self,
        context: Context<Metadata>,
        id: UserId,
        change: PasswordChange<'_>,
        sessions: &Sessions,
    ) -> Result<Committed<()>> {
        self.limits.count_own_password(id).await?;
        self.accounts.change_password(context, id, change, sessions).await
    }

    /// Sends a sign-in code to a phone, at the request of a client with this address.
    pub async fn send_code(&self, phone: &Phone, address: IpAddr) -> Result<Sent> {
        let is_capped = self.codes.sender.as_ref().is_some_and(|sender| sender.daily_cap.is_some());
        self.limits.count_code(phone, address, is_capped).await?;
        self.codes.send(phone).await
    }

    /// Signs in with a code that was sent by SMS. An account is created for a number that has none.
    pub async fn by_code(&self, request_id: Uuid, phone: Phone, code: &str) -> Result<Session> {
        if !self.codes.redeem(&phone, code).await? {
            return Err(IdentityError::WrongCredentials);
        }
        match self.open(request_id, NewAccount::new(Role::User).with_phone(phone.clone())).await? {
            Some(session) => Ok(session),
            None => self.accounts.start_session(self.accounts.with_phone(&phone).await?).await,
        }
    }

    async fn open(&self, request_id: Uuid, account: NewAccount) -> Result<Option<Session>> {
        let id: UserId = account.id();
        Ok(self.accounts.open(Metadata::new(Actor::User(id), request_id), vec![account]).await?.pop())
    }
}
