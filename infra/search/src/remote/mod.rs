//! An index in OpenSearch or Elasticsearch, which a worker writes and all nodes read.
//!
//! A generation is the index `<prefix>-<number>-v<version>`, and the live generation has the alias `<prefix>`. Each
//! generation keeps its checkpoint in a separate document, which is written after the other documents.
//!
//! A document's version is its position in the log, so a batch that is written again, or late, changes nothing. Writes
//! go through an alias, because a direct write to a deleted index would create that index again with only some
//! documents.

mod client;
mod find;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::projection::{Generation, Generations, Progress, Projection, Spec};
use plaza_eventsourcing::subscription::{Reader, Selection};
use plaza_eventsourcing::{Differences, Error, Recorded, Result, Site};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use self::client::Client;
use super::document::digest;
use super::{Document, Documents, FACETS, Found, Index, Probe, Probed, Query, Request, check, terms};

const BULK_BYTES: usize = 4 << 20;
const HOLD_FOR_SWITCH: Duration = Duration::from_secs(2);
/// How many times the server is asked to purge deleted documents. It keeps them for some time for its replicas, so
/// asking once is not enough.
const EXPUNGES: u32 = 3;

pub struct Remote {
    documents: Arc<dyn Documents>,
    client: Client,
    prefix: String,
    /// How many more sweeps ask the server to rewrite the files that have deleted documents.
    expunges: AtomicU32,
}

#[derive(Default, Serialize, Deserialize)]
struct Mark {
    position: i64,
    commit_id: Uuid,
    held_until_ms: i64,
}

/// One generation, as the server lists it.
struct Listed {
    index: String,
    is_live: bool,
    generation: Generation,
    held_until_ms: i64,
    /// The query parameters that make a write of the checkpoint fail if another write came first.
    unchanged: String,
}

fn not_whole() -> Error {
    Error::Interrupted("the search server's answer is not whole".into())
}

fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

impl Remote {
    pub fn new(url: &str, site: &Site, documents: Arc<dyn Documents>) -> Result<Self> {
        Ok(Self {
            client: Client::new(url)?,
            prefix: site.prefix('-') + documents.spec().name,
            documents,
            expunges: AtomicU32::new(EXPUNGES),
        })
    }

    fn index(&self, number: i64, version: i32) -> String {
        format!("{}-{number}-v{version}", self.prefix)
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        let mut all = Vec::new();
        let indexes = self.client.call(Method::GET, &format!("{}-*/_alias", self.prefix), None).await?;
        for (index, about) in indexes.as_object().into_iter().flatten() {
            let name = index.strip_prefix(&self.prefix).and_then(|rest| rest.strip_prefix('-')?.split_once("-v"));
            if let Some((Ok(number), Ok(version))) = name.map(|(number, version)| (number.parse(), version.parse())) {
                all.extend(self.look(number, version, about["aliases"][&self.prefix].is_object()).await?);
            }
        }
        all.sort_by_key(|listed| listed.generation.number);
        Ok(all)
    }

    /// Reads a generation's checkpoint. Returns `None` if its index no longer exists.
    async fn look(&self, number: i64, version: i32, is_live: bool) -> Result<Option<Listed>> {
        let index = self.index(number, version);
        let found =
            self.client.call_unless(&[404, 503], Method::GET, &format!("{index}/_doc/checkpoint"), None).await?;
        let Mark { position, commit_id, held_until_ms } = Mark::deserialize(&found["_source"]).unwrap_or_default();
        let unchanged = match found["found"].as_bool() {
            Some(true) => format!("if_seq_no={}&if_primary_term={}", found["_seq_no"], found["_primary_term"]),
            Some(false) => "op_type=create".to_owned(),
            None if found["error"]["root_cause"][0]["type"] == "index_not_found_exception" => return Ok(None),
            // An index is listed a moment before it can be read.
            None if !is_live => "op_type=create".to_owned(),
            None => return Err(Error::Interrupted("the search server cannot read the index now".into())),
        };
        let generation = Generation { number, version, checkpoint: Checkpoint { position, commit_id } };
        Ok(Some(Listed { index, is_live, generation, held_until_ms, unchanged }))
    }

    async fn mark(
        &self,
        listed: &Listed,
        Checkpoint { position, commit_id }: Checkpoint,
        held_until_ms: i64,
    ) -> Result<bool> {
        let path = format!("{}-writes/_doc/checkpoint?require_alias=true&{}", listed.index, listed.unchanged);
        let mark = json!(Mark { position, commit_id, held_until_ms });
        Ok(self.client.call_unless(&[409], Method::PUT, &path, Some(mark)).await?["error"].is_null())
    }

    async fn search(&self, body: Value) -> Result<Value> {
        self.client.search(&self.prefix, body).await?.ok_or(Error::Building)
    }

    /// Returns the opening hours in the index that are open at the request's time, if the request asks for that.
    async fn open_hours(&self, request: &Request) -> Result<Option<Vec<String>>> {
        if !request.is_open {
            return Ok(None);
        }
        Ok(Some(find::open_among(&self.search(find::all_hours()).await?, request.now)))
    }

    /// Pauses writes to the live generation for `duration`. Returns that generation's position, if there is a live one.
    async fn hold(&self, duration: Duration) -> Result<Option<i64>> {
        while let Some(live) = self.list().await?.into_iter().find(|listed| listed.is_live) {
            let until_ms = live.held_until_ms.max(now_ms() + duration.as_millis() as i64);
            if self.mark(&live, live.generation.checkpoint, until_ms).await? {
                return Ok(Some(live.generation.checkpoint.position));
            }
        }
        Ok(None)
    }
}

fn source(document: &Document) -> Value {
    let terms = terms::of(document);
    let order = document.order();
    let name_key = document.name_key();
    let mut source = json!({"stored": document.stored(), "terms": terms, "order": order, "name_key": name_key, "point": document.point});
    source["until"] = document.until_ms.into();
    source["hours"] = document.opening_hours.clone().into();
    FACETS.into_iter().zip(document.facets()).for_each(|(field, value)| source[field] = value.into());
    source
}

#[async_trait]
impl Projection for Remote {
    fn spec(&self) -> Spec {
        self.documents.spec()
    }

    async fn generations(&self) -> Result<Generations> {
        let all = self.list().await?;
        let [live, next] =
            [true, false].map(|is_live| all.iter().find(|it| it.is_live == is_live).map(|it| it.generation));
        Ok(Generations { live, next })
    }

    async fn begin(&self) -> Result<()> {
        let all = self.list().await?;
        if all.iter().all(|listed| listed.is_live) {
            let number = all.iter().map(|listed| listed.generation.number + 1).fold(now_ms(), i64::max);
            let index = self.index(number, self.documents.spec().version);
            let mut settings: Value = serde_json::from_str(include_str!("index.json")).unwrap_or_default();
            settings["aliases"][format!("{index}-writes")] = json!({});
            self.client.call(Method::PUT, &index, Some(settings)).await?;
        }
        Ok(())
    }

    async fn apply(&self, generation: Generation, selection: &Selection<'_>) -> Result<bool> {
        let listed = self.look(generation.number, generation.version, false).await?;
        let Some(listed) = listed.filter(|it| it.generation == generation && it.held_until_ms < now_ms()) else {
            return Ok(false);
        };
        let mut changes = self.documents.changes(&selection.events).await?.into_iter().peekable();
        let mut lines = String::new();
        while let Some((id, (position, document))) = changes.next() {
            let action = json!({"_id": id, "version": position, "version_type": "external_gte"});
            lines += &match document {
                Some(document) => format!("{}\n{}\n", json!({ "index": action }), source(&document)),
                None => format!("{}\n", json!({ "delete": action })),
            };
            let is_last = changes.peek().is_none();
            if is_last || lines.len() > BULK_BYTES {
                self.client.bulk(&format!("{}-writes", listed.index), std::mem::take(&mut lines), is_last).await?;
            }
        }
        if selection.events.iter().any(|recorded| self.documents.erases(&recorded.event)) {
            self.expunges.store(EXPUNGES, Ordering::Relaxed);
        }
        self.mark(&listed, selection.end, 0).await
    }

    async fn rehearse(&self, _: Generation, events: &[&Recorded]) -> Result<()> {
        self.documents
            .changes(events)
            .await?
            .values()
            .flat_map(|(_, document)| document)
            .for_each(|document| drop(source(document)));
        Ok(())
    }

    async fn hold_live(&self, duration: Duration) -> Result<()> {
        self.hold(duration).await.map(drop)
    }

    async fn promote(&self, number: i64) -> Result<bool> {
        let reached = self.hold(HOLD_FOR_SWITCH).await?.unwrap_or(0);
        let all = self.list().await?;
        let is_ready = |it: &&Listed| {
            !it.is_live && it.generation.number == number && it.generation.checkpoint.position >= reached
        };
        let Some(next) = all.iter().find(is_ready) else { return Ok(false) };
        let others =
            all.iter().filter(|it| it.index != next.index).map(|it| json!({"remove_index": {"index": it.index}}));
        let actions: Vec<Value> = others.chain([json!({"add": {"index": next.index, "alias": self.prefix}})]).collect();
        let switched =
            self.client.call_unless(&[404], Method::POST, "_aliases", Some(json!({ "actions": actions }))).await?;
        Ok(switched["error"].is_null())
    }

    async fn discard(&self, number: i64) -> Result<()> {
        if let Some(listed) = self.list().await?.iter().find(|listed| listed.generation.number == number) {
            self.client.call_unless(&[404], Method::DELETE, &listed.index, None).await?;
        }
        Ok(())
    }

    /// Purges deleted documents. Old generations need no sweep, because `promote` removes them.
    async fn sweep(&self) -> Result<()> {
        if self.expunges.load(Ordering::Relaxed) > 0 {
            self.client.call(Method::POST, &format!("{}-*/_flush", self.prefix), None).await?;
            let merge = format!("{}-*/_forcemerge?only_expunge_deletes=true&wait_for_completion=false", self.prefix);
            self.client.call(Method::POST, &merge, None).await?;
            let _ = self.expunges.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        }
        Ok(())
    }

    async fn differences(&self, reader: &Reader, progress: Progress<'_>) -> Result<Differences> {
        let live = self
            .list()
            .await?
            .into_iter()
            .find(|it| it.is_live && it.generation.version == self.documents.spec().version);
        let Listed { index, generation, .. } = live.ok_or(Error::Building)?;
        let mut stored = std::collections::HashMap::new();
        let mut page = json!({"size": 2000, "sort": ["order"], "query": {"exists": {"field": "order"}}, "track_total_hits": false});
        loop {
            let found = self.client.call(Method::POST, &format!("{index}/_search"), Some(page.clone())).await?;
            let Some(hits @ [.., last]) = found["hits"]["hits"].as_array().map(Vec::as_slice) else { break };
            page["search_after"] = last["sort"].clone();
            stored.extend(hits.iter().map(|hit| {
                let text = hit["_source"]["stored"].as_str().unwrap_or_default();
                (Uuid::deserialize(&hit["_id"]).unwrap_or_default(), digest(text.as_bytes()))
            }));
        }
        check::differences(&*self.documents, stored.into_iter().collect(), generation.checkpoint, reader, progress)
            .await
    }
}

#[async_trait]
impl Index for Remote {
    fn is_on_nodes(&self) -> bool {
        false
    }

    async fn find(&self, query: Query) -> Result<Found> {
        let answer = self.search(find::body(&query, self.open_hours(&query.request).await?)).await?;
        find::found(&query, &answer).ok_or_else(not_whole)
    }

    async fn probe(&self, probe: Probe) -> Result<Vec<Probed>> {
        if probe.clauses.is_empty() {
            return Ok(Vec::new());
        }
        let answer = self.search(find::probe_body(&probe, self.open_hours(&probe.request).await?)).await?;
        find::probed(&answer).filter(|all| all.len() == probe.clauses.len()).ok_or_else(not_whole)
    }
}
