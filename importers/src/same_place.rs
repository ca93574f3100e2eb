//! Decides whether a row describes the stored place that has its id, or clearly another place.
//!
//! Ids such as 1, 2 and 3 occur in many unrelated sheets. If another place overwrote the stored one, it would inherit
//! the owner, the reviews and the money. So in case of doubt, the row is refused.

use plaza_domain::place::PlaceDetails;
use plaza_geo::LatLon;
use plaza_search::fold;

/// A place that is renamed stays about where it was.
const SAME_SPOT_M: f64 = 100.0;
/// Two shops are never this close, unless one source has given both the point of their building.
const SAME_DOOR_M: f64 = 10.0;
/// This is further than a change of coordinate system can move a point.
const SAME_AREA_M: f64 = 1500.0;
/// A place that keeps its name may move, but not to another city.
const SAME_CITY_M: f64 = 50_000.0;
const SHOWN_CHARS: usize = 30;

/// Keeps only the letters and digits, normalised to one case and one Chinese script.
fn plain(text: &str) -> String {
    fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// Whether one text contains the other, after normalising. `None` unless both texts are known.
fn agree(first: Option<&str>, second: Option<&str>) -> Option<bool> {
    let first = plain(first?);
    let second = plain(second?);
    (!first.is_empty() && !second.is_empty()).then(|| first.contains(&second) || second.contains(&first))
}

fn distance_m(first: &PlaceDetails, second: &PlaceDetails) -> Option<f64> {
    let at = |place: &PlaceDetails| place.point.map(|point| LatLon { lat: point.lat(), lon: point.lon() });
    Some(plaza_geo::distance_m(at(first)?, at(second)?))
}

fn names(place: &PlaceDetails) -> Vec<String> {
    let names = [&place.name].into_iter().chain(place.other_names.values());
    names.map(|name| Some(plain(name)).filter(|plain| !plain.is_empty()).unwrap_or_else(|| name.clone())).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Same,
    /// The row may be the same place or another one, so the rest of the file decides.
    Doubtful,
    Other,
}

pub(super) fn compare(place: &PlaceDetails, row: &PlaceDetails) -> Verdict {
    let distance_m = distance_m(place, row);
    let address = agree(place.address.as_deref(), row.address.as_deref());
    let phone = agree(place.phone.as_deref(), row.phone.as_deref());
    let category = agree(Some(&*place.category).filter(|it| *it != super::row::NO_CATEGORY), Some(&row.category));
    let own_names = names(place);
    let row_names = names(row);

    let is_within = |most| distance_m.is_some_and(|metres| metres <= most);
    let is_beyond = |most| distance_m.is_some_and(|metres| metres > most);

    if row_names.iter().any(|name| own_names.contains(name)) {
        // Another branch of a chain has the same name and another address, and may well have the same hotline.
        return match address {
            _ if is_within(SAME_SPOT_M) => Verdict::Same,
            Some(true) => Verdict::Same,
            None if !is_beyond(SAME_AREA_M) => Verdict::Same,
            _ if phone == Some(true) => Verdict::Doubtful,
            _ if phone == Some(false) || is_beyond(SAME_CITY_M) => Verdict::Other,
            Some(false) if distance_m.is_some() => Verdict::Other,
            _ => Verdict::Doubtful,
        };
    }
    let own = &own_names[0];
    let is_extended = row_names.iter().any(|name| name.contains(own) || own.contains(name));
    // A difference of one letter may be a corrected typo, but it may also be a neighbour's name.
    let is_alike = row_names.iter().any(|name| strsim::normalized_levenshtein(own, name) > 0.5);
    let is_contradicted = address == Some(false) || phone == Some(false);
    let is_named_alike = (is_extended && is_within(SAME_SPOT_M)) || (is_alike && is_within(SAME_DOOR_M));
    let has_its_phone = phone == Some(true) && category != Some(false) && !is_beyond(SAME_SPOT_M);
    if !is_contradicted && (is_named_alike || has_its_phone) {
        return Verdict::Same;
    }
    let reach_m = if is_extended { SAME_AREA_M } else { SAME_SPOT_M };
    let is_unlike = is_contradicted || is_beyond(reach_m) || (category == Some(false) && !is_extended);
    if is_unlike && phone != Some(true) { Verdict::Other } else { Verdict::Doubtful }
}

/// Returns the message for a refused row. It names both places, and says how to solve the problem.
pub(super) fn refusal(source_id: &str, place: &PlaceDetails, row: &PlaceDetails) -> String {
    let apart = distance_m(place, row).filter(|metres| *metres > SAME_SPOT_M);
    let apart = apart.map(|metres| format!(", {:.1} km away", metres / 1000.0)).unwrap_or_default();
    format!(
        "it is another place: the id {source_id:.SHOWN_CHARS$} belongs to “{:.SHOWN_CHARS$}”, and this row is \
         “{:.SHOWN_CHARS$}”{apart}. Import the file as a new source, with --source NAME or the option source. If it is \
         the same place, edit that by hand first",
        place.name, row.name
    )
}

#[cfg(test)]
mod tests {
    use plaza_domain::Point;

    use super::*;

    /// Builds a place from its name, category, latitude, address and phone, separated by commas.
    fn place(fields: &str) -> PlaceDetails {
        let field = |index| fields.split(',').nth(index).filter(|text: &&str| !text.is_empty()).map(str::to_owned);
        PlaceDetails {
            name: field(0).unwrap(),
            category: field(1).unwrap_or_default(),
            point: field(2).map(|lat| Point::new(lat.parse().unwrap(), 121.44).unwrap()),
            address: field(3),
            phone: field(4),
            ..PlaceDetails::default()
        }
    }

    #[test]
    fn a_place_may_be_renamed_or_move_but_not_become_another() {
        let stored = place("老王川菜馆,restaurant,31.19,漕溪路1号,021 5555 0001");
        for same in [
            "老王川菜館,,31.195",
            "老王川菜馆（总店）,,31.1903",
            "老王川莱馆,,31.19",
            "蜀香小厨,,,,02155550001",
            "老王川菜馆,,39.9,漕溪路1号",
            "老王川菜馆",
        ] {
            assert_eq!(compare(&stored, &place(same)), Verdict::Same, "{same}");
        }
        for other in [
            "美美美甲,,31.228",
            "美美美甲,beauty",
            "美美美甲,beauty,31.19",
            "丽人美发,,31.1904,淮海路88号,021 9999 9999",
            "小李烧烤,restaurant,31.19,漕溪路3号",
            "老李川菜馆,,31.25",
            "老李川菜馆,,31.2",
            "老王川菜馆,,31.4,张杨路9号",
            "老王川菜馆,,39.9",
            "老王川菜馆,,31.25,张杨路9号,021 5555 0002",
        ] {
            assert_eq!(compare(&stored, &place(other)), Verdict::Other, "{other}");
        }
        for doubtful in [
            "美美美甲",
            "美美美甲,,31.1903",
            "蜀香小厨,restaurant,31.19",
            "老李川菜馆,,31.1903",
            "老王川菜馆,,31.4",
            "老王川菜馆,,31.3,张杨路500号,021 5555 0001",
        ] {
            assert_eq!(compare(&stored, &place(doubtful)), Verdict::Doubtful, "{doubtful}");
        }
    }
}
