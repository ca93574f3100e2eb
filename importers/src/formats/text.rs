//! A text file in any encoding, read as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

const CHUNK_BYTES: usize = 64 << 10;
const START_BYTES: u64 = 512 << 10;
/// The detector is slow, so it sees only this many chunks, from the first one that is not ASCII.
const DETECTED_CHUNKS: usize = 4;

/// What is known about the encoding of a file that has no byte order mark.
#[derive(Clone, Debug, Default)]
pub struct Decoding {
    /// The encoding that the user has named. `None` detects it.
    encoding: Option<&'static Encoding>,
    /// The two letters of the site's country. The detector prefers the encodings that are usual there.
    region: Option<[u8; 2]>,
}

impl Decoding {
    /// `region` is a country's code, such as `CN`.
    pub fn new(encoding: Option<&'static Encoding>, region: &str) -> Self {
        Self { encoding, region: region.as_bytes().try_into().ok() }
    }
}

/// An encoding that was only guessed, so that the user should check the result.
#[derive(Clone, Copy)]
pub(crate) struct Assumed(&'static Encoding);

impl Assumed {
    /// Returns the note for the user. `example` is a value from the file that is not plain ASCII.
    pub fn note(self, example: Option<&str>) -> String {
        let example = example.map(|name| format!(", which gives text such as \"{name:.60}\"")).unwrap_or_default();
        format!("It is read as {}{example}; the option encoding names another.", self.0.name())
    }
}

pub(super) struct Text {
    file: File,
    encoding: &'static Encoding,
    pub assumed: Option<Assumed>,
}

impl Text {
    /// Fails unless all of the file is valid in its encoding.
    pub fn open(file: File, decoding: &Decoding) -> Result<Self, String> {
        Self::decoded(file, decoding).map_err(|error| error.to_string())
    }

    fn decoded(mut file: File, decoding: &Decoding) -> io::Result<Self> {
        let mut mark = Vec::new();
        file.rewind()?;
        (&file).take(3).read_to_end(&mut mark)?;
        let known = Encoding::for_bom(&mark).map(|(encoding, _)| encoding).or(decoding.encoding);
        let Some(line) = first_invalid_line(&file, known.unwrap_or(UTF_8))? else {
            return Ok(Self { file, encoding: known.unwrap_or(UTF_8), assumed: None });
        };
        let guessed = if known.is_none() { Some(detect(&file, decoding.region)?) } else { None };
        let mut fault = format!("line {line} is not valid {}", known.unwrap_or(UTF_8).name());
        if let Some(encoding) = guessed.filter(|guessed| *guessed != UTF_8) {
            match first_invalid_line(&file, encoding)? {
                None => return Ok(Self { file, encoding, assumed: Some(Assumed(encoding)) }),
                Some(line) => fault += &format!(", and line {line} is not valid {}", encoding.name()),
            }
        }
        Err(io::Error::other(format!("{fault}; repair it, or give the option encoding, such as gb18030 or utf-16le")))
    }

    pub fn reader(&self) -> Result<impl BufRead, String> {
        (&self.file).rewind().map_err(|error| error.to_string())?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(self.encoding)).bom_override(true).strip_bom(true);
        Ok(BufReader::with_capacity(CHUNK_BYTES, decoder.build(&self.file)))
    }

    /// Returns enough of the text to find the format and the header in. Fails if it is full of control characters.
    pub fn start(&self) -> Result<String, String> {
        let mut start = Vec::new();
        self.reader()?.take(START_BYTES).read_to_end(&mut start).map_err(|error| error.to_string())?;
        let start = String::from_utf8_lossy(&start).into_owned();
        if start.matches(|c| c < '\t').count() * 50 > start.len().max(100) {
            let cure = "if it is UTF-16 without a byte order mark, give the option encoding, such as utf-16le";
            return Err(format!("it is neither text nor a spreadsheet; {cure}"));
        }
        Ok(start)
    }
}

/// Passes the file's bytes to `each` from the start, until `each` returns false.
fn read_chunks(mut file: &File, mut each: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    file.rewind()?;
    let mut chunk = Vec::new();
    while file.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? > 0 && each(&chunk) {
        chunk.clear();
    }
    Ok(())
}

fn detect(file: &File, region: Option<[u8; 2]>) -> io::Result<&'static Encoding> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut chunks = 0;
    read_chunks(file, |chunk| {
        chunks += usize::from(detector.feed(chunk, false));
        chunks < DETECTED_CHUNKS
    })?;
    let domain = region.map(|letters| letters.map(|letter| letter.to_ascii_lowercase()));
    Ok(detector.guess(domain.as_ref().map(|domain| &domain[..]), Utf8Detection::Allow))
}

fn first_invalid_line(file: &File, encoding: &'static Encoding) -> io::Result<Option<usize>> {
    let mut decoder = encoding.new_decoder();
    let mut line = 1;
    // No encoding makes more than three bytes of UTF-8 from one byte, so a chunk always fits.
    let mut decoded = vec![0; 4 * CHUNK_BYTES];
    let mut decode = |bytes: &[u8], is_last: bool| {
        let (result, _, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut decoded, is_last);
        line += decoded[..written].iter().filter(|byte| **byte == b'\n').count();
        result == DecoderResult::InputEmpty
    };
    let mut is_valid = true;
    read_chunks(file, |chunk| {
        is_valid = decode(chunk, false);
        is_valid
    })?;
    let is_valid = is_valid && decode(&[], true);
    Ok((!is_valid).then_some(line))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use encoding_rs::{BIG5, GBK, WINDOWS_1252};

    use super::*;

    #[test]
    fn a_few_words_are_read_in_the_usual_encoding_of_the_sites_region() {
        for (region, encoding, name) in
            [("CN", GBK, "全家"), ("TW", BIG5, "鼎泰豐"), ("HK", BIG5, "永康牛肉麵"), ("GB", WINDOWS_1252, "£5 Chippy")]
        {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&encoding.encode(&format!("name\n{name}\n")).0).unwrap();

            let text = Text::open(file, &Decoding::new(None, region)).unwrap();

            assert_eq!(text.start().unwrap(), format!("name\n{name}\n"));
        }
    }
}
