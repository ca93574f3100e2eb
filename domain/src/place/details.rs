//! What is known about a place.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::district::district_in;
use crate::image::Picture;
use crate::text::{line, optional_line, optional_lines};
use crate::{Invalid, Language, Money, Point};

const MAX_NAME_CHARS: usize = 255;
const MAX_CATEGORY_CHARS: usize = 100;
const MAX_WEBSITE_CHARS: usize = 2000;
const MAX_OTHER_NAMES: usize = 500;
const MAX_ENTRIES: usize = 500;
const MAX_DESCRIPTION_CHARS: usize = 5000;
pub const MAX_IMAGES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlaceDetails {
    pub name: String,
    /// Names by language tag, such as `en` or `zh-Hant`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_names: BTreeMap<String, String>,
    pub category: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub district: Option<String>,
    /// The district that the site's imported boundaries put it in. It counts only if `district` is not given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub located_in: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opening_hours: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub website: Option<String>,
    /// What one person usually spends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub average_price: Option<Money>,
    /// From 0 to 5, as an admin or an import gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rating: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dishes: Vec<String>,
    /// More words to find it by, such as its sports or its cuisine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cover: Option<Picture>,
    /// Its gallery.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Picture>,
}

/// Where a place stands in lists and on the map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub category: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
}

impl PlaceDetails {
    pub fn listing(&self) -> Listing {
        Listing { category: self.category.clone(), point: self.point }
    }

    /// Returns the cover and the gallery. The cover may also be in the gallery.
    pub fn pictures(&self) -> Vec<Picture> {
        self.cover.iter().chain(&self.images).copied().collect()
    }

    /// Returns the district that was given, or else the one that the place's point or address lies in.
    pub fn known_district(&self) -> Option<&str> {
        let given = self.district.as_deref();
        // 长宁 is short for 长宁区, and both must count as one district.
        let located = self.located_in.as_deref().filter(|full| given.is_none_or(|short| full.starts_with(short)));
        located.or(given).or_else(|| district_in(self.address.as_deref()?))
    }

    /// Tidies details as they were typed, and refuses any that exceed a limit.
    pub fn cleaned(self) -> Result<Self, Invalid> {
        if self.other_names.len() > MAX_OTHER_NAMES {
            return Err(Invalid::new("other_names", format!("must have at most {MAX_OTHER_NAMES} entries")));
        }
        let other_names = self.other_names.iter().map(|(language, name)| {
            Ok((line("other_names", language, 35)?, line("other_names", name, MAX_NAME_CHARS)?))
        });
        Ok(Self {
            name: line("name", &self.name, MAX_NAME_CHARS)?,
            other_names: other_names.collect::<Result<_, Invalid>>()?,
            category: category("category", &self.category)?,
            point: self.point,
            address: optional_line("address", self.address.as_deref(), 500)?,
            district: optional_line("district", self.district.as_deref(), MAX_NAME_CHARS)?,
            located_in: self.located_in,
            phone: optional_line("phone", self.phone.as_deref(), MAX_NAME_CHARS)?,
            opening_hours: optional_line("opening_hours", self.opening_hours.as_deref(), 1000)?,
            website: website(self.website.as_deref())?,
            average_price: self.average_price,
            rating: self.rating.map(|typed| rating("rating", typed)).transpose()?,
            dishes: list("dishes", &self.dishes)?,
            keywords: list("keywords", &self.keywords)?,
            description: description(self.description.as_deref())?,
            cover: self.cover,
            images: self.images,
        })
    }
}

/// Returns the name that a place has in a language, among its other names.
pub fn name_in(other_names: &BTreeMap<String, String>, language: Language) -> Option<&String> {
    let tags: &[&str] = match language {
        Language::Chinese => &["zh", "zh-Hans", "zh-CN"],
        Language::English => &["en"],
    };
    tags.iter().find_map(|tag| other_names.get(*tag))
}

/// Checks and tidies a category as it was typed.
pub fn category(field: &str, typed: &str) -> Result<String, Invalid> {
    line(field, typed, MAX_CATEGORY_CHARS)
}

pub fn description(typed: Option<&str>) -> Result<Option<String>, Invalid> {
    optional_lines("description", typed, MAX_DESCRIPTION_CHARS)
}

pub fn rating(field: &str, typed: f64) -> Result<f64, Invalid> {
    let rounded = (0.0..=5.0).contains(&typed).then(|| (typed * 100.0).round().abs() / 100.0);
    rounded.ok_or_else(|| Invalid::new(field, format!("must be from 0 to 5, not {typed}")))
}

/// Returns a URL that is safe to link to. A URL without a scheme gets `http://`, as it does in a browser.
pub fn website(typed: Option<&str>) -> Result<Option<String>, Invalid> {
    let Some(typed) = optional_line("website", typed, MAX_WEBSITE_CHARS)? else { return Ok(None) };
    let address = if typed.contains("://") { typed } else { format!("http://{typed}") };
    // The length is checked again with the scheme. Otherwise the stored URL could be refused at the place's next edit.
    let address = line("website", &address, MAX_WEBSITE_CHARS)?;
    let is_on_the_web = url::Url::parse(&address).is_ok_and(|url| {
        let has_host = url.host_str().is_some_and(|host| host.contains('.'));
        ["http", "https"].contains(&url.scheme()) && has_host && url.username().is_empty()
    });
    is_on_the_web.then_some(Some(address)).ok_or_else(|| Invalid::new("website", "must be an http or https address"))
}

fn list(field: &str, typed: &[String]) -> Result<Vec<String>, Invalid> {
    if typed.len() > MAX_ENTRIES {
        return Err(Invalid::new(field, format!("must have at most {MAX_ENTRIES} entries")));
    }
    let mut entries = Vec::new();
    for entry in typed {
        entries.extend(optional_line(field, Some(entry), MAX_NAME_CHARS)?.filter(|entry| !entries.contains(entry)));
    }
    Ok(entries)
}
