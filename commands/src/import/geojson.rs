//! Streams the features of a GeoJSON file, holding one at a time.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::PlacesFile;

const MAX_FEATURE_BYTES: usize = 32 << 20;

/// Gives each feature to `each` until it returns false, and counts them.
pub(super) fn read(file: &PlacesFile, each: &mut dyn FnMut(Value) -> bool) -> Result<u64, String> {
    let budget = Cell::new(MAX_FEATURE_BYTES);
    let text = BufReader::new(Budgeted { text: decoded(file).map_err(|error| error.to_string())?, budget: &budget });
    let mut features = Features { each, budget: &budget, count: 0 };
    let mut parser = serde_json::Deserializer::from_reader(text);
    (&mut features).deserialize(&mut parser).and_then(|()| parser.end()).map_err(explain)?;
    Ok(features.count)
}

fn decoded(file: &PlacesFile) -> io::Result<impl Read> {
    // It is read twice, which a pipe cannot be.
    if !file.path.metadata()?.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let mut bytes = BufReader::new(File::open(&file.path)?);
    // JSON starts with an ASCII character, which gives away UTF-16 without a byte order mark.
    let encoding = file.encoding.or(match bytes.fill_buf()? {
        [0, 1..=127, ..] => Some(UTF_16BE),
        [1..=127, 0, ..] => Some(UTF_16LE),
        _ => None,
    });
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes))
}

fn explain(error: serde_json::Error) -> String {
    if error.is_eof() && (error.line(), error.column()) == (1, 0) {
        "it is empty".to_owned()
    } else if error.is_eof() {
        format!("it ends too early, at line {}; was it cut short?", error.line())
    } else if error.to_string().starts_with("invalid unicode code point") {
        let place = format!("line {} column {}", error.line(), error.column());
        format!("it is not UTF-8 at {place}; name its encoding, as in --encoding gb18030 or --encoding windows-1252")
    } else if error.to_string().starts_with("expected value") {
        format!("it is not GeoJSON: {error}; JSON has no NaN, Infinity, comments or text around it")
    } else if error.is_io() {
        error.to_string()
    } else {
        format!("it is not GeoJSON: {error}")
    }
}

/// Fails when more is read than one feature may take.
struct Budgeted<'a, R> {
    text: R,
    budget: &'a Cell<usize>,
}

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        let left = self.budget.get().checked_sub(count);
        self.budget.set(left.ok_or_else(|| io::Error::other("one of its features is larger than 32 MiB"))?);
        Ok(count)
    }
}

/// Reads a feature collection, a list of features, or one feature.
struct Features<'a> {
    each: &'a mut dyn FnMut(Value) -> bool,
    budget: &'a Cell<usize>,
    count: u64,
}

impl Features<'_> {
    fn found<E: Error>(&mut self, feature: Value) -> Result<(), E> {
        self.count += 1;
        self.budget.set(MAX_FEATURE_BYTES);
        if (self.each)(feature) { Ok(()) } else { Err(E::custom("the import was stopped")) }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Features<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Features<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a FeatureCollection")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut features: A) -> Result<(), A::Error> {
        while let Some(feature) = features.next_element()? {
            self.found(feature)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let (mut others, mut is_collection) = (Map::new(), false);
        while let Some(name) = members.next_key::<String>()? {
            if name.eq_ignore_ascii_case("features") {
                is_collection = true;
                members.next_value_seed(&mut *self)?;
            } else {
                others.insert(name, members.next_value()?);
            }
        }
        match (is_collection, others.contains_key("properties")) {
            (true, _) => Ok(()),
            (false, true) => self.found(Value::Object(others)),
            (false, false) => Err(A::Error::custom("there is no \"features\" list in the object that ends")),
        }
    }
}
