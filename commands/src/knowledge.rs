//! Giving the guide documents, and taking them away.

use plaza_domain::KnowledgeId;
use plaza_domain::knowledge::{Document, Knowledge, KnowledgeCommand};
use uuid::Uuid;

use crate::engine::Work;
use crate::{CommandResult, Context, Engine};

#[derive(Clone)]
pub struct KnowledgeBase {
    pub(crate) engine: Engine,
}

impl KnowledgeBase {
    pub async fn add(&self, context: Context, document: Document) -> CommandResult<KnowledgeId> {
        let (id, add) = (KnowledgeId(Uuid::now_v7()), KnowledgeCommand::Add(document));
        self.engine
            .run(context, move |work: &mut Work<'_>| work.create::<Knowledge>(id, add.clone()).map(|()| id))
            .await
    }

    /// Doing so again changes nothing.
    pub async fn remove(&self, context: Context, id: KnowledgeId) -> CommandResult<()> {
        let unit = move |work: &mut Work<'_>| work.execute::<Knowledge>(id, KnowledgeCommand::Remove).map(drop);
        self.engine.run(context, unit).await
    }
}
