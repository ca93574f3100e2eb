//! The words that search knows: the table of categories, the names of large chains, and the operator's synonyms.
//!
//! They are applied to queries and not to the index, so a new synonym works at once. `chains.txt` is model-labelled.

use std::sync::{Arc, LazyLock, OnceLock};

use async_trait::async_trait;
use plaza_cache::{Cache, Row, Source};
use plaza_domain::category::Category;
use plaza_domain::synonyms::{Synonyms, SynonymsEvent};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{PostgresModel, ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Recorded, Result, Timed, aggregates};
use plaza_search::{Kind, Vocabulary};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Page, PageRequest, ReadModels, Seen};

const ALL: &str = "all";

#[derive(Clone, Serialize, Deserialize)]
pub struct SynonymGroup {
    pub id: Uuid,
    position: i64,
    pub words: Vec<String>,
}

/// All of the operator's groups, newest first. Each node keeps them in memory, as one cached value.
#[derive(Serialize, Deserialize)]
pub struct Groups {
    groups: Vec<SynonymGroup>,
    #[serde(skip)]
    vocabulary: OnceLock<Arc<Vocabulary>>,
}

pub struct SynonymList {
    pub model: Arc<ReadModel>,
    pub cache: Arc<Cache<Table>>,
}

pub struct Table {
    pool: Pool,
    model: Arc<ReadModel>,
}

fn vocabulary(groups: &[SynonymGroup]) -> Arc<Vocabulary> {
    let kinds = Category::all().iter().map(|it| Kind { words: it.words().collect(), is_food: it.is_food });
    let chains = include_str!("chains.txt").lines().map(|line| line.split('|').collect());
    let own = groups.iter().map(|group| group.words.iter().map(String::as_str).collect());
    Arc::new(Vocabulary::new(kinds.collect(), own.chain(chains).collect()))
}

impl ReadModels {
    pub fn synonyms(&self) -> &SynonymList {
        self.shared(|stores| {
            let model = stores.in_postgres::<Table>();
            let table = Table { pool: stores.pool.clone(), model: model.clone() };
            SynonymList { model, cache: Cache::new(table, stores.log.clone()).into() }
        })
    }
}

impl SynonymList {
    /// If the operator's groups cannot be read, a search goes on without them.
    pub async fn vocabulary(&self, seen: Seen) -> Arc<Vocabulary> {
        static BUILT_IN: LazyLock<Arc<Vocabulary>> = LazyLock::new(|| vocabulary(&[]));
        match self.cache.find(seen, ALL).await {
            Ok(Some(own)) if !own.groups.is_empty() => own.vocabulary.get_or_init(|| vocabulary(&own.groups)).clone(),
            _ => BUILT_IN.clone(),
        }
    }

    /// Lists the operator's groups, newest first.
    pub async fn list(&self, seen: Seen, page: PageRequest) -> Result<Page<SynonymGroup>> {
        let all = self.cache.find(seen, ALL).await?.ok_or(Error::Building)?;
        let later = all.groups.iter().filter(|group| page.after.is_none_or(|after| group.position < after));
        Ok(page.page(later.take(page.rows() as usize).cloned().collect(), |group| group.position))
    }
}

#[async_trait]
impl PostgresModel for Table {
    const SPEC: Spec = Spec { name: "synonyms", version: 1, aggregates: aggregates![Synonyms] };
    const TABLES: &'static [&'static str] = &["synonyms"];
    const SCHEMA: &'static str =
        "CREATE TABLE synonyms (id uuid PRIMARY KEY, position bigint NOT NULL, words text[] NOT NULL)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        for recorded in events {
            let write = match recorded.event.of::<Synonyms>() {
                Some((_, SynonymsEvent::SynonymsAdded { id, words })) => {
                    sqlx::query("INSERT INTO synonyms VALUES ($1, $2, $3)")
                        .bind(id.0)
                        .bind(recorded.position)
                        .bind(words)
                }
                Some((_, SynonymsEvent::SynonymsRemoved { id })) => {
                    sqlx::query("DELETE FROM synonyms WHERE id = $1").bind(id.0)
                }
                None => continue,
            };
            write.execute(&mut *connection).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Source for Table {
    type Key = &'static str;
    type Value = Groups;

    const SPEC: Spec = <Self as PostgresModel>::SPEC;
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(_: &AnyEvent) -> impl IntoIterator<Item = &'static str> {
        [ALL]
    }

    async fn load(&self, seen: Seen, _: &[&'static str]) -> Result<(i64, Vec<Row<Self>>)> {
        let select = "SELECT position, (SELECT coalesce(json_agg(synonyms ORDER BY position DESC), '[]') FROM synonyms)
                      FROM projection_generations WHERE name = 'synonyms' AND live";
        let found = self.model.read(seen, || sqlx::query_as(select).fetch_optional(&self.pool).timed()).await?;
        let (at, Json(groups)) = found.ok_or(Error::Building)?;
        Ok((at, vec![Row { key: ALL, changed: at, value: Some(Groups { groups, vocabulary: OnceLock::new() }) }]))
    }
}
