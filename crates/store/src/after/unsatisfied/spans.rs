//! Stretches of unsatisfied occurrences that have had no run.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{Fate, SkipReason, Timetable, Window, earlier, later};

use super::INSTANT;
use crate::Result;
use crate::driver::Row;

/// Neighbouring occurrences that stand alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    /// In whole milliseconds.
    pub(super) due: Window,
    pub(super) fate: Fate,
    pub(super) reason: Option<SkipReason>,
}

impl Span {
    pub(super) const COLUMNS: &str = "first_at, last_at, fate, reason";

    /// Whether it was skipped under an earlier schedule. A skipped span begins with an occurrence.
    pub(super) fn is_of_another_schedule(&self, timetable: &Timetable) -> bool {
        let first = self.due.first;
        self.fate == Fate::Skipped
            && timetable.due_of(first) == Some(first)
            && timetable.first(widened(Window::at(first))).is_none()
    }

    pub(super) fn read(row: Row<'_>) -> Result<Self> {
        Ok(Self {
            due: widened(Window::new(row.time(0)?, row.time(1)?)),
            fate: row.word(2)?,
            reason: row.optional(3, Row::word)?,
        })
    }
}

/// The start of the millisecond that `at` is in.
pub(super) fn floor(at: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(at.as_millisecond()).unwrap_or(at)
}

/// To whole milliseconds, which is all that is stored.
fn widened(window: Window) -> Window {
    let rest = Duration::from_millis(1) - INSTANT;
    Window::new(floor(window.first), later(floor(window.last), rest))
}

/// Some of one job's spans, by their ends. They do not overlap.
#[derive(Clone, Default)]
pub(super) struct Spans(BTreeMap<Timestamp, Span>);

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        Self(spans.into_iter().map(|it| (it.due.last, it)).collect())
    }
}

impl Spans {
    pub(super) fn has(&self, at: Timestamp) -> bool {
        self.first_in(Window::at(at)).is_some()
    }

    pub(super) fn not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Span> {
        (self.0.values()).filter(|&it| other.0.get(&it.due.last) != Some(it))
    }

    /// Takes a skip, which joins the span that ends at `after` if that has the same reason.
    pub(super) fn add_skip(
        &mut self,
        timetable: &Timetable,
        due: Window,
        after: Option<Timestamp>,
        reason: SkipReason,
    ) {
        // They may have been skipped before, while the clock was ahead.
        self.cut(timetable, due);
        if reason.satisfies() {
            return;
        }
        let (mut due, reason) = (widened(due), Some(reason));
        if let Some(end) = after.map(|at| widened(Window::at(at)).last)
            && let Some(neighbour) = self.0.get(&end)
            && neighbour.reason == reason
            && end < due.first
        {
            due.first = neighbour.due.first;
            self.0.remove(&end);
        }
        let fate = Fate::Skipped;
        self.0.insert(due.last, Span { due, fate, reason });
    }

    /// Takes `window` out of them.
    pub(super) fn cut(&mut self, timetable: &Timetable, window: Window) {
        if window.last < window.first {
            return;
        }
        let window = widened(window);
        while let Some(span) = self.first_in(window) {
            self.0.remove(&span.due.last);
            let rests = [
                Window::new(span.due.first, earlier(window.first, INSTANT)),
                Window::new(later(window.last, INSTANT), span.due.last),
            ];
            // A long backfill must not leave an empty span between each two of its runs.
            for mut due in rests {
                let Some(first) = timetable.first(due) else {
                    continue;
                };
                if span.fate == Fate::Skipped {
                    due.first = floor(first.due.first);
                }
                self.0.insert(due.last, Span { due, ..span });
            }
        }
    }

    fn first_in(&self, window: Window) -> Option<Span> {
        let (_, &span) = self.0.range(window.first..).next()?;
        (span.due.first <= window.last).then_some(span)
    }
}
