use super::*;

/// 1 March 2027 is a Monday.
fn at(time: &str) -> SiteTime {
    let local = format!("2027-{time}:00").parse().unwrap();
    SiteTime { local, country: "CN".parse().ok(), ..SiteTime::default() }
}

#[test]
fn everyday_hours_are_translated() {
    for (written, osm) in [
        ("10:00-14:00，17:00-次日02:00", "Mo-Su 10:00-14:00,17:00-02:00"),
        ("周一 至 周日 9：30——21：00。", "Mo-Su 09:30-21:00"),
        ("周六,周日 全天  周一,周三至周五 10:30-00:00", "Sa-Su 00:00-24:00, Mo,We-Fr 10:30-24:00"),
        ("星期五到星期一 上午11点--晚上9点半", "Mo,Fr-Su 11:00-21:30"),
        ("午市11:00~14:00晚市5:00~9:00", "Mo-Su 11:00-14:00,17:00-21:00"),
        ("晚上8点-晚上2点", "Mo-Su 20:00-02:00"),
        ("晚上8点到12点", "Mo-Su 20:00-24:00"),
        ("8pm-12", "Mo-Su 20:00-24:00"),
        ("早10点至晚12点", "Mo-Su 10:00-24:00"),
        ("11:00-14:0017:00-21:00", "Mo-Su 11:00-14:00,17:00-21:00"),
        ("全天 10:00-22:00 周一,周二", "Mo-Tu 10:00-22:00"),
        ("每周一休息，9:00-17:00", "Mo-Su 09:00-17:00; Mo off"),
        ("9:00-17:00（每周一闭馆）", "Mo-Su 09:00-17:00; Mo off"),
        ("每天 10:00-22:00 周日 10:00-18:00 节假日休息", "Mo-Su 10:00-22:00; Su 10:00-18:00; PH off"),
        (
            "春季、夏季 9:00-21:00 11月至2月 周末 9:00-16:00",
            "Mar-Aug Mo-Su 09:00-21:00, Jan-Feb,Nov-Dec Sa-Su 09:00-16:00",
        ),
        ("二十四小时 非营业时段 2027-02-05至2027-02-12 全天", "Mo-Su 00:00-24:00; 2027 Feb 05-2027 Feb 12 off"),
        ("Monday to Friday 9-5pm, Sat 1 – 5.30 PM, closed Sundays", "Mo-Fr 09:00-17:00, Sa 13:00-17:30; Su off"),
        ("Daily 12pm-12am", "Mo-Su 12:00-24:00"),
    ] {
        assert_eq!(everyday::to_osm(written).as_deref(), Some(osm), "{written}");
        assert!(OpeningHours::parse(written).is_some(), "{written}");
    }
}

#[test]
fn doubtful_hours_are_not_guessed() {
    for written in [
        "10--10",
        "8:00---客人走为止",
        "周一至周日",
        "即将开业",
        "周一休息",
        "9:75-17:00",
        "10:00-22:00 需预约",
        "9:00-21:00 周五下午休息",
    ] {
        assert!(OpeningHours::parse(written).is_none(), "{written}");
    }
}

#[test]
fn a_place_is_open_from_its_first_minute_and_not_in_its_last() {
    for (written, time, expected) in [
        ("Mo-Fr 09:00-17:00", "03-01T09:00", Some(true)),
        ("Mo-Fr 09:00-17:00", "03-01T17:00", Some(false)),
        ("Mo-Fr 09:00-17:00", "03-06T12:00", Some(false)),
        ("10:00-14:00，17:00-次日02:00", "03-01T15:00", Some(false)),
        ("10:00-14:00，17:00-次日02:00", "03-02T01:59", Some(true)),
        ("周五 18:00-03:00 周六 18:00-22:00", "03-06T02:00", Some(true)),
        ("Mo-Su 09:00-17:00; PH off", "10-01T12:00", Some(false)),
        ("全天 非营业时段 2027-03-01至2027-03-02 全天", "03-02T12:00", Some(false)),
        ("Mo-Fr 10:00-14:00; 17:00-21:00", "03-01T12:00", Some(true)),
        ("工作日 9:00-18:00", "03-01T12:00", Some(true)),
        ("工作日 9:00-18:00", "01-01T12:00", None),
        ("\"by appointment\"", "03-01T12:00", None),
    ] {
        assert_eq!(is_open(Some(written), at(time)), expected, "{written} at {time}");
    }
}

#[test]
fn a_place_never_closes_only_if_it_is_open_on_all_days() {
    let never_closes = |written| OpeningHours::parse(written).unwrap().never_closes();

    assert!(
        ["24/7", "00:00-24:00+", "Mo-Su,PH 00:00-24:00", "周一至周日 全天;", "0:00-23:59"]
            .into_iter()
            .all(never_closes)
    );
    assert!(!["Mo-Su 00:00-12:00", "周六,周日 全天", "春季、夏季、秋季 全天"].into_iter().any(never_closes));
}

#[test]
fn hours_are_shown_in_the_readers_language_and_lose_nothing() {
    let mixed = "Mo-Fr 09:00-17:00; Su,PH off; Monday 早市";
    assert_eq!(in_chinese(mixed), "周一至周五 09:00-17:00; 周日,节假日 休息; Monday 早市");
    assert_eq!(in_english(mixed), "Mon–Fri 09:00-17:00; Sun,holidays closed; Monday 早市");
    assert_eq!(in_english("周一至周日 上午11点-晚上9点"), "Daily 11:00-21:00");
    assert_eq!(in_chinese("Mon-Fri 9am-5pm"), "周一至周五 09:00-17:00");
}

#[test]
fn no_mixture_of_words_makes_the_translation_panic() {
    let words = [
        "周五",
        "节假日",
        "-",
        "至",
        "25:61",
        "9",
        "0点",
        "晚上",
        "pm",
        "休息",
        "全天",
        "13月",
        "冬季",
        "非营业时段",
        "2027-00-40",
    ];
    for number in 0..words.len().pow(3) {
        let text = String::from_iter([1, 15, 225].map(|step| words[number / step % words.len()]));
        let translated = everyday::to_osm(&format!("{text} 9:00-17:00"));
        assert!(translated.is_none_or(|osm| osm.is_ascii()), "{text}");
    }
}
