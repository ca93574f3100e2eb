//! The answer that no model writes: what retrieval finds for the question, listed with its sources.

use plaza_domain::Language;
use plaza_domain::chat::{Call, Fallback};
use plaza_infra::Result;
use serde_json::{Value, json};

use super::Turn;

/// Each tool, how much it is asked for, and its heading in Chinese and in English.
const SEARCHES: [(&str, u32, [&str; 2]); 3] = [
    ("search_knowledge", 3, ["平台资料：", "From the platform's documents:"]),
    ("search_places", 5, ["地点：", "Places:"]),
    ("search_reviews", 3, ["点评：", "Reviews:"]),
];
const FACTS: [&str; 6] = ["category", "address", "price_per_person", "rating", "hours", "dishes"];
/// The ids of its calls, by which another worker knows them.
const CALL_ID: &str = "retrieval";

impl Turn<'_> {
    /// `None` if the chat no longer wanted it.
    pub(super) async fn answer_from_retrieval(&mut self, reason: Fallback) -> Result<Option<String>> {
        let is_own = |(_, call): &&(u32, Call)| call.id.starts_with(CALL_ID);
        if !self.calls.iter().any(|call| is_own(&call)) {
            let calls = SEARCHES.map(|(name, limit, _)| {
                let arguments = json!({"query": self.view.question.text, "limit": limit}).to_string();
                Call { id: format!("{CALL_ID}_{name}"), name: name.to_owned(), arguments, ..Call::default() }
            });
            if !self.step(calls.into()).await? {
                return Ok(None);
            }
        }
        let results =
            self.calls.iter().filter(is_own).map(|(_, call)| serde_json::from_str(&call.result).unwrap_or_default());
        let text = written(&Vec::from_iter(results), reason, self.view.question.language());
        self.draft.send_modify(|draft| draft.text.clone_from(&text));
        Ok(Some(text))
    }
}

fn written(results: &[Value], reason: Fallback, language: Language) -> String {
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
    for ((.., heading), result) in SEARCHES.iter().zip(results) {
        let lines = Vec::from_iter(result["results"].as_array().into_iter().flatten().map(line));
        parts.extend((!lines.is_empty()).then(|| format!("{}\n{}", say(*heading), lines.join("\n"))));
    }
    if results.iter().any(|result| result["results"].is_null()) {
        parts.push(
            say(["部分内容暂时无法检索，请稍后再试。", "Not everything could be searched just now. Please try again."])
                .to_owned(),
        );
    } else if parts.is_empty() {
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

fn line(row: &Value) -> String {
    let fact = |name: &&str| match &row[*name] {
        Value::String(text) => Some(text.clone()),
        Value::Number(stars) => Some(format!("★{}", stars.as_f64()?)),
        Value::Array(list) => Some(Vec::from_iter(list.iter().take(5).filter_map(Value::as_str)).join(", ")),
        _ => None,
    };
    let facts = Vec::from_iter(FACTS.iter().chain(&["text"]).filter_map(fact)).join(" · ");
    // No retrieved text can pass for a line or a citation of the answer's own.
    let plain = format!("{}: {facts}", row["title"].as_str().unwrap_or_default())
        .replace(['[', '【'], "(")
        .replace([']', '】'], ")");
    format!("- {} [{}]", Vec::from_iter(plain.split_whitespace()).join(" "), row["source"])
}
