//! The deadlines of occurrences that have no run: those that were skipped, and those that wait in the cursor.

use jiff::Timestamp;
use tocsin_schedule::{Budget, Cursor, HolidayCursor, Holidays, Occurrence, Schedule};

use crate::deadline::{Missed, SkipDeadline, Told};
use crate::machine::INSTANT;
use crate::{Machine, OpenDeadline, Run, SkipReason, earlier};

/// Occurrences that are skipped together, with their deadlines still ahead, get at most this many.
const MOST_OF_A_SKIP: u64 = 100;

/// What keeping a deadline costs, in steps.
const STEPS_A_DEADLINE: u64 = 20;

/// The occurrences from a job's position on, without those that its calendar drops.
pub(in crate::machine) struct Walk {
    schedule: Schedule,
    rest: Rest,
}

enum Rest {
    Plain(Option<Occurrence>, Cursor),
    OnCalendar(HolidayCursor, Holidays),
}

/// Neighbouring occurrences, with the times of the last.
#[derive(Clone, Copy)]
struct Stretch {
    count: u64,
    nominal: Timestamp,
    /// After any holiday move.
    start: Timestamp,
}

impl Walk {
    /// Moves past up to `limit` occurrences that start by `until`.
    fn pass(&mut self, until: Timestamp, limit: u64) -> Option<Stretch> {
        let schedule = &self.schedule;
        match &mut self.rest {
            Rest::Plain(next, cursor) => {
                let first = next.filter(|it| limit > 0 && it.start <= until)?;
                let more = schedule.skip(cursor, until, limit - 1);
                let (count, last) = more.map_or((1, first), |it| (1 + it.count, it.last));
                *next = schedule.advance(cursor);
                Some(Stretch {
                    count,
                    nominal: last.start,
                    start: last.start,
                })
            }
            Rest::OnCalendar(cursor, holidays) => {
                let (mut count, mut last) = (0, None);
                while let Some(alike) =
                    cursor.advance_alike(schedule, holidays, until, limit - count)
                {
                    if !alike.last.is_dropped {
                        (count, last) = (count + alike.count, Some(alike.last));
                    }
                }
                last.map(|last| Stretch {
                    count,
                    nominal: last.nominal.start,
                    start: last.due.start,
                })
            }
        }
    }

    /// When the next one starts.
    fn peek(&self) -> Option<Timestamp> {
        match &self.rest {
            Rest::Plain(next, _) => next.map(|it| it.start),
            Rest::OnCalendar(cursor, holidays) => {
                let next = cursor.clone().advance_to_kept(&self.schedule, holidays);
                next.map(|it| it.due.start)
            }
        }
    }
}

impl Machine {
    /// Only an occurrence with a file is work for a job that polls, and that has a run.
    fn walk(&self) -> Option<Walk> {
        (self.job.deadline.as_ref()).filter(|_| self.job.gate().is_none())?;
        let position = self.state.cursor.position()?;
        let rest = match &position.holiday {
            Some(it) => Rest::OnCalendar(
                it.cursor.clone(),
                self.job.holiday_rules().unwrap_or_default(),
            ),
            None => Rest::Plain(Some(position.next), position.cursor.clone()),
        };
        let schedule = self.job.schedule.clone()?;
        Some(Walk { schedule, rest })
    }

    /// Moves `walk` past up to `limit` occurrences that start by `end` and whose deadlines have passed.
    ///
    /// A stretch is judged by its last deadline, so none crosses the edge of a maintenance.
    fn pass_overdue(&self, walk: &mut Walk, end: Timestamp, mut limit: u64) -> Vec<Stretch> {
        let Some((deadline, first)) = self.job.deadline.as_ref().zip(walk.peek()) else {
            return Vec::new();
        };
        let (from, now) = (deadline.of(first), self.moment.now);
        let held = (self.coverage().into_iter()).flat_map(|it| it.between(from, now));
        let edges = held.flat_map(|it| [it.start, it.end].map(|at| earlier(at, INSTANT).min(now)));
        let stretches = edges.chain([now]).filter_map(|edge| {
            let stretch = walk.pass(deadline.passed_for(edge).min(end), limit)?;
            limit -= stretch.count;
            Some(stretch)
        });
        stretches.collect()
    }

    /// The occurrences that are about to be skipped, if they keep their deadlines.
    pub(in crate::machine) fn walk_before_skip(&self, reason: SkipReason) -> Option<Walk> {
        // After a restore, nobody knows whether they succeeded.
        if reason.is_on_purpose() || reason == SkipReason::Restored {
            return None;
        }
        self.walk()
    }

    /// Opens the deadlines of the first `count` of `walk`, which have just joined the newest skip.
    pub(in crate::machine) fn open_skipped_deadlines(
        &mut self,
        walk: Option<Walk>,
        mut count: u64,
    ) -> Option<()> {
        let mut walk = walk?;
        let run = self.state.cursor.open_skip_number()?;
        let first = SkipDeadline {
            run,
            at: self.deadline_of(walk.peek()?)?,
            is_missed: false,
        };
        let known = self.state.deadlines.skip.filter(|it| it.run == run);
        let mut skip = known.unwrap_or(first);
        if let Some(told) = self.state.deadlines.told
            && let Some(stretch) = walk.pass(told.until, count)
        {
            count -= stretch.count;
            skip.is_missed |= !self.maintenance_at(self.deadline_of(stretch.start)?);
        }
        self.state.deadlines.skip = Some(skip);
        let record = self.runs.edit_any(run)?;
        (record.deadline_at, record.missed_deadline) = (Some(skip.at), skip.is_missed);

        let overdue = self.pass_overdue(&mut walk, Timestamp::MAX, count);
        count -= overdue.iter().map(|it| it.count).sum::<u64>();
        let each = count.div_ceil(MOST_OF_A_SKIP);
        let ahead = std::iter::from_fn(|| {
            let stretch = walk.pass(Timestamp::MAX, each.min(count))?;
            count -= stretch.count;
            Some(stretch)
        });
        for stretch in overdue.into_iter().chain(ahead) {
            Budget::charge(STEPS_A_DEADLINE);
            let at = self.deadline_of(stretch.start)?;
            self.state.deadlines.open.push(OpenDeadline {
                at,
                run,
                scheduled_at: stretch.nominal,
                is_occurrence: stretch.count == 1,
                count: stretch.count,
            });
        }
        Some(())
    }

    /// Gives a skip's record, which is made afresh, what it said of deadlines.
    pub(in crate::machine) fn restore_deadline(&self, record: &mut Run) {
        if let Some(skip) = (self.state.deadlines.skip).filter(|it| it.run == record.id.number) {
            (record.deadline_at, record.missed_deadline) = (Some(skip.at), skip.is_missed);
        }
    }

    /// Goes back to what a skip's record said before the clock jumped. A miss that was told since stays.
    pub(in crate::machine) fn take_back_skip_deadline(&mut self, before: Option<SkipDeadline>) {
        let reached = self.state.cursor.handled_until();
        self.state.deadlines.skip = before.map(|it| SkipDeadline {
            is_missed: it.is_missed || it.at <= reached,
            ..it
        });
    }

    /// Drops the deadlines of the skips that a clock which was ahead has made.
    pub(in crate::machine) fn withdraw_deadlines(&mut self) {
        let (now, skip) = (self.moment.now, self.state.cursor.open_skip_number());
        self.state.deadlines.told.take_if(|it| it.until > now);
        self.state.deadlines.open.retain(|it| {
            !self.withdrawn.contains(&it.run) && (Some(it.run) != skip || it.scheduled_at <= now)
        });
    }

    pub(super) fn was_missed_in_cursor(&self, start: Timestamp) -> bool {
        (self.state.deadlines.told).is_some_and(|told| start <= told.until)
    }

    /// Forgets what no skip or run that is still to be made could need.
    pub(super) fn forget_past_cursor(&mut self) {
        let next = self.state.cursor.position().map(|it| it.moved().start);
        let (now, skip) = (self.moment.now, self.state.cursor.open_skip_number());
        let deadlines = &mut self.state.deadlines;
        (deadlines.told).take_if(|it| it.until > now || next.is_none_or(|next| next > it.until));
        deadlines.skip.take_if(|it| Some(it.run) != skip);
    }

    /// What starts later than this will not be caught up.
    fn end_of_backlog(&self) -> Timestamp {
        let ends = self.next_gap().map(|gap| gap.after).into_iter();
        ends.chain(self.job.until).fold(Timestamp::MAX, Ord::min)
    }

    /// The first deadline to come of the occurrences that wait to be caught up.
    pub(super) fn next_deadline_in_cursor(&self) -> Option<Timestamp> {
        let waits = self.state.is_catching_up()
            && self.job.gate().is_none()
            && self.state.next_run(&self.job).is_some();
        let first = self
            .state
            .next_occurrence(&self.job)
            .filter(|_| waits)?
            .start;
        let untold = match self.state.deadlines.told {
            Some(told) if first <= told.until => told.next?,
            _ => first,
        };
        self.deadline_of(untold)
            .filter(|_| untold <= self.end_of_backlog())
    }

    /// The latest of those whose deadline has now passed outside maintenance, and how many they are.
    pub(super) fn miss_in_cursor(&mut self) -> Option<(Missed, u64)> {
        let (now, end) = (self.moment.now, self.end_of_backlog());
        self.next_deadline_in_cursor().filter(|&at| at <= now)?;
        let mut walk = self.walk()?;
        if let Some(told) = self.state.deadlines.told {
            walk.pass(told.until, u64::MAX);
        }
        let mut passed = self.pass_overdue(&mut walk, end, u64::MAX);
        // Around a clock change, that leaves some out.
        while (walk.peek()).is_some_and(|it| it <= end && self.deadline_of(it) <= Some(now)) {
            passed.extend(walk.pass(end, 1));
        }
        let told = self.state.deadlines.told.map(|it| it.until);
        let (until, next) = (passed.last().map(|it| it.start).or(told)?, walk.peek());
        self.state.deadlines.told = Some(Told { until, next });
        passed.retain(|it| (self.deadline_of(it.start)).is_some_and(|at| !self.maintenance_at(at)));
        let last = passed.last()?;
        let missed = Missed {
            at: self.deadline_of(last.start)?,
            run: None,
            scheduled_at: last.nominal,
            is_own_work: false,
        };
        Some((missed, passed.iter().map(|it| it.count).sum()))
    }
}
