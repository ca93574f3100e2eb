//! Finds what a text excludes, by its wording in English or Chinese.

use std::ops::Range;
use std::sync::LazyLock;

use plaza_search::fold;
use regex::Regex;

/// The group `what` of each pattern holds the things that are excluded, and perhaps the rest of the sentence.
const PATTERNS: [&str; 9] = [
    r"对(?<what>[^。;!?对]{1,40}?)(?:过敏|不耐受)",
    r"(?<what>[^。;!?,对\s]{1,20}?)(?:过敏|不耐受)",
    r"(?x) (?: 不 (?:能|想|爱|喜欢|可以)? [吃喝] | [吃喝]不了 | [吃喝][腻够]了 | 不喜欢 | 不要推荐 | 别推荐 | 不[要含放] | 不能碰 | 讨厌吃? | 忌[口吃]? | 怕吃? | 避开 | 除了 )
      (?<what>[^。;!?,\s]{1,30})",
    r"(?<what>[^。;!?,\s]{1,20}?)(?:不能[吃喝碰]|不[吃喝]|[吃喝]不了|[吃喝][腻够])[了的啊哦]?(?:[。;!,\s]|$)",
    r"[吃喝]了?(?<what>[^。;!?,\s]{1,20}?)(?:就会|会|就)(?:起|长|拉|吐|肿|痒|不舒服|难受)",
    r"没有(?<what>[^。;!?,的\s]{1,10})的",
    r"(?x) (?: \b (?: all?erg(?:ic|y|ies)(?:\ to|:) | intolerant\ (?:to|of) | (?:can['’]?t|cannot)\ (?:eat|have|drink|stand)
                    | (?:don['’]?t|do\ not|doesn['’]?t|never)\ (?:eat|drink|like|want)(?:\ to\ (?:eat|drink|have))?
                    | (?:tired|sick)\ of | hate | dislike | avoid | without | except | anything\ but | with\ no )
              | (?:^|[,.;!?]\ ?) (?:no|nothing) )
      \ (?<what>[^.;!?]{1,100})",
    r"(?<what>[a-z]+(?: and [a-z]+)?)(?: allerg(?:y|ies)| intoleran(?:t|ce)|-free)\b",
    r"(?<what>[a-z]+(?: and [a-z]+)?) (?:makes?|gives?) (?:me|us|him|her|them) (?:sick|ill|hives|a rash)\b",
];
/// Diets, each with a pattern that states it and the things that it excludes.
const DIETS: [(&str, &str); 3] = [
    (r"(?:\bi['’]?m|i am|we['’]?re|we are) (?:a )?vegan|我们?是?纯素", "meat seafood dairy egg"),
    (r"(?:\bi['’]?m|i am|we['’]?re|we are) (?:a )?vegetarian|我们?(?:只?吃素|是素食)", "meat seafood"),
    (r"(?:\bi['’]?m|i am|we['’]?re|we are) (?:a )?muslim|我们?(?:是穆斯林|只吃清真)", "pork"),
];
/// A phrase that follows one of these excludes nothing, as in "not allergic to" or "不能不吃".
const DENIALS: [&str; 8] = ["not ", "n't ", "不能", "不可", "不得", "不是", "为什么", "怎么能"];
const CHINESE_ENDS: &str = "的 以外 之外 推荐 有什么 有没有 还有 哪 吗 请 帮 给我 但 想 了 怎么";
const CHINESE_FILLERS: &str =
    "我们 他们 我 有点 有些 严重 特别 非常 任何 所有 食物 东西 很 都 也 会 还 吃 有 太 是 和 与 以及 及 或者 或 跟";
const ENGLISH_ENDS: &str = "i we you my it that this but so please what where which can could is are do does recommend suggest \
    find show near nearby for in at on to of when how have has thanks";
const ENGLISH_FILLERS: &str =
    "a an the any all too very really much severe serious mild bad food foods dishes anything";
/// People exclude these too, but they are nothing that a name or a dish could have in it.
const NO_THINGS: &str = "贵 远 排队 人多 麻烦 expensive far queue idea problem worry";

static COMPILED: LazyLock<[Regex; 9]> = LazyLock::new(|| PATTERNS.map(compiled));
static COMPILED_DIETS: LazyLock<[(Regex, &str); 3]> =
    LazyLock::new(|| DIETS.map(|(it, things)| (compiled(it), things)));

/// Folding changes some simplified characters too, such as 么, so the patterns are folded like the text.
fn compiled(pattern: &str) -> Regex {
    Regex::new(&fold(pattern)).expect("the pattern is valid")
}

/// One phrase that excludes something.
pub(super) struct Phrase {
    pub range: Range<usize>,
    pub things: Vec<String>,
}

/// Returns the phrases of a text that [`fold`] has folded.
pub(super) fn phrases(text: &str) -> Vec<Phrase> {
    let mut phrases = Vec::<Phrase>::new();
    for pattern in &*COMPILED {
        let mut from = 0;
        while let Some((whole, what)) = pattern.captures_at(text, from).and_then(|it| it.get(0).zip(it.name("what"))) {
            let is_chinese = !whole.as_str().replace('’', "").is_ascii();
            let (things, length) = if is_chinese { in_chinese(what.as_str()) } else { in_english(what.as_str()) };
            let end = if what.end() == whole.end() { what.start() + length } else { whole.end() };
            // "要不要" and "有没有" ask a question, "不过敏" denies an allergy, and "真遗憾" regrets the lack of something.
            let before = &text[..whole.start()];
            let repeated = whole.as_str().strip_prefix(['不', '没']).and_then(|rest| rest.chars().next());
            let is_void = repeated.is_some_and(|verb| before.ends_with(verb))
                || what.as_str().ends_with('不')
                || ["遗憾", "可惜", "白来"].iter().any(|regret| what.as_str().contains(regret))
                || DENIALS.map(fold).iter().any(|denial| before.ends_with(denial) || what.as_str().ends_with(denial));
            let is_known = phrases.iter().any(|it| it.range.start <= what.start() && end <= it.range.end);
            if !is_void && !is_known && !things.is_empty() {
                phrases.push(Phrase { range: whole.start()..end, things });
            }
            from = end.max(what.start());
        }
    }
    for (diet, things) in &*COMPILED_DIETS {
        // The diet's name stays in the question, because it is worth searching for.
        phrases.extend(
            diet.find(text).map(|_| Phrase { range: 0..0, things: things.split(' ').map(Into::into).collect() }),
        );
    }
    phrases
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// Returns the things that a text begins by listing, and the length of that list in bytes.
fn in_chinese(text: &str) -> (Vec<String>, usize) {
    let length =
        fold(CHINESE_ENDS).split(' ').filter_map(|end| text.find(end)).filter(|at| *at > 0).min().unwrap_or(text.len());
    let list = CHINESE_FILLERS.split(' ').fold(text[..length].to_owned(), |list, filler| list.replace(filler, " "));
    let things = list.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty() && !is_among(NO_THINGS, it));
    (things.map(str::to_owned).collect(), length)
}

/// Like [`in_chinese`].
fn in_english(text: &str) -> (Vec<String>, usize) {
    let mut things = vec![String::new()];
    let mut length = 0;
    for piece in text.split_inclusive([' ', ',', '/']) {
        let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
        if is_among(ENGLISH_ENDS, word.split(['\'', '’']).next().unwrap_or(word)) {
            break;
        }
        length += piece.len();
        let is_joint = is_among("and or nor", word);
        if let Some(thing) = things.last_mut().filter(|_| !is_joint && !is_among(ENGLISH_FILLERS, word)) {
            *thing = format!("{thing} {word}").trim().to_owned();
        }
        if is_joint || piece.ends_with([',', '/']) {
            things.push(String::new());
        }
    }
    things.retain(|thing| !thing.is_empty() && !is_among(NO_THINGS, thing));
    (things, length)
}
