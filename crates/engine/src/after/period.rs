//! Which of an upstream's occurrences a run waits for.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::timetable::INSTANT;
use super::{Match, Timetable, Window};
use crate::{FirstRun, Job, JobState, earlier, later};

/// The time that one run of a dependent stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Period {
    /// When the occurrence before fell due, or else when the schedule began.
    pub previous: Timestamp,
    /// When its own falls due, after any holiday move and before jitter.
    pub due: Timestamp,
    /// Whether it also waits for occurrences from before their jobs existed.
    pub is_backfill: bool,
}

impl Period {
    /// That of the occurrence of `job` with this nominal time.
    pub fn of(job: &Job, state: &JobState, nominal: Timestamp, is_backfill: bool) -> Self {
        let own = Timetable::of(job, state).map(Timetable::unbounded);
        let due = (own.as_ref()).and_then(|own| own.due_of(nominal));
        let due = due.unwrap_or(nominal);
        let before = earlier(due, INSTANT);
        let previous = own.and_then(|own| own.latest(before));
        Self {
            previous: previous.unwrap_or_else(|| state.anchor(job).min(before)),
            due,
            is_backfill,
        }
    }

    /// A due time, from `from` on, before which no occurrence of `job` waits for one of `upstream`.
    ///
    /// `from` must be that of an occurrence of `upstream`. It is [`Timestamp::MAX`] if none ever will.
    pub fn first_awaited(
        (job, state): (&Job, &JobState),
        rule: Match,
        upstream: (&Job, &JobState),
        from: Timestamp,
    ) -> Timestamp {
        let earliest = match rule {
            Match::SincePrevious | Match::Latest => Some(from),
            Match::SameDate => midnight(job, job.zone().to_datetime(from).date()),
        };
        let Some((own, earliest)) = Timetable::of(job, state).zip(earliest) else {
            return from;
        };
        let Some(next) = own.first(Window::new(earliest, Timestamp::MAX)) else {
            return Timestamp::MAX;
        };
        let window = Self::of(job, state, next.nominal.first, false).window(job, rule, upstream);
        window.map_or(from, |it| it.first.max(from))
    }

    /// When the occurrences fall due that a run of `job` waits for, among those of `upstream`.
    ///
    /// They are those that [`Timetable::occurrences`] finds there. `None` if it is plain that there are none.
    pub fn window(
        self,
        job: &Job,
        rule: Match,
        (upstream, state): (&Job, &JobState),
    ) -> Option<Window> {
        let timetable = Timetable::of(upstream, state)?;
        let end = state.ended_at(upstream).unwrap_or(Timestamp::MAX);
        let window = match rule {
            Match::SincePrevious => Window::new(later(self.previous, INSTANT), self.due),
            Match::Latest => Window::new(timetable.latest(self.due.min(end))?, self.due),
            Match::SameDate => {
                let date = job.zone().to_datetime(self.due).date();
                let next = date.tomorrow().ok().and_then(|it| midnight(job, it));
                let last = next.map_or(Timestamp::MAX, |at| earlier(at, INSTANT));
                Window::new(midnight(job, date)?, last)
            }
        };
        let created_at = state.created_at();
        let runs_at_once =
            upstream.first_run == FirstRun::Now || upstream.start == Some(created_at);
        let first = match (self.is_backfill, runs_at_once) {
            (true, _) => Timestamp::MIN,
            (false, true) => created_at,
            (false, false) => later(created_at, INSTANT),
        };
        Some(window.within(Window::new(first, end))).filter(|it| it.first <= it.last)
    }
}

fn midnight(job: &Job, date: jiff::civil::Date) -> Option<Timestamp> {
    job.zone().to_timestamp(date.into()).ok()
}
