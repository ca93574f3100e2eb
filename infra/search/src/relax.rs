//! Drops the least telling words of a query whose words together find nothing.

use std::cmp::Reverse;
use std::ops::Range;

use plaza_eventsourcing::Result;

use super::piece::Piece;
use super::plan::{Clause, EVERYWHERE, Freedom, Plan, labelled};
use super::reading::Part;
use super::terms::{AREA, CHAIN, NAME, term};
use super::vocabulary::Role;
use super::{Index, Probe, Request};

/// A run of Chinese characters is searched for words within this many characters of its start.
const MAX_RUN_CHARS: usize = 16;
const MAX_WORD_CHARS: usize = 6;
/// Only this many of the most telling parts are tried.
const MAX_KEPT: usize = 6;

/// How much a part tells about what is wanted, the most first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Telling {
    KindOrWholeName,
    InNames,
    InOtherText,
    /// It says where, and the same thing elsewhere is of more use than something else there.
    MostlyInAddresses,
}

struct Counter<'a> {
    index: &'a dyn Index,
    request: &'a Request,
}

impl Counter<'_> {
    async fn count(&self, clauses: Vec<Clause>) -> Result<Vec<u64>> {
        let probed = self.index.probe(Probe { request: self.request.clone(), clauses, examples: 0 }).await?;
        Ok(probed.iter().map(|it| it.count).collect())
    }

    /// Replaces a run of characters that finds nothing with the longest stretches of it that find something.
    async fn words_in(&self, plan: &Plan, part: &Part) -> Result<Vec<Part>> {
        let length = match &part.pieces[..] {
            [Piece::Run(run)] if part.meaning.is_none() && run.len() > 2 => run.len().min(MAX_RUN_CHARS),
            _ => return Ok(vec![part.clone()]),
        };
        let first = part.tokens.start;
        let stretches =
            (0..length).flat_map(|start| (start + 2..=length.min(start + MAX_WORD_CHARS)).map(move |end| (start, end)));
        let words = stretches.flat_map(|(start, end)| plan.reading.plain_parts(first + start..first + end));
        let candidates = Vec::from_iter([part.clone()].into_iter().chain(words));
        let counts = self.count(candidates.iter().map(|part| plan.meant(part)).collect()).await?;
        let mut found = Vec::from_iter(candidates.into_iter().zip(counts).filter(|(_, count)| *count > 0));
        found.sort_by_key(|(part, count)| Reverse((part.tokens.len(), *count)));
        let mut words = Vec::<Part>::new();
        for (word, _) in found {
            let is_apart =
                |other: &Part| other.tokens.end <= word.tokens.start || word.tokens.end <= other.tokens.start;
            words.extend(words.iter().all(is_apart).then_some(word));
        }
        Ok(words)
    }

    /// Returns the parts that find something by themselves, the most telling first. Among equals, the rarer tells more.
    async fn ranked(&self, plan: &Plan, parts: Vec<Part>) -> Result<Vec<Part>> {
        let questions = |part: &Part| {
            let named = Clause::Any(vec![labelled(part), Clause::Term(term(CHAIN, &part.key()))]);
            let [in_names, in_areas] = [NAME, AREA].map(|field| plan.written(part, &[field], Freedom::Whole));
            [plan.meant(part), named, in_names, in_areas]
        };
        let counts = self.count(parts.iter().flat_map(questions).collect()).await?;
        let mut ranked = Vec::new();
        for (part, [all, named, in_names, in_areas]) in parts.into_iter().zip(counts.as_chunks::<4>().0.iter().copied())
        {
            let telling = match part.is_kind() {
                false if in_areas > in_names && 2 * in_areas > all => Telling::MostlyInAddresses,
                false if named == 0 && in_names == 0 => Telling::InOtherText,
                false if named == 0 => Telling::InNames,
                _ => Telling::KindOrWholeName,
            };
            ranked.extend((all > 0 && part.is_substantial()).then_some(((telling, all), part)));
        }
        ranked.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(ranked.into_iter().map(|(_, part)| part).take(MAX_KEPT).collect())
    }
}

/// Keeps as many of the most telling parts as still find something. Returns the words that were dropped, as they were
/// typed. If nothing would be found either way, the plan stays as it is and the list is empty.
pub(super) async fn drop_words(index: &dyn Index, plan: &mut Plan, request: &Request) -> Result<Vec<String>> {
    let counter = Counter { index, request };
    let mut parts = Vec::new();
    for part in &plan.reading.parts {
        parts.extend(counter.words_in(plan, part).await?);
    }
    let tokens_of = |parts: &[Part]| Vec::from_iter(parts.iter().flat_map(|part| part.tokens.clone()));
    let wanted = tokens_of(&plan.reading.parts);
    if parts.len() < 2 && tokens_of(&parts) == wanted {
        return Ok(Vec::new());
    }
    let mut kept = Vec::<Part>::new();
    for part in counter.ranked(plan, parts).await? {
        // A further word must be there as it was typed. By a typo or by its sound, it would only keep a chance hit.
        let strictly = if part.is_kind() { plan.meant(&part) } else { plan.written(&part, EVERYWHERE, Freedom::Whole) };
        let together = Clause::All(kept.iter().map(|part| plan.meant(part)).chain([strictly]).collect());
        let is_kept = match kept.is_empty() {
            true => part.role() != Some(Role::Abbreviation),
            false => counter.count(vec![together]).await? != [0],
        };
        kept.extend(is_kept.then_some(part));
    }
    if kept.is_empty() {
        return Ok(Vec::new());
    }
    kept.sort_by_key(|part| part.tokens.start);
    let used = tokens_of(&kept);
    let mut dropped = Vec::<Range<usize>>::new();
    for token in wanted.into_iter().filter(|token| !used.contains(token)) {
        match dropped.last_mut() {
            Some(last) if last.end == token => last.end += 1,
            _ => dropped.push(token..token + 1),
        }
    }
    plan.reading.parts = kept;
    Ok(dropped.into_iter().map(|tokens| plan.reading.typed(tokens).to_owned()).collect())
}
