//! Questions whose right answers are given by the data's own fields.
//!
//! The English for each dish, its other names on menus, and the wording for each aspect, in the tables beside this,
//! are model-labelled.

use std::collections::{BTreeMap, BTreeSet};

use plaza_domain::place::PlaceDetails;
use plaza_projections::passages::Kind;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use uuid::Uuid;

const OF_EACH_KIND: usize = 25;

pub struct Question {
    pub group: &'static str,
    pub kind: Kind,
    pub text: String,
    pub right: BTreeSet<Uuid>,
    /// The same, but a dish counts only under its first name.
    pub strictly: BTreeSet<Uuid>,
}

/// How the questions of one set are worded. `{}` stands for what is asked about.
pub struct Wording {
    pub title: &'static str,
    /// Added to the seed that chooses names, dishes and streets.
    seed_offset: u64,
    name: [&'static str; 2],
    dish: [&'static str; 2],
    street: &'static str,
    dishes: &'static str,
    aspects: &'static str,
}

pub const SETS: [Wording; 2] = [
    Wording {
        title: "Questions that the ranking was tuned on",
        seed_offset: 0,
        name: ["{}几点开门，人均多少钱？", "What time does {} open?"],
        dish: ["我想吃{}，去哪家店比较好？", "Where can I get {}?"],
        street: "{}附近有什么餐馆？",
        dishes: include_str!("dishes.tsv"),
        aspects: include_str!("aspects.tsv"),
    },
    Wording {
        title: "New questions",
        seed_offset: 1000,
        name: ["周末想带爸妈去{}，地址和电话发我一下", "Is {} worth a visit, and how do I get there?"],
        dish: ["突然馋{}了，谁家做得好", "I have been craving {} all week. Who does it well?"],
        street: "我住在{}，楼下能吃点啥",
        dishes: include_str!("new_dishes.tsv"),
        aspects: include_str!("new_aspects.tsv"),
    },
];

/// A review's id, and its row by column.
pub type Review = (Uuid, BTreeMap<String, String>);

pub fn of_places(places: &[(Uuid, PlaceDetails)], wording: &Wording, seed: u64) -> Vec<Question> {
    let mut questions = Vec::new();
    let mut random = StdRng::seed_from_u64(seed + wording.seed_offset);
    let those = |is_right: &dyn Fn(&PlaceDetails) -> bool| {
        BTreeSet::from_iter(places.iter().filter(|(_, place)| is_right(place)).map(|(id, _)| *id))
    };
    let mut ask = |group, text, is_right: &dyn Fn(&PlaceDetails) -> bool| {
        questions.push(Question { group, kind: Kind::Place, text, right: those(is_right), strictly: those(is_right) });
    };
    let serves = |place: &PlaceDetails, dish: &str| {
        place.dishes.iter().any(|own| own.to_lowercase().contains(&dish.to_lowercase()))
    };
    for (number, (_, named)) in places.sample(&mut random, OF_EACH_KIND + 10).enumerate() {
        let name = named.name.split(['(', '（']).next().unwrap_or_default();
        let (group, text) = match number < OF_EACH_KIND {
            true => ("Chinese, a restaurant's name", wording.name[0].replace("{}", name)),
            false => ("English, a restaurant's Chinese name", wording.name[1].replace("{}", name)),
        };
        ask(group, text, &|place| place.name.contains(name));
    }
    let dishes = Vec::from_iter(places.iter().flat_map(|(_, place)| &place.dishes));
    for dish in dishes.sample(&mut random, OF_EACH_KIND) {
        ask("Chinese, a dish", wording.dish[0].replace("{}", dish), &|place| serves(place, dish));
    }
    let streets = Vec::from_iter(places.iter().filter_map(|(_, place)| street(place.address.as_ref()?)));
    for street in streets.sample(&mut random, OF_EACH_KIND) {
        let is_there = |place: &PlaceDetails| place.address.as_ref().is_some_and(|address| address.contains(street));
        ask("Chinese, a street", wording.street.replace("{}", street), &is_there);
    }
    for (names, english) in wording.dishes.lines().filter_map(|line| line.split_once('\t')) {
        let [right, strictly] =
            [usize::MAX, 1].map(|most| those(&|place| names.split('|').take(most).any(|name| serves(place, name))));
        let group = "English, a dish on a Chinese menu";
        let text = wording.dish[1].replace("{}", english);
        questions.push(Question { group, kind: Kind::Place, text, right, strictly });
    }
    questions
}

/// What stands between the district and the first number.
fn street(address: &str) -> Option<&str> {
    let street = address.split_once('区')?.1.split(|c: char| c.is_ascii_digit()).next()?;
    (street.ends_with(['路', '街']) && street.chars().count() > 2).then_some(street)
}

/// An aspect's label is -2 where a review does not speak of it.
pub fn of_reviews(reviews: &[Review], wording: &Wording) -> Vec<Question> {
    let mut questions = Vec::new();
    for line in wording.aspects.lines() {
        let mut fields = line.split('\t');
        let aspect = fields.next().unwrap_or_default();
        let right = reviews.iter().filter(|(_, row)| row.get(aspect).is_some_and(|label| label != "-2"));
        let right = BTreeSet::from_iter(right.map(|(id, _)| *id));
        for (group, text) in
            ["Chinese, an aspect in reviews", "English, an aspect in Chinese reviews"].into_iter().zip(fields)
        {
            questions.push(Question {
                group,
                kind: Kind::Review,
                text: text.to_owned(),
                right: right.clone(),
                strictly: right.clone(),
            });
        }
    }
    questions
}
