//! `plaza users`.

use std::io::BufRead;

use anyhow::{Context as _, Result, bail};
use clap::{Subcommand, value_parser};
use plaza_commands::started_by;
use plaza_domain::{Actor, Role, UserId};
use plaza_eventsourcing::cli::{Output, progress_bar};
use plaza_identity::{Accounts, Contact, Email, NewAccount, Password, Phone, Session, User, Username};
use plaza_secrets::random_secret;
use serde_json::json;

use super::writer::Writer;
use crate::settings::Settings;

#[derive(Subcommand)]
pub(super) enum Users {
    /// Open accounts, and print an id and a token for each
    Create {
        /// user, admin, finance, support or moderator [default: user]
        #[arg(long, value_parser = role)]
        role: Option<Role>,

        /// The number that signs in to it. If that has an account, it gets a new token, and the role if one is given
        #[arg(long)]
        phone: Option<String>,

        /// How many
        #[arg(long, default_value = "1", value_parser = value_parser!(u32).range(1..=100_000_000), value_name = "N")]
        count: u32,
    },
    /// Give an account a new password, which is printed, and end its sessions
    ResetPassword {
        /// Its username, phone number, email address or id
        user: String,
        /// Read the new password from the first line of standard input, instead of making one up
        #[arg(long)]
        password_stdin: bool,
    },
    /// Sign an account out everywhere
    #[group(required = true, multiple = false)]
    EndSessions {
        /// Its username, phone number, email address or id
        user: Option<String>,
        /// Sign everyone out
        #[arg(long)]
        all: bool,
    },
    /// Switch off an account's second factor, as when the only admin has lost their app and their recovery codes
    ResetTotp {
        /// Its username, phone number, email address or id
        user: String,
    },
    /// Lift an account's suspension, as when no other admin is left to do so
    Reinstate {
        /// Its username, phone number, email address or id
        user: String,
    },
}

fn role(typed: &str) -> Result<Role, &'static str> {
    typed.trim().parse().map_err(|_| "must be user, admin, finance, support or moderator")
}

impl Users {
    /// Tells whether the command changes existing accounts, and so is useful on a site that is stopped.
    pub fn changes_one(&self) -> bool {
        !matches!(self, Self::Create { .. })
    }

    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let accounts = Writer::open(settings).await?.accounts;
        let context = started_by(Actor::Operator);
        match self {
            Self::Create { phone: Some(_), count: count @ 2.., .. } => {
                bail!("--phone is for one account, so it cannot go with --count {count}")
            }
            Self::Create { phone: Some(typed), role, .. } => {
                print(output, with_phone(&accounts, Phone::parse(typed, settings.phone_region).await?, role).await?)
            }
            Self::Create { role, count, .. } => many(&accounts, role.unwrap_or_default(), count as usize, output).await,
            Self::ResetPassword { user, password_stdin } => {
                let user = find(&accounts, &user, settings).await?;
                let username = user.username.or(user.phone).or(user.email);
                let username = username.context("this account has no username, phone or email to sign in with")?;
                let password = if password_stdin { first_line()? } else { random_secret(15) };
                accounts.reset_password(context, user.id, Password::new(&password)?).await?;
                let shown = (!password_stdin).then_some(password);
                let which = shown.as_ref().map_or("its new password".to_owned(), |it| format!("the password {it}"));
                let result = json!({"id": user.id, "username": username, "password": shown});
                output
                    .print(&result, format_args!("All sessions of {username} have ended. It now signs in with {which}"))
            }
            Self::EndSessions { user, .. } => {
                let id = match user {
                    Some(typed) => Some(find(&accounts, &typed, settings).await?.id),
                    None => None,
                };
                let ended = accounts.end_sessions(id).await?;
                output.print(&json!({ "ended": ended }), format_args!("Ended {ended} sessions."))
            }
            Self::ResetTotp { user } => {
                let id = find(&accounts, &user, settings).await?.id;
                accounts.remove_totp(context, id).await?;
                output.print(&json!({ "id": id }), format_args!("The account {id} has no second factor now."))
            }
            Self::Reinstate { user } => {
                let id = find(&accounts, &user, settings).await?.id;
                accounts.set_suspended(context, id, false).await?;
                output.print(&json!({ "id": id }), format_args!("The account {id} is in good standing now."))
            }
        }
    }
}

fn first_line() -> Result<String> {
    let line = std::io::stdin().lock().lines().next().context("standard input is empty, and has no password")?;
    line.context("the password cannot be read")
}

/// Finds an account by its id, its username, its phone number or its email address. Anyone may choose a username that looks like someone
/// else's number, so a text that matches two accounts is refused.
async fn find(accounts: &Accounts, typed: &str, settings: &Settings) -> Result<User> {
    if let Ok(id) = typed.trim().parse()
        && let Some(user) = accounts.find(UserId(id)).await?
    {
        return Ok(user);
    }
    let mut found = Vec::new();
    if let Ok(username) = Username::parse(typed) {
        found.extend(accounts.with_username(&username).await?);
    }
    let phone = Phone::parse(typed.to_owned(), settings.phone_region).await.map(Contact::Phone);
    if let Ok(contact) = phone.or_else(|_| Email::parse(typed).map(Contact::Email)) {
        found.extend(accounts.with_contact(&contact).await?);
    }
    found.dedup_by_key(|user| user.id);
    match &found[..] {
        [user] => Ok(user.clone()),
        [named, phoned] => {
            bail!("{typed} is the username of {} and the number of {}; give the id", named.id, phoned.id)
        }
        _ => bail!("no account has the username, number or id {typed}"),
    }
}

async fn with_phone(accounts: &Accounts, phone: Phone, role: Option<Role>) -> Result<Session> {
    let context = started_by(Actor::Operator);
    let account = NewAccount::new(role.unwrap_or_default());
    if let Some(session) = accounts.open(context.metadata, vec![account.with_phone(phone.clone())]).await?.pop() {
        return Ok(session);
    }
    let mut user = accounts.with_contact(&Contact::Phone(phone)).await?.context("the account has just been deleted")?;
    if let Some(role) = role {
        accounts.set_role(context, user.id, role).await?;
        user.role = role;
    }
    Ok(accounts.start_session(user).await?)
}

async fn many(accounts: &Accounts, role: Role, count: usize, output: Output) -> Result<()> {
    let context = started_by(Actor::Operator);
    let progress = progress_bar("Accounts", count as u64);
    for done in (0..count).step_by(Accounts::MAX_AT_ONCE) {
        let batch = (done..count).take(Accounts::MAX_AT_ONCE).map(|_| NewAccount::new(role)).collect();
        let sessions = accounts.open(context.metadata, batch).await?;
        progress.inc(sessions.len() as u64);
        progress.suspend(|| sessions.into_iter().try_for_each(|session| print(output, session)))?;
    }
    progress.finish_and_clear();
    Ok(())
}

fn print(output: Output, session: Session) -> Result<()> {
    let id = session.user.id;
    let token = session.token.as_str();
    output.print(&json!({ "id": id, "token": token }), format_args!("id {id}  token {token}"))
}
