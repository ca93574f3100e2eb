//! Looks up the region of an IP address, in a file in MaxMind's format.

use std::net::IpAddr;
use std::path::Path;

use maxminddb::Reader;
use plaza_eventsourcing::{Error, Result};
use serde::Deserialize;

const MAX_NAME_BYTES: usize = 48;

pub struct Regions(Reader<Vec<u8>>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record<'a> {
    #[serde(borrow)]
    country: Area<'a>,
    subdivisions: Vec<Area<'a>>,
    city: Area<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Area<'a> {
    iso_code: &'a str,
    #[serde(borrow)]
    names: Names<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names<'a> {
    en: &'a str,
}

impl Regions {
    pub fn open(file: &Path) -> Result<Self> {
        let unusable = |error| Error::Unusable(format!("{} cannot be read as an .mmdb file: {error}", file.display()));
        Reader::open_readfile(file).map(Self).map_err(unusable)
    }

    /// The country's code, the province and the city, as in `CN/Jilin/Changchun`. The last two may be empty.
    pub fn of(&self, address: IpAddr) -> Option<String> {
        let Record { country, subdivisions, city } = self.0.lookup(address).ok()?.decode().ok()??;
        let parts = [country.iso_code, subdivisions.first().map_or("", |area| area.names.en), city.names.en];
        let plain = |part: &str| {
            part[..part.floor_char_boundary(MAX_NAME_BYTES)]
                .replace(|c: char| c.is_control() || "/\\\"".contains(c), " ")
        };
        (!country.iso_code.is_empty()).then(|| parts.map(plain).join("/"))
    }
}
