//! A sentence-transformers model in a folder. The model runs on two threads of its own: one for queries, and one with
//! the lowest priority for background work.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use plaza_eventsourcing::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};
use tokio::sync::{Mutex, Semaphore, oneshot};

use super::bert::Bert;
use super::{Urgency, Vector};

/// The weights are downloaded last, so a folder that has the weights is complete.
pub(super) const FILES: [&str; 5] =
    ["config.json", "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json", "model.safetensors"];
const WAITING_JOBS: usize = 64;
const TOKENS_AT_ONCE: usize = 256;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Local {
    folder: PathBuf,
    loading: Mutex<()>,
    model: OnceLock<Arc<Model>>,
    room: Arc<Semaphore>,
}

struct Model {
    tokenizer: Tokenizer,
    bert: Bert,
    pools_by_first_token: bool,
    for_queries: ThreadPool,
    for_background: ThreadPool,
}

impl Local {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, loading: Mutex::default(), model: OnceLock::new(), room: Semaphore::new(WAITING_JOBS).into() }
    }

    pub fn is_loaded(&self) -> bool {
        self.model.get().is_some()
    }

    /// Loads the model if necessary. Returns false while the folder has no model.
    pub async fn load(&self) -> Result<bool> {
        let _loading = self.loading.lock().await;
        let folder = self.folder.clone();
        if !self.is_loaded() && folder.join(FILES[4]).exists() {
            let loaded = tokio::task::spawn_blocking(move || Model::load(&folder))
                .await
                .unwrap_or_else(|panic| Err(panic.into()));
            let model =
                loaded.map_err(|error| Error::Unusable(format!("the model in {}: {error}", self.folder.display())))?;
            self.model.get_or_init(|| model.into());
            tracing::info!(folder = %self.folder.display(), "loaded the embedding model");
        }
        Ok(self.is_loaded())
    }

    pub async fn embed(&self, texts: Vec<String>, urgency: Urgency) -> Result<Vec<Vector>> {
        let model = self.model.get().ok_or(Error::Building)?;
        let room = self.room.clone().try_acquire_owned().map_err(|_| Error::Busy)?;
        let (answer, answered) = oneshot::channel();
        let own = model.clone();
        let pool = if urgency == Urgency::Query { &model.for_queries } else { &model.for_background };
        pool.spawn(move || {
            if !answer.is_closed() {
                let _ = answer.send(own.embed(texts));
            }
            drop(room);
        });
        let embedded = answered.await.unwrap_or_else(|panic| Err(panic.into()));
        embedded.map_err(|error| Error::Unusable(format!("the embedding model: {error}")))
    }
}

impl Model {
    fn load(folder: &Path) -> Result<Self, Failure> {
        let read = |name| std::fs::read(folder.join(name)).map_err(|error| format!("{name}: {error}"));
        let optional =
            |name| read(name).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok()).unwrap_or_default();
        let bert = Bert::load(&serde_json::from_slice(&read(FILES[0])?)?, &folder.join(FILES[4]))?;
        let max_length =
            optional(FILES[2])["max_seq_length"].as_u64().map_or(usize::MAX, |it| it as usize).min(bert.max_tokens);
        let mut tokenizer = Tokenizer::from_bytes(read(FILES[1])?)?;
        tokenizer.with_padding(None).with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;
        let thread = |name: &'static str| {
            ThreadPoolBuilder::new().num_threads(1).thread_name(move |_| name.into()).panic_handler(drop)
        };
        Ok(Self {
            tokenizer,
            bert,
            pools_by_first_token: optional(FILES[3])["pooling_mode_cls_token"] == true,
            for_queries: thread("embed-query").build()?,
            for_background: thread("embed-passages").start_handler(|_| yield_to_all()).build()?,
        })
    }

    /// Embeds texts. Texts with the same number of tokens are batched together, so no padding is needed.
    fn embed(&self, texts: Vec<String>) -> Result<Vec<Vector>, Failure> {
        let encoded = texts
            .into_iter()
            .enumerate()
            .map(|(index, text)| Ok((index, self.tokenizer.encode(text, true)?.get_ids().to_vec())));
        let mut encoded = encoded.collect::<Result<Vec<_>, Failure>>()?;
        encoded.sort_by_key(|(_, tokens)| tokens.len());
        let mut vectors = vec![Vec::new(); encoded.len()];
        for same in encoded.chunk_by(|left, right| left.1.len() == right.1.len()) {
            for batch in same.chunks(TOKENS_AT_ONCE.div_ceil(same[0].1.len().max(1))) {
                let states = self.bert.forward(&Vec::from_iter(batch.iter().map(|(_, tokens)| &tokens[..])))?;
                let pooled =
                    if self.pools_by_first_token { states.narrow(1, 0, 1)?.squeeze(1)? } else { states.mean(1)? };
                batch.iter().zip(pooled.to_vec2()?).for_each(|((index, _), vector)| vectors[*index] = vector);
            }
        }
        Ok(vectors)
    }
}

/// Gives this thread the lowest priority. This is done only on Linux, because on other systems the call would slow the
/// whole process.
fn yield_to_all() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(19);
    }
}
