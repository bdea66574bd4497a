//! Where a job stands in its schedule.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Budget, Cursor, HolidayCursor, Occurrence, Placed, Schedule};

use crate::{Job, JobState};

impl JobState {
    /// The occurrence that [`next_run`](Self::next_run) is for: after any holiday move, and before jitter.
    pub fn next_occurrence(&self, job: &Job) -> Option<Occurrence> {
        self.next_run(job)?;
        let position = self.cursor.position()?;
        let Some(holiday) = position.holiday.as_ref().filter(|it| it.next.is_dropped) else {
            return Some(position.moved());
        };
        let (mut cursor, holidays) = (holiday.cursor.clone(), job.holiday_rules());
        let kept = cursor.advance_to_kept(job.schedule.as_ref()?, &holidays.unwrap_or_default());
        kept.map(|kept| kept.due)
    }
}

/// The next occurrence, and a cursor that stands just past it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) next: Occurrence,
    /// `next.start` with its jitter, or the moment at which an open window was found.
    pub(crate) due_at: Timestamp,
    /// The zone's offset at `next.start`, in seconds, which shows when its rules have changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<i32>,
    pub(crate) cursor: Cursor,
    /// Under a holiday calendar, this takes the place of `cursor`.
    #[serde(rename = "detour", default, skip_serializing_if = "Option::is_none")]
    pub(crate) holiday: Option<Box<HolidayPosition>>,
    /// How far a backlog has been counted, so that each of its runs does not count it afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) counted: Option<Box<Counted>>,
}

/// Some occurrences that follow a position's next one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counted {
    /// At least one.
    pub(crate) count: u64,
    pub(crate) last: Occurrence,
    /// It stands just past `last`.
    pub(crate) cursor: Cursor,
}

/// A position under a holiday calendar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HolidayPosition {
    /// What falls due next, which may be dropped.
    pub(crate) next: Placed,
    /// When the first that is not dropped falls due, with its jitter.
    pub(crate) next_run: Option<Timestamp>,
    /// It stands just before `next`.
    pub(crate) cursor: HolidayCursor,
}

impl Position {
    /// The next occurrence, after any holiday move.
    pub(crate) fn moved(&self) -> Occurrence {
        self.holiday
            .as_ref()
            .map_or(self.next, |holiday| holiday.next.due)
    }

    /// Counts the occurrences after the next one that start by `until`.
    pub(crate) fn count_until(&self, schedule: &Schedule, until: Timestamp) -> Option<Counted> {
        self.count_within(schedule, until, Budget::unlimited())
    }

    /// Does [`count_until`](Self::count_until) for as long as `budget` lasts.
    pub(crate) fn count_within(
        &self,
        schedule: &Schedule,
        until: Timestamp,
        budget: Budget,
    ) -> Option<Counted> {
        let known = self.counted.as_deref().filter(|it| it.last.start <= until);
        let mut cursor = known.map_or(&self.cursor, |known| &known.cursor).clone();
        match schedule.skip_within(&mut cursor, until, u64::MAX, budget) {
            None => known.cloned(),
            Some(more) => Some(Counted {
                count: known.map_or(0, |known| known.count) + more.count,
                last: more.last,
                cursor,
            }),
        }
    }

    /// The next occurrence and all that follow.
    pub(crate) fn holiday_cursor(&self) -> HolidayCursor {
        match &self.holiday {
            Some(holiday) => holiday.cursor.clone(),
            None => HolidayCursor::resuming(self.next, self.cursor.clone()),
        }
    }
}
