//! Chooses the tools for a question when there is no model to choose them. The choice depends on cue words in English
//! and Chinese.

use plaza_domain::chat::Question;
use serde_json::{Value, json};

use crate::retrieval::topic;

const WEATHER: &str = "weather|forecast|rain|raining|天气|天氣|下雨";
const NEARBY: &str = "nearby|near me|near here|around here|附近|周边";
/// Tools whose lists are added to the search results, each with its cue words.
const LISTS: [(&str, &str); 3] = [
    ("my_orders", "my order|my orders|my voucher|my vouchers|我的订单|我买"),
    ("open_vouchers", "vouchers|deal|deals|discount|discounts|sale|sales|优惠|代金券|秒杀|团购"),
    ("open_challenges", "challenge|challenges|挑战|比赛"),
];
const EATING: &str = "eat|food|dinner|lunch|hungry|have|餐厅|餐馆|饭店|吃饭|晚饭|午饭|好吃|吃";
const EATERIES: &str = "restaurant";
/// Words that narrow a request, such as "cheap", but do not name anything to search for.
const WISHES: &str = "cheap|cheaply|kids|family|friends|under|below|less|yuan|rmb|person|per|便宜|实惠|人均|以下|以内|元|块|个|还有|别的|其他|else|something|anything";
const OUTING: &str = "plan|day|today|tonight|weekend|visit|see|fun|things|安排|一天|今天|周末|好玩|玩";
const DETAILS: &str = "open|opens|opening|close|closes|closing|hours|time|phone|number|address|cost|price|expensive|menu|serve|\
    where|营业时间|营业|开门|关门|打烊|几点|电话|地址|在哪里|在哪|人均|多少钱|价格|贵不贵|菜单|招牌菜";
const THAT_PLACE: &str = "it|its|they|their|that place|this place|that one|它|他们|那家店|这家店|那家|这家|那里";
const ORDINALS: [&str; 5] = ["first|第一", "second|第二", "third|第三", "fourth|第四", "fifth|第五"];
/// Patterns for a route: the text before the start, between the start and the destination, and after the destination.
const ROUTES: [(&str, &str, &str); 4] =
    [("from ", " to ", "?"), ("", "get to ", "?"), ("从", "到", "怎么"), ("", "怎么去", "？")];

fn spaced(cue: &str) -> String {
    if cue.is_ascii() { format!(" {cue} ") } else { cue.to_owned() }
}

fn words(question: &Question) -> String {
    format!(" {} ", question.text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "))
}

pub(super) fn asks_for_nearby(question: &Question) -> bool {
    let words = words(question);
    NEARBY.split('|').any(|cue| words.contains(&spaced(cue)))
}

/// If a question asks about a place without naming it, as "When does it open?" and "And the second one?" do, returns the
/// index of that place among those of the last answer.
pub(super) fn place_referred_to(question: &Question) -> Option<usize> {
    let words = words(question);
    let has = |cues: &str| cues.split('|').any(|cue| words.contains(&spaced(cue)));
    let ordinal = ORDINALS.iter().position(|cues| has(cues));
    let cues = [DETAILS, THAT_PLACE].into_iter().chain(ORDINALS).flat_map(|cues| cues.split('|'));
    let rest = cues
        .chain(["s", "one", "时候", "家", "个", "店", "那"])
        .fold(words.clone(), |rest, cue| rest.replace(&spaced(cue), " "));
    ordinal.or(has(DETAILS).then_some(0)).filter(|_| topic(&rest).is_none())
}

pub(super) fn plan(question: &Question) -> Vec<(&'static str, Value)> {
    let text = &question.text;
    let lower = question.text.to_lowercase();
    let words = words(question);
    let has = |cues: &str| cues.split('|').any(|cue| words.contains(&spaced(cue)));
    let max_price = max_price(&words);
    let subject = max_price.map_or(words.clone(), |price| words.replace(&price.to_string(), " "));
    let others = [NEARBY, EATING, WISHES, OUTING].iter().flat_map(|cues| cues.split('|'));
    let is_general = topic(&others.fold(subject, |rest, cue| rest.replace(&spaced(cue), " "))).is_none();

    let mut calls = Vec::from_iter(route(&lower).map(|ends| ("route", ends)));
    calls.extend(has(WEATHER).then(|| ("weather", json!({}))));
    calls.extend(LISTS.iter().filter(|(_, cues)| has(cues)).map(|(tool, _)| (*tool, json!({}))));
    let near = (has(NEARBY) && question.point.is_some()).then_some("me");
    if !is_general {
        calls.push(("search_knowledge", json!({"query": text, "limit": 3})));
        calls.push(("search_places", json!({"query": text, "near": near, "max_price": max_price})));
        calls.push(("search_reviews", json!({"query": text, "limit": 3})));
    } else if has(EATING) {
        calls.push(("search_places", json!({"query": EATERIES, "near": near, "max_price": max_price})));
    } else if near.is_some() {
        calls.push(("nearby_places", json!({})));
    } else if has(OUTING) || has(NEARBY) {
        calls.push(("search_places", json!({})));
    }
    calls
}

/// Reads a price limit such as "under 30" or "30元以下". A number with a unit other than money is ignored.
fn max_price(words: &str) -> Option<u32> {
    let after = [" under ", " below ", " less than "].iter().find_map(|cue| {
        let mut rest = words.split_once(cue)?.1.split_whitespace();
        rest.next().filter(|_| rest.next().is_none_or(|unit| ["yuan", "rmb", "per", "near", "nearby"].contains(&unit)))
    });
    let before = || {
        let start =
            ["以下", "以内"].iter().find_map(|cue| words.split_once(cue))?.0.trim_end_matches(['元', '块', ' ']);
        start.rsplit(|c: char| !c.is_ascii_digit()).next()
    };
    after.or_else(before)?.parse().ok()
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
        let eateries =
            |near: Option<&str>, price: Option<u32>| json!({"query": EATERIES, "near": near, "max_price": price});

        for (text, tool, arguments) in [
            ("Where can I eat?", "search_places", eateries(None, None)),
            ("Where can I eat cheaply with my kids?", "search_places", eateries(None, None)),
            ("Where can I eat for under ¥30?", "search_places", eateries(None, Some(30))),
            ("推荐一家人均30元以下的餐厅", "search_places", eateries(None, Some(30))),
            ("附近有什么好吃的", "search_places", eateries(Some("me"), None)),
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
        assert_eq!([" a gym under 10 minutes away ", " 500米以内 "].map(max_price), [None, None]);
    }
}
