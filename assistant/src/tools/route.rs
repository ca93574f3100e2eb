//! Estimates distance and travel time without a map.

use plaza_geo::distance_m;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Asker, Outcome, Output, Row, Tool, Tools, given};

/// How much longer streets are than a straight line.
const DETOUR: f64 = 1.3;
/// Typical speeds in a city, in metres per minute.
const SPEEDS: [(&str, f64); 3] = [("walking", 80.0), ("cycling", 250.0), ("driving", 420.0)];

/// Estimates the distance and the time between two points. It knows no streets or public transport, so prefer another
/// tool for directions if there is one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Route {
    /// A place's id or name, or "LAT,LON". The default is where the user is.
    from: Option<String>,
    /// A place's id or name, or "LAT,LON".
    to: String,
}

impl Tool for Route {
    const NAME: &str = "route";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let (start, from) = tools.spot(asker, "from", given(&self.from)).await?;
        let (end, to) = tools.spot(asker, "to", Some(&self.to)).await?;
        let metres = distance_m(from, to);
        let minutes = SPEEDS.map(|(way, speed)| (way.to_owned(), json!((metres * DETOUR / speed).ceil() as u32)));
        let facts = json!({
            "is_estimate": true, "straight_line_m": metres.round() as u32, "minutes": serde_json::Map::from_iter(minutes),
            "note": "An estimate from the straight-line distance, not a real route. Say so.",
        });
        Ok(Output::from_iter([Row {
            kind: "estimate",
            id: None,
            title: format!("{start} → {end}").trim().to_owned(),
            facts,
        }]))
    }
}
