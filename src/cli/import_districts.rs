//! `plaza import districts`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;
use encoding_rs::Encoding;
use plaza_commands::districts::{Boundaries, BoundaryCounts};
use plaza_commands::started_by;
use plaza_domain::{Actor, Crs};
use plaza_eventsourcing::cli::Output;
use plaza_eventsourcing::log::Log;
use plaza_importers::{Decoding, DistrictFile, DistrictOptions};

use super::import::{open, printable, wait_until_readable};
use super::writer::Writer;
use crate::settings::Settings;

#[derive(Args)]
pub(super) struct DistrictsFile {
    /// - reads standard input
    file: PathBuf,

    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// The system of the file's points: wgs84, gcj02 or bd09 [default: wgs84]
    #[arg(long, value_parser = Crs::parse)]
    crs: Option<Crs>,

    /// The property that holds a district's name, if it is not a usual one such as name
    #[arg(long, value_name = "PROPERTY")]
    name: Option<String>,

    /// The file's encoding, if it is not found out rightly
    #[arg(long, value_parser = plaza_importers::encoding)]
    encoding: Option<&'static Encoding>,
}

impl DistrictsFile {
    pub async fn import(self, settings: &Settings, output: Output) -> Result<()> {
        let Self { file: path, dry_run, crs, name, encoding } = self;
        let cannot = || format!("cannot import {}", path.display());
        let options = DistrictOptions { decoding: Decoding::new(encoding, settings.phone_region.code()), crs, name };
        let read = DistrictFile::read(open(&path).with_context(cannot)?, options).await;
        let DistrictFile { outlines, notes, skipped } = read.with_context(cannot)?;
        notes.iter().for_each(|note| eprintln!("{}", printable(note)));

        let Writer { engine, accounts } = Writer::open(settings).await?;
        let boundaries = Boundaries { engine, log: Log::new(accounts.pool.clone()) };
        let done = boundaries.set(started_by(Actor::Operator), outlines, dry_run).await.with_context(cannot)?;
        if !dry_run && let Err(error) = wait_until_readable(settings, done.position).await {
            tracing::debug!(%error, "the districts are not readable yet");
        }
        let BoundaryCounts { created, updated, unchanged, moved_places } = done.value;
        let remark = match dry_run {
            true => "This was a dry run: nothing was written".to_owned(),
            false => format!("Places that now show another district: {moved_places}"),
        };
        output.print(
            &done.value,
            format!("{created} created, {updated} updated, {unchanged} unchanged, {skipped} skipped. {remark}"),
        )
    }
}
