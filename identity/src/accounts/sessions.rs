//! Starting and ending an account's sessions.

use plaza_domain::UserId;
use plaza_domain::account::AccountCommand;
use plaza_eventsourcing::postgres::Transaction;
use plaza_eventsourcing::{Committed, Result, Timed};

use super::{Accounts, Context, UnitOfWork, User, authority, changes};
use crate::IdentityError;
use crate::sessions::{END_ALL, IDLE_LIMIT, Token, TokenHash, end_all_of};

pub struct Session {
    pub token: Token,
    pub user: User,
}

impl Accounts {
    /// Starts a session, unless a way to sign in has changed since `user` was read.
    pub async fn start_session(&self, user: User) -> crate::Result<Session> {
        let token = Token::random();
        let now = self.clock.now();
        let insert = sqlx::query(
            "INSERT INTO sessions SELECT $1, id, $3, $4 FROM accounts WHERE id = $2 AND credentials_version = $5 FOR SHARE",
        );
        let insert = insert.bind(TokenHash::of(token.as_str().as_bytes()).0).bind(user.id.0);
        let insert = insert.bind(now + IDLE_LIMIT).bind(now).bind(user.credentials_version);
        match insert.execute(&self.pool).timed().await?.rows_affected() {
            0 => Err(IdentityError::WrongCredentials),
            _ => Ok(Session { token, user }),
        }
    }

    /// Signs someone out everywhere, on behalf of the site's staff.
    pub async fn sign_out_everywhere(&self, context: Context, id: UserId) -> crate::Result<Committed<()>> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            authority::require_over(work, context, id)?;
            changes::execute(work, id, AccountCommand::EndSessions)?;
            work.write(END_ALL, &serde_json::json!({ "id": id }))
        };
        Ok(self.engine.run(context, unit).await?)
    }

    /// Ends the sessions of one account, or of all, and counts them. Every node refuses them within a second.
    pub async fn end_sessions(&self, of: Option<UserId>) -> Result<usize> {
        let mut transaction = Transaction::long(&self.pool).await?;
        let ended = end_all_of(transaction.connection(), of, None).await?;
        transaction.commit().await?;
        Ok(ended.len())
    }
}
