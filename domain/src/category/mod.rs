//! The kinds of place that Plaza has words for: OpenStreetMap's common shops, amenities, sports and cuisines.
//!
//! A place's category and keywords are free text. Where one of them is in this table, pages show it with an icon in the
//! visitor's language, and search and the guide find it by any of its names.
//!
//! The table is in `places.tsv` and `foods.tsv`. A row has the code, the icon, the English name, the Chinese name, and
//! synonyms that are separated by `|`. The names and synonyms are model-labelled.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::Language;

pub struct Category {
    /// OpenStreetMap's value, where it has one.
    pub code: &'static str,
    pub icon: &'static str,
    /// Whether it is a cuisine or a dish, so that a place which has it on its menu counts too.
    pub is_food: bool,
    english: &'static str,
    chinese: &'static str,
    synonyms: &'static str,
}

static ALL: LazyLock<Vec<Category>> = LazyLock::new(|| {
    let row = |line: &'static str, is_food| {
        let mut fields = line.split('\t');
        let [code, icon, english, chinese, synonyms] = [(); 5].map(|()| fields.next().unwrap_or_default());
        Category { code, icon, is_food, english, chinese, synonyms }
    };
    let places = include_str!("places.tsv").lines().map(|line| row(line, false));
    places.chain(include_str!("foods.tsv").lines().map(|line| row(line, true))).collect()
});

fn key(text: &str) -> String {
    text.to_lowercase().replace([' ', '_', '-'], "")
}

impl Category {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// Finds a category by its code, or else by one of its names or synonyms.
    pub fn find(text: &str) -> Option<&'static Self> {
        static BY_KEY: LazyLock<HashMap<String, &Category>> = LazyLock::new(|| {
            // A later entry replaces an earlier one, so a code wins over a name, and a name over a synonym.
            let all = || ALL.iter().rev();
            let synonyms = all().flat_map(|it| it.words().map(move |word| (word, it)));
            let names = all().flat_map(|it| [(it.english, it), (it.chinese, it)]);
            synonyms.chain(names).chain(all().map(|it| (it.code, it))).map(|(word, it)| (key(word), it)).collect()
        });
        BY_KEY.get(&key(text)).copied()
    }

    pub fn name(&self, language: Language) -> &'static str {
        match language {
            Language::Chinese => self.chinese,
            Language::English => self.english,
        }
    }

    /// Returns all that the category is called: its code, its names and its synonyms.
    pub fn words(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.code, self.english, self.chinese].into_iter().chain(self.synonyms.split_terminator('|'))
    }

    /// Returns a place's category or keyword for a reader. A code and a word of the other language are translated. A
    /// word of the reader's own language stays, because it may be more exact than the category's name.
    pub fn label(text: &str, language: Language) -> String {
        let is_foreign = text.is_ascii() == (language == Language::Chinese);
        match Self::find(text) {
            Some(known) if is_foreign || known.code.eq_ignore_ascii_case(text) => known.name(language).to_owned(),
            _ => text.replace('_', " "),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_translated_and_a_persons_own_word_stays_in_its_language() {
        let labels = |text| [Language::English, Language::Chinese].map(|language| Category::label(text, language));

        assert_eq!(labels("Fitness_Centre"), ["Gym", "健身房"]);
        assert_eq!(labels("餐馆"), ["Restaurant", "餐馆"]);
        assert_eq!(labels("barber"), ["barber", "美发"]);
        assert_eq!(labels("moon_rock"), ["moon rock", "moon rock"]);
    }

    #[test]
    fn every_row_is_whole_and_is_found_by_its_code() {
        for category in Category::all() {
            assert!(category.words().all(|word| !word.trim().is_empty()), "{}", category.code);
            assert_eq!(Category::find(category.code).unwrap().code, category.code);
        }
    }
}
