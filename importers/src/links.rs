//! Importing short links. A row that was imported before is skipped, so a file can safely be imported again.

use std::collections::HashSet;
use std::fs::File;

use futures_util::{StreamExt, stream};
use plaza_clock::Clock;
use plaza_commands::links::Links;
use plaza_commands::{CommandError, Committed, Context};
use plaza_domain::UserId;
use plaza_domain::link::{Code, Imported};
use tokio::task::spawn_blocking;

use super::link_rows::{self, LinkRow};
use super::{Decoding, ImportCounts, ImportError, ImportProgress, Location, finished};

const ROWS_IN_FLIGHT: usize = 512;

pub struct LinkOptions {
    pub decoding: Decoding,
    pub dry_run: bool,
}

/// Imports files of short links.
pub struct LinkImporter {
    pub links: Links,
    pub clock: Clock,
}

impl LinkImporter {
    /// Imports a link for each row. The returned position includes all of the imported links.
    pub async fn import_file(
        &self,
        context: Context,
        owner: UserId,
        file: File,
        LinkOptions { decoding, dry_run }: LinkOptions,
        progress: &mut impl ImportProgress,
    ) -> Result<Committed<ImportCounts>, ImportError> {
        let clock = self.clock.clone();
        let context = Context::from(context.metadata);
        let begun = self.links.begin_import(context, owner).await.map_err(ImportError::Refused)?;
        let mut position = begun.position;
        let key = &begun.value;
        let (rows, notes) = finished(spawn_blocking(move || link_rows::read(file, &decoding, &clock))).await?;
        progress.started(rows.len() as u64, notes);

        let mut seen = HashSet::new();
        let import = |(line, row): (u64, Result<LinkRow, String>)| {
            let row = row.and_then(|mut row| {
                let alias = row.draft.alias.as_ref().map(Code::id);
                let title = row.draft.title.as_deref();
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
                    Ok(mut row) => (
                        at,
                        std::mem::take(&mut row.warnings),
                        Ok(self.links.import(context, key, row.target, row.draft, dry_run).await),
                    ),
                    Err(cause) => (at, Vec::new(), Err(cause)),
                }
            }
        };
        let mut results = stream::iter(rows).map(import).buffered(ROWS_IN_FLIGHT);
        let mut counts = ImportCounts::default();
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
}
