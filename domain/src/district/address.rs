//! The district that an address names.

/// Cities that an address may name without 市.
const MUNICIPALITIES: [&str; 4] = ["北京", "上海", "天津", "重庆"];
/// Before 区, these make a kind of area and not a district, as in 小区 and 园区.
const AREAS: &str = "小社园校景发特业街游假务厂矿一二三四五六七八九十";
/// The same, but only in a name of three characters. 东城区 is a district, and 密云城区 is a part of one.
const PARTS: &str = "东西南北中城";

fn is_chinese(c: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&c)
}

/// Returns a text without a name of two to four characters that ends with `ending`, if it starts with one.
fn after<'a>(text: &'a str, ending: &str) -> &'a str {
    let found = text
        .split_once(ending)
        .filter(|(name, _)| (2..=4).contains(&name.chars().count()) && !name.contains(['区', '县']));
    found.map_or(text, |(_, rest)| rest)
}

/// Returns the district with which a Chinese address starts, after its province and its city.
pub(crate) fn district_in(address: &str) -> Option<&str> {
    let rest = after(after(address.trim_start_matches("中国"), "省"), "自治区");
    let rest = match MUNICIPALITIES.iter().find_map(|city| rest.strip_prefix(city)) {
        Some(rest) => rest.trim_start_matches('市'),
        None => after(rest, "市"),
    };
    let rest = rest.trim_start();
    let (name, _) = rest.split_once(['区', '县'])?;
    let last = name.chars().last()?;
    let is_district = match name.chars().count() {
        _ if !name.chars().all(is_chinese) || name.ends_with(['路', '道']) => false,
        2 => !AREAS.contains(last),
        3 => !AREAS.contains(last) && !PARTS.contains(last),
        _ => false,
    };
    is_district.then(|| &rest[..name.len() + '区'.len_utf8()])
}

/// Returns the longest of these names that an address has. A name in Latin letters must stand alone between commas,
/// because `Leith Street` need not be in Leith.
pub(super) fn named_in<'a>(address: &str, names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let is_named = |name: &&String| match name.ends_with(['区', '县', '镇', '乡']) || name.ends_with("街道") {
        true => address.contains(name.as_str()),
        false => address.split([',', '，']).any(|part| part.trim().eq_ignore_ascii_case(name)),
    };
    names.filter(is_named).max_by_key(|name| name.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_administrative_district_counts() {
        for (address, district) in [
            ("北京市西城区示例街93号", Some("西城区")),
            ("上海浦东新区示例路1号", Some("浦东新区")),
            ("浙江省杭州市 西湖区示例路", Some("西湖区")),
            ("门头沟区示例路", Some("门头沟区")),
            ("密云县示例镇", Some("密云县")),
            ("朝阳区花市大街", Some("朝阳区")),
            ("阳光小区3号楼", None),
            ("密云城区", None),
            ("大厦A区6层", None),
            ("灯市口西街32号", None),
            ("12 Wexford St", None),
        ] {
            assert_eq!(district_in(address), district, "{address}");
        }
    }
}
