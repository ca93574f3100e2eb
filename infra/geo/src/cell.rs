//! Redis's geohash. The map is halved in both directions 26 times, and each cell is one range of sorted-set scores.

use super::{LatLon, METRES_PER_DEGREE, distance_m};

const STEPS: u32 = 26;
/// Redis accepts no latitude beyond this.
const MAX_LAT: f64 = 85.051_128_78;
/// A margin for rounding, and for the small shift that keeps a point off the edge of the map.
const SLACK_M: f64 = 0.1;

/// Returns the coordinates under which a point is indexed. A point near a pole is indexed at the edge of the map, and
/// the cells at that edge are treated as reaching to the pole.
pub fn indexed(point: LatLon) -> LatLon {
    LatLon { lat: point.lat.clamp(1e-7 - MAX_LAT, MAX_LAT - 1e-7), lon: point.lon.min(180.0 - 1e-7) }
}

/// Returns the score that `GEOADD` gives the point, after [`indexed`] has been applied to it.
pub fn score(point: LatLon) -> i64 {
    let LatLon { lat, lon } = indexed(point);
    let index = |degrees: f64, most: f64| ((degrees + most) / (2.0 * most) * f64::from(1 << STEPS)) as u32;
    Cell { step: STEPS, row: index(lat, MAX_LAT), column: index(lon, 180.0) }.scores().0
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    step: u32,
    row: u32,
    column: u32,
}

impl Cell {
    /// Returns the lowest and the highest score in this cell.
    pub fn scores(self) -> (i64, i64) {
        let spread = |index: u32| (0..self.step).map(|bit| i64::from(index >> bit & 1) << (2 * bit)).sum::<i64>();
        let hash = spread(self.row) | spread(self.column) << 1;
        let rest = 2 * (STEPS - self.step);
        (hash << rest, ((hash + 1) << rest) - 1)
    }

    pub fn is_smallest(self) -> bool {
        self.step == STEPS
    }

    pub fn height_m(self) -> f64 {
        2.0 * MAX_LAT * METRES_PER_DEGREE / f64::from(1 << self.step)
    }

    /// Returns the smaller cells that this cell is made of, `steps` levels down.
    pub fn parts(self, steps: u32) -> impl Iterator<Item = Self> {
        let steps = steps.min(STEPS - self.step);
        (0..1 << (2 * steps)).map(move |part: u32| Self {
            step: self.step + steps,
            row: self.row << steps | part >> steps,
            column: self.column << steps | part & ((1 << steps) - 1),
        })
    }

    /// Returns a lower bound of the distance from `from` to any point in this cell.
    pub fn nearest_m(self, from: LatLon) -> f64 {
        let count = 1 << self.step;
        let edge = |index: u32, most: f64| f64::from(index) / f64::from(count) * 2.0 * most - most;
        let south = if self.row == 0 { -90.0 } else { edge(self.row, MAX_LAT) };
        let north = if self.row + 1 == count { 90.0 } else { edge(self.row + 1, MAX_LAT) };
        let [west, east] = [self.column, self.column + 1].map(|column| edge(column, 180.0));
        let apart = |lon: f64| 180.0 - ((lon - from.lon).abs() - 180.0).abs();
        let apart = if (west..=east).contains(&from.lon) { 0.0 } else { apart(west).min(apart(east)) };

        // `foot` is the latitude at which the great circle from the point meets the nearer edge at a right angle.
        let (sin, cos) = from.lat.to_radians().sin_cos();
        let foot = sin.atan2(cos * apart.to_radians().cos()).to_degrees();
        let to = |lat: f64| distance_m(from, LatLon { lat, lon: from.lon + apart });
        let nearest = if (south..=north).contains(&foot) { to(foot) } else { to(south).min(to(north)) };
        (nearest - SLACK_M).max(0.0)
    }

    /// Returns an upper bound of the distance from `from` to any point in this cell.
    pub fn furthest_m(self, from: LatLon) -> f64 {
        let opposite = LatLon { lat: -from.lat, lon: from.lon - 180f64.copysign(from.lon) };
        // One metre is added because distances near half of the Earth's circumference are less exact.
        180.0 * METRES_PER_DEGREE - self.nearest_m(opposite) + 1.0
    }
}
