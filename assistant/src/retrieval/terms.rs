//! The keywords of a passage and of a question. They are words or, in scripts without spaces, single characters and
//! pairs of characters.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::FixedState;
use plaza_search::{Token, fold, tokens};

/// Stop words: the words that appear in questions whatever their topic is.
const ENGLISH: &str = "a about all also am an and any anything anywhere are around as at be been best but by can could did do \
    does find for from get give go good got had has have hello here hi how i id if im in is it its just know like looking \
    me much my near need no not of on or our place places please recommend say says should show so some something somewhere \
    tell than thank thanks that the their them there they this to us want was we were what whats when where which who why \
    will with would you your";
const CHINESE: &str = "有没有 怎么样 是不是 为什么 请问 推荐 什么 哪里 哪儿 哪家 哪些 怎么 如何 可以 一下 一家 一个 一些 附近 地方 告诉 \
    知道 多少 你好 谢谢 我们 想要 想吃 想喝 吃到 能吃 好吃 帮我 给我 大家 的 了 吗 呢 吧 啊 是 有 在 我 你 想 找 去 请";

pub(super) type Term = u64;

/// A term of a question.
pub(super) struct Asked {
    pub term: Term,
    pub strength: Strength,
}

/// How strongly a match on a term suggests that a passage is relevant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// A word, or a pair of characters from a short run. One such match is enough.
    Whole,
    /// A pair of characters from a long run. The two characters may belong to different words.
    Part,
    /// A pair in which one character belongs to a stop word. The pair still counts, because a name may contain such a
    /// character.
    Edge,
}

fn term(tokens: &[Token]) -> Term {
    match tokens {
        [word] if word.is_word => FixedState::default().hash_one(stem(&word.text)),
        _ => FixedState::default().hash_one(String::from_iter(tokens.iter().map(|token| &*token.text)).as_str()),
    }
}

/// Returns the same stem for the common forms of an English word.
fn stem(word: &str) -> &str {
    let stem = ["ies", "ing", "ed", "s"].iter().find_map(|end| word.strip_suffix(end).filter(|stem| stem.len() > 2));
    let stem = stem.filter(|_| !word.ends_with("ss")).unwrap_or(word);
    stem.strip_suffix(['e', 'y']).filter(|stem| stem.len() > 2).unwrap_or(stem)
}

/// Splits tokens into runs. A run is one word, or a sequence of adjacent characters of a script without spaces.
fn runs(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens.chunk_by(|left, right| !left.is_word && !right.is_word && left.range.end == right.range.start)
}

/// Returns a passage's terms, sorted and with repeats.
pub(super) fn of_passage(text: &str) -> Vec<Term> {
    let mut terms = Vec::from_iter(runs(&tokens(text)).flat_map(|run| run.chunks(1).chain(run.windows(2))).map(term));
    terms.sort_unstable();
    terms
}

/// Tells for each token of a run whether the token is part of a stop word.
fn idle(run: &[Token]) -> Vec<bool> {
    let text = String::from_iter(run.iter().map(|token| &*token.text));
    if run[0].is_word {
        return vec![ENGLISH.split(' ').any(|idle| idle == text)];
    }
    static FOLDED: LazyLock<String> = LazyLock::new(|| fold(CHINESE));
    let masked = FOLDED.split(' ').fold(text, |text, idle| text.replace(idle, &" ".repeat(idle.chars().count())));
    masked.chars().map(|c| c == ' ').collect()
}

/// Returns a question without its leading and trailing stop words. The topic of "Where can I get fish and chips?" is
/// "fish and chips". A greeting has no topic.
pub(crate) fn topic(question: &str) -> Option<&str> {
    let tokens = tokens(question);
    let telling =
        Vec::from_iter(runs(&tokens).flat_map(|run| run.iter().zip(idle(run))).filter(|(_, is_idle)| !is_idle));
    question.get(telling.first()?.0.range.start..telling.last()?.0.range.end)
}

pub(super) fn of_question(text: &str) -> Vec<Asked> {
    let tokens = tokens(text);
    let mut asked = Vec::new();
    for run in runs(&tokens) {
        let mut at = 0;
        for part in idle(run).chunk_by(|left, right| left == right) {
            let strength = if part.len() <= 5 { Strength::Whole } else { Strength::Part };
            let edge = (at > 0).then(|| Asked { term: term(&run[at - 1..=at]), strength: Strength::Edge });
            let own = run[at..at + part.len()].windows(part.len().min(2)).filter(|_| !part[0]);
            asked.extend(edge.into_iter().chain(own.map(|pair| Asked { term: term(pair), strength })));
            at += part.len();
        }
    }
    asked.sort_by_key(|asked| (asked.term, asked.strength));
    asked.dedup_by_key(|asked| asked.term);
    asked
}

/// Counts how many of a question's terms a text has.
pub(crate) fn overlap_with(question: &str) -> impl Fn(&str) -> usize + use<> {
    let asked = of_question(question);
    move |text| {
        let is_asked = |same: &&[Term]| asked.binary_search_by_key(&same[0], |asked| asked.term).is_ok();
        of_passage(text).chunk_by(|left, right| left == right).filter(is_asked).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_a_question_without_its_frame() {
        let topics = ["Where can I get fish and chips?", "请问哪里有烤鸭呢", "Hello!"].map(topic);
        assert_eq!(topics, [Some("fish and chips"), Some("烤鸭"), None]);
    }

    #[test]
    fn a_question_meets_a_passage_in_what_it_asks_about_and_in_nothing_else() {
        let meets = |question, passage| {
            of_question(question)
                .iter()
                .any(|it| it.strength == Strength::Whole && of_passage(passage).contains(&it.term))
        };

        for (question, passage) in [
            ("Are CAFÉS refunded?", "a cafe"),
            ("refunding", "Refunds"),
            ("bakeries", "bakery"),
            ("哪裡有烤鴨", "果木烤鸭"),
            ("我想吃面", "面馆"),
        ] {
            assert!(meets(question, passage), "{question}");
        }
        for (question, passage) in
            [("Where is the moon?", "This is the place"), ("请问有什么推荐", "有什么推荐菜"), ("烤鸭", "烤，鸭")]
        {
            assert!(!meets(question, passage), "{question}");
        }
    }
}
