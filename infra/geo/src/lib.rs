//! Distances on the Earth, and nearest-neighbour search in a set that is ordered like a Redis GEO set.

mod cell;
mod nearest;

use serde::{Deserialize, Serialize};

pub use cell::{indexed, score};
pub use nearest::{Near, Neighbour, ScoreRange, nearest};

const MEAN_RADIUS_M: f64 = 6_371_008.8;
pub const METRES_PER_DEGREE: f64 = MEAN_RADIUS_M * std::f64::consts::PI / 180.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatLon {
    pub lat: f64,
    pub lon: f64,
}

/// Returns the great-circle distance between two points.
pub fn distance_m(from: LatLon, to: LatLon) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let across = from.lat.to_radians().cos() * to.lat.to_radians().cos() * haversine(to.lon - from.lon);
    2.0 * MEAN_RADIUS_M * (haversine(to.lat - from.lat) + across).clamp(0.0, 1.0).sqrt().asin()
}
