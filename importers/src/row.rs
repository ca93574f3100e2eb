//! Converts one record into a place.

use std::collections::{BTreeMap, HashMap};

use plaza_domain::place::{self, PlaceDetails};
use plaza_domain::text::line;
use plaza_domain::{Crs, Currency, Money, Point};

use super::columns::{Field, Meaning};
use super::formats::Record;
use super::{ImportOptions, geometry, numbers};

const MAX_ID_CHARS: usize = 255;
/// The category of a place when neither its row nor the options give one.
pub(super) const NO_CATEGORY: &str = "other";

#[derive(Debug, PartialEq)]
pub(super) struct Row {
    pub source_id: String,
    /// Whether the file gave the id. Otherwise the id was derived from the row's name, address and point.
    pub has_own_id: bool,
    pub has_category: bool,
    pub details: PlaceDetails,
    /// Why each value that was left out could not be read.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    column: &'a str,
    text: &'a str,
    crs: Option<Crs>,
}

impl Record {
    fn cell(&self, wanted: Field) -> Option<Cell<'_>> {
        let cells = self.values.iter().filter_map(|(column, text)| match column.meaning {
            Meaning::Field { field, rank, crs }
                if field == wanted && (field == Field::Name || !numbers::is_blank(text)) =>
            {
                Some((rank, Cell { column: &column.name, text, crs }))
            }
            _ => None,
        });
        cells.min_by_key(|(rank, _)| *rank).map(|(_, cell)| cell)
    }

    pub fn text(&self, field: Field) -> Option<&str> {
        self.cell(field).map(|cell| cell.text)
    }

    fn string(&self, field: Field) -> Option<String> {
        self.text(field).map(str::to_owned)
    }

    pub fn other_names(&self) -> BTreeMap<String, String> {
        let names = self.values.iter().filter_map(|(column, text)| match &column.meaning {
            Meaning::OtherName(language) if !numbers::is_blank(text) => Some((language.clone(), text.clone())),
            _ => None,
        });
        names.collect()
    }

    /// The row, or the reason to skip it.
    pub fn row(&self, options: &ImportOptions) -> Result<Row, String> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let other_names = self.other_names();
        // The rating, the website and the price are often free text. An invalid one causes a warning, not a skipped
        // row.
        let rating = self.text(Field::Rating).map(|text| {
            let number = numbers::rating(text).ok_or(format!("rating: \"{text}\" is not a number"))?;
            place::rating("rating", number).map_err(|invalid| invalid.to_string())
        });
        let website = place::website(self.text(Field::Website)).map_err(|invalid| invalid.to_string());
        let rating = rating.transpose();
        let price = self.price(options);
        let phone = self.text(Field::Phone).map(|text| numbers::digits("phone", text)).transpose();
        let description = place::description(self.text(Field::Description)).map_err(|invalid| invalid.to_string());
        let left_out = [
            description.as_ref().err(),
            phone.as_ref().err(),
            website.as_ref().err(),
            price.as_ref().err(),
            rating.as_ref().err(),
        ];
        let warnings = left_out.into_iter().flatten().cloned().collect();
        let category = self.category().or(options.category.as_deref()).unwrap_or(NO_CATEGORY);
        let details = PlaceDetails {
            name: self.name(&other_names, options.any_name)?,
            other_names,
            category: category.to_owned(),
            point: self.point(options.crs)?,
            address: self.address(),
            district: self.string(Field::District),
            phone: phone.unwrap_or_default(),
            opening_hours: self.string(Field::OpeningHours),
            website: website.unwrap_or_default(),
            average_price: price.unwrap_or_default(),
            rating: rating.unwrap_or_default(),
            dishes: self.text(Field::Dishes).map(list).unwrap_or_default(),
            keywords: self.keywords(category),
            description: description.unwrap_or_default(),
            ..PlaceDetails::default()
        };
        let details = details.cleaned().map_err(|invalid| invalid.to_string())?;
        let own_id = self.id()?;
        let has_own_id = own_id.is_some();
        let id = own_id.unwrap_or_else(|| identity(&details));
        let id = options.source.as_ref().map_or(id.clone(), |source| format!("{source}:{id}"));
        let source_id = line("id", &id, MAX_ID_CHARS).map_err(|invalid| invalid.to_string())?;
        Ok(Row { source_id, has_own_id, has_category: self.category().is_some(), details, warnings })
    }

    fn name(&self, others: &BTreeMap<String, String>, any_name: bool) -> Result<String, &'static str> {
        match (self.text(Field::Name), others.get("zh").or(others.get("en")).or(others.values().next())) {
            (Some(name), _) => Ok(name.to_owned()),
            (None, Some(other)) if any_name => Ok(other.clone()),
            (None, Some(_)) => Err("it has no name but name:en or the like, which the option any-name accepts"),
            (None, None) => Err("it has no name"),
        }
    }

    fn osm_type(&self) -> Option<String> {
        self.text(Field::Type)
            .map(str::to_lowercase)
            .filter(|kind| ["node", "way", "relation"].contains(&kind.as_str()))
    }

    /// Returns the row's id. An OpenStreetMap id gets the form `node/123`, however the exporter wrote it.
    fn id(&self) -> Result<Option<String>, String> {
        let Some(id) = self.text(Field::Id) else { return Ok(None) };
        let id = numbers::digits("id", id)?;
        let kind = self.osm_type().filter(|_| id.bytes().all(|byte| byte.is_ascii_digit()));
        Ok(Some(kind.map(|kind| format!("{kind}/{id}")).unwrap_or(id)))
    }

    /// Tells whether the record says which system its point is in. OpenStreetMap's is always WGS-84.
    pub fn states_system(&self) -> bool {
        let has_osm_id =
            self.text(Field::Id).is_some_and(|id| ["node/", "way/", "relation/"].iter().any(|it| id.starts_with(it)));
        let in_column = matches!(self.coordinates(None), Ok(Some((_, Some(_)))));
        has_osm_id || in_column || self.osm_type().is_some() || self.text(Field::Crs).is_some()
    }

    /// Returns the names of the columns that have a value in this record which the place does not get.
    pub fn unused_columns(&self) -> impl Iterator<Item = &str> {
        let mut chosen = HashMap::new();
        let address = self.address().unwrap_or_default();
        let has_separate_point = self.shape.is_some() || self.text(Field::Lat).is_some();
        let unused = self.values.iter().filter(move |(column, text)| {
            let Meaning::Field { field, .. } = column.meaning else { return false };
            let is_used = match field {
                Field::Keywords => !is_map(text),
                Field::Kind => true,
                Field::HouseNumber | Field::Street | Field::City | Field::Postcode => address.contains(text),
                Field::Type => self.osm_type().is_some() || text == "Feature" || self.category() == Some(text),
                Field::Location if numbers::pair(text).is_none() => address == *text,
                Field::Location | Field::LatLon | Field::LonLat if has_separate_point => false,
                _ => *chosen.entry(field).or_insert_with(|| self.text(field)) == Some(text),
            };
            !is_used && !numbers::is_blank(text)
        });
        // A feature's own id is often only its number in the export, and is no column of the user's.
        let unused = unused.map(|(column, _)| column).filter(|column| column.name != "feature id");
        unused.chain(&self.passed_over).map(|column| column.name.as_str())
    }

    fn category(&self) -> Option<&str> {
        let kind = self.cell(Field::Kind).filter(|kind| kind.text != "no");
        let kind = kind.map(|kind| if kind.text == "yes" { kind.column } else { kind.text });
        let is_shape = |kind: &&str| self.osm_type().is_some() || ["Feature", "multipolygon"].contains(kind);
        let category = self.text(Field::Category).or(kind).or(self.text(Field::Type).filter(|kind| !is_shape(kind)))?;
        category.split([';', '\n']).map(str::trim).find(|first| !first.is_empty())
    }

    /// Returns the keywords, including OpenStreetMap kinds that did not become the category, such as the sport of a
    /// pitch.
    fn keywords(&self, category: &str) -> Vec<String> {
        let is_keyword =
            |meaning: &Meaning| matches!(meaning, Meaning::Field { field: Field::Keywords | Field::Kind, .. });
        let texts = self
            .values
            .iter()
            .filter(|(column, text)| is_keyword(&column.meaning) && !numbers::is_blank(text) && !is_map(text));
        let mut keywords: Vec<_> =
            texts.flat_map(|(_, text)| list(text)).filter(|it| ![category, "yes", "no"].contains(&it.trim())).collect();
        keywords.sort();
        keywords
    }

    fn address(&self) -> Option<String> {
        let made = || {
            let street = self.text(Field::Street)?;
            let number = self.text(Field::HouseNumber).unwrap_or_default();
            let is_chinese = street.chars().any(|c| ('\u{4e00}'..='\u{9fff}').contains(&c));
            let line = if is_chinese { format!("{street}{number}") } else { format!("{number} {street}") };
            let parts = [Some(line.as_str()), self.text(Field::City), self.text(Field::Postcode)];
            Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
        };
        let location = || self.string(Field::Location).filter(|text| numbers::pair(text).is_none());
        self.string(Field::Address).or_else(made).or_else(location)
    }

    /// Returns the record's point, converted to WGS-84.
    pub fn point(&self, crs: Option<Crs>) -> Result<Option<Point>, String> {
        let Some((point, of_column)) = self.coordinates(crs)? else { return Ok(None) };
        let of_row = self.text(Field::Crs).map(Crs::parse).transpose().map_err(|invalid| invalid.to_string())?;
        Ok(Some(of_column.or(of_row).or(crs).unwrap_or_default().read(point)))
    }

    fn coordinates(&self, crs: Option<Crs>) -> Result<Option<(Point, Option<Crs>)>, String> {
        if let Some(point) = self.shape.clone().transpose()? {
            return Ok(Some((point, None)));
        }
        let wrong = |cell: Cell, what: &str| format!("{}: \"{}\" is not {what}", cell.column, cell.text);
        let degrees = |cell: Cell| numbers::degrees(cell.text).ok_or_else(|| wrong(cell, "a number of degrees"));
        let pair = |cell: Cell| numbers::pair(cell.text).ok_or_else(|| wrong(cell, "two coordinates"));
        let [lat, lon, lat_lon, lon_lat] =
            [Field::Lat, Field::Lon, Field::LatLon, Field::LonLat].map(|field| self.cell(field));
        let ((lat, lon), cell) = match (lat, lon, lat_lon, lon_lat) {
            (Some(lat), Some(lon), ..) if lat.crs == lon.crs => ((degrees(lat)?, degrees(lon)?), lat),
            (Some(_), Some(_), ..) => return Err("its latitude and longitude are of different systems".to_owned()),
            (Some(_), None, ..) => return Err("it has a latitude and no longitude".to_owned()),
            (None, Some(_), ..) => return Err("it has a longitude and no latitude".to_owned()),
            (_, _, Some(cell), _) => (pair(cell).map(|(lat, lon, _)| (lat, lon))?, cell),
            (.., Some(cell)) => (pair(cell).map(|(lon, lat, _)| (lat, lon))?, cell),
            _ => match self.cell(Field::Location).map(|cell| (numbers::pair(cell.text), cell)) {
                Some((Some((lon, lat, is_lon_first)), cell)) if is_lon_first || is_lon_before_lat(lon, cell, crs) => {
                    ((lat, lon), cell)
                }
                Some((Some((lat, lon, _)), cell)) => ((lat, lon), cell),
                Some((None, cell)) if numbers::degrees(cell.text).is_some() && cell.text.contains('.') => {
                    return Err(wrong(cell, "two coordinates"));
                }
                _ => return Ok(None),
            },
        };
        Ok(Some((geometry::point(lat, lon)?, cell.crs)))
    }

    /// The currency that the row or the operator names for its price.
    pub fn stated_currency(&self, options: &ImportOptions) -> Option<Currency> {
        let price = self.cell(Field::AveragePrice)?;
        let texts = [Some(price.text), self.text(Field::Currency), Some(price.column)];
        texts.into_iter().flatten().find_map(numbers::currency).or(options.currency)
    }

    pub fn price(&self, options: &ImportOptions) -> Result<Option<Money>, String> {
        let Some(Cell { column, text, .. }) = self.cell(Field::AveragePrice) else { return Ok(None) };
        let likely = || numbers::likely_currency(&format!("{column}{text}"), options.local_currency);
        let currency = self.stated_currency(options).or_else(likely);
        numbers::price(text, currency.ok_or("average_price: it has no currency; name one with the option currency")?)
            .map(Some)
    }
}

/// Guesses whether the first of two coordinates is the longitude. Chinese maps put the longitude first, and a longitude
/// in the west of China could be mistaken for a latitude.
fn is_lon_before_lat(first: f64, cell: Cell, crs: Option<Crs>) -> bool {
    let is_chinese = !cell.column.is_ascii() || cell.crs.or(crs).is_some_and(|crs| crs != Crs::Wgs84);
    first.abs() > 90.0 || first > if is_chinese { 72.0 } else { 84.0 }
}

/// Tells whether a text holds keys with values, as a column of OpenStreetMap's tags does.
fn is_map(text: &str) -> bool {
    text.starts_with('{') || text.contains('=')
}

/// Splits a list. A list from JSON has one entry on each line. Commas separate entries only if the text has no other
/// separator.
fn list(text: &str) -> Vec<String> {
    let strong = [';', '；', '|', '、'];
    let separators: &[char] = match text {
        _ if text.contains('\n') => &['\n'],
        _ if text.contains(strong) => &strong,
        _ => &[',', '，'],
    };
    let is_list = text.starts_with('[') && text.ends_with(']');
    let trimmed = |dish: &str| dish.trim_matches(|c: char| is_list && "[]'\" ".contains(c)).to_owned();
    text.split(separators).map(trimmed).collect()
}

/// Derives an id for a row that has none, from its name and location, so that a later import recognises the row.
fn identity(details: &PlaceDetails) -> String {
    let PlaceDetails { name, address, point, district, phone, category, .. } = details;
    let instead = (address.is_none() && point.is_none()).then_some((district, phone, category));
    let identity = serde_json::json!([name, address, point.map(|point| (point.lat(), point.lon())), instead]);
    format!("#{}", &blake3::hash(identity.to_string().as_bytes()).to_hex()[..32])
}
