//! What a person has excluded, such as a food that they are allergic to. The guide neither searches for it nor shows it.
//!
//! This goes by words alone. It cannot tell what a dish contains, and so never means that anything is safe.

mod wording;

use plaza_domain::category::Category;
use plaza_search::fold;
use serde_json::Value;

use crate::tools::Output;

/// Each line has the names of one kind of food, a colon, and words for dishes and foods that usually contain it.
const FOODS: &str = include_str!("foods.txt");
const MAX_THINGS: usize = 200;
const ALLERGY: &str = "过敏|不耐受|疹|allerg|alerg|intoleran|coeliac|celiac|hives|a rash|me sick|me ill";

#[derive(Default)]
pub(crate) struct Exclusions {
    /// The things as the person named them, the latest first.
    pub things: Vec<String>,
    /// Their other names too, in the form of [`comparable`].
    terms: Vec<String>,
    pub has_allergy: bool,
}

/// Folds a text, and gives each English word its singular and a space on both sides. A term is then mentioned in a text
/// if it is a part of it.
fn comparable(text: &str) -> String {
    let spaced = fold(text).chars().fold(String::new(), |mut spaced, c| {
        if spaced.chars().next_back().is_some_and(|last| last.is_ascii() != c.is_ascii()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        spaced
    });
    let word = |word: &str| match word.is_ascii() {
        true => format!(" {} ", word.strip_suffix('s').unwrap_or(word).trim_end_matches('e')),
        false => word.to_owned(),
    };
    Vec::from_iter(spaced.split_whitespace().map(word)).join("|")
}

impl Exclusions {
    /// Reads a person's own words, the latest first.
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut exclusions = Self::default();
        for text in texts.into_iter().map(fold) {
            exclusions.has_allergy |= ALLERGY.split('|').any(|word| text.contains(word));
            for thing in wording::phrases(&text).into_iter().flat_map(|phrase| phrase.things) {
                if exclusions.things.len() < MAX_THINGS && !exclusions.things.contains(&thing) {
                    exclusions.things.push(thing);
                }
            }
        }
        let own = Vec::from_iter(exclusions.things.iter().map(|thing| comparable(thing)).filter(|it| !it.is_empty()));
        for (names, contained_in) in FOODS.lines().filter_map(|line| line.split_once(':')) {
            if names.split(' ').map(comparable).any(|name| own.iter().any(|thing| thing.contains(&name))) {
                exclusions.terms.extend(names.split(' ').chain(contained_in.split_whitespace()).map(comparable));
            }
        }
        let kinds = exclusions.things.iter().filter_map(|thing| Category::find(thing));
        exclusions.terms.extend(kinds.flat_map(Category::words).map(comparable));
        exclusions.terms.extend(own);
        exclusions
    }

    pub fn are_in(&self, text: &str) -> bool {
        let text = comparable(text);
        self.terms.iter().any(|term| text.contains(term))
    }

    /// Returns a question without the phrases that exclude something, and without any other mention of what is excluded.
    pub fn removed_from(&self, question: &str) -> String {
        if self.terms.is_empty() {
            return question.to_owned();
        }
        let phrases = wording::phrases(&fold(question));
        let mut folded_at = 0;
        let rest = String::from_iter(question.chars().map(|c| {
            let is_in_phrase = phrases.iter().any(|phrase| phrase.range.contains(&folded_at));
            folded_at += fold(c.encode_utf8(&mut [0; 4])).len();
            if is_in_phrase { ' ' } else { c }
        }));
        // A whole run of Chinese goes, because what "花生米" leaves without "花生" would find rice.
        let runs = rest.split_inclusive(|c: char| !c.is_alphanumeric());
        String::from_iter(runs.filter(|run| !self.are_in(run)))
    }

    /// Takes what is excluded out of a tool's results. A place that only has such dishes among others stays, without
    /// them. So does a place that was asked for by name, which is what `is_asked_for` says.
    pub fn apply(&self, output: &mut Output, is_asked_for: bool) {
        if self.terms.is_empty() {
            return;
        }
        output.rows.retain_mut(|row| {
            if !["place", "voucher", "review", "challenge"].contains(&row.kind) {
                return true;
            }
            let is_excluded = |value: &Value| value.as_str().is_some_and(|text| self.are_in(text));
            let keywords = row.facts["keywords"].as_array().into_iter().flatten();
            let mut about = ["category", "place", "text"].iter().map(|fact| &row.facts[fact]).chain(keywords);
            let is_kept = is_asked_for || !(self.are_in(&row.title) || about.any(is_excluded));
            if let Some(dishes) = row.facts.get_mut("dishes").and_then(Value::as_array_mut)
                && dishes.iter().any(is_excluded)
            {
                dishes.retain(|dish| !is_excluded(dish));
                row.facts["note"] = "It also serves what the user avoids. Those dishes are not listed.".into();
            }
            is_kept
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_excluded_is_found_in_either_language_and_nothing_else_is() {
        for (text, things) in [
            ("我对花生过敏，推荐个餐厅", "花生"),
            ("我對蝦、芒果和牛奶嚴重過敏", "虾|芒果|牛奶"),
            ("孩子不能吃辣的，哪里好", "辣"),
            ("我花生过敏", "花生"),
            ("想吃面，不要香菜，不要太贵的", "香菜"),
            ("火锅吃腻了，推荐别的", "火锅"),
            ("I am tired of pizza", "pizza"),
            ("除了火锅还有什么", "火锅"),
            ("不吃香菜有什么推荐", "香菜"),
            ("I'm allergic to peanuts, kiwi and sesame, where can I eat?", "peanuts|kiwi|sesame"),
            ("My son has a severe nut allergy. No pork please", "pork|nut"),
            ("I don’t eat red meat but I love fish", "red meat"),
            ("A gluten-free cafe without live music", "live music|gluten"),
            ("I am vegetarian", "meat|seafood"),
            ("花生不能吃，羊肉我不吃，推荐餐厅", "花生|羊肉"),
            ("我不能碰芒果，忌猪肉，怕辣", "芒果|猪肉|辣"),
            ("我女儿吃虾会起疹子，要没有鸡蛋的菜", "虾|鸡蛋"),
            ("Allergies: kiwi, shrimp. Peanuts make me sick", "kiwi|shrimp|peanuts"),
            ("来北京不能不吃烤鸭，不吃烤鸭真遗憾，为什么不吃烤鸭？有没有好吃的", ""),
            ("要不要预约？他们吃不吃辣？我对花生不过敏", ""),
            ("I am not allergic to nuts, and I have no idea where to get peanuts", ""),
        ] {
            assert_eq!(Exclusions::of([text]).things.join("|"), things, "{text}");
        }
    }

    #[test]
    fn an_exclusion_holds_for_other_names_and_across_languages() {
        let exclusions = Exclusions::of(["I'm allergic to peanuts and eggs", "我不吃豬肉"]);

        for text in ["老醋花生", "宫保鸡丁", "Peanut butter", "EGG rolls", "紅燒肉", "Pulled pork", "BBQ猪排"]
        {
            assert!(exclusions.are_in(text), "{text}");
        }
        for text in ["Eggplant", "Hamburger", "花卷", "生菜", "牛肉面"] {
            assert!(!exclusions.are_in(text), "{text}");
        }
        assert!(
            ["cafe", "咖啡馆", "老北京涮肉"].iter().all(|it| Exclusions::of(["no coffee", "不想吃火锅"]).are_in(it))
        );
        let rest = exclusions.removed_from("我不吃辣，哪里有花生 or peanuts or tea?");
        assert_eq!(Vec::from_iter(rest.split_whitespace()), ["我", "，or", "or", "tea?"]);
    }
}
