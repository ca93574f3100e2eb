//! Opening accounts.

use std::collections::HashSet;

use plaza_domain::account::{Account, AccountCommand};
use plaza_domain::text::optional_line;
use plaza_domain::time::Time;
use plaza_domain::{Invalid, Metadata, Role, UserId};
use plaza_eventsourcing::{CommandError, Error, Timed};
use serde::Serialize;
use uuid::Uuid;

use super::{Accounts, UnitOfWork, User, wechat};
use crate::username::skeleton;
use crate::wechat::Identity;
use crate::{Password, Phone, Result, Session, Token, Username, sessions};

const MAX_NAME_CHARS: usize = 100;
/// An attempt fails only if someone else takes one of the phone numbers or usernames at the same moment.
const TRIES: usize = 5;
const SKELETONS_AT_ONCE: i64 = 2000;

pub struct NewAccount {
    id: UserId,
    role: Role,
    name: Option<String>,
    phone: Option<Phone>,
    login: Option<(Username, String)>,
    wechat: Option<Identity>,
}

impl NewAccount {
    /// Returns an account without a phone or a password. It can be used only with the token that it gets when it is
    /// opened.
    pub fn new(role: Role) -> Self {
        Self { id: UserId(Uuid::now_v7()), role, name: None, phone: None, login: None, wechat: None }
    }

    pub fn id(&self) -> UserId {
        self.id
    }

    pub fn named(self, typed: Option<&str>) -> Result<Self, Invalid> {
        Ok(Self { name: User::parse_name(typed)?, ..self })
    }

    pub fn with_phone(self, phone: Phone) -> Self {
        Self { phone: Some(phone), ..self }
    }

    pub(crate) fn with_wechat(self, identity: Identity) -> Self {
        Self { wechat: Some(identity), ..self }
    }

    pub async fn with_password(self, username: Username, password: Password) -> Result<Self> {
        Ok(Self { login: Some((username, password.hash().await?)), ..self })
    }
}

/// The argument of `open.sql`.
#[derive(Serialize)]
struct NewRow {
    id: UserId,
    role: Role,
    phone: Option<String>,
    username: Option<String>,
    username_skeleton: Option<String>,
    password_hash: Option<String>,
    name: Option<String>,
    created_at: Time,
    token_hash: String,
    expires_at: Time,
}

impl NewAccount {
    fn phone(&self) -> Option<&str> {
        self.phone.as_ref().map(Phone::as_str)
    }

    fn username(&self) -> Option<&str> {
        self.login.as_ref().map(|(username, _)| username.as_str())
    }

    fn row_and_session(&self, now: Time) -> (NewRow, Session) {
        let token = Token::random();
        let user = User {
            id: self.id,
            role: self.role,
            name: self.name.clone(),
            language: None,
            username: self.username().map(str::to_owned),
            phone: self.phone().map(str::to_owned),
            avatar_id: None,
            suspended: false,
            created_at: now,
            email: None,
            mail_topics: Vec::new(),
            password_hash: self.login.as_ref().map(|(_, hash)| hash.clone()),
            has_wechat: self.wechat.is_some(),
            has_totp: false,
            recovery_codes_left: 0,
            accepted: Default::default(),
            credentials_version: 0,
        };
        let row = NewRow {
            id: self.id,
            role: self.role,
            phone: user.phone.clone(),
            username: user.username.clone(),
            username_skeleton: self.username().map(skeleton),
            password_hash: user.password_hash.clone(),
            name: user.name.clone(),
            created_at: now,
            token_hash: sessions::hash_in_hex(token.as_str().as_bytes()),
            expires_at: now + sessions::IDLE_LIMIT,
        };
        (row, Session { token, user })
    }
}

impl Accounts {
    /// The most accounts that one call to [`Self::open`] takes.
    pub const MAX_AT_ONCE: usize = 2000;

    /// Opens each account, with a session, unless its phone or its WeChat identity is taken, or its username looks like another.
    pub async fn open(&self, metadata: Metadata, accounts: Vec<NewAccount>) -> Result<Vec<Session>> {
        for _ in 0..TRIES {
            let free = self.not_taken(&accounts).await?;
            if free.is_empty() {
                return Ok(Vec::new());
            }
            let now = self.clock.now();
            let (rows, sessions): (Vec<_>, Vec<_>) = free.iter().map(|account| account.row_and_session(now)).unzip();
            let identities = Vec::from_iter(free.iter().filter_map(|it| Some(wechat::row(it.id, it.wechat.as_ref()?))));
            let unit = move |work: &mut UnitOfWork<'_>| {
                for row in &rows {
                    work.create::<Account>(row.id, AccountCommand::Open(row.role))?;
                }
                work.require_write(include_str!("open.sql"), &rows)?;
                identities.iter().try_for_each(|identity| work.require_write(wechat::LINK, identity))
            };
            match self.engine.run(metadata.into(), unit).await {
                Ok(_) => return Ok(sessions),
                Err(CommandError::NotWritten) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(Error::Busy.into())
    }

    /// Returns the accounts whose phone and username are free: no stored account has them, and no earlier account in
    /// the list.
    async fn not_taken<'a>(&self, accounts: &'a [NewAccount]) -> Result<Vec<&'a NewAccount>> {
        let phones = Vec::from_iter(accounts.iter().filter_map(NewAccount::phone));
        let skeletons = Vec::from_iter(accounts.iter().filter_map(NewAccount::username).map(skeleton));
        if !skeletons.is_empty() {
            self.add_missing_skeletons().await?;
        }
        let mut existing: Vec<(Option<String>, Option<String>)> = Vec::new();
        if !phones.is_empty() || !skeletons.is_empty() {
            let select = "SELECT phone, username_skeleton FROM accounts
                          WHERE phone = ANY ($1) OR username IS NOT NULL AND username_skeleton = ANY ($2)";
            existing = sqlx::query_as(select).bind(phones).bind(skeletons).fetch_all(&self.pool).timed().await?;
        }
        let mut phones: HashSet<&str> = existing.iter().filter_map(|(phone, _)| phone.as_deref()).collect();
        let mut skeletons: HashSet<String> = existing.iter().filter_map(|(_, skeleton)| skeleton.clone()).collect();
        let mut free = Vec::new();
        for account in accounts {
            if let Some(identity) = &account.wechat
                && self.with_wechat(identity).await?.is_some()
            {
                continue;
            }
            if account.phone().is_none_or(|phone| phones.insert(phone))
                && account.username().is_none_or(|username| skeletons.insert(skeleton(username)))
            {
                free.push(account);
            }
        }
        Ok(free)
    }

    /// Computes the skeletons of the accounts that the first release opened, or that came from one of its backups.
    async fn add_missing_skeletons(&self) -> Result<()> {
        let select =
            "SELECT id, username FROM accounts WHERE username IS NOT NULL AND username_skeleton IS NULL LIMIT $1";
        // Locking in the order of the ids keeps two sign-ups from a deadlock.
        let update = "UPDATE accounts SET username_skeleton = new.skeleton
                      FROM unnest($1::uuid[], $2::text[]) AS new (id, skeleton)
                      JOIN (SELECT id FROM accounts WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE) locked USING (id)
                      WHERE accounts.id = new.id";
        loop {
            let missing = sqlx::query_as::<_, (Uuid, String)>(select).bind(SKELETONS_AT_ONCE);
            let missing = missing.fetch_all(&self.pool).timed().await?;
            if missing.is_empty() {
                return Ok(());
            }
            let (ids, skeletons): (Vec<_>, Vec<_>) = missing.iter().map(|(id, name)| (*id, skeleton(name))).unzip();
            sqlx::query(update).bind(ids).bind(skeletons).execute(&self.pool).timed().await?;
        }
    }
}

impl User {
    /// Tidies a name that others see.
    pub fn parse_name(typed: Option<&str>) -> Result<Option<String>, Invalid> {
        optional_line("name", typed, MAX_NAME_CHARS)
    }
}
