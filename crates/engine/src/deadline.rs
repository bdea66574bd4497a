//! By when a job's work must have succeeded, and which deadlines are still open.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize};
use tocsin_schedule::find_zone;

use crate::state::part;
use crate::{JobState, earlier, later};

/// By when each of a job's occurrences must have succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deadline {
    /// How it follows from the scheduled time.
    #[serde(flatten)]
    pub rule: DeadlineRule,
    /// The job's zone.
    #[serde(
        serialize_with = "jiff::fmt::serde::tz::required::serialize",
        deserialize_with = "zone"
    )]
    pub zone: TimeZone,
}

/// How a deadline follows from the scheduled time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeadlineRule {
    /// It is this much later.
    After(Duration),
    /// It is the next such time of day.
    At(Time),
}

/// A host may have dropped a name that was stored, which the bundled zones still have.
fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TimeZone, D::Error> {
    let text = String::deserialize(deserializer)?;
    let parsed = DateTimeParser::new().parse_time_zone(&text);
    parsed.or_else(|error| find_zone(&text).map_err(|_| serde::de::Error::custom(error)))
}

impl Deadline {
    /// The deadline of work that is scheduled for `start`.
    pub fn of(&self, start: Timestamp) -> Timestamp {
        match self.rule {
            DeadlineRule::After(length) => later(start, length),
            DeadlineRule::At(time) => self.next(time, start).unwrap_or(Timestamp::MAX),
        }
    }

    /// The day is chosen by the wall clock, so a clock change never makes tomorrow's deadline today's.
    fn next(&self, time: Time, start: Timestamp) -> Option<Timestamp> {
        let wall = self.zone.to_datetime(start);
        let day = match wall.time() < time {
            true => wall.date(),
            false => wall.date().tomorrow().ok()?,
        };
        let resolve = || self.zone.to_ambiguous_timestamp(day.to_datetime(time));
        let first = resolve().compatible().ok().filter(|&at| at > start);
        first.or_else(|| resolve().later().ok())
    }

    /// All work that was scheduled by this instant has its deadline by `now`.
    pub(crate) fn passed_for(&self, now: Timestamp) -> Timestamp {
        let time = match self.rule {
            DeadlineRule::After(length) => return earlier(now, length),
            DeadlineRule::At(time) => time,
        };
        let today = self.zone.to_datetime(now).date();
        let mut days = std::iter::successors(Some(today), |day| day.yesterday().ok());
        let passed = days.find_map(|day| {
            let resolve = || self.zone.to_ambiguous_timestamp(day.to_datetime(time));
            (resolve().compatible().ok()).filter(|&at| at <= now)?;
            resolve().earlier().ok()
        });
        passed.map_or(Timestamp::MIN, |at| earlier(at, Duration::from_nanos(1)))
    }
}

/// A deadline that has been neither met nor missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OpenDeadline {
    /// When it is.
    pub at: Timestamp,
    /// The number of the record that accounts for the work.
    pub run: i64,
    /// The work's nominal time.
    pub scheduled_at: Timestamp,
    /// Whether it is that of one occurrence, which a backfill can meet too.
    pub is_occurrence: bool,
    /// More than one where it stands for skipped occurrences, of which it is the last's.
    pub(crate) count: u64,
}

/// Work that needs no deadline any more, unless that came `before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Done {
    /// The number of the run that did it.
    pub run: i64,
    /// Its nominal time.
    pub scheduled_at: Timestamp,
    /// Whether it also does the work of other records for that occurrence.
    pub is_occurrence: bool,
    /// When it was done.
    pub before: Timestamp,
}

impl Done {
    pub(crate) fn meets(&self, open: &OpenDeadline) -> bool {
        open.scheduled_at == self.scheduled_at
            && (open.run == self.run || (open.is_occurrence && self.is_occurrence))
            && self.before <= open.at
    }
}

/// The latest deadline that was missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Missed {
    pub(crate) at: Timestamp,
    /// Unset for an occurrence that had no record yet.
    pub(crate) run: Option<i64>,
    pub(crate) scheduled_at: Timestamp,
    /// No other run does the same work.
    pub(crate) is_own_work: bool,
}

impl Missed {
    pub(crate) fn or_later(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |it| (it.at, it.scheduled_at))
    }
}

/// How far the occurrences that wait in the cursor have had their deadlines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Told {
    /// The start of the last that has.
    pub(crate) until: Timestamp,
    /// That of the next, if there is one.
    pub(crate) next: Option<Timestamp>,
}

/// What a skip's record says of deadlines. The record is made afresh whenever it grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SkipDeadline {
    pub(crate) run: i64,
    pub(crate) at: Timestamp,
    pub(crate) is_missed: bool,
}

part! {
    /// A job's deadlines.
    Deadlines {
        /// The first few. The store keeps the rest apart, so that a long queue does not make the state large.
        pub(crate) open: Vec<OpenDeadline> = "deadlines",
        /// Set if there may be such others. None of them is earlier.
        pub(crate) rest_from: Option<Timestamp> = "more_deadlines_from",
        /// Kept for as long as it makes the job late.
        pub(crate) missed: Option<Missed> = "missed_deadline",
        /// The latest and the number of those that were missed, while more are being counted.
        pub(crate) untold: Option<(Missed, u64)> = "untold_deadlines",
        pub(crate) told: Option<Told> = "backlog_deadlines",
        pub(crate) skip: Option<SkipDeadline> = "skip_deadline",
    }
}

impl JobState {
    /// Whether the store may hold open deadlines beside those in the state.
    pub fn has_more_deadlines(&self) -> bool {
        self.deadlines.rest_from.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_london(time: &str) -> Deadline {
        Deadline {
            rule: DeadlineRule::At(time.parse().unwrap()),
            zone: find_zone("Europe/London").unwrap(),
        }
    }

    #[test]
    fn a_time_of_day_is_the_next_one_on_the_wall_clock() {
        for (time, start, expected) in [
            ("07:00", "2026-03-02T05:00Z", "2026-03-02T07:00Z"),
            ("07:00", "2026-03-02T07:00Z", "2026-03-03T07:00Z"),
            // The clocks go forward at 01:00 on 29 March, and back at 02:00 on 25 October.
            ("07:00", "2026-03-28T23:00Z", "2026-03-29T07:00+01"),
            ("01:30", "2026-03-29T00:30Z", "2026-03-29T02:30+01"),
            ("01:30", "2026-03-29T02:15+01", "2026-03-30T01:30+01"),
            ("07:00", "2026-10-24T23:00+01", "2026-10-25T07:00Z"),
            ("01:30", "2026-10-25T01:15+01", "2026-10-25T01:30+01"),
            ("01:30", "2026-10-25T01:45+01", "2026-10-26T01:30Z"),
            ("01:30", "2026-10-25T01:15Z", "2026-10-25T01:30Z"),
        ] {
            let found = in_london(time).of(start.parse().unwrap());
            assert_eq!(found, expected.parse().unwrap(), "{time} after {start}");
        }
    }

    #[test]
    fn nothing_counts_as_passed_before_its_deadline_around_a_clock_change() {
        let deadline = in_london("01:30");
        for first in ["2026-03-28T00:00Z", "2026-10-24T00:00Z"] {
            let first: Timestamp = first.parse().unwrap();
            let instants = || (0..288).map(|step| later(first, Duration::from_mins(15 * step)));
            for now in instants() {
                let passed = deadline.passed_for(now);
                assert!(passed > earlier(now, Duration::from_hours(27)));
                let mut starts = instants().filter(|&start| start <= passed);
                assert!(starts.all(|start| deadline.of(start) <= now), "{now}");
            }
        }
    }

    #[test]
    fn it_is_stored_with_its_zone() {
        let stored = serde_json::json!({ "at": "07:00:00", "zone": "Europe/London" });
        assert_eq!(serde_json::json!(in_london("07:00")), stored);
        assert_eq!(
            serde_json::from_value(stored).ok(),
            Some(in_london("07:00"))
        );
    }
}
