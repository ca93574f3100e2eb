//! Reduces a geometry to a single point.

use plaza_domain::Point;
use serde_json::Value;

use super::json_values::{member, text};
use super::numbers::degrees;

/// A point, or what is wrong with it.
pub(super) fn point(lat: f64, lon: f64) -> Result<Point, String> {
    Point::new(lat, lon).map_err(|invalid| match Point::new(lon, lat) {
        Ok(_) => format!("its latitude and longitude look swapped: {}", invalid.reason),
        Err(_) => format!("its coordinates are not degrees: {}", invalid.reason),
    })
}

/// The middle of the box around some points.
pub(super) fn centre(points: &[Point]) -> Option<Point> {
    let first = points.first()?;
    let middle = |values: &mut dyn Iterator<Item = f64>| {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        (low + high) / 2.0
    };
    // Longitudes are measured from the first point, so that an outline across the date line stays in one piece.
    let wrap = |degrees: f64| if degrees.abs() > 180.0 { degrees - 360.0 * degrees.signum() } else { degrees };
    let east = middle(&mut points.iter().map(|point| wrap(point.lon() - first.lon())));
    Point::new(middle(&mut points.iter().map(|point| point.lat())), wrap(first.lon() + east)).ok()
}

/// Returns the centre of a GeoJSON geometry, or of any value that contains `lat` and `lon`, as Overpass's geometries
/// do.
pub(super) fn centre_of(geometry: &Value) -> Result<Option<Point>, String> {
    let mut points = Vec::new();
    collect(geometry, &mut points).map(|()| centre(&points))
}

fn collect(value: &Value, points: &mut Vec<Point>) -> Result<(), String> {
    let first = |names: &[&str]| names.iter().find_map(|name| member(value, name));
    let mut add = |lat: &Value, lon: &Value| {
        let [lat, lon] = [lat, lon].map(|value| value.as_f64().or_else(|| degrees(&text(value)?)));
        let (lat, lon) = lat.zip(lon).ok_or("its coordinates are not numbers")?;
        point(lat, lon).map(|point| points.push(point))
    };
    match value {
        Value::Object(_) => {
            if let Some((lat, lon)) = first(&["lat", "latitude"]).zip(first(&["lon", "lng", "longitude"])) {
                return add(lat, lon);
            }
            if let [Some(south), Some(west), Some(north), Some(east)] =
                ["minlat", "minlon", "maxlat", "maxlon"].map(|name| member(value, name))
            {
                return add(south, west).and_then(|()| add(north, east));
            }
            let inner = first(&["coordinates", "geometries", "center", "bounds", "geometry", "location", "members"]);
            inner.map_or(Ok(()), |inner| collect(inner, points))
        }
        Value::Array(items) => match items.as_slice() {
            [lon @ (Value::Number(_) | Value::String(_)), lat, ..] => add(lat, lon),
            _ => items.iter().try_for_each(|item| collect(item, points)),
        },
        Value::Null => Ok(()),
        _ => Err("its coordinates are not pairs of numbers".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn centre(geometry: Value) -> Result<Option<(f64, f64)>, String> {
        Ok(centre_of(&geometry)?.map(|point| (point.lat(), point.lon())))
    }

    #[test]
    fn an_outline_gets_its_centre_even_across_the_date_line() {
        let outline = json!({"coordinates": [[[179.0, -16.0], [-177.0, -16.0], [-177.0, -18.0], [179.0, -16.0]]]});
        assert_eq!(centre(outline), Ok(Some((-17.0, -179.0))));
    }

    #[test]
    fn coordinates_may_be_text_or_absent_but_not_swapped() {
        assert_eq!(centre(json!({"coordinates": ["121,5", " 31.2", 4]})), Ok(Some((31.2, 121.5))));
        assert_eq!(centre(Value::Null), Ok(None));
        assert!(centre(json!({"coordinates": [31.2, 121.5]})).unwrap_err().contains("swapped"));
        assert!(centre(json!({"coordinates": ["NaN", "1"]})).is_err());
    }
}
