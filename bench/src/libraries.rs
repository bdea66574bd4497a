//! Each library, called through its quickest public API with its own type of time.

use std::hint::black_box;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use cronexpr::{Crontab, FallbackTimezoneOption, ParseOptions};
use tocsin_schedule::Schedule;
use tocsin_schedule::jiff::tz::{TimeZone, TimeZoneDatabase};
use tocsin_schedule::jiff::{Timestamp, ZonedDateTime};

use crate::race::{Batch, CALLS};

/// The same instants in every library's type, made before any timing.
pub struct Starts {
    pub timestamps: Vec<Timestamp>,
    chrono_utc: Vec<DateTime<Utc>>,
    chrono_new_york: Vec<DateTime<Tz>>,
    jiff_new_york: Vec<ZonedDateTime>,
}

impl Starts {
    /// Whole seconds from 2020 to 2040, in no order.
    pub fn scattered() -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let timestamps: Vec<_> = (0..CALLS)
            .map(|_| Timestamp::constant(rng.i64(1_577_836_800..2_208_988_800), 0))
            .collect();
        let chrono_utc: Vec<_> = timestamps
            .iter()
            .map(|at| DateTime::UNIX_EPOCH + chrono::Duration::seconds(at.as_second()))
            .collect();
        let zone = new_york();
        Self {
            chrono_new_york: chrono_utc
                .iter()
                .map(|at| at.with_timezone(&Tz::America__New_York))
                .collect(),
            jiff_new_york: timestamps
                .iter()
                .map(|at| ZonedDateTime::new(*at, zone.clone()))
                .collect(),
            chrono_utc,
            timestamps,
        }
    }
}

pub fn new_york() -> TimeZone {
    TimeZoneDatabase::bundled()
        .get("America/New_York")
        .expect("a bundled zone")
}

/// A parsed expression, ready to be asked for its next occurrence from each of the starts.
pub struct Finder<'a> {
    pub batch: Box<Batch<'a>>,
    /// For the start with this number, in seconds since the epoch.
    pub answer: Box<dyn Fn(usize) -> Option<i64> + 'a>,
}

impl<'a> Finder<'a> {
    /// `second` converts an answer for comparison, and is never timed.
    fn new<P: Clone + 'a, S, A: 'a>(
        parsed: P,
        starts: &'a [S],
        next: impl Fn(&P, &S) -> Option<A> + Copy + 'a,
        second: fn(A) -> i64,
    ) -> Self {
        let timed = parsed.clone();
        Self {
            batch: Box::new(move |calls| {
                for start in &starts[calls] {
                    black_box(&next(black_box(&timed), start));
                }
            }),
            answer: Box::new(move |call| next(&parsed, &starts[call]).map(second)),
        }
    }
}

pub fn tocsin(schedule: Schedule, starts: &Starts) -> Finder<'_> {
    Finder::new(
        schedule,
        &starts.timestamps,
        |schedule, start| schedule.next_after(*start),
        |next| next.start.as_second(),
    )
}

pub fn saffron<'a>(expression: &str, starts: &'a Starts) -> Option<Finder<'a>> {
    Some(Finder::new(
        expression.parse::<saffron::Cron>().ok()?,
        &starts.chrono_utc,
        |cron, start| cron.next_after(*start),
        |next| next.timestamp(),
    ))
}

/// `cron` has no five-field form, so it is given a field of seconds.
pub fn cron<'a>(expression: &str, starts: &'a Starts) -> Option<Finder<'a>> {
    Some(Finder::new(
        format!("0 {expression}").parse::<cron::Schedule>().ok()?,
        &starts.chrono_new_york,
        |schedule, start| schedule.after(start).next(),
        |next| next.timestamp(),
    ))
}

pub fn croner_on_chrono<'a>(expression: &str, starts: &'a Starts) -> Option<Finder<'a>> {
    Some(Finder::new(
        expression.parse::<croner::Cron>().ok()?,
        &starts.chrono_new_york,
        |cron, start| cron.find_next_occurrence(start, false).ok(),
        |next| next.timestamp(),
    ))
}

pub fn croner_on_jiff<'a>(expression: &str, starts: &'a Starts) -> Option<Finder<'a>> {
    Some(Finder::new(
        expression.parse::<croner::Cron>().ok()?,
        &starts.jiff_new_york,
        |cron, start| cron.find_next_occurrence(start, false).ok(),
        |next| next.timestamp().as_second(),
    ))
}

/// Only its parser is timed, so its starts may go through text to its older jiff.
pub fn cronexpr<'a>(expression: &str, starts: &'a Starts) -> Option<Finder<'a>> {
    Some(Finder::new(
        parse_cronexpr(expression)?,
        &starts.timestamps,
        |crontab, start| crontab.find_next(start.to_string().as_str()).ok(),
        |next| next.timestamp().as_second(),
    ))
}

/// In UTC, which spares it looking up a zone.
#[inline]
pub fn parse_cronexpr(expression: &str) -> Option<Crontab> {
    let mut options = ParseOptions::default();
    options.fallback_timezone_option = FallbackTimezoneOption::UTC;
    cronexpr::parse_crontab_with(expression, options).ok()
}

/// Parses `text` and drops the result, over and over. `None` if the text is refused.
pub fn parsing<'a, T>(
    text: &'a str,
    parse: impl Fn(&str) -> Option<T> + 'a,
) -> Option<Box<Batch<'a>>> {
    parse(text)?;
    Some(Box::new(move |calls| {
        for _ in calls {
            black_box(&parse(black_box(text)));
        }
    }))
}
