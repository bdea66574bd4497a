//! Sets of numbers, as lists, ranges and steps.

use crate::calendar::members;
use crate::describe::WEEKDAYS;

pub(super) fn join(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

/// The first, last and step of four or more evenly spaced values that are not consecutive.
pub(super) fn progression(values: &[u32]) -> Option<(u32, u32, u32)> {
    let [first, second, _, .., last] = *values else {
        return None;
    };
    let step = second - first;
    (step > 1 && values.array_windows().all(|[a, b]| b - a == step)).then_some((first, last, step))
}

/// The weekdays of a set whose bit 0 is Sunday, from 1 for Monday to 7 for Sunday.
pub(super) fn monday_first(weekdays: u8) -> impl Iterator<Item = u32> {
    members(weekdays & !1 | (weekdays & 1) << 7)
}

/// The first letters of a weekday's name. Both 0 and 7 are Sunday.
pub(super) fn weekday(number: u32, letters: usize) -> String {
    WEEKDAYS[number as usize % 7]
        .chars()
        .take(letters)
        .collect()
}
