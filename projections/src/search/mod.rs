//! Search: its documents, the words that it knows, and which hits a viewer may see.

mod documents;
mod synonyms;

use plaza_domain::UserId;
use plaza_eventsourcing::Result;
use plaza_search::{Hit, Request, Results, Search};

pub use documents::{documents, opening};
pub use synonyms::{SynonymGroup, SynonymList};

use crate::{ReadModels, Seen, column};

pub const NAME: &str = "search";
/// A page is shorter than its limit if this many searches do not find enough visible hits.
const READS_PER_PAGE: usize = 4;

impl ReadModels {
    /// Returns the search read model. It is `None` if each node keeps its own index and this process answers no
    /// queries.
    pub fn search(&self) -> Option<&Search> {
        self.shared(|stores| stores.search.clone().map(|index| Search::new(index, stores.log.clone()))).as_ref()
    }

    /// Returns a page of the hits that a viewer may see, and reads on if some are hidden. The index is the same for all
    /// viewers, so the total still counts the hidden hits of other pages.
    pub async fn hits_for(
        &self,
        seen: Seen,
        viewer: Option<UserId>,
        search: &Search,
        request: Request,
    ) -> Result<Results> {
        let vocabulary = self.synonyms().vocabulary(seen).await;
        let mut results =
            self.without_hidden(seen, viewer, search.find(seen, request.clone(), &vocabulary).await?).await?;
        for _ in 1..READS_PER_PAGE {
            let missing = request.limit.saturating_sub(results.hits.len());
            if missing == 0 || results.next.is_none() || request.is_suggestion {
                break;
            }
            let found = search
                .find(seen, Request { limit: missing, after: results.next, ..request.clone() }, &vocabulary)
                .await?;
            let total = found.total;
            let more = self.without_hidden(seen, viewer, found).await?;
            results.total = results.total.saturating_sub(total - more.total);
            results.hits.extend(more.hits);
            results.next = more.next;
        }
        Ok(results)
    }

    async fn without_hidden(&self, seen: Seen, viewer: Option<UserId>, mut results: Results) -> Result<Results> {
        let is_post = |hit: &Hit| hit.document.written.is_some();
        let posts = column(results.hits.iter().filter(|hit| is_post(hit)), |hit| hit.document.id);
        let visible = self.posts().visible(seen, viewer, &posts).await?;
        results.hits.retain(|hit| !is_post(hit) || visible.contains(&hit.document.id));
        results.total = results.total.saturating_sub((posts.len() - visible.len()) as u64);
        Ok(results)
    }
}
