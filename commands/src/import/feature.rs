//! One GeoJSON feature as a place.

use plaza_domain::Point;
use plaza_domain::text::line;
use serde_json::Value;

use super::Row;
use super::tags::{Tags, member, text};

const MAX_ID_CHARS: usize = 255;

/// The row, or the reason to skip it.
pub(super) fn row(feature: &Value, source: Option<&str>) -> Result<Row, String> {
    if !feature.is_object() {
        return Err("it is not a feature".to_owned());
    }
    let tags = Tags::of(member(feature, "properties").unwrap_or(&Value::Null));
    let mut details = tags.details().ok_or("it has no name")?;
    details.point = member(feature, "geometry").map(centre).transpose()?.flatten();
    let details = details.cleaned().map_err(|invalid| invalid.to_string())?;

    // Without an id, a row is known again by what it says.
    let id = tags.openstreetmap_id().or_else(|| member(feature, "id").and_then(text)).or_else(|| tags.id());
    let id = id.unwrap_or_else(|| {
        let point = details.point.map(|point| (point.lat(), point.lon()));
        let identity = serde_json::json!([details.name, details.address, point]).to_string();
        format!("#{}", &blake3::hash(identity.as_bytes()).to_hex()[..32])
    });
    let id = source.map_or(id.clone(), |source| format!("{source}:{id}"));
    Ok(Row { source_id: line("id", &id, MAX_ID_CHARS).map_err(|invalid| invalid.to_string())?, details })
}

/// The middle of the box around a geometry, which for a point is the point.
fn centre(geometry: &Value) -> Result<Option<Point>, String> {
    let mut points = Vec::new();
    collect(geometry, &mut points)?;
    let Some(first) = points.first() else { return Ok(None) };
    let middle = |values: &mut dyn Iterator<Item = f64>| {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        (low + high) / 2.0
    };
    // Longitudes count from the first point, so that an outline across the date line stays in one piece.
    let wrap = |degrees: f64| if degrees.abs() > 180.0 { degrees - 360.0 * degrees.signum() } else { degrees };
    let east = middle(&mut points.iter().map(|point| wrap(point.lon() - first.lon())));
    let point = Point::new(middle(&mut points.iter().map(|point| point.lat())), wrap(first.lon() + east));
    point.map(Some).map_err(|invalid| invalid.to_string())
}

fn collect(value: &Value, points: &mut Vec<Point>) -> Result<(), String> {
    match value {
        Value::Null => Ok(()),
        Value::Object(_) => match member(value, "coordinates").or_else(|| member(value, "geometries")) {
            Some(inner) => collect(inner, points),
            None => Ok(()),
        },
        Value::Array(items) => match items.as_slice() {
            [lon @ (Value::Number(_) | Value::String(_)), lat, ..] => {
                let point = Point::new(degrees(lat)?, degrees(lon)?);
                let hint = "GeoJSON has WGS-84 degrees, longitude first";
                points.push(point.map_err(|invalid| format!("{}; {hint}", invalid.reason))?);
                Ok(())
            }
            _ => items.iter().try_for_each(|item| collect(item, points)),
        },
        _ => Err("its coordinates are not pairs of numbers".to_owned()),
    }
}

fn degrees(value: &Value) -> Result<f64, String> {
    let typed = || value.as_str()?.trim().replace(',', ".").parse().ok();
    value.as_f64().or_else(typed).ok_or_else(|| "its coordinates are not numbers".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn point_of(geometry: Value) -> Result<Option<(f64, f64)>, String> {
        let row = row(&json!({"properties": {"name": "Pool"}, "geometry": geometry}), None)?;
        Ok(row.details.point.map(|point| (point.lat(), point.lon())))
    }

    #[test]
    fn flat_and_nested_tags_in_any_case_give_the_same_row() {
        let nested = json!({"id": "node/7", "properties": {
            "type": "node", "id": 7, "tags": {"name": "老街面馆", "name:en": "Old Street", "shop": "bakery"}}});
        let flat =
            json!({"Properties": {"@id": "node/7", "NAME": " 老街面馆 ", "Name:en": "Old Street", "Shop": "bakery"}});

        let row_of_nested = row(&nested, None).unwrap();

        assert_eq!(row_of_nested, row(&flat, None).unwrap());
        assert_eq!((row_of_nested.source_id.as_str(), row_of_nested.details.category.as_str()), ("node/7", "bakery"));
    }

    #[test]
    fn an_outline_gets_its_centre_even_across_the_date_line() {
        let outline = json!({"coordinates": [[[179.0, -16.0], [-177.0, -16.0], [-177.0, -18.0], [179.0, -16.0]]]});
        assert_eq!(point_of(outline), Ok(Some((-17.0, -179.0))));
    }

    #[test]
    fn coordinates_may_be_text_or_absent_but_not_swapped() {
        assert_eq!(point_of(json!({"coordinates": ["121,5", " 31.2", 4]})), Ok(Some((31.2, 121.5))));
        assert_eq!(point_of(Value::Null), Ok(None));
        assert!(point_of(json!({"coordinates": [31.2, 121.5]})).unwrap_err().contains("longitude first"));
        assert!(point_of(json!({"coordinates": ["NaN", "1"]})).is_err());
    }
}
