//! Small pieces of English.

use std::time::Duration;

pub(crate) const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];
pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// `a, b and c`.
pub(crate) fn list(items: impl IntoIterator<Item = String>, conjunction: &str) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() {
        last
    } else {
        format!("{} {conjunction} {last}", items.join(", "))
    }
}

/// The first and last of each run of consecutive values.
pub(crate) fn runs(values: impl IntoIterator<Item = u32>) -> Vec<(u32, u32)> {
    let mut runs: Vec<(u32, u32)> = Vec::new();
    for value in values {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == value => *last = value,
            _ => runs.push((value, value)),
        }
    }
    runs
}

/// Names each value, but three or more in a row as their ends, with `to` between them.
pub(crate) fn items(
    values: impl IntoIterator<Item = u32>,
    to: &str,
    name: impl Fn(u32) -> String,
) -> Vec<String> {
    let item = |(first, last): (u32, u32)| match last - first {
        0 | 1 => (first..=last).map(&name).collect(),
        _ => vec![format!("{}{to}{}", name(first), name(last))],
    };
    runs(values).into_iter().flat_map(item).collect()
}

/// [`items`] for a sentence: `Monday to Friday`.
pub(crate) fn spans(
    values: impl IntoIterator<Item = u32>,
    name: impl Fn(u32) -> String,
) -> Vec<String> {
    items(values, " to ", name)
}

/// The distance between neighbours, if there are several and it is always the same.
pub(super) fn common_step(values: &[u32]) -> Option<u32> {
    let step = values.get(1)? - values[0];
    values
        .windows(2)
        .all(|pair| pair[1] - pair[0] == step)
        .then_some(step)
}

/// `1st`, `22nd`.
pub(crate) fn ordinal(number: u32) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// `09:30`, or `09:30:15` where the seconds matter.
pub(crate) fn time_of_day(seconds: u32) -> String {
    let minutes = format!("{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
    match seconds % 60 {
        0 => minutes,
        second => format!("{minutes}:{second:02}"),
    }
}

/// `every hour`, `every 2 minutes and 30 seconds`.
pub(crate) fn every(length: Duration) -> String {
    const SECOND: u128 = 1_000_000_000;
    const UNITS: [(&str, u128); 7] = [
        ("day", 86_400 * SECOND),
        ("hour", 3600 * SECOND),
        ("minute", 60 * SECOND),
        ("second", SECOND),
        ("millisecond", 1_000_000),
        ("microsecond", 1000),
        ("nanosecond", 1),
    ];
    let mut rest = length.as_nanos();
    let mut parts = Vec::new();
    for (unit, size) in UNITS {
        match rest / size {
            0 => {}
            1 if length.as_nanos() == size => parts.push(unit.into()),
            1 => parts.push(format!("1 {unit}")),
            count => parts.push(format!("{count} {unit}s")),
        }
        rest %= size;
    }
    format!("every {}", list(parts, "and"))
}
