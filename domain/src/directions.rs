//! Links that open a place in a map application, each with the coordinates that the application expects.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::place::PlaceDetails;
use crate::{Crs, Point};

/// The parts of China where maps use WGS-84, as rectangles: south, north, west and east. Hong Kong takes several, because
/// it lies right beside Shenzhen.
const NOT_OFFSET: [[f64; 4]; 6] = [
    [22.13, 22.46, 113.83, 114.45],
    [22.46, 22.505, 113.97, 114.45],
    [22.505, 22.528, 114.075, 114.45],
    [22.10, 22.165, 113.548, 113.61],
    [22.165, 22.214, 113.531, 113.61],
    [21.8, 25.35, 119.95, 122.1],
];

pub struct Directions {
    pub amap: String,
    pub baidu: String,
    pub apple: String,
    pub google: String,
}

fn is_in_mainland(point: Point) -> bool {
    let contains = |[south, north, west, east]: &[f64; 4]| {
        (south..north).contains(&&point.lat()) && (west..east).contains(&&point.lon())
    };
    Crs::matters_at(point) && !NOT_OFFSET.iter().any(contains)
}

impl Directions {
    /// Returns `None` if the place has no point. The area in which the systems differ also covers China's neighbours, so
    /// only a site in China offsets its points.
    pub fn to(place: &PlaceDetails, site_is_in_china: bool) -> Option<Self> {
        let point = place.point?;
        let is_offset = site_is_in_china && is_in_mainland(point);
        let [usual, for_baidu] = [Crs::Gcj02, Crs::Bd09].map(|crs| if is_offset { crs.write(point) } else { point });
        let lat_lon = |point: Point| format!("{:.6},{:.6}", point.lat(), point.lon());
        let lon_lat = format!("{:.6},{:.6}", usual.lon(), usual.lat());
        // Amap separates a name from its coordinates by commas.
        let encoded = |text: &str| utf8_percent_encode(&text.replace(',', " "), NON_ALPHANUMERIC).to_string();
        let name = encoded(&place.name);
        let address = encoded(place.address.as_ref().unwrap_or(&place.name));
        Some(Self {
            // Only Amap's marker, and not its route, takes a point in WGS-84.
            amap: match is_offset {
                true => format!("https://uri.amap.com/navigation?to={lon_lat},{name}&src=plaza&callnative=1"),
                false => format!(
                    "https://uri.amap.com/marker?position={lon_lat}&name={name}&coordinate=wgs84&src=plaza&callnative=1"
                ),
            },
            // Baidu's route needs a starting point, and its marker has a button that finds one.
            baidu: format!(
                "https://api.map.baidu.com/marker?location={}&title={name}&content={address}&output=html&coord_type={}&src=webapp.plaza.plaza",
                lat_lon(for_baidu),
                if is_offset { "bd09ll" } else { "wgs84" },
            ),
            apple: format!("https://maps.apple.com/?daddr={}", lat_lon(usual)),
            google: format!("https://www.google.com/maps/dir/?api=1&destination={}", lat_lon(usual)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apple(lat: f64, lon: f64, site_is_in_china: bool) -> String {
        let place = PlaceDetails { point: Point::new(lat, lon).ok(), ..PlaceDetails::default() };
        Directions::to(&place, site_is_in_china).unwrap().apple
    }

    #[test]
    fn only_points_in_the_mainland_are_offset() {
        let is_offset = |(lat, lon)| apple(lat, lon, true) != apple(lat, lon, false);
        // Shanghai, Luohu, Futian and Shekou in Shenzhen, Gongbei in Zhuhai, and Xiamen.
        let mainland = [
            (31.23, 121.47),
            (22.535, 114.113),
            (22.522, 114.055),
            (22.48, 113.91),
            (22.222, 113.548),
            (24.48, 118.09),
        ];
        // Central and Sheung Shui in Hong Kong, Macau, Taipei and Edinburgh.
        let elsewhere = [(22.28, 114.158), (22.501, 114.128), (22.194, 113.54), (25.03, 121.56), (55.95, -3.19)];

        assert_eq!((mainland.map(is_offset), elsewhere.map(is_offset)), ([true; 6], [false; 5]));
        assert_eq!(apple(37.5665, 126.978, false), "https://maps.apple.com/?daddr=37.566500,126.978000");
    }
}
