//! An edit of some of a place's details.

use std::collections::BTreeMap;

use super::PlaceDetails;
use crate::{Currency, Invalid, Money, Point};

/// `None` leaves a detail as it is, and `Some(None)` removes it.
#[derive(Clone, Debug, Default)]
pub struct PlaceChange {
    pub name: Option<String>,
    pub other_names: Option<BTreeMap<String, String>>,
    pub category: Option<String>,
    pub point: Option<Option<Point>>,
    pub address: Option<Option<String>>,
    pub district: Option<Option<String>>,
    pub phone: Option<Option<String>>,
    pub opening_hours: Option<Option<String>>,
    pub website: Option<Option<String>>,
    pub average_price: Option<Option<i64>>,
    pub currency: Option<Currency>,
    pub rating: Option<Option<f64>>,
    pub dishes: Option<Vec<String>>,
    pub keywords: Option<Vec<String>>,
    pub description: Option<Option<String>>,
}

impl PlaceChange {
    pub fn applied_to(self, old: PlaceDetails) -> Result<PlaceDetails, Invalid> {
        let amount = self.average_price.unwrap_or(old.average_price.map(|price| price.amount));
        let average_price = match (amount, self.currency.or(old.average_price.map(|price| price.currency))) {
            (Some(amount), Some(currency)) => Some(Money::new("average_price", amount, currency)?),
            (Some(_), None) => return Err(Invalid::new("currency", "is needed when average_price is given")),
            (None, _) => None,
        };
        let name = self.name.unwrap_or_else(|| old.name.clone());
        let mut other_names = self.other_names.unwrap_or_else(|| old.other_names.clone());
        // A map repeats a place's name, or a part of it, under that name's language. Such a copy follows a renaming,
        // because pages in that language would otherwise go on showing the old name. So does the translation into the
        // language that the place is now named in.
        let new_language =
            (is_chinese(&name) != is_chinese(&old.name)).then(|| if is_chinese(&name) { "zh" } else { "en" });
        for (language, other) in &mut other_names {
            let is_unedited = old.other_names.get(language) == Some(other);
            let is_copy = old.name.contains(other.as_str()) || language.split('-').next() == new_language;
            if is_unedited && is_copy && name != old.name && (*other == old.name || !name.contains(other.as_str())) {
                other.clone_from(&name);
            }
        }
        let details = PlaceDetails {
            name,
            other_names,
            category: self.category.unwrap_or(old.category),
            point: self.point.unwrap_or(old.point),
            address: self.address.unwrap_or(old.address),
            district: self.district.unwrap_or(old.district),
            located_in: old.located_in,
            phone: self.phone.unwrap_or(old.phone),
            opening_hours: self.opening_hours.unwrap_or(old.opening_hours),
            website: self.website.unwrap_or(old.website),
            average_price,
            rating: self.rating.unwrap_or(old.rating),
            dishes: self.dishes.unwrap_or(old.dishes),
            keywords: self.keywords.unwrap_or(old.keywords),
            description: self.description.unwrap_or(old.description),
            cover: old.cover,
            images: old.images,
        };
        details.cleaned()
    }
}

fn is_chinese(name: &str) -> bool {
    name.chars().any(|letter| ('\u{4e00}'..='\u{9fff}').contains(&letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(old_name: &str, [zh, en]: [&str; 2], new_name: &str) -> [String; 2] {
        let other_names = BTreeMap::from([("zh".into(), zh.into()), ("en".into(), en.into())]);
        let old = PlaceDetails { name: old_name.into(), other_names, category: "cafe".into(), ..Default::default() };
        let new = PlaceChange { name: Some(new_name.into()), ..Default::default() }.applied_to(old).unwrap();
        ["zh", "en"].map(|language| new.other_names[language].clone())
    }

    #[test]
    fn a_copy_of_the_name_follows_a_renaming_and_a_translation_stays() {
        assert_eq!(renamed("老街面馆", ["老街面馆", "Old Noodles"], "老街面馆二店"), ["老街面馆二店", "Old Noodles"]);
        assert_eq!(renamed("星光 Starlight", ["星光", "Starlight"], "月光"), ["月光", "月光"]);
        assert_eq!(renamed("星光 Starlight", ["星光", "Starlight"], "星光 Starlight 2"), ["星光", "Starlight"]);
        assert_eq!(renamed("青鸟", ["青鸟", "Bluebird"], "Egret"), ["Egret", "Egret"]);
        assert_eq!(renamed("Bluebird", ["青鸟", "Bluebird"], "白鹭"), ["白鹭", "白鹭"]);
        assert_eq!(renamed("青鸟", ["青鸟", "Bluebird"], "Bluebird Tea"), ["Bluebird Tea", "Bluebird"]);
    }
}
