//! A search in the server's query language, and its answer.

use serde_json::{Value, json};

use crate::document::last_order;
use crate::plan::Clause;
use crate::terms::term;
use crate::{FACET_VALUES, FACETS, Found, Query, Rank, Request, Sort, Spelling};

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
        Clause::All(clauses) => json!({"bool": {"filter": each(clauses)}}),
        Clause::Any(clauses) if clauses.is_empty() => json!({"match_none": {}}),
        Clause::Any(clauses) => json!({"bool": {"should": each(clauses), "minimum_should_match": 1}}),
    }
}

pub(super) fn body(Query { request, must, scores }: &Query) -> Value {
    // The range also excludes the checkpoint document, which has no `order` field.
    let mut filter =
        vec![clause(must), json!({"range": {"order": {"lte": request.min_rating.map_or(i64::MAX, last_order)}}})];
    if let Some((from, radius_m)) = request.near.zip(request.radius_m) {
        // The radius has a small margin, because points are stored to about a centimetre.
        filter.push(json!({"geo_distance": {"distance": format!("{:.2}m", radius_m + 0.02), "point": from}}));
    }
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
        Some((rank, serde_json::from_str(hit["_source"]["stored"].as_str()?).ok()?))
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
