//! A search in the server's query language, and its answer.

use plaza_clock::{SiteTime, hours};
use serde_json::{Value, json};

use crate::document::last_order;
use crate::plan::{Clause, filters};
use crate::terms::term;
use crate::{Document, FACET_VALUES, FACETS, Found, Probe, Probed, Query, Rank, Request, Sort, Spelling};

/// The most different opening hours that are looked at, the commonest first. The server allows 65,535 buckets.
const MAX_HOURS: usize = 60_000;

#[derive(Clone, Copy)]
enum Key {
    Score,
    Distance,
    Order,
}

fn keys(request: &Request) -> &'static [Key] {
    match (request.sort, request.near) {
        (Sort::Rating, _) => &[Key::Order],
        (_, None) => &[Key::Score, Key::Order],
        (Sort::Relevance, _) => &[Key::Score, Key::Distance, Key::Order],
        (Sort::Distance, _) => &[Key::Distance, Key::Score, Key::Order],
    }
}

fn clause(of: &Clause) -> Value {
    let each = |clauses: &[Clause]| clauses.iter().map(clause).collect::<Vec<_>>();
    match of {
        Clause::Term(term) => json!({"term": {"terms": term}}),
        Clause::Prefix(prefix) => json!({"prefix": {"terms": prefix}}),
        Clause::Similar(kind, word, edits) => json!({"fuzzy": {"terms": {
            "value": term(*kind, word), "fuzziness": edits, "prefix_length": 1, "transpositions": true, "rewrite": "constant_score",
        }}}),
        Clause::All(only) | Clause::Any(only) if only.len() == 1 => clause(&only[0]),
        Clause::All(clauses) => json!({"bool": {"filter": each(clauses)}}),
        Clause::Any(clauses) if clauses.is_empty() => json!({"match_none": {}}),
        Clause::Any(clauses) => {
            // Plain terms go into one list, because the server limits how many clauses a query may have.
            let terms = Vec::from_iter(clauses.iter().filter_map(single_term));
            let others = clauses.iter().filter(|it| single_term(it).is_none()).map(clause);
            let should = Vec::from_iter(others.chain((!terms.is_empty()).then(|| json!({"terms": {"terms": terms}}))));
            json!({"bool": {"should": should, "minimum_should_match": 1}})
        }
    }
}

fn single_term(clause: &Clause) -> Option<&String> {
    match clause {
        Clause::Term(term) => Some(term),
        Clause::All(only) | Clause::Any(only) if only.len() == 1 => single_term(&only[0]),
        _ => None,
    }
}

/// Returns the conditions on documents that match `must`. With `open_hours`, their hours must be among those.
fn filter(request: &Request, must: &Clause, open_hours: Option<Vec<String>>) -> Vec<Value> {
    let mut filter = vec![
        clause(must),
        // This also excludes the checkpoint document, which has no `order` field.
        json!({"range": {"order": {"lte": request.min_rating.map_or(i64::MAX, last_order)}}}),
        json!({"bool": {"must_not": {"range": {"until": {"lte": request.now.utc.timestamp_millis()}}}}}),
    ];
    filter.extend(open_hours.map(|hours| json!({"terms": {"hours": hours}})));
    if let Some((from, radius_m)) = request.near.zip(request.radius_m) {
        // The radius has a small margin, because points are stored to about a centimetre.
        filter.push(json!({"geo_distance": {"distance": format!("{:.2}m", radius_m + 0.02), "point": from}}));
    }
    filter
}

pub(super) fn all_hours() -> Value {
    json!({"size": 0, "aggs": {"hours": {"terms": {"field": "hours", "size": MAX_HOURS}}}})
}

pub(super) fn open_among(all_hours: &Value, now: SiteTime) -> Vec<String> {
    let buckets = all_hours["aggregations"]["hours"]["buckets"].as_array().into_iter().flatten();
    let texts = buckets.filter_map(|bucket| bucket["key"].as_str());
    texts.filter(|text| hours::is_open(Some(text), now) == Some(true)).map(str::to_owned).collect()
}

pub(super) fn probe_body(Probe { request, clauses, examples }: &Probe, open_hours: Option<Vec<String>>) -> Value {
    let mut each = json!({"filters": {"filters": Vec::from_iter(clauses.iter().map(clause))}});
    if *examples > 0 {
        each["aggs"] = json!({"first": {"top_hits": {"size": examples, "sort": ["order"], "_source": ["stored"]}}});
    }
    // Asking for any of the clauses spares the server a pass over all documents.
    let must = Clause::All(vec![filters(request), Clause::Any(clauses.clone())]);
    json!({"size": 0, "query": {"bool": {"filter": filter(request, &must, open_hours)}}, "aggs": {"each": each}})
}

fn document(hit: &Value) -> Option<Document> {
    serde_json::from_str(hit["_source"]["stored"].as_str()?).ok()
}

pub(super) fn probed(answer: &Value) -> Option<Vec<Probed>> {
    let buckets = answer["aggregations"]["each"]["buckets"].as_array()?.iter().map(|bucket| {
        let examples = bucket["first"]["hits"]["hits"].as_array().into_iter().flatten().map(document);
        Some(Probed { count: bucket["doc_count"].as_u64()?, examples: examples.collect::<Option<_>>()? })
    });
    buckets.collect()
}

pub(super) fn body(Query { request, must, scores }: &Query, open_hours: Option<Vec<String>>) -> Value {
    let filter = filter(request, must, open_hours);
    let should: Vec<Value> =
        scores.iter().map(|(score, of)| json!({"constant_score": {"filter": clause(of), "boost": score}})).collect();
    let sort = keys(request).iter().map(|key| match key {
        Key::Score => json!({"_score": "desc"}),
        Key::Distance => json!({"_geo_distance": {"point": request.near, "order": "asc", "unit": "m"}}),
        Key::Order => json!({"order": "asc"}),
    });
    let mut body = json!({
        "size": request.limit + 1, "_source": ["stored"], "track_total_hits": true, "sort": sort.collect::<Vec<_>>(),
        "query": {"bool": {"filter": filter, "should": should, "minimum_should_match": 0}},
    });
    if let Some(after) = request.after {
        let values = keys(request).iter().map(|key| match key {
            Key::Score => json!(after.score),
            Key::Distance => after.distance_m.map_or(json!("Infinity"), Value::from),
            Key::Order => json!(after.order),
        });
        body["search_after"] = values.collect();
    }
    match request.is_suggestion {
        true => body["collapse"] = json!({"field": "name_key"}),
        // More values are requested than are shown, because several spellings may be merged into one value.
        false => FACETS
            .iter()
            .for_each(|field| body["aggs"][field] = json!({"terms": {"field": field, "size": 5 * FACET_VALUES}})),
    }
    body
}

pub(super) fn found(query: &Query, answer: &Value) -> Option<Found> {
    let hit = |hit: &Value| {
        let mut rank = Rank { score: 0, distance_m: None, order: 0 };
        for (key, value) in keys(&query.request).iter().zip(hit["sort"].as_array()?) {
            match key {
                Key::Score => rank.score = value.as_f64()? as u16,
                Key::Distance => rank.distance_m = value.as_f64(),
                Key::Order => rank.order = value.as_i64()?,
            }
        }
        Some((rank, document(hit)?))
    };
    let facets = FACETS.map(|field| {
        let buckets = answer["aggregations"][field]["buckets"].as_array().into_iter().flatten();
        buckets
            .filter_map(|bucket| Some((Spelling::new(bucket["key"].as_str()?), bucket["doc_count"].as_u64()?)))
            .collect()
    });
    let hits = answer["hits"]["hits"].as_array()?.iter().map(hit).collect::<Option<_>>()?;
    Some(Found { hits, total: answer["hits"]["total"]["value"].as_u64()?, facets })
}
