//! Decides which column or property of a file holds which field of a place.

use std::collections::HashMap;
use std::sync::LazyLock;

use plaza_domain::{Crs, Invalid};
use strum::VariantNames;
use unicode_normalization::UnicodeNormalization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Field {
    Id,
    Name,
    Category,
    Lat,
    Lon,
    /// Both coordinates in one value, with the latitude first.
    LatLon,
    LonLat,
    /// Both coordinates, in an order that must be inferred from their values, or else an address.
    Location,
    Crs,
    Address,
    HouseNumber,
    Street,
    City,
    Postcode,
    District,
    Phone,
    OpeningHours,
    Website,
    AveragePrice,
    Currency,
    Rating,
    Dishes,
    Keywords,
    Description,
    /// An OpenStreetMap key whose value says what kind of place it is.
    #[strum(to_string = "osm_kind")]
    Kind,
    /// OpenStreetMap's `node`, `way` or `relation`. Any other value is used as the category if the row has no other.
    Type,
}

/// The usual column names of each field, in the form that [`spelling`] returns. An earlier name is preferred.
const USUAL: [(Field, &str); 26] = [
    (
        Field::Id,
        "id @id sourceid osmid placeid poiid shopid storeid venueid uid uuid 编号 編號 店铺id 商户id 门店id 店铺编号 商户编号 门店编号 场馆编号 代码 featureid",
    ),
    (
        Field::Name,
        "name placename shopname storename venuename businessname restaurantname poiname sitename facilityname title 名称 名稱 店名 名字 店铺名称 店铺名 商店名称 商户名称 商户名 商家名称 门店名称 餐厅名称 餐馆名称 场馆名称 场地名称 地点名称 poi名称 店家名稱 店鋪名稱 商户 商家 门店 店铺 场馆 地点 place venue store business restaurant",
    ),
    (
        Field::Category,
        "category categories categoryname shoptype placetype venuetype businesstype kind 类别 類別 分类 分類 类型 類型 品类 种类 店铺类型 商户类型 场馆类型 行业 业态 菜系 中类 小类 大类 领域",
    ),
    (Field::Lat, "lat latitude geolat locationlat 纬度 緯度 北纬 y ycoord y坐标"),
    (Field::Lon, "lon lng long longitude geolon geolng locationlon locationlng 经度 經度 东经 x xcoord x坐标"),
    (Field::LatLon, "latlon latlng latlong latitudelongitude 纬经度"),
    (Field::LonLat, "lonlat lnglat longlat longitudelatitude wkt geometry geom thegeom"),
    (Field::Location, "经纬度 經緯度 坐标 座標 coordinates coords point geopoint gps location position 位置"),
    (Field::Crs, "crs 坐标系"),
    (
        Field::Address,
        "address addrfull addr fulladdress streetaddress formattedaddress address1 addressline1 地址 详细地址 店铺地址 门店地址 商户地址 场馆地址",
    ),
    (Field::HouseNumber, "addrhousenumber housenumber 门牌号"),
    (Field::Street, "addrstreet addrplace street"),
    (Field::City, "addrcity"),
    (Field::Postcode, "addrpostcode postcode postalcode zip zipcode"),
    (
        Field::District,
        "district addrdistrict addrsuburb adname borough suburb neighbourhood neighborhood 区 區 区县 行政区 行政區 所在区 所属区 城区 区域 區域 地区 商圈",
    ),
    (
        Field::Phone,
        "phone contactphone telephone tel phonenumber mobile 电话 電話 联系电话 聯絡電話 电话号码 联系方式 手机",
    ),
    (
        Field::OpeningHours,
        "openinghours hours businesshours openhours openingtimes opentime 营业时间 營業時間 开放时间",
    ),
    (
        Field::Website,
        "website websiteurl contactwebsite officialwebsite homepage homepageurl web 官网 官網 官方网站 网站 網站 url 网址 網址",
    ),
    (
        Field::AveragePrice,
        "averageprice avgprice priceperperson price 人均消费 人均消費 人均 人均价格 平均价格 均价 价格 價格",
    ),
    (Field::Currency, "currency 币种 货币"),
    (Field::Rating, "rating averagerating avgrating stars score 评分 評分 星级"),
    (Field::Dishes, "dishes recommendeddishes specialties specialities 推荐菜 推薦菜 推荐菜品 招牌菜 特色菜 菜品"),
    (Field::Keywords, "keywords cuisine sports tags labels 标签 標籤 关键词 运动项目"),
    (Field::Description, "description 简介 簡介 介绍 介紹 描述 店铺简介 商户简介"),
    (Field::Kind, "shop amenity leisure tourism craft office healthcare sport"),
    (Field::Type, "@type osmtype type"),
];

/// Columns of these names may hold the address of the place's listing instead of its website.
pub(super) const ANY_ADDRESS: [&str; 3] = ["url", "网址", "網址"];
const NAMED_COLUMNS: usize = 30;

const OTHER_NAMES: [(&str, &str); 7] = [
    ("en", "englishname nameenglish 英文名 英文名称"),
    ("zh", "chinesename namechinese namecn 中文名 中文名称"),
    ("alt", "altname othernames alias aliases 别名"),
    ("short", "shortname 简称"),
    ("brand", "brand 品牌"),
    ("brand-en", "branden"),
    ("brand-zh", "brandzh"),
];

/// Words in the name of a coordinate's column that identify its coordinate system.
const SYSTEMS: [(Crs, &str); 3] = [
    (Crs::Wgs84, "wgs84 wgs gps"),
    (Crs::Gcj02, "gcj02 gcj amap 高德 火星 腾讯"),
    (Crs::Bd09, "bd09ll bd09 baidu bd 百度"),
];

/// The rank of a column whose name has no coordinate system. It comes after WGS-84 columns, and before those of other
/// systems.
const PLAIN_RANK: usize = 50;

static RANKED: LazyLock<HashMap<&str, (Field, usize)>> = LazyLock::new(|| {
    let ranked = |(field, names): (Field, &'static str)| {
        names.split(' ').zip(1..).map(move |(name, rank)| (name, (field, rank)))
    };
    USUAL.into_iter().flat_map(ranked).collect()
});

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    /// If several columns hold the same field, the column with the lowest rank that has a value is used.
    Field {
        field: Field,
        rank: usize,
        crs: Option<Crs>,
    },
    /// Another name, with its language tag or its kind, such as `brand`.
    OtherName(String),
    Unknown,
}

impl Meaning {
    pub fn is_name(&self) -> bool {
        matches!(self, Self::Field { field: Field::Name, .. } | Self::OtherName(_))
    }
}

/// Lists the names of columns for a message.
pub(super) fn listed(names: &[&str]) -> String {
    match names.len().checked_sub(NAMED_COLUMNS + 1) {
        Some(more) => format!("{} and {} more", names[..NAMED_COLUMNS].join(", "), more + 1),
        None => names.join(", "),
    }
}

pub(super) fn no_name_among(columns: &str) -> String {
    format!("none of its columns is known as the name; map one, as in name=COLUMN. It has {columns}")
}

/// The operator's explicit mapping of columns to fields. It overrides the usual column names.
#[derive(Clone, Debug, Default)]
pub struct Mapping(Vec<(Meaning, String)>);

impl Mapping {
    /// Parses entries of the form `FIELD=COLUMN`. An entry may have several, separated by commas. A field with an empty
    /// column is not imported.
    pub fn parse(typed: &[String]) -> Result<Self, Invalid> {
        let split = |typed: &'_ String| -> Vec<String> {
            let pairs = typed.split([',', '，']).map(str::to_owned);
            if pairs.clone().all(|pair| pair.contains('=')) { pairs.collect() } else { vec![typed.clone()] }
        };
        let pair = |pair: String| {
            let (left, right) = pair.split_once('=').unwrap_or(("", ""));
            let [forward, backward] =
                [(left, right), (right, left)].map(|(field, column)| Some((named(field)?, column.trim().to_owned())));
            forward.or(backward).ok_or_else(|| {
                let fields = Field::VARIANTS.join(", ");
                Invalid::new(
                    "map",
                    format!("\"{pair}\" is not FIELD=COLUMN; the fields are {fields}, and name:en and the like"),
                )
            })
        };
        typed.iter().flat_map(split).map(pair).collect::<Result<_, _>>().map(Self)
    }

    /// The columns that the file must have.
    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, column)| column.as_str()).filter(|column| !column.is_empty())
    }

    pub(super) fn meaning(&self, column: &str) -> Meaning {
        let usual = usual(column);
        match (self.0.iter().find(|(_, mapped)| !mapped.is_empty() && is_same(mapped, column)), &usual) {
            (Some((Meaning::Field { field, .. }, _)), Meaning::Field { crs, .. }) => {
                return Meaning::Field { field: *field, rank: 0, crs: *crs };
            }
            (Some((mapped, _)), _) => return mapped.clone(),
            (None, _) => {}
        }
        let is_replaced = self.0.iter().any(|(mapped, _)| match (mapped, &usual) {
            (Meaning::Field { field: mapped, .. }, Meaning::Field { field, .. }) => mapped == field,
            _ => *mapped == usual,
        });
        if is_replaced { Meaning::Unknown } else { usual }
    }
}

fn named(field: &str) -> Option<Meaning> {
    let field = field.trim().to_lowercase();
    let plain = match field.as_str() {
        "latitude" => "lat",
        "longitude" | "lng" => "lon",
        "source_id" => "id",
        other => other,
    };
    let plain = plain.parse().ok().map(|field| Meaning::Field { field, rank: 0, crs: None });
    plain.or_else(|| language(&field).map(Meaning::OtherName))
}

pub(super) fn is_same(column: &str, other: &str) -> bool {
    spelling(column) == spelling(other)
}

/// Normalises a column's name, so that case, width, spaces and punctuation do not matter.
fn spelling(column: &str) -> String {
    column.nfkc().flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric() || *c == '@').collect()
}

/// Returns the language tag in a column name such as `name:en` or `name_zh-hant`. `name:etymology` has none.
fn language(column: &str) -> Option<String> {
    let column = column.trim().nfkc().collect::<String>().to_lowercase();
    let tag = column.strip_prefix("name")?.strip_prefix([':', '_', ' ', '-', '('])?.trim_matches(['(', ')']);
    let code = tag.split(['-', '_']).next()?;
    let is_language = (2..=3).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_language || OTHER_NAMES.iter().any(|(known, _)| *known == tag)).then(|| tag.to_owned())
}

fn usual(column: &str) -> Meaning {
    let whole = spelling(column);
    let listed = OTHER_NAMES.iter().find(|(_, names)| names.split(' ').any(|name| name == whole));
    if let Some(language) = listed.map(|(language, _)| (*language).to_owned()).or_else(|| language(column)) {
        return Meaning::OtherName(language);
    }
    let known =
        |name: &str| RANKED.get(name.strip_prefix('@').filter(|_| !RANKED.contains_key(name)).unwrap_or(name)).copied();
    let in_system = SYSTEMS.iter().zip(0..).find_map(|((crs, marks), order)| {
        let rest = marks.split(' ').find_map(|mark| whole.strip_prefix(mark).or(whole.strip_suffix(mark)))?;
        let (field, rank) = known(rest)?;
        let is_coordinate = matches!(field, Field::Lat | Field::Lon | Field::LatLon | Field::LonLat | Field::Location);
        is_coordinate.then_some(Meaning::Field { field, rank: rank + 100 * order, crs: Some(*crs) })
    });
    // A unit or a remark may follow in brackets.
    let plain = known(&whole).or_else(|| known(&spelling(column.split(['(', '（', '[', '【']).next()?)));
    in_system
        .or(plain.map(|(field, rank)| Meaning::Field { field, rank: rank + PLAIN_RANK, crs: None }))
        .unwrap_or(Meaning::Unknown)
}
