//! A text file in any encoding, read as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{BIG5, DecoderResult, Encoding, GB18030, GBK, MACINTOSH, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

const CHUNK_BYTES: usize = 64 << 10;
const START_BYTES: u64 = 512 << 10;
const FEW_BYTES: usize = 12;
const SAMPLE_BYTES: usize = 256 << 10;

pub(super) struct Text {
    file: File,
    encoding: &'static Encoding,
}

/// How a file looks in one encoding.
#[derive(Default)]
struct Trial {
    /// Characters outside ASCII that are valid in it.
    good: u64,
    bad: u64,
    first_bad_line: u64,
}

impl Text {
    /// Fails unless all of the file is valid in its encoding.
    pub fn open(file: File, named: Option<&'static Encoding>, notes: &mut Vec<String>) -> Result<Self, String> {
        let (encoding, trial) = choose(&file, named).map_err(|error| error.to_string())?;
        if trial.bad > 0 {
            let name = encoding.name();
            let line = trial.first_bad_line;
            return Err(format!(
                "line {line} is not valid {name}; mend it, or give the option encoding, such as gb18030"
            ));
        }
        if named.is_none() && ![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding) {
            notes.push(format!("It is read as {}; the option encoding names another.", encoding.name()));
        }
        Ok(Self { file, encoding })
    }

    pub fn reader(&self) -> Result<impl BufRead, String> {
        (&self.file).rewind().map_err(|error| error.to_string())?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(self.encoding)).bom_override(true).strip_bom(true);
        Ok(BufReader::with_capacity(CHUNK_BYTES, decoder.build(&self.file)))
    }

    /// Enough to find the format and the header in.
    pub fn start(&self) -> Result<String, String> {
        let mut start = Vec::new();
        self.reader()?.take(START_BYTES).read_to_end(&mut start).map_err(|error| error.to_string())?;
        Ok(String::from_utf8_lossy(&start).into_owned())
    }
}

fn chunks(mut file: &File, mut each: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    file.rewind()?;
    let mut chunk = Vec::new();
    while file.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? > 0 && each(&chunk) {
        chunk.clear();
    }
    Ok(())
}

fn choose(file: &File, named: Option<&'static Encoding>) -> io::Result<(&'static Encoding, Trial)> {
    let mut start = Vec::new();
    chunks(file, |chunk| (start.extend(chunk), false).1)?;
    if start.starts_with(&[0xFF, 0xFE, 0, 0]) || start.starts_with(&[0, 0]) {
        return Err(io::Error::other("it is UTF-32, or no text; save it as UTF-8"));
    }
    // Separators and digits give away UTF-16 that has no byte order mark.
    let [even, odd] = [0, 1].map(|first| start.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count());
    let wide = (even.max(odd) * 20 > start.len()).then_some(if even > odd { UTF_16BE } else { UTF_16LE });
    if let Some(encoding) = Encoding::for_bom(&start).map(|(encoding, _)| encoding).or(named).or(wide) {
        return Ok((encoding, trial(file, encoding)?));
    }
    let as_utf8 = trial(file, UTF_8)?;
    if as_utf8.bad == 0 || as_utf8.good > 2 * as_utf8.bad {
        return Ok((UTF_8, as_utf8));
    }
    let guessed = guess(file)?;
    Ok((guessed, trial(file, guessed)?))
}

fn guess(file: &File) -> io::Result<&'static Encoding> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut sample = Vec::new();
    chunks(file, |chunk| {
        sample.extend(if sample.is_empty() && chunk.is_ascii() { &[] } else { chunk });
        sample.len() < SAMPLE_BYTES
    })?;
    detector.feed(&sample, false);
    // A few Chinese words could be taken for Korean or Japanese. Accents stand alone between letters, and these do not.
    let runs = sample.chunk_by(|left, right| left.is_ascii() == right.is_ascii()).filter(|run| !run[0].is_ascii());
    let (alone, all) = runs.fold((0, 0), |(alone, all), run| (alone + usize::from(run.len() == 1), all + run.len()));
    // Nor can a few accents tell one of Europe's encodings from another.
    let country: Option<&[u8]> = if alone * 4 < all { Some(b"cn") } else { (all < FEW_BYTES).then_some(b"uk") };
    let has = |bytes: std::ops::RangeInclusive<u8>| sample.iter().any(|byte| bytes.contains(byte));
    Ok(match detector.guess(country, Utf8Detection::Deny) {
        guessed if [GBK, BIG5].contains(&guessed) => chinese(&sample, guessed),
        // The Mac has its small letters with accents where Windows has signs that are seldom used.
        guessed if guessed.is_single_byte() && has(0x87..=0x90) && !has(0xE0..=0xFF) => MACINTOSH,
        guessed => guessed,
    })
}

/// Most Big5 is valid GB18030 too, but has few of its common characters.
fn chinese(sample: &[u8], guessed: &'static Encoding) -> &'static Encoding {
    let mut bytes = sample.iter();
    let [mut all, mut big5, mut gb] = [0; 3];
    while let (Some(lead), Some(trail)) = (bytes.find(|byte| !byte.is_ascii()), bytes.next()) {
        all += 1;
        big5 += usize::from((0xA1..=0xC6).contains(lead) && !(0x7F..=0xA0).contains(trail) && *trail >= 0x40);
        gb += usize::from(matches!(lead, 0xA1..=0xA3 | 0xB0..=0xD7) && *trail >= 0xA1);
    }
    if guessed == BIG5 || (big5 * 10 >= all * 9 && big5 > gb) { BIG5 } else { GB18030 }
}

fn trial(file: &File, encoding: &'static Encoding) -> io::Result<Trial> {
    let mut decoder = encoding.new_decoder();
    let mut trial = Trial::default();
    let mut line = 1;
    let mut decoded = vec![0; 4 * CHUNK_BYTES];
    let mut decode = |mut bytes: &[u8], is_last: bool| loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut decoded, is_last);
        line += decoded[..written].iter().filter(|byte| **byte == b'\n').count() as u64;
        trial.good += decoded[..written].iter().filter(|byte| **byte >= 0xC0).count() as u64;
        bytes = &bytes[read..];
        match result {
            DecoderResult::InputEmpty => return true,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) if trial.bad == 0 => (trial.bad, trial.first_bad_line) = (1, line),
            DecoderResult::Malformed(..) => trial.bad += 1,
        }
    };
    chunks(file, |chunk| decode(chunk, false))?;
    decode(&[], true);
    Ok(trial)
}
