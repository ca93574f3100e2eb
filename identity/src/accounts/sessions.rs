//! Starting and ending an account's sessions.

use plaza_domain::UserId;
use plaza_eventsourcing::postgres::Transaction;
use plaza_eventsourcing::{Result, Timed};

use super::{Accounts, User};
use crate::IdentityError;
use crate::sessions::{IDLE_LIMIT, Token, TokenHash, end_all_of};

pub struct Session {
    pub token: Token,
    pub user: User,
}

impl Accounts {
    pub async fn start_session(&self, user: User) -> crate::Result<Session> {
        self.start_session_if(user, None).await
    }

    /// Starts a session. If `password_hash` is given, the session starts only if the account's password still has that
    /// hash.
    pub(crate) async fn start_session_if(&self, user: User, password_hash: Option<&str>) -> crate::Result<Session> {
        let token = Token::random();
        let insert = sqlx::query(
            "INSERT INTO sessions SELECT $1, id, $3 FROM accounts
             WHERE id = $2 AND ($4::text IS NULL OR password_hash = $4) FOR SHARE",
        );
        let insert = insert.bind(TokenHash::of(token.as_str().as_bytes()).0).bind(user.id.0);
        let insert = insert.bind(self.clock.now() + IDLE_LIMIT).bind(password_hash);
        match insert.execute(&self.pool).timed().await?.rows_affected() {
            // The account was deleted, or its password was changed, in the meantime.
            0 => Err(IdentityError::WrongCredentials),
            _ => Ok(Session { token, user }),
        }
    }

    /// Ends the sessions of one account, or of all, and counts them. Every node refuses them within a second.
    pub async fn end_sessions(&self, of: Option<UserId>) -> Result<usize> {
        let mut transaction = Transaction::long(&self.pool).await?;
        let ended = end_all_of(transaction.connection(), of, None).await?;
        transaction.commit().await?;
        Ok(ended.len())
    }
}
