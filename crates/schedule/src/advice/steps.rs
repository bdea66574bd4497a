//! Steps that do not divide their field, and so leave one odd gap each time round.

use std::ops::Range;

use crate::Warning;
use crate::calendar::{Clock, members};

/// What a field counts.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Second,
    Minute,
    Hour,
    Day,
    Month,
    Weekday,
}

pub(crate) fn uneven_step(span: Range<usize>, unit: Unit, step: u32) -> Warning {
    let (units, cycle, size, suffix) = match unit {
        Unit::Second => ("seconds", "minute", Some(60), Some('s')),
        Unit::Minute => ("minutes", "hour", Some(60), Some('m')),
        Unit::Hour => ("hours", "day", Some(24), Some('h')),
        Unit::Day => ("days", "month", None, Some('d')),
        Unit::Month => ("months", "year", Some(12), None),
        Unit::Weekday => ("days", "week", Some(7_u32), Some('d')),
    };
    let effect = match size {
        Some(size) if step > size => format!("it matches once each {cycle}"),
        Some(size) => format!("one gap in each {cycle} is {} instead", size % step),
        None => format!("the gap at the end of a {cycle} can differ"),
    };
    let message = format!("a step of {step} {units} starts again each {cycle}, so {effect}");
    let divisor =
        size.and_then(|size| (2..step.min(size)).rfind(|each| size.is_multiple_of(*each)));
    let fixes = [
        suffix.map(|suffix| format!("write `every {step}{suffix}`")),
        divisor.map(|divisor| format!("use a step that divides the {cycle}, such as {divisor}")),
    ];
    let fixes: Vec<_> = fixes.into_iter().flatten().collect();
    Warning::new(span, message).with_help(format!("for even gaps, {}", fixes.join(", or ")))
}

/// The uneven steps of a clock whose text spells them as `/7`.
pub(super) fn in_clock(text: &str, clock: &Clock) -> Vec<Warning> {
    let fields = [
        (clock.hours.into(), 24_u32, Unit::Hour),
        (clock.minutes, 60, Unit::Minute),
        (clock.seconds, 60, Unit::Second),
    ];
    let uneven = |(set, size, unit): (u64, u32, Unit)| {
        let mut values = members(set);
        let first = values.next()?;
        let step = values.next()? - first;
        let goes_round = first < step && members(set).eq((first..size).step_by(step as usize));
        let written = format!("/{step}");
        let start = text.rfind(&written)?;
        (goes_round && !size.is_multiple_of(step))
            .then(|| uneven_step(start..start + written.len(), unit, step))
    };
    fields.into_iter().filter_map(uneven).collect()
}
