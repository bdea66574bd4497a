//! Schedules and cursors through serde.

use std::time::Duration;

use serde_json::json;
use tocsin_schedule::jiff::tz::{Offset, TimeZone};
use tocsin_schedule::{Cursor, Dialect, DstFold, DstGap, Parser, Schedule};

use crate::support::{at, parse, parse_in, starts, zone};

#[test]
fn schedules_round_trip_with_all_their_settings() {
    let parser = Parser::new()
        .dst_gap(DstGap::Skip)
        .dst_fold(DstFold::Last)
        .poll_interval(Duration::from_secs(30));
    let zones = [
        zone("America/New_York"),
        TimeZone::UTC,
        TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap(),
        TimeZone::fixed(Offset::from_seconds(19_800).unwrap()),
    ];
    let mut schedules: Vec<_> = zones
        .map(|zone| parser.clone().zone(zone).parse("30 2 * * *").unwrap())
        .into();
    schedules.push(
        parser
            .dialect(Dialect::Cassiopeia)
            .parse_retry("0 0 9 * * 2")
            .unwrap(),
    );
    schedules
        .push(Schedule::union([parse("every 5m"), parse_in("Asia/Tokyo", "at 09:00")]).unwrap());
    for schedule in schedules {
        let restored: Schedule =
            serde_json::from_str(&serde_json::to_string(&schedule).unwrap()).unwrap();
        assert_eq!(restored, schedule);
        let start = at("2026-03-07T00:00Z");
        assert_eq!(starts(&restored, start, 3), starts(&schedule, start, 3));
    }
}

#[test]
fn the_stored_forms_are_stable() {
    let stored = json!({"text": "@daily", "dialect": "cron", "zone": "Asia/Tokyo"});
    assert_eq!(json!(parse_in("Asia/Tokyo", "@daily")), stored);
    let cursor = json!({"after": "2026-01-01T00:10:00Z", "anchor": "2026-01-01T00:03:00Z"});
    let mut cursor: Cursor = serde_json::from_value(cursor).unwrap();
    assert_eq!(
        parse("every 5m").advance(&mut cursor).unwrap().start,
        at("2026-01-01T00:13Z")
    );
}

#[test]
fn plain_text_is_read_and_bad_data_is_explained() {
    let read = |value| serde_json::from_value::<Schedule>(value).map_err(|error| error.to_string());
    assert_eq!(read(json!("@daily")), Ok(parse("@daily")));
    assert_eq!(read(json!([{"text": "@daily"}])), Ok(parse("@daily")));
    assert!(
        read(json!("61 * * * *"))
            .unwrap_err()
            .contains("a minute from 0 to 59")
    );
    assert!(read(json!([])).unwrap_err().contains("at least one"));
}
