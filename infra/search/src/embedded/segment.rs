//! How a document is stored in tantivy, and read from one of its segments.

use std::sync::{Arc, LazyLock, Mutex};

use plaza_clock::{SiteTime, hours};
use tantivy::columnar::{Column, ColumnValues};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::store::StoreReader;
use tantivy::{InvertedIndexReader, Result, SegmentReader, TantivyDocument, TantivyError};
use uuid::Uuid;

use super::words::Words;
use crate::document::digest;
use crate::{Document, FACETS, Spelling, terms};

pub(super) struct Fields {
    pub schema: Schema,
    pub id: Field,
    terms: Field,
    stored: Field,
    /// The order, the name's key, the latitude, the longitude, and the time until which it is found or else 0.
    numbers: [Field; 5],
    facets: [Field; 3],
    hours: Field,
}

const NUMBERS: [&str; 5] = ["order", "name_key", "lat", "lon", "until"];
const HOURS: &str = "hours";
/// The latitude of a document without a point. Coordinates are in ten-millionths of a degree.
pub(super) const NOWHERE: i64 = 1_000_000_000;

pub(super) static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let mut schema = Schema::builder();
    let plain = TextFieldIndexing::default()
        .set_tokenizer("raw")
        .set_fieldnorms(false)
        .set_index_option(IndexRecordOption::Basic);
    let id = schema.add_bytes_field("id", INDEXED);
    let terms = schema.add_text_field("terms", TextOptions::default().set_indexing_options(plain));
    let stored = schema.add_text_field("stored", STORED);
    let numbers = NUMBERS.map(|name| schema.add_i64_field(name, FAST));
    let facets = FACETS.map(|name| schema.add_text_field(name, FAST));
    let hours = schema.add_text_field(HOURS, FAST);
    Fields { schema: schema.build(), id, terms, stored, numbers, facets, hours }
});

/// A segment, with all that a search needs of it open. Every document has one value in each column.
pub(super) struct Segment {
    pub reader: SegmentReader,
    pub terms: Arc<InvertedIndexReader>,
    pub numbers: [Arc<dyn ColumnValues<i64>>; 5],
    pub kept: Arc<Kept>,
    store: StoreReader,
}

/// The data of a segment that is slow to read, and that does not change when documents are deleted.
pub(super) struct Kept {
    pub facets: [Option<Facet>; 3],
    pub words: Words,
    hours: Option<Facet>,
    /// The minute that was last asked about, and for each value of `hours` whether it is open in that minute.
    open: Mutex<Option<(i64, Arc<[bool]>)>>,
}

/// Each document's value of one facet, as an index into `values`. A document without a value has the empty text.
pub(super) struct Facet {
    pub column: Column<u64>,
    pub values: Vec<Arc<Spelling>>,
}

fn stored(document: &TantivyDocument) -> &str {
    document.get_first(FIELDS.stored).and_then(|value| value.as_str()).unwrap_or_default()
}

pub(super) fn damaged(error: impl ToString) -> TantivyError {
    TantivyError::InternalError(error.to_string())
}

impl Segment {
    pub fn open(reader: &SegmentReader, kept: Option<Arc<Kept>>) -> Result<Self> {
        let facet = |name| -> Result<Option<Facet>> {
            let Some(column) = reader.fast_fields().str(name)? else { return Ok(None) };
            let mut stream = column.dictionary().stream()?;
            let mut values = Vec::new();
            while stream.advance() {
                values.push(Spelling::new(&String::from_utf8_lossy(stream.key())));
            }
            Ok(Some(Facet { column: column.ords().clone(), values }))
        };
        let [order, name_key, lat, lon, until] =
            NUMBERS.map(|name| reader.fast_fields().i64(name).map(|column| column.values));
        let terms = reader.inverted_index(FIELDS.terms)?;
        let store = reader.get_store_reader(0)?;
        let kept = match kept {
            Some(kept) => kept,
            None => Arc::new(Kept {
                facets: [facet(FACETS[0])?, facet(FACETS[1])?, facet(FACETS[2])?],
                words: Words::of(terms.terms())?,
                hours: facet(HOURS)?,
                open: Mutex::default(),
            }),
        };
        Ok(Self { reader: reader.clone(), terms, numbers: [order?, name_key?, lat?, lon?, until?], kept, store })
    }

    /// Removes the documents that are not known to be open at this time.
    pub fn keep_open(&self, documents: &mut Vec<u32>, now: SiteTime) {
        let Some(hours) = &self.kept.hours else { return documents.clear() };
        let minute = now.local.and_utc().timestamp() / 60;
        let is_open = match &mut *super::locked(&self.kept.open) {
            Some((known, is_open)) if *known == minute => is_open.clone(),
            outdated => {
                let is_open = hours.values.iter().map(|value| hours::is_open(Some(&value.text), now) == Some(true));
                outdated.insert((minute, is_open.collect())).1.clone()
            }
        };
        documents.retain(|document| is_open[hours.column.values.get_val(*document) as usize]);
    }

    pub fn document(&self, number: u32) -> Result<Document> {
        serde_json::from_str(stored(&self.store.get(number)?)).map_err(damaged)
    }

    pub fn digests(&self) -> impl Iterator<Item = Result<(Uuid, i64)>> {
        let digested = |text: &str| Ok((serde_json::from_str::<Document>(text)?.id, digest(text.as_bytes())));
        self.store.iter(self.reader.alive_bitset()).map(move |document| digested(stored(&document?)))
    }
}

pub(super) fn indexed(document: &Document) -> TantivyDocument {
    let mut indexed = TantivyDocument::new();
    indexed.add_bytes(FIELDS.id, document.id.as_bytes());
    indexed.add_text(FIELDS.stored, document.stored());
    terms::of(document).iter().for_each(|term| indexed.add_text(FIELDS.terms, term));
    let [lat, lon] = document
        .point
        .map_or([NOWHERE, 0], |point| [point.lat, point.lon].map(|degrees| (degrees * 1e7).round() as i64));
    let numbers = [document.order(), document.name_key(), lat, lon, document.until_ms.map_or(0, |until| until.max(1))];
    for (field, number) in FIELDS.numbers.into_iter().zip(numbers) {
        indexed.add_i64(field, number);
    }
    indexed.add_text(FIELDS.hours, document.opening_hours.as_deref().unwrap_or_default());
    FIELDS
        .facets
        .into_iter()
        .zip(document.facets())
        .for_each(|(field, value)| indexed.add_text(field, value.unwrap_or_default()));
    indexed
}
