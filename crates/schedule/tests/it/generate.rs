//! Random schedules around real clock changes, with their answers found the slow way.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use fastrand::Rng;
use tocsin_schedule::jiff::civil::Date;
use tocsin_schedule::jiff::tz::{AmbiguousOffset, TimeZone};
use tocsin_schedule::jiff::{SignedDuration, Timestamp};
use tocsin_schedule::{DstFold, DstGap, Parser, Schedule};

use crate::support::{at, zone};

/// A zone, and an instant that one of its awkward changes follows.
const CHANGES: [(&str, &str); 10] = [
    ("America/New_York", "2026-01-01T00:00Z"),
    ("America/New_York", "1966-01-01T00:00Z"),
    ("Europe/Dublin", "2090-01-01T00:00Z"),
    // By half an hour, and by two.
    ("Australia/Lord_Howe", "2026-01-01T00:00Z"),
    ("Antarctica/Troll", "2026-01-01T00:00Z"),
    // At midnight.
    ("America/Santiago", "2026-01-01T00:00Z"),
    ("America/Havana", "2026-01-01T00:00Z"),
    // A day skipped, a day repeated, and an offset with seconds.
    ("Pacific/Apia", "2011-12-01T00:00Z"),
    ("Pacific/Kwajalein", "1969-01-01T00:00Z"),
    ("Africa/Monrovia", "1971-01-01T00:00Z"),
];

/// A cron expression as plain lists. `None` in a day field is `*`.
pub(crate) struct Pattern {
    seconds: Vec<i8>,
    minutes: Vec<i8>,
    hours: Vec<i8>,
    months: Vec<i8>,
    /// 32 is `L`.
    days: Option<Vec<i8>>,
    /// A weekday, with 0 for every one, 1 to 5 for `#` and 6 for `L`.
    weekdays: Option<Vec<(i8, i8)>>,
}

pub(crate) struct Case {
    pub(crate) schedule: Schedule,
    pub(crate) span: RangeInclusive<Timestamp>,
    /// Every start within `span`.
    pub(crate) expected: Vec<Timestamp>,
}

fn some_of(rng: &mut Rng, range: RangeInclusive<i8>, most: usize) -> Vec<i8> {
    (0..rng.usize(1..=most))
        .map(|_| rng.i8(range.clone()))
        .collect()
}

impl Pattern {
    /// Fires on most days, and often in the small hours.
    fn dense(rng: &mut Rng) -> Self {
        let mut hours = some_of(rng, 0..=3, 3);
        hours.extend(some_of(rng, 20..=23, 2));
        Self {
            seconds: if rng.bool() {
                vec![0]
            } else {
                vec![0, rng.i8(1..60), 59]
            },
            minutes: [some_of(rng, 0..=59, 3), vec![[0, 30, 59][rng.usize(..3)]]].concat(),
            hours: if rng.u8(..5) == 0 {
                (0..24).collect()
            } else {
                hours
            },
            months: (1..=12).collect(),
            days: None,
            weekdays: rng.bool().then(|| {
                some_of(rng, 0..=7, 8)
                    .into_iter()
                    .map(|day| (day, 0))
                    .collect()
            }),
        }
    }

    /// Fires on a few days of the year.
    fn sparse(rng: &mut Rng) -> Self {
        Self {
            seconds: vec![0],
            minutes: some_of(rng, 0..=59, 1),
            hours: some_of(rng, 0..=3, 1),
            months: some_of(rng, 1..=12, 4),
            days: rng
                .bool()
                .then(|| [some_of(rng, 1..=32, 2), some_of(rng, 28..=32, 1)].concat()),
            weekdays: rng.bool().then(|| {
                some_of(rng, 0..=7, 2)
                    .into_iter()
                    .map(|day| (day, rng.i8(0..=6)))
                    .collect()
            }),
        }
    }

    fn text(&self) -> String {
        let join = |values: &[i8]| {
            values
                .iter()
                .map(i8::to_string)
                .collect::<Vec<_>>()
                .join(",")
        };
        let days = self
            .days
            .as_deref()
            .map_or("*".into(), |days| join(days).replace("32", "L"));
        let weekday = |&(day, nth): &(i8, i8)| match nth {
            0 => day.to_string(),
            6 => format!("{day}L"),
            _ => format!("{day}#{nth}"),
        };
        let weekdays = self.weekdays.as_ref().map_or("*".into(), |all| {
            all.iter().map(weekday).collect::<Vec<_>>().join(",")
        });
        [
            join(&self.seconds),
            join(&self.minutes),
            join(&self.hours),
            days,
            join(&self.months),
            weekdays,
        ]
        .join(" ")
    }

    fn matches(&self, date: Date) -> bool {
        let (day, length) = (date.day(), date.days_in_month());
        let by_number = self
            .days
            .as_ref()
            .map(|days| days.contains(&day) || (days.contains(&32) && day == length));
        let by_weekday = self.weekdays.as_ref().map(|all| {
            all.iter().any(|&(weekday, nth)| {
                weekday % 7 == date.weekday().to_sunday_zero_offset()
                    && (nth == 0 || nth == (day + 6) / 7 || (nth == 6 && day + 7 > length))
            })
        });
        let chosen = [by_number, by_weekday]
            .into_iter()
            .flatten()
            .reduce(|a, b| a || b);
        self.months.contains(&date.month()) && chosen.unwrap_or(true)
    }

    /// Asks jiff about each matching wall time of a date in turn.
    fn instants(
        &self,
        date: Date,
        zone: &TimeZone,
        (gap, fold): (DstGap, DstFold),
    ) -> Vec<Timestamp> {
        let mut found = Vec::new();
        let minutes = self
            .hours
            .iter()
            .flat_map(|hour| self.minutes.iter().map(move |minute| (*hour, *minute)));
        for wall in minutes.flat_map(|(hour, minute)| {
            self.seconds
                .iter()
                .map(move |second| date.at(hour, minute, *second, 0))
        }) {
            let reading = zone.to_ambiguous_timestamp(wall);
            let (earlier, later) = (reading.earlier().unwrap(), reading.later().unwrap());
            found.extend(match (reading.offset(), gap, fold) {
                (AmbiguousOffset::Gap { .. }, DstGap::Skip, _) => vec![],
                (AmbiguousOffset::Gap { .. }, DstGap::Jump, _) => {
                    vec![zone.following(earlier).next().unwrap().timestamp()]
                }
                (AmbiguousOffset::Gap { .. }, DstGap::Shift, _) | (_, _, DstFold::Last) => {
                    vec![later]
                }
                (_, _, DstFold::First) => vec![earlier],
                (_, _, DstFold::Both) => vec![earlier, later],
            });
        }
        found
    }
}

/// The same cases on every run: each change under each pair of rules.
pub(crate) fn cases() -> impl Iterator<Item = Case> {
    let gaps = [DstGap::Skip, DstGap::Jump, DstGap::Shift];
    let folds = [DstFold::First, DstFold::Last, DstFold::Both];
    (0..CHANGES.len() * 9 * 8).map(move |seed| {
        let rng = &mut Rng::with_seed(seed as u64);
        let (rules, round) = ((gaps[seed % 3], folds[seed / 3 % 3]), seed / 9 % 8);
        let (name, start) = CHANGES[seed / 72];
        let zone = zone(name);
        let change = zone
            .following(at(start))
            .take(1 + round % 2)
            .last()
            .unwrap()
            .timestamp();
        let (pattern, days) = if round < 6 {
            (Pattern::dense(rng), 2)
        } else {
            (Pattern::sparse(rng), 800)
        };
        let reach = |days: i64| SignedDuration::from_hours(24 * days);
        let span = change - reach(days)..=change + reach(days);
        let dates =
            (-days - 2..=days + 2).map(|day| TimeZone::UTC.to_datetime(change + reach(day)).date());
        let instants = dates
            .filter(|date| pattern.matches(*date))
            .flat_map(|date| pattern.instants(date, &zone, rules));
        let expected: BTreeSet<_> = instants.filter(|instant| span.contains(instant)).collect();
        let schedule = Parser::new()
            .zone(zone)
            .dst_gap(rules.0)
            .dst_fold(rules.1)
            .parse(&pattern.text())
            .unwrap();
        Case {
            schedule,
            span,
            expected: expected.into_iter().collect(),
        }
    })
}
