//! Translates hours in everyday Chinese or English into OpenStreetMap's syntax.
//!
//! A text with any unknown word is not translated, because that word might change the meaning of the rest.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

pub(super) const DAYS: [&str; 8] = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su", "PH"];
pub(super) const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// Sets of days are bits, in the order of [`DAYS`].
const WORKDAYS: u16 = 0b001_1111;
const WEEKEND: u16 = 0b110_0000;
const HOLIDAYS: u16 = 1 << 7;
const NOON: u32 = 12 * 60;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^(?:
        (?<year>\d{4})[-./](?<month>\d{1,2})[-./](?<day>\d{1,2})
      | (?<all_day>(?:全天)?(?:24|二十四)小[时時] | 全天 | 24\s?(?:hours|hrs?|h)\b | 24/7 | all\ day)
      | (?<in_month>\d{1,2})月份?
      | (?<hour>\d{1,2})
        (?: \s?[:.]\s?(?<minute>\d\d)(?::00)? | (?<oclock>[点點时時])(?:(?<half>半)|(?<minutes>\d\d)分?)? )?
        (?: \s?(?<meridiem>[ap])\.?m\.? )?
      | (?<noon>noon) | (?<midnight>midnight)
      | (?:[周週]|星期|[礼禮]拜)(?<chinese_days>[一二三四五六日天]+)
      | (?<english_day>mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|nes|ur)?(?:days?)?\b\.?
      | (?<short_day>mo|tu|we|th|fr|sa|su)\b
      | (?<daily>每[天日]|daily|every\ ?day) | (?<workdays>工作日|平日|weekdays) | (?<weekend>[周週]末|[双雙]休日|weekends?)
      | (?<holidays>(?:法定|[国國]家)?[节節]?假日|(?:public\ |bank\ )?holidays|ph\b)
      | (?<season>[春夏秋冬])季
      | (?<closure>非[营營][业業][时時]段)
      | (?<closed>休息|店休|公休|不[营營][业業]|[闭閉][馆館店]|closed|off\b)
      | (?<dash>(?:[-–—~〜至到]\s?)+|to\b|until\b|till\b)
      | (?<morning>上午|凌晨|早[上晨餐点點市]?|[次翌]日(?:凌晨|早上?)?)
      | (?<midday>中午|午[餐市])
      | (?<evening>下午茶?|傍晚|晚[上间間餐市]?|夜[间間市宵])
      | [\s,;:、。.()/&和及每] | [营營][业業](?:[时時][间間])?[为為]? | [开開]放(?:[时時][间間])? | 正餐 | 第.[场場]
      | 全年(?:[无無]休)? | open\b | and\b | from\b | on\b
    )";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Days(u16),
    Months(u16),
    Date(u32, u32, u32),
    Time(Time),
    Dash,
    AllDay,
    Closed,
    /// All that follows are dates on which the place is closed.
    Closures,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Time {
    minutes: u32,
    half: Option<Half>,
    /// Whether it is only a number, as the 9 in `9-5pm` is.
    is_bare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Half {
    Morning,
    Midday,
    Evening,
    /// `am` and `pm`, which differ from the others at twelve o'clock.
    Am,
    Pm,
}

impl Time {
    fn of_day(self) -> u32 {
        match (self.half, self.minutes / 60) {
            (Some(Half::Am | Half::Evening), 12) => self.minutes - NOON,
            (Some(Half::Pm | Half::Evening), 1..12) | (Some(Half::Midday), 1..6) => self.minutes + NOON,
            _ => self.minutes,
        }
    }
}

fn tokens(written: &str) -> Option<Vec<Token>> {
    let text = written.nfkc().collect::<String>().to_lowercase();
    let mut rest = text.as_str();
    let mut tokens = Vec::new();
    let mut half = None;
    while !rest.is_empty() {
        let found = TOKEN.captures(rest)?;
        rest = &rest[found[0].len()..];
        let halves = [("morning", Half::Morning), ("midday", Half::Midday), ("evening", Half::Evening)];
        half = halves.iter().find(|(name, _)| found.name(name).is_some()).map(|(_, half)| *half).or(half);
        match token(&found) {
            Some(Token::Time(time)) => tokens.push(Token::Time(Time { half: time.half.or(half.take()), ..time })),
            // `周五下午休息` does not say when the afternoon begins.
            Some(Token::Closed) if half.is_some() => return None,
            other => tokens.extend(other),
        }
    }
    Some(tokens)
}

/// Returns `None` for a word that means nothing by itself.
fn token(found: &Captures<'_>) -> Option<Token> {
    let text = |name: &str| found.name(name).map(|it| it.as_str());
    let number = |name: &str| text(name)?.parse::<u32>().ok();
    if let Some(hour) = number("hour") {
        let minute = number("minute").or(number("minutes")).or(text("half").map(|_| 30));
        let half = text("meridiem").map(|letter| if letter == "a" { Half::Am } else { Half::Pm });
        let is_bare = minute.is_none() && half.is_none() && text("oclock").is_none();
        // A minute past 59 makes a time that the span then refuses.
        let minute = minute.map_or(0, |minute| if minute < 60 { minute } else { 100 * 60 });
        return Some(Token::Time(Time { minutes: hour * 60 + minute, half, is_bare }));
    }
    if let Some(days) = text("chinese_days") {
        let day = |day: char| "一二三四五六".chars().position(|known| known == day).unwrap_or(6);
        return Some(Token::Days(days.chars().fold(0, |days, it| days | 1 << day(it))));
    }
    if let Some(day) = text("english_day").or(text("short_day")) {
        return Some(Token::Days(1 << DAYS.iter().position(|known| known.eq_ignore_ascii_case(&day[..2]))?));
    }
    if let Some(season) = text("season") {
        let first = 2 + 3 * "春夏秋冬".chars().position(|known| season.starts_with(known))?;
        return Some(Token::Months((first..first + 3).fold(0, |months, month| months | 1 << (month % 12))));
    }
    let exact = |minutes| Token::Time(Time { minutes, half: Some(Half::Morning), is_bare: false });
    let plain = [
        ("all_day", Token::AllDay),
        ("noon", exact(NOON)),
        ("midnight", exact(0)),
        ("daily", Token::Days(WORKDAYS | WEEKEND)),
        ("workdays", Token::Days(WORKDAYS)),
        ("weekend", Token::Days(WEEKEND)),
        ("holidays", Token::Days(HOLIDAYS)),
        ("closure", Token::Closures),
        ("closed", Token::Closed),
        ("dash", Token::Dash),
    ];
    let date = || Some(Token::Date(number("year")?, number("month")?, number("day")?));
    let month = || Some(Token::Months(1 << (number("in_month")?.clamp(1, 12) - 1)));
    plain.into_iter().find(|(name, _)| text(name).is_some()).map(|(_, token)| token).or_else(date).or_else(month)
}

fn span(start: Time, end: Time) -> Option<String> {
    if (start.is_bare || end.is_bare) && start.half.or(end.half).is_none() {
        return None;
    }
    let mut from = start.of_day();
    let mut to = end.of_day();
    // In `下午5:00-9:00` and in `1-5pm`, one word holds for both times.
    let is_later_that_day = (to < NOON && to + NOON > from) || (to / 60 == 12 && from > to);
    if end.half.is_none() && from != start.minutes && is_later_that_day {
        to += NOON;
    } else if start.half.is_none() && end.half == Some(Half::Pm) && from + NOON < to {
        from += NOON;
    } else if end.half == Some(Half::Evening) && end.minutes < 5 * 60 && to <= from {
        to = end.minutes;
    }
    let clock = |minutes: u32| format!("{:02}:{:02}", minutes / 60, minutes % 60);
    (from < 2 * NOON && to <= 4 * NOON)
        .then(|| format!("{}-{}", clock(from), clock(if to == 0 { 2 * NOON } else { to })))
}

/// Returns the bits from the first of one set to the last of another, going round after `count` bits.
fn through(first: u16, last: u16, count: u32) -> u16 {
    let start = first.trailing_zeros();
    let length = (last.ilog2() + count).saturating_sub(start) % count;
    (start..=start + length).fold(first | last, |bits, bit| bits | 1 << (bit % count))
}

/// Lists a set's members, with neighbours as a range, as in `Mo-Fr,Su`.
fn listed(bits: u16, names: &[&str]) -> String {
    let members = Vec::from_iter((0..names.len()).filter(|bit| bits >> bit & 1 == 1));
    let ranges = members.chunk_by(|left, right| left + 1 == *right && names[*right] != "PH").map(|range| match range {
        [first, .., last] => format!("{}-{}", names[*first], names[*last]),
        only => names[only[0]].to_owned(),
    });
    Vec::from_iter(ranges).join(",")
}

#[derive(Default)]
struct Rule {
    months: u16,
    days: u16,
    /// The times as OpenStreetMap writes them, or only `off`.
    spans: Vec<String>,
}

fn rules(mut tokens: &[Token]) -> Option<Vec<Rule>> {
    use Token::{AllDay, Closed, Dash, Days, Months, Time};
    let mut rules = Vec::<Rule>::new();
    let mut rule = Rule::default();
    while let [first, ..] = tokens {
        let is_complete = rule.spans.first().is_some_and(|span| span != "off" || rule.days != 0);
        let follows_closed = rule.spans == ["off"] && matches!(first, Time(_) | AllDay);
        if is_complete && (follows_closed || matches!(first, Days(_) | Months(_) | Closed)) {
            let months = if matches!(first, Months(_)) { 0 } else { rule.months };
            rules.push(std::mem::replace(&mut rule, Rule { months, ..Rule::default() }));
        }
        let length = if matches!(tokens, [_, Dash, ..]) { 3 } else { 1 };
        let (step, rest) = tokens.split_at_checked(length)?;
        match *step {
            [Days(first), Dash, Days(last)] => rule.days |= through(first, last, 7),
            [Days(days)] => rule.days |= days,
            [Months(first), Dash, Months(last)] => rule.months |= through(first, last, 12),
            [Months(months)] => rule.months |= months,
            [Time(start), Dash, Time(end)] => rule.spans.push(span(start, end)?),
            // In `全天 10:00-22:00` it only says that there is no break.
            [AllDay] if matches!(rest, [Time(_) | Closed, ..]) => {}
            [AllDay] => rule.spans.push("00:00-24:00".to_owned()),
            [Closed] => rule.spans.push("off".to_owned()),
            _ => return None,
        }
        tokens = rest;
    }
    match (&mut rules[..], rule.spans.first().map(String::as_str)) {
        // The days may follow their only times.
        ([only], None) if only.days == 0 => {
            *only = Rule { days: rule.days, months: rule.months, spans: only.spans.clone() }
        }
        (_, None) => return None,
        (_, Some("off")) if rule.days | rule.months == 0 => return None,
        _ => rules.push(rule),
    }
    Some(rules)
}

/// Translates dates on which a place is closed, each for the whole day or for some hours.
fn closures(mut tokens: &[Token]) -> Option<String> {
    use Token::{AllDay, Dash, Date, Time};
    let date = |year: &u32, month: &u32, day: &u32| {
        Some(format!("{year} {} {day:02}", MONTHS.get(month.checked_sub(1)? as usize)?))
    };
    let mut text = String::new();
    while let [Date(year, month, day), Dash, Date(last_year, last_month, last_day), rest @ ..] = tokens {
        let (hours, rest) = match rest {
            [Time(start), Dash, Time(end), rest @ ..] => (span(*start, *end)? + " ", rest),
            [AllDay, rest @ ..] | rest => (String::new(), rest),
        };
        text += &format!("; {}-{} {hours}off", date(year, month, day)?, date(last_year, last_month, last_day)?);
        tokens = rest;
    }
    tokens.is_empty().then_some(text)
}

pub(super) fn to_osm(written: &str) -> Option<String> {
    let tokens = tokens(written)?;
    let mut sections = tokens.splitn(2, |token| *token == Token::Closures);
    let mut rules = rules(sections.next()?)?;
    let is_closed = |rule: &Rule| rule.spans == ["off"];
    if rules.iter().all(is_closed) {
        return None;
    }
    // A later rule overrides an earlier one, so the exceptions come last.
    rules.iter_mut().filter(|rule| rule.days == 0).for_each(|rule| rule.days = WORKDAYS | WEEKEND);
    rules.sort_by_key(is_closed);
    let mut text = String::new();
    for (index, rule) in rules.iter().enumerate() {
        let narrows = |earlier: &Rule| earlier.days != rule.days && earlier.days & rule.days == rule.days;
        let is_exception = is_closed(rule)
            || rule.days & HOLIDAYS != 0
            || rules[..index].iter().any(|earlier| earlier.months == rule.months && narrows(earlier));
        text += match (index, is_exception) {
            (0, _) => "",
            (_, true) => "; ",
            // Rules that are joined by a comma add up, so a night's hours go on into the next day.
            (_, false) => ", ",
        };
        let parts = [listed(rule.months, &MONTHS), listed(rule.days, &DAYS), rule.spans.join(",")];
        text += parts.join(" ").trim_start();
    }
    // 工作日 leaves out public holidays, and does not say what holds on them.
    if written.contains("工作日") && rules.iter().all(|rule| rule.days & HOLIDAYS == 0) {
        text += "; PH unknown";
    }
    Some(text + &closures(sections.next().unwrap_or_default())?)
}
