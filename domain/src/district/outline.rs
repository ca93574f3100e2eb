//! The shape of a district.

use std::collections::BinaryHeap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Point;

/// A longitude and a latitude, in hundred-thousandths of a degree. That is about a metre.
type Vertex = [i32; 2];

/// Closed rings of WGS-84 vertices, each `[longitude, latitude]` in hundred-thousandths of a degree. A point is inside if
/// an odd number of rings surround it, so a ring within another is a hole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Outline(#[schemars(inner(length(min = 3)))] Arc<Vec<Vec<Vertex>>>);

/// The smallest box around an outline.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Bounds {
    low: Vertex,
    high: Vertex,
}

fn vertex(point: Point) -> Vertex {
    [point.lon(), point.lat()].map(|degrees| (degrees * 1e5).round() as i32)
}

/// Returns twice the signed area of a triangle. It is positive if `point` is left of the line from `from` to `to`.
fn cross(from: Vertex, to: Vertex, point: Vertex) -> i64 {
    let [line, offset] = [to, point].map(|it| [0, 1].map(|axis| i64::from(it[axis]) - i64::from(from[axis])));
    line[0] * offset[1] - line[1] * offset[0]
}

impl Bounds {
    pub fn contain(self, point: Point) -> bool {
        let point = vertex(point);
        (0..2).all(|axis| (self.low[axis]..=self.high[axis]).contains(&point[axis]))
    }

    pub fn area(self) -> i64 {
        (0..2).map(|axis| i64::from(self.high[axis]) - i64::from(self.low[axis])).product()
    }
}

impl Outline {
    /// An outline with more vertices would not fit in an event.
    pub const MAX_VERTICES: usize = 10_000;

    /// Makes an outline of at most `max_vertices`. If the rings have more, those that change the shape least are left
    /// out, by the method of Visvalingam and Whyatt.
    pub fn new(rings: &[Vec<Point>], max_vertices: usize) -> Self {
        let mut rings = Vec::from_iter(rings.iter().map(|ring| Vec::from_iter(ring.iter().copied().map(vertex))));
        for ring in &mut rings {
            ring.dedup();
            if ring.first() == ring.last() {
                ring.pop();
            }
        }
        rings.retain(|ring| ring.len() >= 3);
        Self(Arc::new(simplified(rings, max_vertices)))
    }

    pub fn vertices(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub(super) fn bounds(&self) -> Bounds {
        let along = |axis: usize| self.0.iter().flatten().map(move |vertex| vertex[axis]);
        Bounds {
            low: [0, 1].map(|axis| along(axis).min().unwrap_or_default()),
            high: [0, 1].map(|axis| along(axis).max().unwrap_or_default()),
        }
    }

    /// A point on the border between two outlines is in exactly one of them.
    pub(super) fn contains(&self, point: Point) -> bool {
        let point = vertex(point);
        let edges = self.0.iter().flat_map(|ring| ring.iter().zip(ring.iter().cycle().skip(1)));
        let upward = edges.map(|(from, to)| if from[1] <= to[1] { (*from, *to) } else { (*to, *from) });
        let east = upward.filter(|(low, high)| (low[1]..high[1]).contains(&point[1]) && cross(*low, *high, point) > 0);
        east.count() % 2 == 1
    }
}

fn simplified(rings: Vec<Vec<Vertex>>, max_vertices: usize) -> Vec<Vec<Vertex>> {
    let vertices = rings.concat();
    if vertices.len() <= max_vertices {
        return rings;
    }
    // For each vertex, the indexes of its neighbours in its ring, or `None` once it is left out.
    let mut neighbours = Vec::new();
    for ring in &rings {
        let first = neighbours.len();
        neighbours
            .extend((0..ring.len()).map(|at| Some([at + ring.len() - 1, at + 1].map(|it| first + it % ring.len()))));
    }
    let weight = |at: usize, [before, after]: [usize; 2]| -cross(vertices[before], vertices[after], vertices[at]).abs();
    let weighed = neighbours.iter().enumerate().filter_map(|(at, own)| Some((weight(at, (*own)?), at)));
    let mut lightest = BinaryHeap::from_iter(weighed);
    let mut left = vertices.len();
    while let Some((queued, at)) = lightest.pop().filter(|_| left > max_vertices) {
        let Some([before, after]) = neighbours[at].take_if(|own| weight(at, *own) == queued) else { continue };
        left -= 1;
        for (other, side, new) in [(before, 1, after), (after, 0, before)] {
            if let Some(own) = &mut neighbours[other] {
                own[side] = new;
                lightest.push((weight(other, *own), other));
            }
        }
    }
    let mut is_kept = neighbours.iter().map(Option::is_some);
    let kept = rings.into_iter().map(|ring| Vec::from_iter(ring.into_iter().filter(|_| is_kept.next() == Some(true))));
    kept.filter(|ring| ring.len() >= 3).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(lat: f64, lon: f64) -> Point {
        Point::new(lat, lon).unwrap()
    }

    fn square(south: f64, west: f64, side: f64) -> Vec<Point> {
        Vec::from(
            [(0.0, 0.0), (0.0, side), (side, side), (side, 0.0)].map(|(up, across)| at(south + up, west + across)),
        )
    }

    #[test]
    fn a_hole_is_outside_and_a_border_belongs_to_one_side() {
        let west = Outline::new(&[square(0.0, 0.0, 3.0), square(1.0, 1.0, 1.0), square(9.0, 9.0, 1.0)], 100);
        let east = Outline::new(&[square(0.0, 3.0, 3.0)], 100);

        assert_eq!(
            [at(0.5, 0.5), at(1.5, 1.5), at(9.5, 9.5), at(5.0, 5.0)].map(|it| west.contains(it)),
            [true, false, true, false]
        );
        assert_ne!(west.contains(at(1.0, 3.0)), east.contains(at(1.0, 3.0)));
    }

    #[test]
    fn a_detailed_outline_is_simplified_until_it_fits_in_an_event() {
        let angles = (0..50_000).map(|step| f64::from(step) / 50_000.0 * std::f64::consts::TAU);
        let circle = Vec::from_iter(angles.map(|angle| at(-31.0 + angle.sin() / 4.0, -121.0 + angle.cos() / 4.0)));

        let outline = Outline::new(&[circle], Outline::MAX_VERTICES);

        assert_eq!(outline.vertices(), 10_000);
        assert!(serde_json::to_string(&outline).unwrap().len() < 250 << 10);
        assert_eq!([at(-30.7501, -121.0), at(-30.7499, -121.0)].map(|it| outline.contains(it)), [true, false]);
    }
}
