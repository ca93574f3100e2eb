//! Decides when segments are merged. Every additional segment makes each search slower.

use tantivy::SegmentMeta;
use tantivy::merge_policy::{LogMergePolicy, MergeCandidate, MergePolicy};

pub(super) fn policy(is_quiet: bool) -> Box<dyn MergePolicy> {
    let mut usual = LogMergePolicy::default();
    usual.set_del_docs_ratio_before_merge(0.3);
    if is_quiet { Box::new(Quiet) } else { Box::new(usual) }
}

/// The merge policy for when writes have stopped. It leaves one segment, or two if the second is at most a tenth of the
/// first, so that a few edits do not rewrite the whole index.
#[derive(Debug)]
struct Quiet;

impl MergePolicy for Quiet {
    fn compute_merge_candidates(&self, segments: &[SegmentMeta]) -> Vec<MergeCandidate> {
        let all: u64 = segments.iter().map(|segment| u64::from(segment.num_docs())).sum();
        let small = segments.iter().filter(|segment| u64::from(segment.num_docs()) * 11 < all * 10);
        let ids: Vec<_> = small.map(SegmentMeta::id).collect();
        Vec::from_iter((ids.len() > 1).then_some(MergeCandidate(ids)))
    }
}
