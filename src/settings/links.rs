//! Short links and their clicks.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::{Args, value_parser};
use plaza_commands::clicks::ClickSettings;
use plaza_domain::link::{OwnAddresses, Target};
use plaza_visitors::Regions;

use super::values::{given, share};

#[derive(Clone, Debug, Args)]
pub struct LinkSettings {
    /// A domain at whose root short links are served, such as city.link [default: they are under /s/]
    #[arg(long, env = "PLAZA_SHORT_DOMAIN", value_name = "DOMAIN")]
    short_domain: Option<String>,

    /// How many short links are kept in memory
    #[arg(long, env = "PLAZA_LINK_CACHE_ENTRIES", default_value = "50000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(100..=100_000_000))]
    pub link_cache_entries: u32,

    /// A city or country database in MaxMind's format, for the regions of clicks
    #[arg(long, env = "PLAZA_GEOIP_FILE", value_name = "FILE")]
    geoip_file: Option<String>,

    /// The share of clicks whose referrer, device and region are kept; totals stay exact
    #[arg(long, env = "PLAZA_CLICK_SAMPLE", default_value = "1", value_parser = share, value_name = "SHARE")]
    click_sample: f64,

    /// How many tallies of clicks, and names in them, may wait on a node
    #[arg(long, env = "PLAZA_CLICK_BUFFER", default_value = "500000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000_000))]
    click_buffer: u32,
}

impl LinkSettings {
    pub fn addresses(&self, public_url: &str) -> Result<OwnAddresses> {
        let read = |typed: String| {
            let root = Target::parse(&if typed.contains("://") { typed } else { format!("https://{typed}") }).ok();
            let root =
                root.filter(|root| root.as_str().splitn(4, '/').nth(3) == Some("") && !root.as_str().contains('@'));
            root.context(
                "PLAZA_SHORT_DOMAIN must be a domain such as city.link, perhaps after http://, and without a path",
            )
        };
        let public = Target::parse(public_url).context("PLAZA_PUBLIC_URL")?;
        let short = given(&self.short_domain).map(read);
        OwnAddresses::new(public, short.transpose()?).map_err(|reason| anyhow!("PLAZA_SHORT_DOMAIN {reason}"))
    }

    pub fn clicks(&self) -> Result<ClickSettings> {
        let regions = given(&self.geoip_file).map(|file| Regions::open(file.as_ref()).map(Arc::new));
        let regions = regions.transpose().context("PLAZA_GEOIP_FILE")?;
        Ok(ClickSettings { sample: self.click_sample, buffer: self.click_buffer as usize, regions })
    }
}
