//! Times of day in English.

use std::time::Duration;

use super::words::{common_step, every, list, ordinal, runs, spans, time_of_day};
use crate::calendar::{Clock, DAY, TimeRange, Times, members};

/// More times than this are described by their pattern.
const MOST_LISTED: usize = 6;

pub(super) struct Phrase {
    pub(super) text: String,
    /// Whether it sounds like a one-off without "every day", as "at 09:00" does.
    pub(super) needs_a_day: bool,
}

pub(super) fn describe(times: &Times) -> Phrase {
    match times {
        Times::Ranges(all) => ranges(all),
        Times::Clock(clock) => match as_ranges(clock) {
            Some(all) => ranges(&all),
            None => Phrase {
                text: by_field(clock),
                needs_a_day: false,
            },
        },
    }
}

fn ranges(all: &[TimeRange]) -> Phrase {
    let (points, ranges): (Vec<TimeRange>, Vec<_>) =
        all.iter().partition(|range| range.start == range.last());
    let mut parts = Vec::new();
    if !points.is_empty() {
        parts.push(format!(
            "at {}",
            list(points.iter().map(|point| time_of_day(point.start)), "and")
        ));
    }
    for alike in ranges.chunk_by(|a, b| a.step == b.step) {
        let pace = every(Duration::from_secs(alike[0].step.into()));
        parts.push(match alike {
            [only] if only.start == 0 && only.last() + only.step == DAY => pace,
            _ => {
                let bounds = |range: &TimeRange| {
                    format!(
                        "from {} to {}",
                        time_of_day(range.start),
                        time_of_day(range.last())
                    )
                };
                format!("{pace} {}", list(alike.iter().map(bounds), "and"))
            }
        });
    }
    Phrase {
        text: list(parts, "and"),
        needs_a_day: ranges.is_empty(),
    }
}

/// The same times as a few points or evenly paced ranges, if that reads better.
fn as_ranges(clock: &Clock) -> Option<Vec<TimeRange>> {
    let in_hour: Vec<_> = members(clock.minutes)
        .flat_map(|minute| members(clock.seconds).map(move |second| minute * 60 + second))
        .collect();
    let hours: Vec<_> = members(clock.hours).collect();
    let (first, last) = (*in_hour.first()?, *in_hour.last()?);
    let range = |(from, to): (u32, u32), step| TimeRange {
        start: from * 3600 + first,
        step,
        stop: to * 3600 + last,
    };
    let hour_runs = runs(hours.iter().copied());
    let count = hours.len() * in_hour.len();
    let pace = common_step(&in_hour);
    if clock.hours == Clock::ALL_HOURS && first != 0 {
        None
    } else if count <= 3
        || (count <= MOST_LISTED && pace.is_none() && common_step(&hours).is_none())
    {
        Some(
            hours
                .iter()
                .flat_map(|hour| {
                    in_hour
                        .iter()
                        .map(move |time| TimeRange::point(hour * 3600 + time))
                })
                .collect(),
        )
    } else if let (Some(step), [_]) = (common_step(&hours), in_hour.as_slice()) {
        Some(vec![range((hours[0], *hours.last()?), step * 3600)])
    } else {
        let step = if in_hour.len() == 1 { 3600 } else { pace? };
        let stays_even = last + step == first + 3600 || hours.len() == hour_runs.len();
        (stays_even && hour_runs.len() <= 3)
            .then(|| hour_runs.into_iter().map(|run| range(run, step)).collect())
    }
}

fn by_field(clock: &Clock) -> String {
    let minutes = field(clock.minutes, "minute", 60);
    let mut parts = Vec::new();
    if clock.seconds != 1 {
        parts.push(field(clock.seconds, "second", 60));
    }
    let cycles = minutes.starts_with("every");
    parts.push(minutes);
    if !cycles || clock.hours != Clock::ALL_HOURS {
        parts.push(field(clock.hours.into(), "hour", 24));
    }
    let text = parts.join(" of ");
    if text.starts_with("every") {
        text
    } else {
        format!("at {text}")
    }
}

/// `every minute`, `every 5th minute`, `minutes 1 to 5 and 30`.
fn field(set: u64, unit: &str, size: u32) -> String {
    let values: Vec<_> = members(set).collect();
    match (common_step(&values), values.as_slice()) {
        (_, [only]) => format!("{unit} {only}"),
        _ if values.len() == size as usize => format!("every {unit}"),
        (Some(step @ 2..), [0, .., last]) if values.len() > MOST_LISTED && last + step == size => {
            format!("every {} {unit}", ordinal(step))
        }
        _ => format!(
            "{unit}s {}",
            list(
                spans(values.iter().copied(), |value| value.to_string()),
                "and"
            )
        ),
    }
}
