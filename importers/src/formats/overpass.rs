//! The outlines in a response of the Overpass API. A way lists only the ids of its nodes, which are elsewhere in the
//! file.

use std::collections::HashMap;

use plaza_domain::Point;
use serde_json::Value;

use super::json::Json;
use crate::geometry::{centre, centre_of};

/// Holds only the ways and nodes that the named ways and relations are made of.
#[derive(Default)]
pub(super) struct Outlines {
    ways: HashMap<i64, Vec<i64>>,
    nodes: HashMap<i64, Option<Point>>,
}

fn ids<'a>(element: &'a Value, kind: &'a str) -> impl Iterator<Item = i64> + 'a {
    let listed = element["nodes"].as_array().filter(|_| kind == "node").into_iter().flatten();
    let members = element["members"].as_array().into_iter().flatten().filter(move |member| member["type"] == kind);
    listed.chain(members.map(|member| &member["ref"])).filter_map(Value::as_i64)
}

/// Whether an element may have a name. If the operator has mapped columns, any tag may be the name.
fn is_named(element: &Value, is_mapped: bool) -> bool {
    element["tags"]
        .as_object()
        .is_some_and(|tags| is_mapped || tags.keys().any(|key| key.to_lowercase().contains("name")))
}

impl Outlines {
    /// Collects the outlines. The file is read once each for relations, ways and nodes, since they may come in any
    /// order.
    pub fn of(json: &Json, is_mapped: bool) -> Result<Self, String> {
        let mut outlines = Self::default();
        let mut pass = |is_needed: fn(&Self) -> bool, step: &dyn Fn(&mut Self, i64, &Value)| {
            if !json.has_elements || !is_needed(&outlines) {
                return Ok(());
            }
            json.read(&mut |_, element| {
                let element = element.unwrap_or_default();
                step(&mut outlines, element["id"].as_i64().unwrap_or_default(), &element);
                true
            })
        };
        pass(|_| true, &|outlines, _, element| {
            if is_named(element, is_mapped) {
                outlines.ways.extend(ids(element, "way").map(|way| (way, Vec::new())));
                outlines.nodes.extend(ids(element, "node").map(|node| (node, None)));
            }
        })?;
        pass(|outlines| !outlines.ways.is_empty(), &|outlines, id, element| {
            if let Some(nodes) = outlines.ways.get_mut(&id).filter(|_| element["type"] == "way") {
                nodes.extend(ids(element, "node"));
                outlines.nodes.extend(nodes.iter().map(|node| (*node, None)));
            }
        })?;
        pass(|outlines| !outlines.nodes.is_empty(), &|outlines, id, element| {
            if let Some(point) = outlines.nodes.get_mut(&id).filter(|_| element["type"] == "node") {
                *point = centre_of(element).ok().flatten().or(*point);
            }
        })?;
        Ok(outlines)
    }

    pub fn centre(&self, element: &Value) -> Option<Point> {
        let of_ways = ids(element, "way").filter_map(|way| self.ways.get(&way)).flatten().copied();
        centre(&ids(element, "node").chain(of_ways).filter_map(|node| *self.nodes.get(&node)?).collect::<Vec<_>>())
    }
}
