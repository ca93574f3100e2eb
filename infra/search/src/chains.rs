//! Finds the other names of a chain. If some branches of 肯德基 are also named KFC, then `kfc` finds them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaza_eventsourcing::Result;

use super::plan::{Clause, Plan};
use super::reading::Reading;
use super::terms::{ALIAS, CHAIN, term};
use super::{Document, Index, Probe, Request, Vocabulary};

/// How many branches are asked for their names.
const BRANCHES: usize = 5;
/// A query of more parts is looked up only as a whole.
const MAX_PARTS: usize = 3;

/// Returns the names that most of the branches have, so that a mistake in one branch does not spread.
fn shared_names(branches: &[Document]) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    branches.iter().flat_map(Document::chain_keys).for_each(|key| *counts.entry(key).or_default() += 1);
    counts.into_iter().filter(|(_, count)| 2 * count > branches.len()).map(|(key, _)| key).take(10).collect()
}

/// Adds the aliases to a plan. A query that is exactly a name, such as `The Body Shop`, is then taken as it stands.
pub(super) async fn add_aliases(
    index: &dyn Index,
    plan: &mut Plan,
    request: &Request,
    vocabulary: &Vocabulary,
) -> Result<()> {
    let parts = Vec::from_iter(plan.naming_parts().map(|part| part.key()));
    if parts.is_empty() {
        return Ok(());
    }
    let name = parts.concat();
    let mut keys =
        Vec::from_iter(parts.iter().filter(|_| parts.len() <= MAX_PARTS).chain([&name, &plan.whole]).cloned());
    keys.sort();
    keys.dedup();
    let mut clauses = Vec::from_iter(keys.iter().map(|key| Clause::Term(term(ALIAS, key))));
    let reading = &plan.reading;
    let has_only_idle_words = plan.is_interpreted()
        && !(reading.wants_nearby || reading.wants_open)
        && reading.parts.iter().all(|part| part.meaning.is_none());
    clauses.extend(has_only_idle_words.then(|| Clause::Term(term(CHAIN, &plan.whole))));
    let anywhere = Request { now: request.now, ..Request::default() };
    let probed = index.probe(Probe { request: anywhere, clauses, examples: BRANCHES }).await?;

    if probed.get(keys.len()).is_some_and(|named| named.count > 0) {
        plan.reading = Reading::literal(&request.text);
    }
    let aliases = |key: &String| {
        let mut names = keys.binary_search(key).map_or(Vec::new(), |at| shared_names(&probed[at].examples));
        // One place that has the names of two known chains must not make them one.
        if let Some(chain) = vocabulary.meaning(key)
            && names.iter().filter_map(|name| vocabulary.meaning(name)).any(|other| !Arc::ptr_eq(chain, other))
        {
            names.clear();
        }
        names
    };
    plan.aliases = aliases(&plan.whole);
    plan.aliases_of_name = aliases(&name);
    if name != plan.whole || parts.len() > 1 {
        plan.reading
            .parts
            .iter_mut()
            .filter(|part| !part.is_kind())
            .for_each(|part| part.aliases = aliases(&part.key()));
    }
    Ok(())
}
