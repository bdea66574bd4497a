//! Stepping over many occurrences at once.

use jiff::Timestamp;

use crate::calendar::{Points, tally};
use crate::cursor::just_before;
use crate::model::Rule;
use crate::schedule::Single;
use crate::{Budget, Cursor, Occurrence, Schedule};

/// Counting in bulk costs about as much as this many single steps.
const STEPS_BETWEEN_LEAPS: u64 = 32;

/// After a leap that paid, so will the next, once the occurrence that ended it is passed.
const STEPS_AFTER_A_LONG_LEAP: u64 = 2;

/// The occurrences that [`Schedule::skip`] stepped over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// How many there were: at least one.
    pub count: u64,
    /// The earliest of them.
    pub first: Occurrence,
    /// The latest of them.
    pub last: Occurrence,
}

impl Schedule {
    /// Steps over at most `limit` occurrences that start at or before `until`, and leaves the
    /// cursor just before the first one not stepped over. `None` if there were none.
    ///
    /// The cost grows with the days crossed for calendars and recurrence rules, and not at all for an interval.
    ///
    /// ```
    /// use tocsin_schedule::Schedule;
    ///
    /// let schedule: Schedule = "* * * * * *".parse()?;
    /// let mut cursor = schedule.cursor("2026-01-01T00:00Z".parse()?);
    /// let missed = schedule.skip(&mut cursor, "2027-01-01T00:00Z".parse()?, u64::MAX).unwrap();
    /// assert_eq!(missed.count, 365 * 86_400);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn skip(&self, cursor: &mut Cursor, until: Timestamp, limit: u64) -> Option<Skipped> {
        self.skip_within(cursor, until, limit, Budget::unlimited())
    }

    /// Like [`skip`](Self::skip), but stops early once `budget` is spent and it has stepped over one.
    pub fn skip_within(
        &self,
        cursor: &mut Cursor,
        until: Timestamp,
        limit: u64,
        budget: Budget,
    ) -> Option<Skipped> {
        let mut ends = None;
        let (mut count, mut steps_to_leap) = (0, STEPS_BETWEEN_LEAPS);
        while count < limit && (count == 0 || !budget.is_spent()) {
            let mut ahead = cursor.clone();
            let Some(mut last) = self.advance(&mut ahead).filter(|next| next.start <= until) else {
                break;
            };
            *cursor = ahead;
            let first = ends.map_or(last, |(first, _)| first);
            count += 1;
            steps_to_leap -= 1;
            if steps_to_leap == 0 {
                let leapt;
                (leapt, last) = (self.leap(cursor, until, limit - count, budget))
                    .or_else(|| self.leap_slots(cursor, until, limit - count))
                    .unwrap_or((0, last));
                count += leapt;
                steps_to_leap = match leapt {
                    ..STEPS_BETWEEN_LEAPS => STEPS_BETWEEN_LEAPS,
                    _ => STEPS_AFTER_A_LONG_LEAP,
                };
            }
            ends = Some((first, last));
        }
        ends.map(|(first, last)| Skipped { count, first, last })
    }

    /// Moves past the back-to-back slots that come next, until another member is due.
    fn leap_slots(
        &self,
        cursor: &mut Cursor,
        until: Timestamp,
        limit: u64,
    ) -> Option<(u64, Occurrence)> {
        let ahead = self.windows_ahead(cursor, None).into_iter().enumerate();
        let mut due: Vec<_> = ahead
            .filter_map(|(index, (found, _))| Some((found?.start, index)))
            .collect();
        due.sort_unstable();
        let (&(_, leader), others) = due.split_first()?;
        let until = self
            .singles()
            .filter_map(|single| single.next_point(cursor, None))
            .chain(others.iter().map(|(start, _)| *start))
            .fold(until, |until, start| until.min(just_before(start)));
        let windows = self.windows().nth(leader)?;
        let (count, last) = windows.leap(&mut cursor.windows[leader], until, limit)?;
        cursor.after = cursor.after.max(last.start);
        Some((count, last))
    }

    /// Moves past the points that come next, as far as can be done in bulk, and gives the last.
    ///
    /// Calendars and recurrence sets are counted together, and an interval alone, so a leap ends
    /// where a member of another kind is due.
    fn leap(
        &self,
        cursor: &mut Cursor,
        until: Timestamp,
        limit: u64,
        budget: Budget,
    ) -> Option<(u64, Occurrence)> {
        if !cursor.handovers.is_empty() {
            return None;
        }
        let ahead = self.windows_ahead(&mut cursor.clone(), None);
        let windows_due = ahead.into_iter().filter_map(|(found, _)| found);
        let until = windows_due.fold(until, |until, due| until.min(just_before(due.start)));
        let due = self
            .singles()
            .filter_map(|single| Some((single.next_point(&mut cursor.clone(), None)?, single)));
        let (_, leader) = due.clone().min_by_key(|(start, _)| *start)?;
        let joins = |other: &Single| {
            std::ptr::eq(other, leader)
                || (leader.points().next().is_some() && other.points().next().is_some())
        };
        let until = due
            .filter(|(_, other)| !joins(other))
            .fold(until, |until, (start, _)| until.min(just_before(start)));
        let (count, last) = match leader.rule {
            Rule::Interval(interval) => {
                interval.tally(cursor.clone().anchor(), cursor.after, until, limit)
            }
            _ => {
                let members = self.singles().flat_map(Single::points);
                tally(members, cursor.after, until, limit, budget)
            }
        }?;
        cursor.after = last;
        Some((count, Occurrence::point(last)))
    }
}

impl Single {
    fn points(&self) -> impl Iterator<Item = Points<'_>> + Clone {
        let set = match &self.rule {
            Rule::Recurrence(set) => Some(Points::Recurrence(set, &self.zone)),
            _ => None,
        };
        let calendars = self.calendars().unwrap_or_default().iter();
        calendars
            .map(|it| Points::Calendar(it, &self.zone))
            .chain(set)
    }
}
