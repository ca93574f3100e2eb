//! The ways to get a session, each within its rate limits.

mod credentials;
mod second_step;

use std::net::IpAddr;
use std::sync::Arc;

use plaza_domain::{Actor, Metadata, Role};
use uuid::Uuid;

pub use credentials::ResetProof;

use crate::wechat::{AppKind, Wechat};
use crate::{
    Accounts, Codes, Contact, IdentityError, NewAccount, Password, Phone, Result, Sent, Session, Sessions,
    SignInLimits, User, Username,
};

#[derive(Clone)]
pub struct SignIn {
    pub accounts: Accounts,
    pub sessions: Sessions,
    pub codes: Codes,
    pub wechat: Arc<Wechat>,
    pub limits: SignInLimits,
}

/// What a person typed to name their account. A username may look like a phone number or an email address, so one text
/// can be both. A text that is neither gets the same answer as an unknown name.
pub struct Login {
    pub username: Option<Username>,
    pub contact: Option<Contact>,
}

/// The first step of signing in.
pub enum Proof {
    Password(Login, Password),
    /// A code that was sent by SMS. A number that has no account gets one.
    Code(Phone, String),
    /// A code from WeChat. A person who has no account gets one.
    Wechat(AppKind, String),
    /// What an earlier attempt got in place of a session, because the account has a second factor.
    Ticket(String),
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

    /// Signs in. Every kind of proof ends in the check of the second factor, unless it has opened a new account.
    pub async fn sign_in(
        &self,
        request_id: Uuid,
        proof: Proof,
        totp: Option<&str>,
        address: IpAddr,
    ) -> Result<Session> {
        let mut until = (self.accounts.clock.now() + second_step::TICKET_VALID_FOR).timestamp();
        let user = match proof {
            Proof::Password(login, password) => self.by_password(login, password, address).await?,
            Proof::Ticket(ticket) => {
                // A ticket cannot be traded for one that lasts longer.
                let user;
                (user, until) = self.by_ticket(&ticket).await?;
                user
            }
            Proof::Code(phone, code) => {
                let contact = Contact::Phone(phone.clone());
                if !self.codes.redeem(&contact, &code).await? {
                    return Err(IdentityError::WrongCredentials);
                }
                match self.open(request_id, NewAccount::new(Role::User).with_phone(phone)).await? {
                    Some(session) => return Ok(session),
                    None => self.accounts.with_contact(&contact).await?.ok_or(IdentityError::WrongCredentials)?,
                }
            }
            Proof::Wechat(kind, code) => {
                let identity = self.wechat.identify(kind, &code).await?;
                match self.open(request_id, NewAccount::new(Role::User).with_wechat(identity.clone())).await? {
                    Some(session) => return Ok(session),
                    None => self.accounts.recognise(&identity).await?.ok_or(IdentityError::WrongCredentials)?,
                }
            }
        };
        self.require_second_factor(&user, totp, until).await?;
        self.accounts.start_session(user).await
    }

    /// Sends a code to a phone or an email address, at the request of a client with this address.
    pub async fn send_code(&self, contact: &Contact, address: IpAddr) -> Result<Sent> {
        match contact {
            Contact::Phone(phone) => {
                let is_capped = self.codes.sender.as_ref().is_some_and(|sender| sender.daily_cap.is_some());
                self.limits.count_code(contact, address, is_capped).await?;
                self.codes.send(phone).await
            }
            Contact::Email(email) => {
                self.limits.count_code(contact, address, true).await?;
                self.codes.mail(email).await
            }
        }
    }

    /// How many hashes are computed depends only on what was typed, so the time taken does not reveal an account.
    async fn by_password(
        &self,
        Login { username, contact }: Login,
        password: Password,
        address: IpAddr,
    ) -> Result<User> {
        // All spellings of one phone number share one limit.
        let name = contact.as_ref().map(Contact::as_str).or(username.as_ref().map(Username::as_str));
        self.limits.count_password(name.unwrap_or_default(), address).await?;
        let mut candidates = Vec::new();
        if let Some(username) = &username {
            candidates.push(self.accounts.with_username(username).await?);
        }
        if let Some(contact) = &contact {
            candidates.push(self.accounts.with_contact(contact).await?);
        }
        for user in candidates {
            let hash = user.as_ref().and_then(|user| user.password_hash.clone());
            if let (true, Some(user)) = (password.clone().matches(hash).await?, user) {
                return Ok(user);
            }
        }
        Err(IdentityError::WrongCredentials)
    }

    async fn open(&self, request_id: Uuid, account: NewAccount) -> Result<Option<Session>> {
        let metadata = Metadata::new(Actor::User(account.id()), request_id);
        Ok(self.accounts.open(metadata, vec![account]).await?.pop())
    }
}
