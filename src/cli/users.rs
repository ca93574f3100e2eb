//! `plaza users`.

use anyhow::{Result, bail};
use clap::{Subcommand, value_parser};
use plaza_commands::Context;
use plaza_domain::{Actor, Role};
use plaza_identity::{Accounts, NewAccount, Phone, Session};
use plaza_infra::postgres;
use serde_json::json;

use super::output::{Output, progress_bar};
use crate::settings::Settings;

#[derive(Subcommand)]
pub(super) enum Users {
    /// Open accounts, and print an id and a token for each
    Create {
        /// user or admin [default: user]
        #[arg(long, value_parser = role)]
        role: Option<Role>,

        /// The number that signs in to it. If that has an account, it gets a new token, and the role if one is given
        #[arg(long)]
        phone: Option<String>,

        /// How many
        #[arg(long, default_value = "1", value_parser = value_parser!(u32).range(1..=100_000_000), value_name = "N")]
        count: u32,
    },
}

fn role(typed: &str) -> Result<Role, &'static str> {
    typed.trim().parse().map_err(|_| "must be user or admin")
}

impl Users {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let Self::Create { role, phone, count } = self;
        let url = super::migrated_database_url(settings).await?;
        let accounts =
            Accounts { pool: postgres::pool(&url, 1)?, clock: Default::default(), nudge: Default::default() };
        match phone {
            Some(_) if count > 1 => bail!("--phone is for one account, so it cannot go with --count {count}"),
            Some(typed) => {
                print(output, with_phone(&accounts, Phone::parse(typed, settings.phone_region).await?, role).await?)
            }
            None => many(&accounts, role.unwrap_or_default(), count as usize, output).await,
        }
    }
}

async fn with_phone(accounts: &Accounts, phone: Phone, role: Option<Role>) -> Result<Session> {
    let (cause, account) = (Context::of(Actor::Operator).cause, NewAccount::new(role.unwrap_or_default()));
    if let Some(session) = accounts.open(cause, vec![account.with_phone(phone.clone())]).await?.pop() {
        return Ok(session);
    }
    let mut user = accounts.with_phone(&phone).await?;
    if let Some(role) = role {
        user = accounts.set_role(cause, user.id, role).await?;
    }
    Ok(accounts.start_session(user).await?)
}

async fn many(accounts: &Accounts, role: Role, count: usize, output: Output) -> Result<()> {
    let (cause, progress) = (Context::of(Actor::Operator).cause, progress_bar("Accounts", count as u64));
    for done in (0..count).step_by(Accounts::MAX_AT_ONCE) {
        let batch = (done..count).take(Accounts::MAX_AT_ONCE).map(|_| NewAccount::new(role)).collect();
        let sessions = accounts.open(cause, batch).await?;
        progress.inc(sessions.len() as u64);
        progress.suspend(|| sessions.into_iter().try_for_each(|session| print(output, session)))?;
    }
    progress.finish_and_clear();
    Ok(())
}

fn print(output: Output, session: Session) -> Result<()> {
    let (id, token) = (session.user.id, session.token.as_str());
    output.print(&json!({ "id": id, "token": token }), format_args!("id {id}  token {token}"))
}
