//! The forecast, from Open-Meteo if the operator has enabled it.

use std::time::Duration;

use plaza_geo::LatLon;
use plaza_projections::passages::Kind;
use plaza_projections::places::lat_lon;
use reqwest::{Client, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Asker, Failure, Outcome, Output, Row, Tool, Tools, given};
use crate::retrieval::{Filter, Ways};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 64 << 10;
/// The daily values that are fetched, each with Open-Meteo's name and Plaza's name.
const DAILY: [(&str, &str); 4] = [
    ("temperature_2m_min", "min_celsius"),
    ("temperature_2m_max", "max_celsius"),
    ("precipitation_probability_max", "rain_chance_percent"),
    ("wind_speed_10m_max", "wind_kmh"),
];

pub struct OpenMeteo {
    client: Client,
    url: Url,
}

impl OpenMeteo {
    /// `url` is Open-Meteo's forecast endpoint. It may include an `apikey` parameter.
    pub fn new(url: Url) -> plaza_eventsourcing::Result<Self> {
        Ok(Self { client: plaza_http::client(url.as_str(), ANSWER_WITHIN)?, url })
    }

    /// Fetches the forecast. The point is rounded to about a kilometre before it is sent to Open-Meteo.
    async fn forecast(&self, at: LatLon, zone: &str) -> Result<Vec<Value>, String> {
        let mut url = self.url.clone();
        let daily = format!("weather_code,{}", DAILY.map(|(name, _)| name).join(","));
        let lat = format!("{:.2}", at.lat);
        let lon = format!("{:.2}", at.lon);
        url.query_pairs_mut().extend_pairs([
            ("latitude", &*lat),
            ("longitude", &lon),
            ("daily", &daily),
            ("timezone", zone),
            ("forecast_days", "7"),
        ]);
        let answer = plaza_http::send(self.client.get(url), MAX_BYTES).await?;
        let daily = &serde_json::from_slice::<Value>(&answer.body).unwrap_or_default()["daily"];
        let dates =
            daily["time"].as_array().ok_or_else(|| format!("it answered {} without a forecast", answer.status))?;
        let days = dates.iter().take(7).enumerate().map(|(index, date)| {
            let mut day = json!({"date": date, "sky": daily["weather_code"][index].as_u64().and_then(sky)});
            DAILY.iter().for_each(|(theirs, ours)| day[ours] = json!(daily[theirs][index].as_f64()));
            day
        });
        Ok(days.collect())
    }
}

/// WMO's weather codes, with their English and Chinese descriptions.
pub(crate) const SKIES: [(&[u64], &str, &str); 11] = [
    (&[0, 1], "clear", "晴"),
    (&[2], "partly cloudy", "多云"),
    (&[3], "overcast", "阴"),
    (&[45, 48], "fog", "雾"),
    (&[51, 53, 55], "drizzle", "毛毛雨"),
    (&[56, 57, 66, 67], "freezing rain", "冻雨"),
    (&[61, 63], "rain", "雨"),
    (&[65, 82], "heavy rain", "大雨"),
    (&[80, 81], "showers", "阵雨"),
    (&[71, 73, 75, 77, 85, 86], "snow", "雪"),
    (&[95, 96, 99], "thunderstorm", "雷雨"),
];

fn sky(code: u64) -> Option<&'static str> {
    SKIES.iter().find(|(codes, ..)| codes.contains(&code)).map(|(_, english, _)| *english)
}

/// Gives the weather forecast for the next seven days.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Weather {
    /// A place's id or name, or "LAT,LON". The default is where the user is, or else the city.
    at: Option<String>,
}

impl Tool for Weather {
    const NAME: &str = "weather";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let unknown = || {
            Failure::Refused("the weather is not known here; use another tool for it if there is one, or say so".into())
        };
        let (service, _) = tools.weather.as_ref().zip(asker.user).ok_or_else(unknown)?;
        let at = match given(&self.at) {
            None if asker.point.is_none() => city(tools, asker).await?.ok_or_else(unknown)?,
            typed => tools.spot(asker, "at", typed).await?.1,
        };
        let days = service.forecast(at, tools.clock.zone().name()).await.map_err(|error| {
            tracing::warn!(error, "Open-Meteo failed");
            Failure::Unavailable("the forecast cannot be had now; say that you do not know".into())
        })?;
        Ok(Output::from_iter([Row {
            kind: "weather",
            id: None,
            title: "Open-Meteo.com".to_owned(),
            facts: json!({ "days": days }),
        }]))
    }
}

/// Returns a point in the site's city. A site covers one city, so its best-rated place with coordinates is close
/// enough.
async fn city(tools: &Tools, asker: Asker) -> Result<Option<LatLon>, Failure> {
    let anywhere = Filter { within: Some((LatLon { lat: 0.0, lon: 0.0 }, f64::INFINITY)), ..Filter::default() };
    let query = tools.retrieval.query(Kind::Place, "", Ways::Keywords).await;
    let best = tools.retrieval.search(asker.seen, &query, anywhere, 1).await?;
    Ok(best.first().and_then(|found| found.item.place.as_ref()?.point).map(lat_lon))
}
