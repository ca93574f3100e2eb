//! A file's rows, with the checks that need the whole file, such as for duplicate ids.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;

use plaza_domain::{Crs, Point};
use plaza_geo::LatLon;

use super::columns::{Field, Meaning, is_same, listed, no_name_among};
use super::formats::{Record, Source};
use super::row::Row;
use super::{ImportOptions, Location};

pub(super) const WGS_84_NOTE: &str =
    "Points are taken as WGS-84. Those from Amap or Tencent need the option crs gcj02, and Baidu's bd09.";
const MAX_ROWS: u64 = 20_000_000;
const SAMPLED_POINTS: usize = 10_000;
/// A row's coordinates count as swapped if its point is further than `FAR_M` from most other rows, and swapping them
/// would bring it within `NEAR_M`.
const FAR_M: f64 = 1_000_000.0;
const NEAR_M: f64 = 100_000.0;
const MAX_UNUSED_COLUMNS: usize = 1000;

pub(super) struct Rows {
    source: Source,
    options: ImportOptions,
    /// The centre of the file's places, if most of them are close together.
    middle: Option<LatLon>,
    pub count: u64,
    pub notes: Vec<String>,
}

fn lat_lon(point: Point) -> LatLon {
    LatLon { lat: point.lat(), lon: point.lon() }
}

impl Rows {
    /// Reads the whole file once without writing anything, and fails if the file is unreadable.
    pub fn survey(file: File, options: ImportOptions) -> Result<Self, String> {
        Self::survey_up_to(MAX_ROWS, file, options)
    }

    fn survey_up_to(max_rows: u64, file: File, mut options: ImportOptions) -> Result<Self, String> {
        let mut source = Source::open(file, &options)?;
        let mut count = 0;
        let mut points = Vec::new();
        let mut assumed = None;
        let mut has_names = false;
        let mut has_other_names = false;
        let mut has_points = false;
        let mut assumes_wgs84 = false;
        let mut partly_unused = BTreeSet::<String>::new();
        let mut example_name = None;
        let mut example_value = None;
        source.read(&mut |record: Record| {
            count += 1;
            has_names |= record.text(Field::Name).is_some();
            has_other_names = has_other_names || !record.other_names().is_empty();
            if example_name.is_none() {
                example_name = record.text(Field::Name).filter(|name| !name.is_ascii()).map(str::to_owned);
            }
            if example_value.is_none() {
                example_value = record.values.iter().map(|(_, value)| value).find(|value| !value.is_ascii()).cloned();
            }
            if points.len() < SAMPLED_POINTS {
                let point = record.point(options.crs);
                has_points |= point != Ok(None);
                let point = point.ok().flatten();
                assumes_wgs84 |= options.crs.is_none() && point.is_some_and(Crs::matters_at) && !record.states_system();
                points.extend(point.map(lat_lon));
            }
            for name in record.unused_columns() {
                if partly_unused.len() < MAX_UNUSED_COLUMNS && name.len() < 256 && !partly_unused.contains(name) {
                    partly_unused.insert(name.to_owned());
                }
            }
            if assumed.is_none() && record.stated_currency(&options).is_none() {
                assumed = record.price(&options).ok().flatten().map(|price| price.currency);
            }
            count <= max_rows
        })?;
        if count > max_rows {
            return Err(format!("it has more than {max_rows} rows; split it"));
        }
        let example = example_name.or(example_value);
        let encoding_note = source.assumed_encoding.map(|assumed| assumed.note(example.as_deref()));
        source.columns.prefer_own_website();
        let columns = source.columns.all();
        let all = listed(&Vec::from_iter(columns.iter().map(|column| &*column.name)));
        let is_there = |mapped: &&str| columns.iter().any(|column| is_same(mapped, &column.name));
        if let Some(missing) = options.mapping.columns().find(|mapped| !is_there(mapped)) {
            return Err(format!("it has no column \"{missing}\" to map; it has {all}"));
        }
        if !columns.is_empty() && !columns.iter().any(|column| column.meaning.is_name()) {
            return Err(no_name_among(&all) + &encoding_note.map(|note| format!(". {note}")).unwrap_or_default());
        }
        options.any_name |= has_other_names && !has_names;

        let unknown: Vec<&str> =
            columns.iter().filter(|it| it.meaning == Meaning::Unknown).map(|it| &*it.name).collect();
        let mut notes = source.notes.clone();
        notes.extend(encoding_note);
        notes.extend((!unknown.is_empty()).then(|| format!("Not used: {}.", listed(&unknown))));
        let partly_unused = Vec::from_iter(partly_unused.iter().map(String::as_str).filter(|it| !unknown.contains(it)));
        notes.extend((!partly_unused.is_empty()).then(|| {
            let why = "because another column gives the same field or the value is no plain text";
            format!("Not used in some rows, {why}: {}.", listed(&partly_unused))
        }));
        notes.extend(assumes_wgs84.then(|| WGS_84_NOTE.to_owned()));
        notes.extend((count == 0).then(|| "It has no rows.".to_owned()));
        let swap =
            "If latitude and longitude are swapped throughout, map each to the other's column: lat=COLUMN,lon=COLUMN.";
        notes.extend((has_points && points.is_empty()).then(|| swap.to_owned()));
        notes.extend((count > 0 && !has_points).then(|| "No row has coordinates, so none is found nearby.".to_owned()));
        notes.extend(
            assumed.map(|currency| format!("Prices are taken as {currency}; the option currency names another.")),
        );
        Ok(Self { source, options, middle: middle(points), count, notes })
    }

    /// Gives each row, or the reason to skip it, to `each` until that returns false.
    pub fn each(&mut self, mut each: impl FnMut(Location, Result<Row, String>) -> bool) -> Result<(), String> {
        let mut seen = HashSet::<[u8; 12]>::with_capacity(self.count as usize);
        let mut judge = |row: Row| {
            if let Some((middle, at)) = self.middle.zip(row.details.point.map(lat_lon))
                && plaza_geo::distance_m(middle, at) > FAR_M
                && plaza_geo::distance_m(middle, LatLon { lat: at.lon, lon: at.lat }) < NEAR_M
            {
                return Err(
                    "its latitude and longitude look swapped: the other way round it is among the others".to_owned()
                );
            }
            // Two rows with one id would overwrite each other on every import.
            let mut digest = [0; 12];
            blake3::Hasher::new().update(row.source_id.as_bytes()).finalize_xof().fill(&mut digest);
            match seen.insert(digest) {
                true => Ok(row),
                false if !row.has_own_id => Err("an earlier row has the same name, address and point".to_owned()),
                false => Err(format!("an earlier row has the same id: {}", row.source_id)),
            }
        };
        self.source.read(&mut |record| each(record.at.clone(), record.row(&self.options).and_then(&mut judge)))
    }
}

fn middle(points: Vec<LatLon>) -> Option<LatLon> {
    let median = |of: fn(&LatLon) -> f64| {
        let mut values: Vec<f64> = points.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    };
    let middle = LatLon { lat: median(|point| point.lat)?, lon: median(|point| point.lon)? };
    let near = points.iter().filter(|point| plaza_geo::distance_m(middle, **point) < NEAR_M).count();
    (near * 2 > points.len()).then_some(middle)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_of_places_has_twenty_million_rows() {
        let counted = |rows: usize| {
            let mut file = tempfile::tempfile().unwrap();
            write!(file, "name,category\n{}", "Pool,sport\n".repeat(rows)).unwrap();
            Rows::survey_up_to(3, file, ImportOptions::default()).map(|rows| rows.count)
        };

        assert_eq!([3, 4].map(counted), [Ok(3), Err("it has more than 3 rows; split it".to_owned())]);
        assert_eq!(MAX_ROWS, 20_000_000);
    }
}
