//! Shows what made a document match, as HTML in which its own text is escaped.

use std::collections::BTreeMap;
use std::ops::Range;

use super::piece::Piece;
use super::plan::Plan;
use super::text::{Outline, Token, tokens};
use super::{Document, Hit, sound};

/// Of a longer text, only this many bytes around the first match are shown.
const SHOWN_BYTES: usize = 800;

/// Of each hit, about this many bytes are compared with the query in every way, which is slow. In the rest, only a
/// mention of the query as it was typed is found.
const COMPARED_BYTES: usize = 4096;

/// Adds the highlights to each document.
pub(super) fn all(plan: &Plan, documents: impl Iterator<Item = Document>) -> Vec<Hit> {
    let pieces = Vec::from_iter(plan.reading.parts.iter().flat_map(|part| plan.reading.pieces(part.tokens.clone())));
    documents.map(|document| Hit { highlights: of_document(plan, &pieces, &document), document }).collect()
}

/// Returns, for each field, its first text that has a match. Other fields are highlighted only if no name matches the
/// whole query.
fn of_document(plan: &Plan, pieces: &[Piece], document: &Document) -> BTreeMap<String, String> {
    let names =
        [("name", &*document.name)].into_iter().chain(document.other_names.iter().map(|name| ("other_names", &**name)));
    let mut highlights = BTreeMap::new();
    let mut budget = COMPARED_BYTES;
    for ((field, text), is_name) in
        names.map(|it| (it, document.written.is_none())).chain(document.other_texts().map(|it| (it, false)))
    {
        if pieces.is_empty() || highlights.contains_key(field) {
            continue;
        }
        let Some(compared) = part_to_compare(pieces, text, budget) else { continue };
        budget = budget.saturating_sub(compared.len());
        let mut tokens = tokens(&text[compared.clone()]);
        for Token { range, .. } in &mut tokens {
            *range = range.start + compared.start..range.end + compared.start;
        }
        let mut marked = vec![false; tokens.len()];
        let mut is_explained = is_name;
        for piece in pieces {
            let (found, is_whole) = matches(plan, piece, &tokens, is_name);
            is_explained &= is_whole;
            found.into_iter().for_each(|range| marked[range].fill(true));
        }
        if marked.contains(&true) {
            highlights.insert(field.to_owned(), html(text, &tokens, &marked));
        }
        if is_explained {
            break;
        }
    }
    highlights
}

/// Chooses the part of a text to compare with the query. That is all of a short text while the budget lasts. Otherwise
/// it begins at the first mention of the query, or else is as much of the text's start as the budget allows.
fn part_to_compare(pieces: &[Piece], text: &str, budget: usize) -> Option<Range<usize>> {
    if text.len() <= budget.min(SHOWN_BYTES) {
        return Some(0..text.len());
    }
    let (start, length) = match first_mention(pieces, text) {
        Some(start) => (start, SHOWN_BYTES),
        None => (0, budget),
    };
    Some(start..text.floor_char_boundary(start + length)).filter(|part| !part.is_empty())
}

/// Finds the first token that begins with a word of the query, or at which a run of the query begins. Of a run that is
/// nowhere whole, two neighbouring characters count.
fn first_mention(pieces: &[Piece], text: &str) -> Option<usize> {
    let outline = Outline::of(text);
    let mention = |piece: &Piece| match piece {
        Piece::Word(word) => outline.find(std::slice::from_ref(word)),
        Piece::Run(run) => outline.find(run).or_else(|| run.windows(2).filter_map(|pair| outline.find(pair)).min()),
    };
    pieces.iter().filter_map(mention).min()
}

/// Returns the tokens that match a piece of the query, and whether they match the whole piece.
fn matches(plan: &Plan, piece: &Piece, tokens: &[Token], is_name: bool) -> (Vec<Range<usize>>, bool) {
    let starts = |length: &dyn Fn(usize) -> Option<usize>| {
        (0..tokens.len()).filter_map(|at| Some(at..at + length(at)?)).collect::<Vec<_>>()
    };
    let equal = |run: &[String]| {
        starts(&|at| tokens[at..].iter().map(|token| &*token.text).take(run.len()).eq(run).then_some(run.len()))
    };
    let word = match piece {
        Piece::Word(word) => word.as_str(),
        Piece::Run(run) => {
            return match equal(run) {
                whole if whole.is_empty() => (run.windows(2).flat_map(equal).collect(), false),
                whole => (whole, true),
            };
        }
    };
    let single =
        |is_match: &dyn Fn(&str) -> bool| starts(&|at| (tokens[at].is_word && is_match(&tokens[at].text)).then_some(1));
    let typos = usize::from(plan.typos(word));
    let is_inner = is_name && (plan.looks_inside(word) || tokens.iter().any(|token| !token.is_word));
    let ways: [&dyn Fn() -> Vec<Range<usize>>; 4] = [
        &|| single(&|text| text.starts_with(word) || (is_inner && text.contains(word))),
        &|| starts(&|at| tokens.get(at + 1)?.text.starts_with(word.strip_prefix(&*tokens[at].text)?).then_some(2)),
        &|| {
            let readings: Vec<_> = tokens.iter().filter(|_| is_name).map(sound::readings).collect();
            starts(&|at| sound::spelt(readings.get(at..)?, word))
        },
        &|| {
            single(&|text| {
                typos > 0 && text.len().abs_diff(word.len()) <= 2 * typos && strsim::osa_distance(text, word) <= typos
            })
        },
    ];
    ways.iter().map(|way| way()).find(|found| !found.is_empty()).map_or((Vec::new(), false), |found| (found, true))
}

fn html(text: &str, tokens: &[Token], marked: &[bool]) -> String {
    let marks = || tokens.iter().zip(marked).filter(|(_, marked)| **marked).map(|(token, _)| &token.range);
    let first = marks()
        .next()
        .filter(|_| text.len() > SHOWN_BYTES)
        .map_or(0, |first| first.start.saturating_sub(SHOWN_BYTES / 4));
    let shown = text.floor_char_boundary(first)..text.floor_char_boundary(first + SHOWN_BYTES);
    let mut html = String::from(if shown.start > 0 { "…" } else { "" });
    let mut marks = marks().peekable();
    let mut is_open = false;
    for (at, c) in text[shown.clone()].char_indices().map(|(at, c)| (shown.start + at, c)) {
        while marks.next_if(|mark| mark.end <= at).is_some() {}
        let is_marked = marks.peek().is_some_and(|mark| mark.contains(&at));
        if std::mem::replace(&mut is_open, is_marked) != is_marked {
            html += if is_marked { "<mark>" } else { "</mark>" };
        }
        match c {
            '&' => html += "&amp;",
            '<' => html += "&lt;",
            '>' => html += "&gt;",
            '"' => html += "&quot;",
            '\'' => html += "&#39;",
            _ => html.push(c),
        }
    }
    html + if is_open { "</mark>" } else { "" } + if shown.end < text.len() { "…" } else { "" }
}
