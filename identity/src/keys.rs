//! Reads the keys that commands encrypt with. Keys that are requested at the same time are read in one query. No key is
//! cached.

use std::collections::HashMap;

use plaza_domain::UserId;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Error, Timed};
use tokio::sync::{mpsc, oneshot};

use crate::{IdentityError, Key, Result};

const QUEUE: usize = 16_384;
const AT_ONCE: usize = 1024;

type Wanted = (UserId, oneshot::Sender<Result<Key>>);

#[derive(Clone)]
pub struct Keys(mpsc::Sender<Wanted>);

impl Keys {
    pub fn start(pool: Pool) -> Self {
        let (wanted, queue) = mpsc::channel(QUEUE);
        tokio::spawn(serve(pool, queue));
        Self(wanted)
    }

    pub async fn of(&self, user: UserId) -> Result<Key> {
        let (answer, answered) = oneshot::channel();
        self.0.try_send((user, answer)).map_err(|_| Error::Busy)?;
        async { answered.await.map_err(|_| Error::Busy) }.timed().await?
    }
}

async fn serve(pool: Pool, mut queue: mpsc::Receiver<Wanted>) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, AT_ONCE).await > 0 {
        let ids = Vec::from_iter(batch.iter().map(|(user, _)| user.0));
        let select = sqlx::query_as::<_, Key>("SELECT id, key FROM accounts WHERE id = ANY ($1)").bind(ids);
        let keys = select.fetch_all(&pool).timed().await;
        let keys = keys.map(|keys| HashMap::<_, _>::from_iter(keys.into_iter().map(|key| (key.id, key))));
        for (user, answer) in batch.drain(..) {
            let _ = answer.send(match &keys {
                Ok(keys) => keys.get(&user).cloned().ok_or(IdentityError::NotFound),
                Err(error) => Err(error.duplicate().into()),
            });
        }
    }
}
