//! Cuts a text into chunks that a small embedding model can read whole.

/// This is about 110 tokens, in both English and Chinese.
pub const PASSAGE_BYTES: usize = 480;
/// A review changes its subject every sentence or two. The vector of several subjects is similar to none of them, so a
/// review gets shorter chunks.
pub(super) const REMARK_BYTES: usize = 100;
/// The places at which a text can be cut, best first.
const BREAKS: [&[&str]; 3] =
    [&["\n\n"], &["\n", ". ", "! ", "? ", "。", "！", "？"], &[" ", "，", "；", "、", ",", "!", "~"]];

/// Cuts a text into chunks. Each chunk ends at the best break in the last two thirds of `max_bytes`.
pub fn chunks(text: &str, max_bytes: usize) -> Vec<&str> {
    let mut chunks = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let window = &rest[..rest.floor_char_boundary(max_bytes)];
        let last = |marks: &&[&str]| marks.iter().filter_map(|mark| Some(window.rfind(mark)? + mark.len())).max();
        let cut = BREAKS.iter().filter_map(last).find(|end| *end > max_bytes / 3).filter(|_| window.len() < rest.len());
        let (chunk, after) = rest.split_at(cut.unwrap_or(window.len()));
        chunks.push(chunk.trim_end());
        rest = after.trim_start();
    }
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_lost_and_a_sentence_is_cut_only_if_it_is_too_long() {
        let ink = |text: &str| text.replace(char::is_whitespace, "");
        for (text, end) in
            [("Gold Pass costs 9.50 a month. ", "month."), ("会员每月九元，随时可退。", "可退。"), ("面", "面")]
        {
            let text = text.repeat(200);
            let chunks = chunks(&text, PASSAGE_BYTES);

            assert!(
                chunks.len() > 1 && chunks.iter().all(|chunk| chunk.len() <= PASSAGE_BYTES && chunk.ends_with(end))
            );
            assert_eq!(ink(&chunks.concat()), ink(&text));
        }
    }
}
