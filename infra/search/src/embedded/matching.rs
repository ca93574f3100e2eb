//! Finds the documents of one segment that match a clause, as a bitset.

use std::rc::Rc;

use foldhash::HashMap;
use tantivy::Result;
use tantivy::postings::TermInfo;
use tantivy::schema::IndexRecordOption;

use super::segment::Segment;
use crate::plan::Clause;

/// One bit for each document. An empty vector means that no document matches.
pub(super) type Bits = Rc<Vec<u64>>;

pub(super) struct Matcher<'a> {
    pub segment: &'a Segment,
    /// The results of earlier clauses, because a search asks for the same terms several times.
    pub known: HashMap<&'a Clause, Bits>,
}

impl<'a> Matcher<'a> {
    pub fn bits(&mut self, clause: &'a Clause) -> Result<Bits> {
        let segment = self.segment;
        let dictionary = self.segment.terms.terms();
        let bits = match clause {
            Clause::All(clauses) => return self.all(clauses),
            Clause::Any(clauses) => return self.any(clauses),
            _ if self.known.contains_key(clause) => return Ok(self.known[clause].clone()),
            Clause::Term(term) => postings(segment, dictionary.get(term)?)?,
            Clause::Prefix(prefix) => {
                // The byte 0xFF never occurs in UTF-8, so this is greater than every term with the prefix.
                let end = [prefix.as_bytes(), &[0xFF]].concat();
                let mut terms = dictionary.range().ge(prefix).lt(end).without_keys().into_stream()?;
                postings(segment, std::iter::from_fn(|| terms.advance().then(|| terms.value().clone())))?
            }
            Clause::Similar(kind, word, edits) => {
                postings(segment, segment.kept.words.similar(*kind, word, usize::from(*edits)))?
            }
        };
        Ok(self.known.entry(clause).or_insert(bits.into()).clone())
    }

    fn all(&mut self, clauses: &'a [Clause]) -> Result<Bits> {
        let Some((first, others)) = clauses.split_first() else {
            let count = self.segment.reader.max_doc() as usize;
            return Ok((0..count.div_ceil(64))
                .map(|word| u64::MAX >> (64 * word + 64).saturating_sub(count))
                .collect::<Vec<_>>()
                .into());
        };
        let mut bits = self.bits(first)?;
        for clause in others {
            let other = if bits.is_empty() { Bits::default() } else { self.bits(clause)? };
            if other.is_empty() {
                return Ok(other);
            }
            Rc::make_mut(&mut bits).iter_mut().zip(other.iter()).for_each(|(word, other)| *word &= other);
        }
        Ok(bits)
    }

    fn any(&mut self, clauses: &'a [Clause]) -> Result<Bits> {
        let mut bits = Bits::default();
        for clause in clauses {
            match self.bits(clause)? {
                other if other.is_empty() => {}
                other if bits.is_empty() => bits = other,
                other => Rc::make_mut(&mut bits).iter_mut().zip(other.iter()).for_each(|(word, other)| *word |= other),
            }
        }
        Ok(bits)
    }
}

fn postings(segment: &Segment, terms: impl IntoIterator<Item = TermInfo>) -> Result<Vec<u64>> {
    let mut terms = terms.into_iter();
    let Some(first) = terms.next() else { return Ok(Vec::new()) };
    let mut bits = vec![0; segment.reader.max_doc().div_ceil(64) as usize];
    let mut blocks = segment.terms.read_block_postings_from_terminfo(&first, IndexRecordOption::Basic)?;
    loop {
        while !blocks.docs().is_empty() {
            blocks.docs().iter().for_each(|doc| bits[*doc as usize / 64] |= 1 << (doc % 64));
            blocks.advance();
        }
        let Some(next) = terms.next() else { return Ok(bits) };
        segment.terms.reset_block_postings_from_terminfo(&next, &mut blocks)?;
    }
}
