//! Adding and removing the operator's synonyms for search.

use plaza_domain::SynonymsId;
use plaza_domain::synonyms::{Synonyms, SynonymsCommand};
use uuid::Uuid;

use crate::{CommandResult, Context, Engine, UnitOfWork, UseCases};

#[derive(Clone)]
pub struct Thesaurus {
    engine: Engine,
}

impl UseCases {
    pub fn synonyms(&self) -> &Thesaurus {
        self.shared(|with| Thesaurus { engine: with.engine.clone() })
    }
}

impl Thesaurus {
    /// Adds a group. If the site has the same group already, returns the id of that one.
    pub async fn add(&self, context: Context, words: Vec<String>) -> CommandResult<SynonymsId> {
        let id = SynonymsId(Uuid::now_v7());
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.execute::<Synonyms>(Synonyms::ID, SynonymsCommand::Add { id, words: words.clone() })?;
            Ok(work.read::<Synonyms>(Synonyms::ID)?.group_of(&words).unwrap_or(id))
        };
        self.engine.run(context, unit).await
    }

    /// Removes a group. Removing it again changes nothing.
    pub async fn remove(&self, context: Context, id: SynonymsId) -> CommandResult<bool> {
        self.engine
            .run(context, move |work| work.execute::<Synonyms>(Synonyms::ID, SynonymsCommand::Remove { id }))
            .await
    }
}
