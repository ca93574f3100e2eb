//! The answer without a model: a list of what the tools find for the question, with the sources.

use std::collections::HashSet;

use plaza_domain::chat::{Call, Fallback, Question, Reply, citations};
use plaza_domain::{Language, preferences};
use plaza_eventsourcing::Result;
use serde_json::{Value, json};

use super::Turn;
use super::listing::line;
use super::plan::{asks_for_nearby, place_referred_to, plan};

/// The prefix of the ids of the fallback's tool calls. A worker that takes the turn over recognises the calls by it.
const CALL_ID: &str = "retrieval";

impl Turn<'_> {
    /// Returns the answer's text, or `None` if the chat no longer accepts an answer for this turn.
    pub(super) async fn answer_from_retrieval(&mut self, reason: Fallback) -> Result<Option<String>> {
        let is_own = |call: &&Call| call.id.starts_with(CALL_ID);
        let calls = Vec::from_iter(self.planned().into_iter().map(|(name, arguments)| Call {
            id: format!("{CALL_ID}_{name}"),
            name: name.to_owned(),
            arguments: arguments.to_string(),
            ..Call::default()
        }));
        if !calls.is_empty() && !self.calls.iter().any(|(_, call)| is_own(&call)) && !self.step(calls).await? {
            return Ok(None);
        }
        let question = &self.view.question;
        let mut text = written(self.calls.iter().map(|(_, call)| call).filter(is_own), reason, question);
        let may_have_hidden_all = !self.exclusions.things.is_empty() && self.sources().is_empty();
        if self.exclusions.are_in(&question.text) || may_have_hidden_all {
            text += match question.language() {
                Language::Chinese => "\n\n已避开你说过不吃或不要的东西。",
                Language::English => "\n\nI have left out what you said that you avoid.",
            };
        }
        self.draft.send_modify(|draft| draft.text.clone_from(&text));
        Ok(Some(text))
    }

    fn planned(&self) -> Vec<(&'static str, Value)> {
        let question = &self.view.question;
        let places_of = |reply: &Reply| {
            // The places are counted as the answer lists them, which may be by distance.
            let cited = citations(&reply.text).flat_map(|(_, numbers)| numbers);
            let sources = cited.filter_map(|number| reply.sources.iter().find(|source| source.number == number));
            let mut places =
                Vec::from_iter(sources.chain(&reply.sources).filter(|it| it.kind == "place").filter_map(|it| it.id));
            let mut seen = HashSet::new();
            places.retain(|id| seen.insert(*id));
            places
        };
        let mut lists = self.earlier.iter().filter_map(|turn| turn.reply.as_ref()).map(places_of);
        if let Some(place) = place_referred_to(question).and_then(|at| lists.find_map(|it| it.get(at).copied())) {
            return vec![("place_details", json!({ "place": place }))];
        }
        let wanted = Question { text: self.exclusions.removed_from(&question.text), point: question.point };
        match plan(&wanted) {
            // A question such as "No refunds?" only looks as if it excluded something.
            calls if calls.is_empty() && !self.exclusions.has_allergy => {
                Vec::from_iter(plan(question).into_iter().filter(|(tool, _)| *tool == "search_knowledge"))
            }
            calls => calls,
        }
    }
}

fn written<'a>(calls: impl Iterator<Item = &'a Call>, reason: Fallback, question: &Question) -> String {
    let language = question.language();
    let is_near = asks_for_nearby(question);
    let say = |[chinese, english]: [&'static str; 2]| if language == Language::Chinese { chinese } else { english };
    let why = say(match reason {
        Fallback::NoModel => ["本站未配置模型", "none is set up"],
        Fallback::ModelFailed | Fallback::TimeLimit => ["模型暂时无法回答", "it is not answering"],
        Fallback::StepLimit | Fallback::RepeatedCall | Fallback::TokenBudget => {
            ["模型未能在限额内完成回答", "it did not finish within its limits"]
        }
        Fallback::DailyBudget => ["你今天的模型额度已用完", "your budget for today is used up"],
    });
    let mut parts = Vec::new();
    if !preferences::stated_in(&question.text).is_empty() {
        parts.push(say(["已记下你的偏好。", "I have noted your preference."]).to_owned());
    }
    if is_near && question.point.is_none() {
        parts.push(say(["我不知道你的位置。", "I do not know where you are."]).to_owned());
    }
    for Call { name, arguments, result, .. } in calls {
        let mut result: Value = serde_json::from_str(result).unwrap_or_default();
        if let Some(rows) = result.get_mut("results").and_then(Value::as_array_mut).filter(|_| is_near) {
            rows.sort_by_key(|row| row["distance_m"].as_u64());
        }
        let lines = result["results"]
            .as_array()
            .map(|rows| Vec::from_iter(rows.iter().map(|row| line(row, language))).join("\n"));
        parts.extend(match (name.as_str(), lines) {
            ("route", None) if question.point.is_none() && arguments.contains(r#""from":null"#) => {
                Some(say(["请告诉我从哪里出发。", "For a route, tell me where you start from."]).to_owned())
            }
            // A failed route is not mentioned, because a phrase such as "from nine to five" only looks like a route.
            ("route", None) => None,
            ("weather", None) => Some(say(["我不知道天气情况。", "I do not know the weather."]).to_owned()),
            (_, None) => Some(say(["部分内容暂时无法检索。", "Not everything could be searched just now."]).to_owned()),
            ("my_orders", Some(lines)) if lines.is_empty() => {
                Some(say(["你还没有订单。", "You have no orders."]).to_owned())
            }
            (_, Some(lines)) => (!lines.is_empty()).then(|| format!("{}\n{lines}", say(heading(name)))),
        });
        if name == "place_details" && result["results"][0].is_object() && result["results"][0]["hours"].is_null() {
            parts.push(say(["本站没有它的营业时间。", "Its opening hours are not known here."]).to_owned());
        }
    }
    parts.dedup();
    if parts.is_empty() {
        parts.push(say(["没有找到相关的内容。", "I found nothing relevant to that."]).to_owned());
    }
    parts.push(
        say([
            "本回答来自检索结果，并非由模型生成（{}）。",
            "No model wrote this answer ({}). It lists what a search found.",
        ])
        .replace("{}", why),
    );
    parts.join("\n\n")
}

fn heading(tool: &str) -> [&'static str; 2] {
    match tool {
        "search_knowledge" => ["平台资料：", "From the platform's documents:"],
        "search_reviews" => ["点评：", "Reviews:"],
        "my_orders" => ["你的订单：", "Your orders:"],
        "open_vouchers" => ["代金券：", "Vouchers:"],
        "open_challenges" => ["挑战：", "Challenges:"],
        "route" => ["直线距离，仅为估算：", "In a straight line, as an estimate:"],
        "weather" => ["天气：", "The weather:"],
        _ => ["地点：", "Places:"],
    }
}

#[cfg(test)]
mod tests {
    use plaza_domain::Point;

    use super::*;

    #[test]
    fn it_says_what_it_lacks_and_lists_the_nearest_first() {
        let place = |title: &str, metres: u32| json!({"title": title, "distance_m": metres, "source": 1});
        let none = json!({"results": []});
        let two = json!({"results": [place("Far", 900), place("Near", 5)]});

        for (text, point, (name, result), start) in [
            ("Cafes nearby", Point::new(1.0, 1.0).ok(), ("search_places", &two), "Places:\n- Near: 5 m [1]\n- Far"),
            ("Cafes nearby", None, ("search_places", &none), "I do not know where you are."),
            ("My orders", None, ("my_orders", &none), "You have no orders."),
            ("How do I get to Far?", None, ("route", &json!({"error": "…"})), "For a route, tell me where"),
            ("I don't eat pork", None, ("search_places", &none), "I have noted your preference."),
        ] {
            let arguments = json!({"from": null}).to_string();
            let call = Call { name: name.to_owned(), arguments, result: result.to_string(), ..Call::default() };
            let answer = written([&call].into_iter(), Fallback::NoModel, &Question::new(text, point).unwrap());
            assert!(answer.starts_with(start), "{answer}");
        }
    }
}
