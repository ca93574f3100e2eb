//! Words one result of a tool as a line of an answer, in the asker's language.

use plaza_clock::hours;
use plaza_domain::category::Category;
use plaza_domain::{Language, ORDER_STATES};
use serde_json::Value;

use crate::tools::SKIES;

/// The fields of a result that a line shows, in this order.
const FACTS: &str = "place state amount price starts category address distance_m straight_line_m price_per_person rating \
    review_count hours open_now phone dishes days text";
const LISTED: usize = 5;

/// Words an amount that a tool wrote as `23.50 CNY`.
fn money(text: &str, language: Language) -> String {
    match text.strip_suffix(" CNY").map(|yuan| yuan.trim_end_matches('0').trim_end_matches('.')) {
        Some(yuan) => language.pick(format!("¥{yuan}"), format!("{yuan}元")),
        None => text.to_owned(),
    }
}

fn entry(entry: &Value, language: Language) -> String {
    let Some(date) = entry["date"].as_str() else { return entry.as_str().unwrap_or_default().to_owned() };
    let sky = SKIES.iter().find(|(_, english, _)| entry["sky"] == *english);
    let sky = sky.map_or("", |(_, english, chinese)| language.pick(english, chinese));
    format!("{date} {sky} {}–{} °C", entry["min_celsius"], entry["max_celsius"])
}

fn fact(name: &str, value: &Value, language: Language) -> Option<String> {
    Some(match (name, value) {
        ("category", Value::String(category)) => Category::label(category, language),
        ("hours", Value::String(written)) if language == Language::Chinese => hours::in_chinese(written),
        ("hours", Value::String(written)) => hours::in_english(written),
        ("open_now", Value::Bool(true)) => language.pick("open now", "营业中").to_owned(),
        ("open_now", Value::Bool(false)) => language.pick("closed now", "休息中").to_owned(),
        ("state", Value::String(code)) => {
            let (_, english, chinese) = ORDER_STATES.iter().find(|(known, ..)| known == code)?;
            (*language.pick(english, chinese)).to_owned()
        }
        ("amount" | "price", Value::String(amount)) => money(amount, language),
        ("price_per_person", Value::String(amount)) => {
            language.pick("{} each", "人均{}").replace("{}", &money(amount, language))
        }
        // A time starts with its weekday in English.
        ("starts", Value::String(time)) => language.pick(&**time, time.split_once(' ')?.1).to_owned(),
        ("rating", Value::Number(stars)) => format!("★{}", stars.as_f64()?),
        ("review_count", Value::Number(count)) => match count.as_u64()? {
            0 => return None,
            1 => language.pick("1 review", "1条评价").to_owned(),
            count => format!("{count}{}", language.pick(" reviews", "条评价")),
        },
        (_, Value::Number(metres)) => format!("{metres}{}", language.pick(" m", "米")),
        (_, Value::String(text)) => text.clone(),
        (_, Value::Array(list)) => {
            Vec::from_iter(list.iter().take(LISTED).map(|it| entry(it, language))).join(language.pick(", ", "、"))
        }
        _ => return None,
    })
}

pub(super) fn line(row: &Value, language: Language) -> String {
    let facts = Vec::from_iter(FACTS.split(' ').filter_map(|name| fact(name, &row[name], language))).join(" · ");
    // Brackets and line breaks are replaced, so that retrieved text cannot imitate a line or a citation of the answer.
    let plain = format!("{}: {facts}", row["title"].as_str().unwrap_or_default())
        .replace(['[', '【'], "(")
        .replace([']', '】'], ")");
    format!("- {} [{}]", Vec::from_iter(plain.split_whitespace()).join(" "), row["source"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_has_no_codes_and_a_chinese_one_no_english() {
        let row = json!({
            "title": "江湾", "source": 1, "category": "pitch", "hours": "Mo-Su 08:00-22:00", "open_now": true, "distance_m": 40,
            "price_per_person": "20.50 CNY", "review_count": 2, "state": "to_pay", "starts": "Mon 2027-03-01 10:00",
            "days": [{"date": "2027-03-01", "sky": "fog", "min_celsius": 1, "max_celsius": 9}],
        });

        assert_eq!(
            line(&row, Language::Chinese),
            "- 江湾: 待付款 · 2027-03-01 10:00 · 球场 · 40米 · 人均20.5元 · 2条评价 · 每天 08:00-22:00 · 营业中 · 2027-03-01 雾 1–9 °C [1]"
        );
        assert!(
            line(&row, Language::English)
                .contains("Pitch · 40 m · ¥20.5 each · 2 reviews · Daily 08:00-22:00 · open now")
        );
    }
}
