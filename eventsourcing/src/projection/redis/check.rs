//! Compares a read model in Redis with a fresh rebuild.
//!
//! Redis has no snapshots. So a few keys at a time are read from the live generation together with its checkpoint, a
//! trial generation is brought up to that checkpoint, and the same keys are read from the trial.

use std::collections::{BTreeMap, BTreeSet};

use redis::ToRedisArgs;

use super::{CACHE, RedisCommands, RedisModel, RedisProjection, parse};
use crate::log::Checkpoint;
use crate::projection::{Progress, Projection};
use crate::subscription::{Pages, Reader, Selection};
use crate::{Differences, Error, Result, Timed, shortened};

/// The prefix of the type of a key that is too large to be dumped whole.
const LARGE: &str = "large ";

/// A key's type and its whole contents.
type Dump = (String, Vec<Vec<u8>>);

struct Trial<'a, M> {
    store: &'a RedisProjection<M>,
    live: i64,
    number: i64,
    pages: Pages,
    progress: Progress<'a>,
}

pub(super) async fn differences<M: RedisModel>(
    store: &RedisProjection<M>,
    reader: &Reader,
    progress: Progress<'_>,
) -> Result<Differences> {
    let live = store.generations().await?.live.filter(|live| live.version == M::SPEC.version);
    let live = live.ok_or(Error::Building)?.number;
    let number = store.run("begin trial", None::<&str>).await?;
    let pages = Pages::new(reader, M::SPEC.aggregates, Checkpoint::default());
    let found = Trial { store, live, number, pages, progress }.compare_all().await;
    store.discard(number).await.and(found)
}

fn changed() -> Error {
    Error::Interrupted("it was rebuilt or lost while it was being compared".into())
}

impl<M: RedisModel> Trial<'_, M> {
    async fn compare_all(&mut self) -> Result<Differences> {
        // A scan may return a key twice, and most keys are in both generations, so `named` removes the repeats.
        let mut found = Differences::default();
        let mut named = BTreeSet::new();
        self.both("dump", None::<&str>).await?;
        for generation in [self.live, self.number] {
            let prefix = format!("{}:{generation}:", self.store.meta_key);
            let mut cursor = Some(0);
            while let Some(at) = cursor {
                let keys;
                (cursor, keys) = self.store.redis.scan_group(&prefix, at).await?;
                let names: Vec<&str> =
                    keys.iter().map(|key| &key[prefix.len()..]).filter(|name| !name.starts_with(CACHE)).collect();
                for (name, (stored, fresh)) in names.iter().zip(self.both("dump", &names).await?) {
                    let own = if generation == self.live { &stored } else { &fresh };
                    let difference = match stored.0.starts_with(LARGE) || fresh.0.starts_with(LARGE) {
                        true => self.compare_members(&prefix, name, own.0.trim_start_matches(LARGE)).await?,
                        false => describe(&stored, &fresh),
                    };
                    if let Some(difference) = difference.filter(|_| named.insert((*name).to_owned())) {
                        found.push(format!("the key {name} {difference}"));
                    }
                }
            }
        }
        Ok(found)
    }

    /// Compares the members that a large key has in the generation with this prefix, a few at a time.
    async fn compare_members(&mut self, prefix: &str, name: &str, kind: &str) -> Result<Option<String>> {
        let scans = [("hash", "HSCAN", 2), ("zset", "ZSCAN", 2), ("set", "SSCAN", 1)];
        let Some((_, command, stride)) = scans.into_iter().find(|scan| scan.0 == kind) else { return Ok(None) };
        let mut cursor = 0;
        loop {
            let (mut scan, found): (_, Vec<Vec<u8>>);
            scan = redis::cmd(command);
            scan.arg(format!("{prefix}{name}")).arg(cursor).arg("COUNT").arg(2000);
            (cursor, found) = scan.query_async::<(u64, _)>(&mut self.store.redis.connection()).timed().await?;
            let compared =
                self.both("dump members", (name, found.into_iter().step_by(stride).collect::<Vec<_>>())).await?;
            match compared.iter().find_map(|(stored, fresh)| describe(stored, fresh)) {
                None if cursor != 0 => {}
                difference => return Ok(difference),
            }
        }
    }

    /// Runs a reading operation on the live generation, and on the trial at the same checkpoint.
    async fn both(&mut self, operation: &str, arguments: impl ToRedisArgs) -> Result<Vec<(Dump, Dump)>> {
        let store = self.store;
        let arguments = arguments.to_redis_args();
        let dump = async |number: i64| {
            store.run::<Option<(String, Vec<Dump>)>>(operation, (number, &arguments)).await?.ok_or_else(changed)
        };
        let (state, stored) = dump(self.live).await?;
        self.reach(parse(self.live, &state).ok_or_else(changed)?.checkpoint).await?;
        Ok(stored.into_iter().zip(dump(self.number).await?.1).collect())
    }

    async fn reach(&mut self, checkpoint: Checkpoint) -> Result<()> {
        if checkpoint.position < self.pages.at.position {
            return Err(changed());
        }
        while let Some(page) = self.pages.next(checkpoint.position).await? {
            let events = Selection::all_of(&page, M::SPEC.aggregates)?;
            self.apply(self.store.commands(self.number, None, &events).await?.ok_or_else(changed)?).await?;
            (self.progress)(self.pages.at.position, checkpoint.position);
        }
        // This keeps the trial from expiring while there are no new events.
        self.apply(RedisCommands::default()).await?;
        if self.pages.at == checkpoint { Ok(()) } else { Err(Error::Diverged(checkpoint.position)) }
    }

    async fn apply(&self, commands: RedisCommands) -> Result<()> {
        self.store.run::<bool>("apply to trial", (self.number, commands.0)).await?.then_some(()).ok_or_else(changed)
    }
}

fn describe(stored: &Dump, fresh: &Dump) -> Option<String> {
    match (stored.0.as_str(), fresh.0.as_str()) {
        (is, should_be) if is == should_be => {}
        ("none", _) => return Some("is missing".into()),
        (_, "none") => return Some("is not in the log".into()),
        (is, should_be) => return Some(format!("is a {is} instead of a {should_be}")),
    }
    let stored = parts(stored);
    let fresh = parts(fresh);
    let text = |bytes: Option<&&[u8]>| bytes.map_or("nothing".into(), |bytes| shortened(bytes.escape_ascii()));
    let names: BTreeSet<_> =
        stored.keys().chain(fresh.keys()).filter(|name| stored.get(*name) != fresh.get(*name)).collect();
    let changes = names.iter().take(5).map(|name| {
        format!("{} instead of {} at {}", text(stored.get(*name)), text(fresh.get(*name)), shortened(name))
    });
    (!names.is_empty()).then(|| format!("has {}", changes.collect::<Vec<_>>().join(", and ")))
}

/// Splits a key's contents by field, member or index, because the order of a hash or a set means nothing.
fn parts((kind, values): &Dump) -> BTreeMap<String, &[u8]> {
    match kind.as_str() {
        "hash" | "zset" => values.chunks_exact(2).map(|pair| (pair[0].escape_ascii().to_string(), &*pair[1])).collect(),
        "set" => values.iter().map(|member| (member.escape_ascii().to_string(), &b"a member"[..])).collect(),
        _ => values.iter().enumerate().map(|(index, value)| (index.to_string(), &**value)).collect(),
    }
}
