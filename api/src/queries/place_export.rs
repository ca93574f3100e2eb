//! All open places as a file, in a form that an import reads.

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use plaza_projections::PageRequest;
use plaza_projections::places::PlaceView;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::request::{Parameters, Seen};
use super::{Cost, Queries, QueryRoutes};
use crate::access::Admin;
use crate::parameters::is_second;
use crate::problem::ApiResult;
use crate::spreadsheet;

const PLACES_PER_READ: u32 = 1000;
/// The names in other languages are in the GeoJSON alone, because a spreadsheet needs a column for each.
const COLUMNS: [&str; 18] = [
    "id",
    "name",
    "name:zh",
    "name:en",
    "category",
    "lat",
    "lon",
    "address",
    "district",
    "phone",
    "opening_hours",
    "website",
    "average_price",
    "currency",
    "rating",
    "dishes",
    "keywords",
    "description",
];

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(export_places)).costly(Cost::List)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ExportQuery {
    /// `csv` (the default) or `geojson`.
    format: Option<String>,
}

/// Returns the fields that have a value, without the point. A price is in major units, and a list has a line for each entry.
fn fields(place: &PlaceView) -> Map<String, Value> {
    let details = &place.details;
    let list = |entries: &[String]| match entries {
        [] => None,
        // An import would split a single line at its commas, unless it has a stronger separator.
        [only] if only.contains([',', '，']) => Some(format!("{only};")),
        _ => Some(entries.join("\n")),
    };
    let own = [
        ("id", json!(place.id)),
        ("name", json!(details.name)),
        ("category", json!(details.category)),
        ("address", json!(details.address)),
        ("district", json!(details.known_district())),
        ("phone", json!(details.phone)),
        ("opening_hours", json!(details.opening_hours)),
        ("website", json!(details.website)),
        ("average_price", json!(details.average_price.map(|price| price.decimal()))),
        ("currency", json!(details.average_price.map(|price| price.currency))),
        ("rating", json!(place.rating())),
        ("dishes", json!(list(&details.dishes))),
        ("keywords", json!(list(&details.keywords))),
        ("description", json!(details.description)),
    ];
    let own = own.into_iter().filter(|(_, value)| !value.is_null()).map(|(field, value)| (field.to_owned(), value));
    own.chain(details.other_names.iter().map(|(tag, name)| (format!("name:{tag}"), json!(name)))).collect()
}

fn row(place: &PlaceView) -> Vec<String> {
    let mut fields = fields(place);
    if let Some(point) = place.details.point {
        fields.extend([("lat".to_owned(), json!(point.lat())), ("lon".to_owned(), json!(point.lon()))]);
    }
    let cell = |column| match fields.get(column) {
        Some(Value::String(text)) => spreadsheet::text(text),
        number => number.map(Value::to_string).unwrap_or_default(),
    };
    COLUMNS.map(cell).into()
}

fn feature(place: &PlaceView) -> String {
    let geometry = place.details.point.map(|point| json!({"type": "Point", "coordinates": [point.lon(), point.lat()]}));
    format!(r#"{{"type":"Feature","geometry":{},"properties":{}}}"#, json!(geometry), Value::Object(fields(place)))
}

/// Download all open places, oldest first, with points in WGS-84.
///
/// If a server fails halfway, the connection is cut.
#[utoipa::path(get, path = "/v1/admin/places/export", tag = "Places", security(("bearer" = ["admin"])), params(ExportQuery),
    responses((status = 200, description = "The file.", content((String = "text/csv"), (Object = "application/geo+json")))))]
pub(super) async fn export_places(
    State(app): State<Queries>,
    _: Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<ExportQuery>,
) -> ApiResult<Response> {
    let is_geojson = is_second("format", &query.format, ["csv", "geojson"])?;
    let places = app.read_models.places().clone();
    // The first page is read before the answer begins, while its status can still report an error.
    let first = places.list(seen, None, PageRequest { limit: PLACES_PER_READ, after: None }).await?;
    let later = stream::try_unfold((places, first.next), |(places, after)| async move {
        let Some(after) = after else { return Ok::<_, plaza_eventsourcing::Error>(None) };
        let page = places.list(None, None, PageRequest { limit: PLACES_PER_READ, after: Some(after) }).await?;
        Ok(Some((page.items, (places, page.next))))
    });
    let pages = stream::iter([Ok(first.items)]).chain(later).map_err(axum::Error::new);
    if !is_geojson {
        return Ok(spreadsheet::stream("places", &COLUMNS, pages.map_ok(|page| page.iter().map(row).collect())));
    }
    let mut separator = "\n";
    let features = pages.map_ok(move |page| {
        String::from_iter(
            page.iter().map(|place| std::mem::replace(&mut separator, ",\n").to_owned() + &feature(place)),
        )
    });
    let [start, end] =
        [r#"{"type":"FeatureCollection","features":["#, "\n]}\n"].map(|text| stream::iter([Ok(text.to_owned())]));
    let headers = [
        (header::CONTENT_TYPE, "application/geo+json"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"places.geojson\""),
    ];
    Ok((headers, Body::from_stream(start.chain(features).chain(end))).into_response())
}
