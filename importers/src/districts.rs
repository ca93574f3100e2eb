//! Reading the boundaries of districts from GeoJSON.

use std::collections::BTreeMap;
use std::fs::File;

use plaza_domain::district::{MAX_DISTRICTS, Outline};
use plaza_domain::text::line;
use plaza_domain::{Crs, Point};
use plaza_scheduling::background::spawn_blocking;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::columns::{is_same, listed};
use super::json_values::text;
use super::{Decoding, ImportError, finished, formats, geometry};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// A file with more vertices is simplified, because all of its districts are stored in one commit.
const MAX_VERTICES: usize = 200_000;
const MAX_PROPERTIES_BYTES: usize = 1 << 20;
const MAX_NAME_CHARS: usize = 255;
/// The properties that usually hold a district's name. An earlier one is preferred.
const NAMES: &str = "name 名称 district districtname 区 区县 区名 县 行政区 nl_name_3 name_3 name_2 name:zh name:en shapename ward borough";

#[derive(Clone, Debug, Default)]
pub struct DistrictOptions {
    pub decoding: Decoding,
    /// `None` means WGS-84.
    pub crs: Option<Crs>,
    /// The property that holds the name. `None` tries the usual ones.
    pub name: Option<String>,
}

#[derive(Default)]
pub struct DistrictFile {
    pub outlines: Vec<(String, Outline)>,
    /// What was found out or assumed about the file.
    pub notes: Vec<String>,
    /// How many features are points or lines, and so no boundaries.
    pub skipped: u64,
}

/// A collection of features, or one feature. The large parts are parsed later, one at a time.
#[derive(Deserialize)]
struct Feature<'a> {
    #[serde(borrow)]
    features: Option<Vec<&'a RawValue>>,
    properties: Option<&'a RawValue>,
    geometry: Option<Geometry<'a>>,
}

#[derive(Deserialize)]
struct Geometry<'a> {
    r#type: String,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
    #[serde(default)]
    geometries: Vec<Geometry<'a>>,
}

impl Geometry<'_> {
    fn rings(&self, crs: Crs) -> Result<Vec<Vec<Point>>, String> {
        type Polygon = Vec<Vec<Vec<f64>>>;
        let coordinates = self.coordinates.map_or("[]", RawValue::get);
        let polygons = match self.r#type.to_ascii_lowercase().as_str() {
            "polygon" => serde_json::from_str::<Polygon>(coordinates).map(|polygon| vec![polygon]),
            "multipolygon" => serde_json::from_str(coordinates),
            _ => return Ok(self.geometries.iter().map(|it| it.rings(crs)).collect::<Result<Vec<_>, _>>()?.concat()),
        };
        let no_pairs = || "its coordinates are not pairs of numbers".to_owned();
        let point = |position: Vec<f64>| match position[..] {
            [lon, lat, ..] => geometry::point(lat, lon).map(|point| crs.read(point)),
            _ => Err(no_pairs()),
        };
        polygons
            .map_err(|_| no_pairs())?
            .into_iter()
            .flatten()
            .map(|ring| ring.into_iter().map(point).collect())
            .collect()
    }
}

fn name_of(properties: Option<&RawValue>, chosen: Option<&str>) -> Result<String, String> {
    let json = properties.map_or("{}", RawValue::get);
    if json.len() > MAX_PROPERTIES_BYTES {
        return Err("its properties are over 1 MiB".to_owned());
    }
    let properties: Value = serde_json::from_str(json).unwrap_or_default();
    // Exports of OpenStreetMap keep the name among the tags.
    let all = || [&properties, &properties["tags"]].into_iter().filter_map(Value::as_object).flatten();
    let value_of = |wanted: &str| all().filter(|(key, _)| is_same(key, wanted)).find_map(|(_, value)| text(value));
    let name = chosen.map_or_else(|| NAMES.split(' ').find_map(value_of), value_of).ok_or_else(|| {
        let keys = Vec::from_iter(all().map(|(key, _)| key.as_str()));
        format!("it has no name; the option name chooses among its properties: {}", listed(&keys))
    })?;
    line("name", &name, MAX_NAME_CHARS).map_err(|invalid| invalid.to_string())
}

impl DistrictFile {
    /// Reads and checks the whole file. Features of the same name are the parts of one district.
    pub async fn read(file: File, options: DistrictOptions) -> Result<Self, ImportError> {
        finished(spawn_blocking(move || Self::read_now(file, &options))).await
    }

    pub(super) fn read_now(file: File, options: &DistrictOptions) -> Result<Self, String> {
        if file.metadata().map_err(|error| error.to_string())?.len() > MAX_FILE_BYTES {
            return Err(format!("it is over {} MiB; simplify or split it", MAX_FILE_BYTES >> 20));
        }
        let (json, assumed) = formats::whole_text(file, &options.decoding)?;
        let not_geojson = |error: serde_json::Error| format!("it is not GeoJSON: {error}");
        let whole: &RawValue = serde_json::from_str(&json).map_err(not_geojson)?;
        let features = match whole.get().starts_with('[') {
            true => serde_json::from_str(whole.get()).map_err(not_geojson)?,
            false => serde_json::from_str::<Feature>(whole.get()).map_err(not_geojson)?.features.unwrap_or(vec![whole]),
        };

        let mut read = Self::default();
        let mut districts = BTreeMap::<String, Vec<Vec<Point>>>::new();
        for (feature, number) in features.into_iter().zip(1..) {
            let at = |cause: String| format!("feature {number}: {cause}");
            let feature: Feature = serde_json::from_str(feature.get()).map_err(not_geojson).map_err(at)?;
            let rings = feature.geometry.map(|it| it.rings(options.crs.unwrap_or_default())).transpose().map_err(at)?;
            let Some(rings) = rings.filter(|rings| rings.iter().any(|ring| ring.len() >= 3)) else {
                read.skipped += 1;
                continue;
            };
            let own = districts.entry(name_of(feature.properties, options.name.as_deref()).map_err(at)?).or_default();
            // A feature that the file has twice would otherwise cancel itself out.
            if !own.windows(rings.len()).any(|earlier| earlier == rings) {
                own.extend(rings);
            }
            if districts.len() > MAX_DISTRICTS {
                return Err(format!("it has over {MAX_DISTRICTS} districts; keep those of your city"));
            }
        }
        let Some((first, rings)) = districts.first_key_value() else {
            return Err("it has no Polygon or MultiPolygon".to_owned());
        };
        read.notes.extend(assumed.map(|assumed| assumed.note(Some(first))));
        if options.crs.is_none() && rings.iter().flatten().any(|point| Crs::matters_at(*point)) {
            read.notes.push(super::rows::WGS_84_NOTE.to_owned());
        }
        read.outline(districts);
        Ok(read)
    }

    fn outline(&mut self, districts: BTreeMap<String, Vec<Vec<Point>>>) {
        let vertices = |rings: &Vec<Vec<Point>>| rings.iter().map(Vec::len).sum::<usize>();
        let all: usize = districts.values().map(|rings| vertices(rings).min(Outline::MAX_VERTICES)).sum();
        let most = if all <= MAX_VERTICES { Outline::MAX_VERTICES } else { MAX_VERTICES / districts.len() };
        let simplified = districts.values().filter(|rings| vertices(rings) > most + rings.len()).count();
        self.notes
            .extend((simplified > 0).then(|| format!("Districts that are simplified to {most} points: {simplified}.")));
        self.outlines = districts.into_iter().map(|(name, rings)| (name, Outline::new(&rings, most))).collect();
        let names = Vec::from_iter(self.outlines.iter().map(|(name, _)| name.as_str()));
        self.notes.push(format!("Districts: {}.", listed(&names)));
    }
}
