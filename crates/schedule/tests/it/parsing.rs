//! Detection, refusals and warnings.

use tocsin_schedule::{
    Dialect, DstFold, DstGap, ErrorKind, MAX_SCHEDULE_BYTES, Parser, Schedule, find_zone,
};

use crate::support::{assert_next, at, parse, parse_in, zone};

#[test]
fn the_shape_of_the_text_chooses_the_dialect() {
    for (text, dialect) in [
        ("0 9 * * 1-5", Dialect::Cron),
        ("0 0 9 ? * MON", Dialect::Cron),
        ("0 0 9 ? * MON#2", Dialect::Cron),
        ("0 0 9 ? * 0", Dialect::Cron),
        ("0 9 ? * 2", Dialect::Cron),
        ("@DAILY", Dialect::Cron),
        ("\u{feff}0\t9 * * *\r\n", Dialect::Cron),
        ("0 0 9 * * MON 2030", Dialect::Cassiopeia),
        ("0 0 9 * * Tues", Dialect::Cassiopeia),
        ("0 0 9 ? * MON 2030", Dialect::Quartz),
        ("0 0 9 15W * ?", Dialect::Quartz),
        ("0 0 9 ? * L", Dialect::Quartz),
        ("0 0 22-2 * * ?", Dialect::Quartz),
        ("/15 * * * * ?", Dialect::Quartz),
        ("@REBOOT", Dialect::Crontab),
        ("EVERY 1h 30m", Dialect::Every),
        (" at 6:00, 18:00", Dialect::At),
    ] {
        assert_eq!(parse(text).dialect(), dialect, "{text}");
        assert_eq!(parse(text).to_string(), text);
    }
}

#[test]
fn refusals_point_at_the_fault_and_say_what_would_work() {
    use ErrorKind::{Ambiguous, OutOfRange, Syntax, Unsupported};
    for (text, kind, fault, advice) in [
        ("0 24 * * *", OutOfRange, "24", "from 0 to 23"),
        (
            "\u{feff} 0 99999999999 * * *",
            OutOfRange,
            "99999999999",
            "from 0 to 23",
        ),
        ("*/0 * * * *", OutOfRange, "0", "at least 1"),
        ("1,,2 * * * *", Syntax, "", "stray"),
        ("? * * * *", Syntax, "?", "day fields"),
        ("0 22-2 * * *", OutOfRange, "22-2", "`22-23,0-2`"),
        (
            "0 0 * * FRI-MON",
            OutOfRange,
            "FRI-MON",
            "`FRI-SAT,SUN-MON`",
        ),
        ("0 0 * * MOM", Syntax, "MOM", "`MON`"),
        ("0 0 * * APRIL", Syntax, "APRIL", "SUN to SAT"),
        ("0 0 * * L", Ambiguous, "L", "`5L`"),
        ("0 0 * * 1-2#1", Syntax, "1-2", "one weekday"),
        ("0 0 * * 1#6", OutOfRange, "6", "1 to 5"),
        (
            "0 0 9 ? * 2",
            Ambiguous,
            "2",
            "on Tuesday; in Quartz, at 09:00 on Monday",
        ),
        ("0 0 9 ? * 6L", Ambiguous, "6L", "last Friday"),
        ("0 9 15W * *", Unsupported, "15W", "`quartz`"),
        ("0 0 9 32W * ?", OutOfRange, "32", "from 1 to 31"),
        ("0 0 9 L-31 * ?", OutOfRange, "31", "from 0 to 30"),
        ("0 0 22-2 ? FOO *", Syntax, "FOO", "JAN to DEC"),
        (
            "0 0 9 ? * MON 2030-2028",
            OutOfRange,
            "2030-2028",
            "`2028-2030`",
        ),
        ("@rebot", Syntax, "@rebot", "`@reboot`"),
        ("0 0 9 * * * 2101", OutOfRange, "2101", "1970 to 2100"),
        ("0 0 9 L * * 2030", Unsupported, "L", "`cron`"),
        ("* * *", Syntax, "* * *", "5 or 6 fields"),
        ("@dialy", Syntax, "@dialy", "`@daily`"),
        ("5m", Syntax, "5m", "`every 5m`"),
        ("09:00,17:30", Ambiguous, "09:00,17:30", "`at 09:00,17:30`"),
        ("every 5", Syntax, "5", "unit"),
        ("every 0s", OutOfRange, "0s", "at least 1ms"),
        (
            "every 18446744073709551615s 1000ms",
            OutOfRange,
            "18446744073709551615s 1000ms",
            "64-bit",
        ),
        ("at 24:00", OutOfRange, "24", "`00:00`"),
        ("at 06:00,9:5", Syntax, "9:5", "HH:MM"),
        ("", Syntax, "", "`every 5m`"),
    ] {
        let error = text.parse::<Schedule>().unwrap_err();
        assert_eq!((error.kind(), &text[error.span()]), (kind, fault), "{text}");
        let said = format!("{error} {}", error.help().unwrap_or_default());
        assert!(said.contains(advice), "{text}: {said}");
    }
}

#[test]
fn forms_with_one_plain_meaning_are_accepted() {
    for (text, same) in [
        ("0 0 * * SAT-SUN", "0 0 * * 0,6"),
        ("0 0 * * 5-0", "0 0 * * 5-7"),
        ("0 0 * * MONDAY", "0 0 * * 1,1"),
        ("0 0 * * fril", "0 0 * * 5L"),
        ("5/15 * * * *", "5,20,35,50 * * * *"),
        ("*/99999999999 * * * *", "0 * * * *"),
        ("@weekends", "0 0 * * SAT,SUN"),
        ("at 18:00,06:00,06:00", "0 6,18 * * *"),
    ] {
        assert_eq!(parse(text).describe(), parse(same).describe());
    }
}

#[test]
fn day_fields_combine_by_dialect() {
    let start = "2026-01-01T00:00Z";
    assert_next(&parse("0 0 0 13 * FRI"), start, &["2026-01-02T00:00Z"]);
    assert_next(&parse("0 0 0 13 * FRI *"), start, &["2026-02-13T00:00Z"]);
    assert_next(&parse("0 0 */1 * MON"), start, &["2026-01-02T00:00Z"]);
}

#[test]
fn cassiopeia_spells_out_numbered_weekdays() {
    let schedule = parse("0 0 9 * * 1-5 *");
    let [warning] = schedule.warnings() else {
        panic!("expected one warning")
    };
    assert_eq!(warning.span(), 10..13);
    assert!(warning.message().ends_with("means Sunday to Thursday"));
    assert_eq!(parse("0 0 9 * * MON-FRI *").warnings(), []);
}

#[test]
fn a_stated_zone_reaches_every_dialect() {
    let parser = Parser::new().host_zone(zone("Asia/Tokyo"));
    let zone_of = |parser: &Parser, text| {
        parser
            .parse(text)
            .unwrap()
            .zone()
            .iana_name()
            .map(String::from)
    };
    assert_eq!(zone_of(&parser, "0 9 * * *").unwrap(), "Asia/Tokyo");
    assert_eq!(zone_of(&parser, "0 0 9 * * * *").unwrap(), "UTC");
    assert_eq!(
        zone_of(&parser.zone(zone("Europe/Paris")), "0 0 9 * * * *").unwrap(),
        "Europe/Paris"
    );
}

#[test]
fn check_tells_never_from_ended() {
    let now = at("2026-06-01T00:00Z");
    let kind = |schedule: Schedule| schedule.check(now).err().map(|error| error.kind());
    assert_eq!(
        kind(parse_in("America/New_York", "0 0 30 2 *")),
        Some(ErrorKind::Never)
    );
    assert_eq!(kind(parse("0 0 0 29 2 * 2027")), Some(ErrorKind::Never));
    assert_eq!(kind(parse("0 0 0 1 1 * 2020")), Some(ErrorKind::Past));
    assert_eq!(kind(parse("0 0 * 2 1#5")), None);
    assert_eq!(
        kind(Schedule::union([parse("0 0 30 2 *"), parse("every 1h")]).unwrap()),
        None
    );
}

#[test]
fn the_size_limit_is_exact() {
    let longest = format!("{}1 * * * *", "1,".repeat((MAX_SCHEDULE_BYTES - 10) / 2)) + " ";
    assert_eq!(longest.len(), MAX_SCHEDULE_BYTES);
    assert_eq!(parse(&longest).describe(), "At minute 1 of every hour");
    assert_eq!(
        (longest + " ").parse::<Schedule>().unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn names_round_trip_and_slips_get_a_suggestion() {
    for dialect in Dialect::ALL {
        assert_eq!(dialect.to_string().parse(), Ok(*dialect));
    }
    assert_eq!(DstGap::Jump.to_string().parse(), Ok(DstGap::Jump));
    assert_eq!(
        "frist".parse::<DstFold>().unwrap_err().help(),
        Some("did you mean `first`?")
    );
    assert_eq!(
        find_zone("new york").unwrap_err().help(),
        Some("did you mean `America/New_York`?")
    );
    assert_eq!(
        find_zone("Etc/Unknown").unwrap_err().kind(),
        ErrorKind::UnknownZone
    );
}
