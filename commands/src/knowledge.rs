//! Adding and removing the documents that the guide answers from.

use plaza_domain::KnowledgeId;
use plaza_domain::knowledge::{Document, HelpPage, Knowledge, KnowledgeCommand};
use uuid::Uuid;

use crate::{CommandResult, Context, Engine, UnitOfWork, UseCases};

#[derive(Clone)]
pub struct KnowledgeBase {
    pub(crate) engine: Engine,
}

impl UseCases {
    pub fn knowledge(&self) -> &KnowledgeBase {
        self.shared(|with| KnowledgeBase { engine: with.engine.clone() })
    }
}

impl KnowledgeBase {
    pub async fn add(&self, context: Context, document: Document) -> CommandResult<KnowledgeId> {
        let id = KnowledgeId(Uuid::now_v7());
        let add = KnowledgeCommand::Add(document);
        self.engine
            .run(context, move |work: &mut UnitOfWork<'_>| work.create::<Knowledge>(id, add.clone()).map(|()| id))
            .await
    }

    /// Removes a document, or hides a built-in help page. Removing it again changes nothing.
    pub async fn remove(&self, context: Context, id: KnowledgeId) -> CommandResult<()> {
        let remove = if HelpPage::get(id.0).is_some() { KnowledgeCommand::Hide } else { KnowledgeCommand::Remove };
        let unit = move |work: &mut UnitOfWork<'_>| work.execute::<Knowledge>(id, remove.clone()).map(drop);
        self.engine.run(context, unit).await
    }
}
