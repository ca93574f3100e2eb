//! The three ways to get a session.

use plaza_domain::{Actor, Metadata, Role, UserId};
use uuid::Uuid;

use crate::{Accounts, Codes, IdentityError, NewAccount, Password, Phone, Result, Token, User, Username};

pub struct Session {
    pub token: Token,
    pub user: User,
}

#[derive(Clone)]
pub struct SignIn {
    pub accounts: Accounts,
    pub codes: Codes,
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
    pub async fn by_password(&self, username: Option<Username>, password: Password) -> Result<Session> {
        let found = match username {
            Some(username) => self.accounts.with_username(&username).await?,
            None => None,
        };
        match (password.matches(found.as_ref().and_then(|(_, hash)| hash.clone())).await?, found) {
            (true, Some((user, Some(hash)))) => self.accounts.start_session_if(user, Some(&hash)).await,
            _ => Err(IdentityError::WrongCredentials),
        }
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
