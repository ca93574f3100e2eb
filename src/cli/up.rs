//! `plaza up`: a whole site from one command.

use std::io::IsTerminal;
use std::path::Path;
use std::pin::pin;

use anyhow::{Context, Result};
use clap::Args;
use plaza_commands::started_by;
use plaza_domain::{Actor, Role, UserId};
use plaza_eventsourcing::cli::{Output, stop_signal};
use plaza_eventsourcing::lease;
use plaza_eventsourcing::postgres::Database;
use plaza_identity::{NewAccount, Password, Username};
use plaza_local::{Programs, Stack, write_private};
use plaza_secrets::random_secret;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{serve, take_over};
use crate::node::{self, Node};
use crate::settings::{NodeSettings, Settings, SmsSender};
use crate::{demo, schema};

const ACCOUNTS_FILE: &str = "accounts.json";

#[derive(Args)]
pub(super) struct Up {
    /// Load a small made-up city, once
    #[arg(long)]
    demo: bool,

    #[command(flatten)]
    node: NodeSettings,
}

/// What `up` has created in this folder. This is saved before the accounts are created, so that their passwords are
/// never lost.
#[derive(Serialize, Deserialize)]
struct Made {
    admin: Login,
    visitor: Login,
    demo_loaded: bool,
    /// Whether the site existed before this file did, as after a restore or an import. Such a site gets no demo.
    #[serde(default)]
    came_from_elsewhere: bool,
    /// Whether the admin's account still has to be created. If the account is deleted later, it is not created again.
    #[serde(default)]
    needs_admin: bool,
}

#[derive(Serialize, Deserialize)]
struct Login {
    username: String,
    password: String,
}

impl Up {
    pub async fn run(mut self, settings: &Settings, output: Output) -> Result<()> {
        self.node.payments.default_to_sandbox()?;
        self.node.sms.sms.get_or_insert(SmsSender::Log);
        if self.node.public_address().is_none() {
            self.node.mail.default_to_log();
        }
        self.node.require_safe()?;
        let mut stop = pin!(stop_signal()?);
        let programs = Programs::new(settings.servers_path.as_deref());
        let stack = tokio::select! {
            stack = Stack::start(&settings.dir, &programs) => stack?,
            () = &mut stop => return Ok(()),
        };
        schema::migrate(&stack.urls.database).await?;
        lease::clear(&Database::new(&stack.urls.database, &settings.namespace)?.pool(1)).await?;

        // This NATS server belongs to the folder, so a stream of another site must be left over from a site that was
        // replaced.
        if let Err(error) =
            take_over::on_servers(&stack.urls.database, &stack.urls.nats, &settings.namespace, None).await
        {
            tracing::warn!(error = format!("{error:#}"), "the stream was not checked");
        }

        // When Plaza runs as a service, its output goes to a log that other people may read.
        let shows_passwords = self.node.public_address().is_none() || std::io::stdout().is_terminal() || output.json;
        let node = tokio::select! {
            node = serve::start(crate::settings::Role::ALL.into(), stack.urls.clone(), self.node, settings) => node?,
            () = &mut stop => return Ok(()),
        };
        let run = async {
            let made = prepare(&node, &settings.dir, self.demo).await?;
            node.set_ready();
            if shows_passwords {
                announce(&node, &stack, &made, output).await?;
            } else {
                let accounts = settings.dir.join(ACCOUNTS_FILE);
                let text = format!(
                    "Plaza is up at {}. The admin's first password is in {}",
                    node.public_url,
                    accounts.display()
                );
                output.print(&(), text)?;
            }
            stack.keep_answering().await;
            Ok(())
        };
        let result = tokio::select! {
            result = run => result,
            () = stop => Ok(()),
        };
        node.stop().await;
        result
    }
}

async fn prepare(node: &Node, dir: &Path, with_demo: bool) -> Result<Made> {
    let path = dir.join(ACCOUNTS_FILE);
    let save = |made: &Made| anyhow::Ok(write_private(&path, &serde_json::to_vec_pretty(made)?)?);
    let mut made = if path.exists() {
        serde_json::from_slice(&std::fs::read(&path)?).with_context(|| path.display().to_string())?
    } else {
        let login = |username: &str| Login { username: username.to_owned(), password: random_secret(15) };
        let came_from_elsewhere = node.stores.log.head().await?.position > 0;
        let made = Made {
            admin: login("admin"),
            visitor: login("visitor"),
            demo_loaded: false,
            came_from_elsewhere,
            needs_admin: true,
        };
        save(&made).map(|()| made)?
    };
    if made.needs_admin {
        account(node, &made.admin, Role::Admin).await?;
        made.needs_admin = false;
        save(&made)?;
    }
    if with_demo && !made.demo_loaded && !made.came_from_elsewhere {
        let admin =
            *node.accounts.admins(1).await?.first().context("the demo needs an admin, and the site has none")?;
        let visitor = account(node, &made.visitor, Role::User).await?;
        demo::load(node, admin, visitor).await.context("the demo could not be loaded")?;
        made.demo_loaded = true;
        save(&made)?;
    }
    // A read model that cannot catch up must not keep the site from selling.
    if let Ok(caught_up) = tokio::time::timeout(std::time::Duration::from_secs(20), node.caught_up()).await {
        caught_up?;
    }
    Ok(made)
}

/// Creates the account unless it exists, and returns its id.
async fn account(node: &Node, login: &Login, role: Role) -> Result<UserId> {
    let username = Username::parse(&login.username)?;
    if let Some(user) = node.accounts.with_username(&username).await? {
        return Ok(user.id);
    }
    let account = NewAccount::new(role).with_password(username, Password::new(&login.password)?).await?;
    let opened = node.accounts.open(started_by(Actor::Operator).metadata, vec![account]).await?.pop();
    Ok(opened.with_context(|| format!("someone has just taken the username {}", login.username))?.user.id)
}

/// Returns the login if it still works. The password may have been changed, or the site may have been restored from a
/// backup with another password.
async fn if_valid<'a>(node: &Node, login: &'a Login) -> Result<Option<&'a Login>> {
    let Some(user) = node.accounts.with_username(&Username::parse(&login.username)?).await? else {
        return Ok(None);
    };
    Ok(Password::attempt(&login.password).matches(user.password_hash).await?.then_some(login))
}

async fn announce(node: &Node, stack: &Stack, made: &Made, output: Output) -> Result<()> {
    let url = node::local_url(node.address);
    let admin = if_valid(node, &made.admin).await?;
    let visitor = if_valid(node, &made.visitor).await?;
    let sign_in = |who: &str, login: &Login| {
        format!("Sign in as {who}: {}, with the password {}\n", login.username, login.password)
    };
    let mut text = format!("\nPlaza is up. Open {url}\n\n");
    let elsewhere = "The admin has a password of their own. If it is lost, run `plaza users reset-password admin`.\n";
    text += &admin.map_or(elsewhere.to_owned(), |admin| sign_in("the admin", admin));
    text.extend(visitor.map(|visitor| sign_in("the demo visitor", visitor)));
    text += &format!("\nBuy something, and as the admin watch it in the log at {url}/admin\n");
    text += &format!("The API is described at {url}/docs. Its tokens go in \"Authorization: Bearer TOKEN\".\n");
    text.extend(admin.map(|admin| format!("  curl {url}/v1/auth/sessions -d '{}'\n", json!(admin))));
    text += "\n";
    if let Some(folder) = stack.system_folder() {
        text +=
            &format!("The servers' user cannot reach this stack's folder, so their data is in {}\n", folder.display());
    }
    text += "Ctrl-C stops everything.";
    let result = json!({"url": url, "admin": admin, "visitor": visitor, "system_folder": stack.system_folder()});
    output.print(&result, text)
}
