//! The Cleo language: its published examples, our readings of it, and its errors.

mod errors;
mod random;

use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::{
    Dialect, ErrorKind, EventFilter, EventKind, EventOutcome, Parser, Schedule, find_zone,
};

fn parse(text: &str) -> Schedule {
    let parser = Parser::new().host_zone(find_zone("America/New_York").expect("a known zone"));
    let schedule = parser
        .parse(text)
        .unwrap_or_else(|error| panic!("{text}: {error}"));
    assert_eq!(schedule.dialect(), Dialect::Cleo, "{text}");
    schedule
}

/// The first `count` occurrences after a wall time, as wall times of the schedule's zone.
fn listed(schedule: &Schedule, after: &str, count: usize, format: &str) -> String {
    let zone = schedule.zone();
    let after = zone
        .to_timestamp(after.parse().expect("a wall time"))
        .expect("an instant");
    let wall = |at: Timestamp| {
        at.to_zoned_datetime(zone.clone())
            .strftime(format)
            .to_string()
    };
    let starts: Vec<_> = schedule
        .after(after)
        .take(count)
        .map(|each| wall(each.start))
        .collect();
    starts.join(" ")
}

#[test]
fn the_published_examples_fire_when_they_should() {
    // Each row: the schedule, a wall time in 2018, and the next three occurrences.
    let examples = "\
for America/Chicago on 2018/08/01 @08:00 | 01-01 00:00 | 08-01T08:00:00
on 2018/09/10 @14:30:30 | 01-01 00:00 | 09-10T14:30:30
on file polling for Asia/Tokyo Mo @17:00 | 01-01 00:00 | 01-01T17:00:00 01-08T17:00:00 01-15T17:00:00
on file polling Mo-Fr @17:00 | 01-04 00:00 | 01-04T17:00:00 01-05T17:00:00 01-08T17:00:00
on MoWe-Fr @17:00 | 01-01 00:00 | 01-01T17:00:00 01-03T17:00:00 01-04T17:00:00
on Mo-Fr @00:00-24:00 | 01-05 23:59:50 | 01-05T23:59:55 01-08T00:00:00 01-08T00:00:05
on Su-Sa @09:00/00:02:30-17:00 | 01-01 16:55 | 01-01T16:57:30 01-01T17:00:00 01-02T09:00:00
on Su-Sa @09:00/00:02:30-17:00,18:00/00:00:30-22:00 | 01-01 16:59 | 01-01T17:00:00 01-01T18:00:00 01-01T18:00:30
on Mo-We @09:00/01:00-12:00+on Th-Sa @13:00/01:00-17:00 | 01-03 11:00 | 01-03T12:00:00 01-04T13:00:00 01-04T14:00:00
continuously | 01-06 23:59:50 | 01-06T23:59:55 01-07T00:00:00 01-07T00:00:05
Su-Sa @00:00-24:00 | 01-06 23:59:50 | 01-06T23:59:55 01-07T00:00:00 01-07T00:00:05
on file polling continuously | 01-01 12:00 | 01-01T12:00:05 01-01T12:00:10 01-01T12:00:15
on file polling Su-Sa @00:00-24:00 | 01-01 12:00 | 01-01T12:00:05 01-01T12:00:10 01-01T12:00:15
in JanFebJul-Sep on day 1,8-15 @08:00 | 02-15 00:00 | 02-15T08:00:00 07-01T08:00:00 07-08T08:00:00
on file polling in JanFebJul-Sep on day 1,8-15 @08:00+in Oct-Dec on day 1,8-15 @08:00 | 09-15 00:00 | 09-15T08:00:00 10-01T08:00:00 10-08T08:00:00
in JanFebJul-Sep on day 1,8-15 @09:00/01:00-17:00 | 01-01 16:00 | 01-01T17:00:00 01-08T09:00:00 01-08T10:00:00
in JanFebJul-Sep every day @08:00 | 02-27 00:00 | 02-27T08:00:00 02-28T08:00:00 07-01T08:00:00
in JanFebJul-Sep every monday @08:00 | 02-18 00:00 | 02-19T08:00:00 02-26T08:00:00 07-02T08:00:00
in JanFebJul-Sep on the first day @08:00 | 01-01 00:00 | 01-01T08:00:00 02-01T08:00:00 07-01T08:00:00
in JanFebJul-Sep on the last friday @08:00 | 01-01 00:00 | 01-26T08:00:00 02-23T08:00:00 07-27T08:00:00";
    for row in examples.lines() {
        let [text, after, expected] = row.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("malformed row: {row}");
        };
        let schedule = parse(text);
        assert_eq!(
            listed(&schedule, &format!("2018-{after}"), 3, "%m-%dT%T"),
            expected,
            "{text}"
        );
        assert_eq!(schedule.polls_files(), text.contains("polling"), "{text}");
        assert_eq!(schedule.is_one_time(), text.contains("2018"), "{text}");
        assert_eq!(schedule.warnings(), [], "{text}");
        let zone = text.split(' ').find(|word| word.starts_with('A'));
        assert_eq!(
            schedule.zone().iana_name(),
            zone.or(Some("America/New_York"))
        );
    }
}

#[test]
fn event_schedules_have_filters_and_no_occurrences() {
    let file = |outcome| EventFilter {
        kind: EventKind::FileArrives,
        outcome,
    };
    let failed_session = EventFilter {
        kind: EventKind::SessionEnds,
        outcome: Some(EventOutcome::Failure),
    };
    for (text, expected) in [
        (
            "on new file arrives success",
            vec![file(Some(EventOutcome::Success))],
        ),
        ("on user session ends failure", vec![failed_session]),
        (
            "on user session ends failure,on new file arrives",
            vec![failed_session, file(None)],
        ),
        (
            "ON NEW FILE ARRIVES , On User Session Ends Failure",
            vec![file(None), failed_session],
        ),
    ] {
        let schedule = parse(text);
        assert_eq!(schedule.events(), expected, "{text}");
        assert_eq!(schedule.next_after(Timestamp::UNIX_EPOCH), None);
        assert_eq!(schedule.check(Timestamp::UNIX_EPOCH), Ok(()));
    }
}

#[test]
fn a_one_time_schedule_must_lie_in_the_future_of_its_own_zone() {
    let ten_in_chicago = "2020-12-18T10:00-06:00".parse().unwrap();
    assert_eq!(
        parse("for America/Chicago on 2020/12/18 @10:30").check(ten_in_chicago),
        Ok(())
    );

    let text = "for America/New_York on 2021/01/01 @00:00+on 2020/12/18 @10:30";
    let error = parse(text).check(ten_in_chicago).unwrap_err();
    assert_eq!(
        (error.kind(), &text[error.span()]),
        (ErrorKind::Past, "on 2020/12/18 @10:30")
    );
}

#[test]
fn other_spellings_mean_the_same() {
    for (variant, plain) in [
        ("on file continuously", "on file polling continuously"),
        ("on MonWed-Fri @9:00", "on MoWe-Fr @09:00"),
        ("on SaTuThursday @09:00", "on TuThSa @09:00"),
        ("on SatThu @09:00", "on ThSa @09:00"),
        (
            " ON\tmo - fr@ 08:00 , 12:00 +\r\nsa @ 10:00\n",
            "on Mo-Fr @08:00,12:00+on Sa @10:00",
        ),
        ("on Mo @12:00,08:00", "on Mo @08:00,12:00"),
        (
            "for UTC on file polling Mo @08:00",
            "on file polling for UTC on Mo @08:00",
        ),
        (
            "in MarchMay-June every Tue @08:00",
            "in MarMay-Jun every tuesday @08:00",
        ),
        ("in Jan on the third day @08:00", "in Jan on day 03 @08:00"),
        ("on 2030/1/2 @8:00", "on 2030/01/02 @08:00:00"),
    ] {
        let meaning = |text| {
            let schedule = parse(text);
            (
                listed(&schedule, "2026-01-01", 20, "%F %T %Z"),
                schedule.polls_files(),
            )
        };
        assert_eq!(meaning(variant), meaning(plain), "{variant}");
    }
}

#[test]
fn ranges_that_touch_share_one_instant() {
    for (times, expected) in [
        (
            "08:00/00:30-09:00,09:00/01:00-10:00",
            "08:00 08:30 09:00 10:00 08:00",
        ),
        (
            "05:00/02:00-09:00,09:00/01:00-10:00",
            "05:00 07:00 09:00 10:00 05:00",
        ),
        ("08:00/00:25-09:00,09:00", "08:00 08:25 08:50 09:00 08:00"),
    ] {
        assert_eq!(
            listed(&parse(&format!("on Mo @{times}")), "2026-01-01", 5, "%R"),
            expected
        );
    }
}

#[test]
fn day_31_skips_shorter_months_and_the_last_day_does_not() {
    let dates = |text| listed(&parse(text), "2028-01-01", 3, "%m-%d");
    assert_eq!(dates("in Jan-Dec on day 31 @08:00"), "01-31 03-31 05-31");
    assert_eq!(
        dates("in Jan-Dec on the last day @08:00"),
        "01-31 02-29 03-31"
    );
}

#[test]
fn each_range_has_its_own_clock_change_rule() {
    for (times, spring, autumn) in [
        (
            "01:30,02:30",
            "01:30EST 03:00EDT 01:30EDT",
            "01:30EDT 02:30EST 01:30EST",
        ),
        (
            "01:30/01:00-03:30",
            "01:30EST 03:30EDT 01:30EDT",
            "01:30EDT 01:30EST 02:30EST",
        ),
        (
            "01:15/01:01-03:30",
            "01:15EST 03:00EDT 03:17EDT",
            "01:15EDT 02:16EST 03:17EST",
        ),
        (
            "01:10,01:40/00:30-02:10",
            "01:10EST 01:40EST 01:10EDT",
            "01:10EDT 01:40EDT 01:40EST",
        ),
    ] {
        let schedule = parse(&format!("on Su @{times}"));
        assert_eq!(
            listed(&schedule, "2026-03-08", 3, "%R%Z"),
            spring,
            "{times}"
        );
        assert_eq!(
            listed(&schedule, "2026-11-01", 3, "%R%Z"),
            autumn,
            "{times}"
        );
    }
}

#[test]
fn the_poll_interval_paces_ranges_without_their_own() {
    let polling = |interval| Parser::new().poll_interval(interval);
    let schedule =
        polling(Duration::from_secs(40)).parse("on Th @08:00-08:01,09:00/00:00:01-10:00");
    assert_eq!(
        listed(&schedule.unwrap(), "2026-01-01", 4, "%T"),
        "08:00:00 08:00:40 09:00:00 09:00:01"
    );
    for interval in [Duration::ZERO, Duration::from_millis(1500), Duration::MAX] {
        let error = polling(interval).parse("continuously").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfRange);
    }
}

#[test]
fn the_longest_list_of_times_is_read_and_checked() {
    let time = |second: u32| {
        format!(
            "{:02}:{:02}:{:02}",
            second / 3600,
            second / 60 % 60,
            second % 60
        )
    };
    let times: Vec<_> = (0..28_800).rev().map(|index| time(index * 3)).collect();
    let text = format!("on Th @{}", times.join(","));
    assert_eq!(
        listed(&parse(&text), "2026-01-01 12:00", 2, "%T"),
        "12:00:03 12:00:06"
    );
    let error = Parser::new().parse(&format!("{text},12:00")).unwrap_err();
    assert_eq!(error.span().start, text.len() + 1);
}

#[test]
fn descriptions_read_as_english() {
    for (text, sentence) in [
        (
            "on MoWe-Fr @17:00",
            "At 17:00 on Monday and Wednesday to Friday",
        ),
        (
            "on 2030/09/10 @14:30:30",
            "At 14:30:30 on 10 September 2030",
        ),
        (
            "on file polling continuously",
            "If files are waiting, every 5 seconds",
        ),
        (
            "on Mo @07:00,09:00/00:15-10:00+on Fr @12:00",
            "At 07:00 and every 15 minutes from 09:00 to 10:00 on Monday; and at 12:00 on Friday",
        ),
        (
            "in Jan-Dec on the last friday @08:00",
            "At 08:00 on the last Friday of every month",
        ),
    ] {
        assert_eq!(parse(text).describe(), sentence);
    }
}

/// The records' answers come from a model of our own reading, not from Cleo.
#[test]
fn the_conformance_records_pass_and_are_detected_as_cleo() {
    let records = include_str!("../conformance/cleo.jsonl");
    crate::conformance::run(records);
    for line in records.lines() {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        let detected = Parser::new().parse(record["schedule"].as_str().unwrap());
        let expected = record["invalid"].is_null().then_some(Dialect::Cleo);
        assert_eq!(
            detected.ok().map(|schedule| schedule.dialect()),
            expected,
            "{line}"
        );
    }
}
