//! `start` and `until`.

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Value, json};
use tocsin_engine::Job;

use super::spec::JobSpec;
use crate::fault::Faults;
use crate::shape::{Field, Shape, expected};

/// A time as it is written, which may still need a zone.
pub(crate) enum Bound {
    Instant(Timestamp),
    Wall(Date, Option<Time>),
}

impl Bound {
    fn parse(text: &str) -> Result<Self, jiff::Error> {
        let pieces = Pieces::parse(text)?;
        Ok(if pieces.time_zone_annotation().is_some() {
            Self::Instant(text.parse::<ZonedDateTime>()?.timestamp())
        } else if pieces.offset().is_some() {
            Self::Instant(text.parse()?)
        } else {
            Self::Wall(pieces.date(), pieces.time())
        })
    }

    /// A date alone means the time `of_day`.
    fn in_zone(&self, zone: &TimeZone, of_day: Time) -> Result<Timestamp, jiff::Error> {
        match *self {
            Self::Instant(at) => Ok(at),
            Self::Wall(date, time) => zone.to_timestamp(date.to_datetime(time.unwrap_or(of_day))),
        }
    }
}

impl Shape for Bound {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        const WHAT: &str = "a date or a time such as `2030-03-01`, `2030-03-01T09:00:00` or `2030-03-01T09:00:00Z`";
        let bound = value.as_str().and_then(|text| Self::parse(text).ok());
        bound.or_else(|| expected(WHAT, value, faults))
    }

    fn schema() -> Value {
        json!({ "type": "string", "examples": ["2030-03-01", "2030-03-01T09:00:00Z"] })
    }
}

/// Sets the job's bounds. Both include the whole of a date.
pub(super) fn set(
    job: &mut Job,
    spec: &JobSpec,
    zone: &TimeZone,
    now: Timestamp,
    faults: &mut Faults,
) {
    let mut resolve = |key, bound: &Field<Bound>, of_day| {
        let at = bound.get()?.in_zone(zone, of_day).ok();
        if at.is_none() {
            faults.error_at(key, "expected a time before 9999-12-30");
        }
        at
    };
    job.start = resolve("start", &spec.start, Time::MIN);
    job.until = resolve("until", &spec.until, Time::MAX);
    match (job.start, job.until) {
        (Some(start), Some(until)) if until < start => {
            faults.error_at("until", "`until` is before `start`, so the job never runs");
        }
        (_, Some(until)) if until < now => {
            faults.warning_at("until", "`until` has passed, so the job has ended");
        }
        _ => {}
    }
}
