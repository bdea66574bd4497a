//! Tests that each shortcut in the search gives what the general search does.

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::direction::{Backward, Direction, Forward};
use super::zoned::WallTimes;
use super::{Calendar, Dates, DayMatch, WeekDays, Zone};
use crate::{DstFold, DstGap, Parser, Schedule};

/// Mostly near the present, and otherwise anywhere or at an end of time.
fn instant(rng: &mut Rng) -> i64 {
    let (min, max) = (Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    match rng.u8(..16) {
        0 => min + rng.i64(0..1_000_000),
        1 => max - rng.i64(0..1_000_000),
        2 => rng.i64(min..max),
        _ => rng.i64(-1_000_000_000..5_000_000_000),
    }
}

fn expression(rng: &mut Rng) -> String {
    let fields: [&[&str]; 5] = [
        &["*", "0", "30", "*/20", "59"],
        &["*", "0", "1", "2", "23", "0-3", "12"],
        &["*", "*", "1", "L", "8-14", "25-31", "30"],
        &["*", "*", "3", "10,11", "2", "12"],
        &["*", "*", "SUN", "MON-FRI", "0L", "0#2"],
    ];
    fields.map(|all| all[rng.usize(..all.len())]).join(" ")
}

/// Returns how many of the two directions took the shortcut.
fn compare_in_zone(calendar: &Calendar, zone: &Zone, from: i64) -> usize {
    fn compare<D: Direction>(calendar: &Calendar, zone: &Zone, from: i64) -> usize {
        assert_eq!(
            calendar.seek_instant::<D>(zone, from),
            calendar.seek_by_stretches::<D>(zone, from),
            "{calendar:?} in {zone:?} from {from}"
        );
        usize::from(calendar.seek_in_calm::<D>(zone, from).is_some())
    }
    compare::<Forward>(calendar, zone, from) + compare::<Backward>(calendar, zone, from)
}

#[test]
fn a_search_far_from_clock_changes_agrees_with_one_by_stretches_in_every_zone() {
    let mut rng = Rng::with_seed(1);
    let database = TimeZoneDatabase::bundled();
    let named = database.available().map(|name| database.get(name.as_str()));
    // Its clocks move by 23 hours.
    let extreme = std::iter::repeat_n(TimeZone::posix("AAA11BBB-12,M3.2.0,M11.1.0"), 100);
    let mut shortcuts = 0;
    for zone in named.chain(extreme).map(|zone| Zone::from(zone.unwrap())) {
        if zone.is_utc() {
            continue;
        }
        for _ in 0..40 {
            let schedule = Parser::new()
                .dst_gap(rng.choice([DstGap::Skip, DstGap::Jump, DstGap::Shift]))
                .dst_fold(rng.choice([DstFold::First, DstFold::Last, DstFold::Both]))
                .parse(&expression(&mut rng))
                .unwrap();
            let calendar = &schedule.first().calendars().unwrap()[0];
            let anywhere = instant(&mut rng);
            let change = zone.stretch(anywhere).unwrap().instants.end;
            let reach = [7200, 300_000][rng.usize(..2)];
            for from in [anywhere, change + rng.i64(-reach..reach)] {
                shortcuts += compare_in_zone(calendar, &zone, from);
            }
        }
    }
    assert!(shortcuts > 20_000, "only {shortcuts} took the shortcut");
}

#[test]
fn a_search_by_weekday_agrees_with_one_by_months() {
    let mut rng = Rng::with_seed(2);
    for every in 0..=WeekDays::ALL.every {
        for day_match in [DayMatch::Both, DayMatch::Either] {
            let dates = Dates {
                week_days: WeekDays {
                    every,
                    ..WeekDays::ALL
                },
                day_match,
                ..Dates::EVERY_DAY
            };
            for day in (0..50).map(|_| instant(&mut rng) / 86_400) {
                assert_eq!(
                    [dates.seek::<Forward>(day), dates.seek::<Backward>(day)],
                    [
                        dates.seek_by_months::<Forward>(day),
                        dates.seek_by_months::<Backward>(day)
                    ],
                    "{dates:?} from {day}"
                );
            }
        }
    }
}

#[test]
fn the_next_occurrence_without_a_cursor_is_the_first_with_one() {
    let mut rng = Rng::with_seed(3);
    let zone = TimeZoneDatabase::bundled().get("America/Havana").unwrap();
    let parsers = [Parser::new(), Parser::new().zone(zone)];
    let others = ["@reboot", "every 7m", "on Mo @09:00+on Fr @17:00"];
    for _ in 0..5000 {
        let parser = &parsers[rng.usize(..2)];
        let cron = parser.parse(&expression(&mut rng)).unwrap();
        let other = parser.parse(others[rng.usize(..others.len())]).unwrap();
        let both = Schedule::union([cron.clone(), other.clone()]).unwrap();
        let at = Timestamp::new(instant(&mut rng), rng.i32(0..2) * 500_000_000).unwrap();
        for schedule in [cron, other, both] {
            assert_eq!(schedule.next_after(at), schedule.after(at).next());
        }
    }
}
