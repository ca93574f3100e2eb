//! Finds the nearest members by reading cells in order of their distance, and splitting the cells that are crowded.
//!
//! Redis's `GEOSEARCH` is not used. It would sort everything in the radius for every page, it does not handle the
//! poles, and it has no cursor.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use plaza_eventsourcing::Result;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::cell::Cell;
use super::{LatLon, distance_m};

const MEMBERS_PER_CELL: usize = 48;
/// How many members are read at once from a cell that cannot be split, as when thousands are at one spot.
const MEMBERS_PER_SLICE: usize = 2000;
const FIRST_CELLS: usize = 9;
const MOST_CELLS: usize = 72;
/// Cells around the start are split down to about a city block without a query, which saves most round trips.
const BLOCK_M: f64 = 400.0;
const UNASKED_SPLITS: u32 = 96;

/// A search result. Results are sorted by distance, and then by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Neighbour {
    pub distance_mm: u64,
    pub id: Uuid,
}

#[derive(Clone, Copy, Debug)]
pub struct Near {
    pub from: LatLon,
    pub radius_m: Option<f64>,
    pub after: Option<Neighbour>,
    pub count: usize,
}

/// Asks for `limit` of the members whose score is from `low` to `high`, after the first `offset`.
#[derive(Clone, Copy, Debug)]
pub struct ScoreRange {
    pub low: i64,
    pub high: i64,
    pub offset: i64,
    pub limit: i64,
}

fn millimetres(metres: f64) -> u64 {
    (metres * 1000.0).round() as u64
}

pub async fn nearest<F>(near: Near, mut members: impl FnMut(Vec<ScoreRange>) -> F) -> Result<Vec<Neighbour>>
where
    F: Future<Output = Result<Vec<Vec<(Uuid, LatLon)>>>>,
{
    let Near { from, radius_m, after, count } = near;
    let start_m = after.map_or(0.0, |after| after.distance_mm as f64 / 1000.0);
    let parts = |cell: Cell, steps| {
        let ahead = cell.parts(steps).filter(move |part| after.is_none() || part.furthest_m(from) >= start_m);
        ahead.map(move |part| Reverse((millimetres(part.nearest_m(from)), part, 0)))
    };
    let mut cells = BinaryHeap::from_iter(parts(Cell::default(), 1));
    let mut found = BTreeSet::<Neighbour>::new();
    let mut width = FIRST_CELLS;
    let mut splits_left = UNASKED_SPLITS;
    loop {
        let last = found.last().filter(|_| found.len() == count).map(|last| last.distance_mm);
        let within_mm = last.or(radius_m.map(millimetres)).unwrap_or(u64::MAX);
        let mut asked = Vec::new();
        while asked.len() < width
            && let Some(Reverse((distance_mm, cell, offset))) = cells.pop().filter(|Reverse((at, ..))| *at <= within_mm)
        {
            let is_coarse = cell.height_m() > BLOCK_M.max(start_m) && distance_mm <= millimetres(start_m + BLOCK_M);
            if is_coarse && splits_left > 0 {
                splits_left -= 1;
                cells.extend(parts(cell, 1));
            } else {
                asked.push((distance_mm, cell, offset));
            }
        }
        if asked.is_empty() {
            return Ok(found.into_iter().collect());
        }
        let most = |cell: Cell| if cell.is_smallest() { MEMBERS_PER_SLICE } else { MEMBERS_PER_CELL };
        let ranges = asked.iter().map(|&(_, cell, offset)| {
            let (low, high) = cell.scores();
            ScoreRange { low, high, offset, limit: most(cell) as i64 }
        });
        for (&(distance_mm, cell, offset), members) in asked.iter().zip(members(ranges.collect()).await?) {
            if members.len() == most(cell) && !cell.is_smallest() {
                cells.extend(parts(cell, 2));
                continue;
            }
            cells.extend((members.len() == most(cell)).then_some(Reverse((
                distance_mm,
                cell,
                offset + members.len() as i64,
            ))));
            for (id, point) in members {
                let neighbour = Neighbour { distance_mm: millimetres(distance_m(from, point)), id };
                let is_wanted = neighbour.distance_mm <= within_mm
                    && Some(neighbour) > after
                    && (found.len() < count || Some(&neighbour) < found.last());
                // A member that moved between two reads may be seen twice.
                if is_wanted
                    && found.iter().all(|other| other.id != id)
                    && found.insert(neighbour)
                    && found.len() > count
                {
                    found.pop_last();
                }
            }
        }
        width = (width * 2).min(MOST_CELLS);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::score;

    const AWKWARD: [(f64, f64); 7] =
        [(90.0, 0.0), (-90.0, 10.0), (85.05, 180.0), (-17.0, -180.0), (0.0, 0.0), (31.2, 121.5), (-31.2, -58.5)];

    fn around(random: &mut StdRng) -> LatLon {
        let (lat, lon) = AWKWARD[random.random_range(0..AWKWARD.len())];
        let spread = [0.0, 1e-6, 0.01, 3.0, 180.0][random.random_range(0..5)];
        let [lat, lon] = [lat, lon].map(|degrees| degrees + random.random_range(-1.0..=1.0) * spread);
        LatLon { lat: lat.clamp(-90.0, 90.0), lon: if lon.abs() > 180.0 { lon - 360f64.copysign(lon) } else { lon } }
    }

    #[test]
    fn pages_together_are_what_a_plain_sort_gives() {
        let mut random = StdRng::seed_from_u64(2027);
        let mut all: Vec<_> =
            (0..2000).map(|id| (Uuid::from_u128(id), around(&mut random))).map(|it| (score(it.1), it)).collect();
        let spot = LatLon { lat: 31.2, lon: 121.5 };
        all.extend((2000..4100).map(|id| (score(spot), (Uuid::from_u128(id), spot))));
        all.sort_by_key(|(score, _)| *score);
        let members = |ranges: Vec<ScoreRange>| {
            let of = |range: &ScoreRange| {
                let from_low = all[all.partition_point(|(score, _)| *score < range.low)..].iter();
                from_low
                    .take_while(|(score, _)| *score <= range.high)
                    .skip(range.offset as usize)
                    .take(range.limit as usize)
                    .map(|it| it.1)
                    .collect()
            };
            std::future::ready(Ok(ranges.iter().map(of).collect()))
        };

        for round in 0..20 {
            let from = around(&mut random);
            let radius_m = [None, Some(0.0), Some(900.0), Some(700_000.0)][round % 4];
            let every = all
                .iter()
                .map(|(_, (id, point))| Neighbour { distance_mm: millimetres(distance_m(from, *point)), id: *id });
            let expected: BTreeSet<_> =
                every.filter(|it| it.distance_mm <= radius_m.map_or(u64::MAX, millimetres)).collect();
            let mut listed: Vec<Neighbour> = Vec::new();
            loop {
                let near = Near { from, radius_m, after: listed.last().copied(), count: 100 };
                match nearest(near, members).now_or_never().unwrap().unwrap() {
                    page if page.is_empty() => break,
                    page => listed.extend(page),
                }
            }
            assert!(listed.iter().eq(&expected), "from {from:?} within {radius_m:?}");
        }
    }
}
