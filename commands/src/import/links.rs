//! Importing short links. A row that was imported before is passed over, so a file can be sent again.

use std::collections::HashSet;
use std::fs::File;

use encoding_rs::Encoding;
use futures_util::{StreamExt, stream};
use plaza_domain::account::Account;
use plaza_domain::blocklist::Blocklist;
use plaza_domain::link::{Code, Imported, Link, LinkText};
use plaza_domain::{Refusal, UserId};
use plaza_identity::Key;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::link_rows::{self, LinkRow};
use super::{ImportCounts, ImportError, ImportProgress, Location, finished};
use crate::engine::{Halt, Work};
use crate::links::{Links, require_free};
use crate::{CommandError, CommandResult, Committed, Context};

const ROWS_IN_FLIGHT: usize = 512;

impl Links {
    /// The position includes them all.
    pub async fn import_file(
        &self,
        context: Context,
        owner: UserId,
        file: File,
        (encoding, dry_run): (Option<&'static Encoding>, bool),
        progress: &mut impl ImportProgress,
    ) -> Result<Committed<ImportCounts>, ImportError> {
        let (clock, context) = (self.clock.clone(), Context::from(context.cause));
        let may_speak = self.engine.run(context, move |work| Ok(work.read::<Account>(owner)?.require_voice()?));
        let mut position = may_speak.await.map_err(ImportError::Refused)?.position;
        let key = &self.keys.of(owner).await.map_err(|error| ImportError::Refused(error.into()))?;
        let (rows, notes) = finished(spawn_blocking(move || link_rows::read(file, encoding, &clock))).await?;
        progress.started(rows.len() as u64, notes);

        let mut seen = HashSet::new();
        let import = |(line, row): (u64, Result<LinkRow, String>)| {
            let row = row.and_then(|mut row| {
                let (alias, title) = (row.draft.alias.as_ref().map(Code::id), row.draft.title.as_deref());
                let name = alias.map_or_else(
                    || format!("{} {}", row.target.as_str(), title.unwrap_or_default()),
                    |id| id.to_string(),
                );
                let digest = key.digest(&name);
                row.draft.imported = Some(Imported { row: digest, clicks: row.clicks });
                match (seen.insert(digest), alias) {
                    (true, _) => Ok(row),
                    (false, Some(_)) => Err("an earlier row has this alias, in some letter case".to_owned()),
                    (false, None) => Err("an earlier row has this target and title".to_owned()),
                }
            });
            async move {
                let at = Location { line, ..Location::default() };
                match row {
                    Ok(mut row) => {
                        (at, std::mem::take(&mut row.warnings), Ok(self.import(context, key, row, dry_run).await))
                    }
                    Err(cause) => (at, Vec::new(), Err(cause)),
                }
            }
        };
        let (mut results, mut counts) =
            (stream::iter(rows).map(import).buffered(ROWS_IN_FLIGHT), ImportCounts::default());
        while let Some((at, warnings, result)) = results.next().await {
            let cause = match result {
                Ok(Ok(done)) => {
                    position = position.max(done.position);
                    *if done.value { &mut counts.created } else { &mut counts.unchanged } += 1;
                    warnings.into_iter().for_each(|warning| progress.warned(at.clone(), warning));
                    continue;
                }
                Ok(Err(error @ CommandError::Refused { .. })) => error.to_string(),
                Ok(Err(error)) => return Err(ImportError::Interrupted { at: Box::new(at), error }),
                Err(cause) => cause,
            };
            counts.skipped += 1;
            progress.skipped(at, cause);
        }
        Ok(Committed { value: counts, position })
    }

    /// Tells whether the link is new.
    async fn import(&self, context: Context, key: &Key, row: LinkRow, dry_run: bool) -> CommandResult<bool> {
        let (imported, LinkRow { target, draft, .. }) = (row.draft.imported, row);
        self.addresses.refuse_loop(&target).map_err(Refusal::from)?;
        let (alias, own_key, url) = (draft.alias.as_ref().map(Code::id), key.clone(), target.clone());
        let is_new = move |work: &mut Work<'_>| {
            let claim = alias.map(|alias| alias.claim()).or(imported.map(|it| Imported::claim(it.row)));
            if let Some(id) = claim.map(|claim| work.holder(claim)).transpose()?.flatten() {
                let link = work.read::<Link>(id.into())?.made()?;
                let is_there = link.owner_id == own_key.id && !link.deleted;
                if is_there && own_key.open::<LinkText>(id, &link.text).map_err(Halt::fault)?.url == url.as_str() {
                    return Ok(false);
                }
                alias.map_or(Ok(()), |alias| require_free(work, alias, Uuid::nil().into()))?;
                let detail = "it was imported before, and has been changed or deleted since".to_owned();
                return Err(Refusal::Rule { code: "taken", detail }.into());
            }
            Ok(work.read::<Blocklist>(Blocklist::ID)?.allow(&url).map(|()| true)?)
        };
        match self.engine.run(context, is_new).await? {
            found if dry_run || !found.value => Ok(found),
            _ => Ok(self.create_with(context, key, target, draft).await?.map(|_| true)),
        }
    }
}
