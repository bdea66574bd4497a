//! From a rule to the patterns that it comes to, where it is that plain.

use std::time::Duration;

use jiff::Timestamp;

use super::Reason;
use super::caveats::Caveat;
use super::pattern::{DaySet, Pattern, times_of};
use crate::calendar::{Calendar, Times, Years};
use crate::model::Rule;
use crate::schedule::Single;
use crate::windows::model::Node;

mod recurrence;
mod windows;

/// Bounds the memory that the times of all parts take together.
const MAX_TIMES: usize = 2_000_000;

/// The length of a grid of elapsed time whose first point is one step after its start.
pub(super) fn elapsed(single: &Single) -> Option<Duration> {
    match &single.rule {
        Rule::Interval(interval) => Some(interval.length()),
        Rule::Windows(windows) => match windows.root() {
            Node::EndOf(of) => match **of {
                Node::Interval(millis @ 2..) => Some(Duration::from_millis(millis.unsigned_abs())),
                _ => None,
            },
            _ => None,
        },
        _ => None,
    }
}

/// Patterns with the rule's occurrences after `now`.
pub(super) fn patterns(
    single: &Single,
    now: Timestamp,
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<Pattern>, Reason> {
    match &single.rule {
        Rule::Calendars(calendars) => {
            let mut total = 0;
            let read = |calendar| {
                let pattern = of_calendar(calendar);
                total += pattern.times.len();
                (total <= MAX_TIMES).then_some(pattern)
            };
            let patterns: Option<_> = calendars.iter().map(read).collect();
            patterns.ok_or_else(|| format!("its parts hold more than {MAX_TIMES} times of day"))
        }
        Rule::Recurrence(set) => recurrence::patterns(set, single.zone.to_datetime(now), caveats),
        Rule::Interval(_) => Err("it counts elapsed time".into()),
        Rule::Windows(tree) => {
            windows::patterns(tree.root(), single.zone.to_datetime(now).date(), caveats)
        }
    }
}

fn of_calendar(calendar: &Calendar) -> Pattern {
    let mut times: Vec<u32> = match &calendar.times {
        Times::Clock(clock) => times_of(*clock),
        Times::Ranges(ranges) => ranges
            .iter()
            .flat_map(|range| (range.start..=range.last()).step_by(range.step as usize))
            .collect(),
    };
    times.dedup();
    Pattern {
        years: match &calendar.dates.years {
            Years::Any { .. } => None,
            Years::Listed(years) => Some(years.to_vec()),
        },
        days: DaySet::of(&calendar.dates),
        times,
    }
}
