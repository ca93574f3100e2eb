//! Which tools answer a question when no model picks them. It goes by cues, in English and Chinese.

use plaza_domain::chat::Question;
use serde_json::{Value, json};

use crate::retrieval::topic;

const WEATHER: &str = "weather|forecast|rain|raining|天气|天氣|下雨";
const NEARBY: &str = "nearby|near me|near here|around here|附近|周边";
/// Lists that are given besides what a search finds.
const LISTS: [(&str, &str); 3] = [
    ("my_orders", "my order|my orders|my voucher|my vouchers|我的订单|我买"),
    ("open_vouchers", "vouchers|deal|deals|discount|discounts|sale|sales|优惠|代金券|秒杀|团购"),
    ("open_challenges", "challenge|challenges|挑战|比赛"),
];
const EATING: &str = "eat|food|dinner|lunch|hungry|have|吃饭|晚饭|午饭|好吃|吃";
const EATERIES: &str = "restaurant cafe food 餐厅 餐馆 美食 小吃";
const OUTING: &str = "plan|day|today|tonight|weekend|visit|see|fun|things|安排|一天|今天|周末|好玩|玩";
/// What stands before the start, between the two ends, and after the destination.
const ROUTES: [(&str, &str, &str); 4] =
    [("from ", " to ", "?"), ("", "get to ", "?"), ("从", "到", "怎么"), ("", "怎么去", "？")];

pub(super) fn plan(question: &Question) -> Vec<(&'static str, Value)> {
    let (text, lower) = (&question.text, question.text.to_lowercase());
    let words = format!(" {} ", lower.replace(|c: char| !c.is_alphanumeric(), " "));
    let spaced = |cue: &str| if cue.is_ascii() { format!(" {cue} ") } else { cue.to_owned() };
    let has = |cues: &str| cues.split('|').any(|cue| words.contains(&spaced(cue)));
    let others = [NEARBY, EATING, OUTING].iter().flat_map(|cues| cues.split('|'));
    let is_general = topic(&others.fold(words.clone(), |rest, cue| rest.replace(&spaced(cue), " "))).is_none();

    let mut calls = Vec::from_iter(route(&lower).map(|ends| ("route", ends)));
    calls.extend(has(WEATHER).then(|| ("weather", json!({}))));
    calls.extend(LISTS.iter().filter(|(_, cues)| has(cues)).map(|(tool, _)| (*tool, json!({}))));
    let near = (has(NEARBY) && question.point.is_some()).then_some("me");
    if !is_general {
        calls.push(("search_knowledge", json!({"query": text, "limit": 3})));
        calls.push(("search_places", json!({"query": text, "near": near})));
        calls.push(("search_reviews", json!({"query": text, "limit": 3})));
    } else if has(EATING) {
        calls.push(("search_places", json!({"query": EATERIES, "near": near})));
    } else if near.is_some() {
        calls.push(("nearby_places", json!({})));
    } else if has(OUTING) || has(NEARBY) {
        calls.push(("search_places", json!({})));
    }
    calls
}

fn route(question: &str) -> Option<Value> {
    ROUTES.iter().find_map(|(before, between, after)| {
        let (from, to) = question.split_once(before)?.1.split_once(between)?;
        let to = to.split(after).next()?.trim_matches(|c: char| !c.is_alphanumeric());
        Some(json!({"from": (!before.is_empty()).then_some(from), "to": to}))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_without_a_subject_gets_a_list_and_a_route_gets_its_ends() {
        let first =
            |text| plan(&Question::new(text, plaza_domain::Point::new(30.0, 120.0).ok()).unwrap()).into_iter().next();

        for (text, tool, arguments) in [
            ("Where can I eat?", "search_places", json!({"query": EATERIES, "near": null})),
            ("附近有什么好吃的", "search_places", json!({"query": EATERIES, "near": "me"})),
            ("What is nearby?", "nearby_places", json!({})),
            ("Plan a day for me", "search_places", json!({})),
            ("How do I get from Far Tea to 老街?", "route", json!({"from": "far tea", "to": "老街"})),
            ("怎么去老街面馆", "route", json!({"from": null, "to": "老街面馆"})),
            ("What are my orders?", "my_orders", json!({})),
            ("A train museum?", "search_knowledge", json!({"query": "A train museum?", "limit": 3})),
        ] {
            assert_eq!(first(text), Some((tool, arguments)), "{text}");
        }
        assert_eq!(first("Hello"), None);
    }
}
