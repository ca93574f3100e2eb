//! The events that give each change to an account a position. They commit in the same transaction as its row.

use std::sync::Arc;

use cqrs_es::{Aggregate, DomainEvent};
use plaza_domain::account::{Account, AccountCommand};
use plaza_domain::{Cause, Decide, UserId};
use plaza_infra::log::streams::{self, StreamId};
use plaza_infra::log::{Append, NewEvent};
use plaza_infra::postgres::Transaction;
use plaza_infra::{Error, Result};

pub(super) struct History {
    metadata: Arc<str>,
    pub append: Append,
}

impl History {
    pub fn new(cause: Cause) -> Self {
        Self { metadata: cause.metadata().into(), append: Append::default() }
    }

    pub fn open(&mut self, id: UserId, command: AccountCommand) -> Result<()> {
        self.add(id, 0, &Account::default(), command)
    }

    /// The caller holds the lock on the account's row, which keeps the stream's end where it is.
    pub async fn change(
        &mut self,
        transaction: &mut Transaction,
        id: UserId,
        account: &Account,
        command: AccountCommand,
    ) -> Result<()> {
        let end = streams::end(transaction.connection(), stream(id)).await?;
        self.add(id, end.sequence, account, command)
    }

    /// Commits the transaction, and gives the position of the last event. `None` if a receipt's key was in use.
    pub async fn commit(self, mut transaction: Transaction) -> Result<Option<i64>> {
        let Some(base) = self.append.execute(transaction.connection()).await? else {
            return transaction.rollback().await.map(|()| None);
        };
        transaction.commit().await?;
        Ok(Some(base + self.append.events.len() as i64))
    }

    fn add(&mut self, id: UserId, last_sequence: i64, account: &Account, command: AccountCommand) -> Result<()> {
        let Ok(events) = account.decide(command);
        for (sequence, event) in (last_sequence + 1..).zip(events) {
            let kind = (event.event_type(), event.event_version());
            let event = NewEvent::new(stream(id), sequence, kind, &event, self.metadata.clone());
            self.append.events.push(event.map_err(|error| Error::Unusable(error.to_string()))?);
        }
        Ok(())
    }
}

fn stream(id: UserId) -> StreamId {
    StreamId { aggregate_type: Account::TYPE, id: id.0 }
}
