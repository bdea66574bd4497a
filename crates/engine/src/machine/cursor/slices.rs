//! Skipping a long backlog over several passes.
//!
//! A slice holds only occurrences that enough newer ones are known to follow, so that a whole tick
//! would skip them too. Neighbouring skips join, and so the records come out the same.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::Budget;

use super::{Jumping, OpenSkip};
use crate::machine::{INSTANT, Machine, ON_TIME};
use crate::{Notice, SkipReason, earlier, later};

/// A schedule has at most a thousand occurrences in this time, so they need no slices.
const SHORT: Duration = Duration::from_secs(1);

/// Jitter may hold back the newest, and two more are needed to show that the job is late.
const SPARE: u64 = 3;

/// What storing a record costs, in steps.
const STEPS_A_RECORD: u64 = 40;

impl Machine {
    /// When the next occurrence fell due, if it has.
    pub fn due_since(&self) -> Option<Timestamp> {
        let due_at = self.state.upcoming(&self.job)?.due_at;
        (due_at <= self.moment.now && self.state.absence().is_none()).then_some(due_at)
    }

    /// Whether the next occurrence has been missed.
    pub fn is_overdue(&self) -> bool {
        (self.due_since()).is_some_and(|at| later(at, ON_TIME) <= self.moment.now)
    }

    /// How many slices of its present backlog it has had, so that jobs can take turns.
    pub fn slices_taken(&self) -> u64 {
        self.state.cursor.slices
    }

    /// If more is due than can be counted in `steps`, skips the oldest of it, and leaves the rest
    /// for later passes. Returns whether the job is behind in that way.
    pub fn skip_slice(&mut self, steps: u64) -> bool {
        self.follow_time();
        match self.due_since() {
            Some(_) if self.is_behind || steps == 0 => self.is_behind = true,
            Some(at) if later(at, SHORT) <= self.moment.now && self.skip_oldest(steps) => {
                self.state.cursor.slices += 1;
                self.is_behind = true;
            }
            _ => (self.state.cursor.slices, self.is_behind) = (0, false),
        }
        self.is_behind
    }

    /// Does [`skip_slice`](Self::skip_slice) before a change that accounts for the past. That includes
    /// an absence, whose occurrences a tick leaves alone.
    pub fn skip_slice_for_change(&mut self, steps: u64) -> bool {
        if self.state.absence().is_none() {
            return self.skip_slice(steps);
        }
        self.follow_time();
        match self.absent_until() {
            _ if steps == 0 => true,
            Some(until) => self.skip_absent(until, steps),
            // What was due before the absence may yet run, so nothing can be skipped.
            None => self.count_ahead(steps),
        }
    }

    /// Adds to the position's count of what has been missed. Returns whether more is left to count.
    fn count_ahead(&mut self, steps: u64) -> bool {
        let missed = earlier(self.moment.now, ON_TIME);
        let until = self.job.until.map_or(missed, |until| until.min(missed));
        self.holiday_position().is_none() && self.surplus(until, 0, Budget::of(steps)).is_some()
    }

    /// Returns `false`, and skips nothing, if the absence can be counted in `steps`.
    fn skip_absent(&mut self, until: Timestamp, steps: u64) -> bool {
        let surplus = self.surplus(until, SPARE, Budget::of(steps));
        self.skip_surplus(surplus, SkipReason::Absent)
    }

    /// Returns `false` if all that is left to do can be counted in `steps`.
    fn skip_oldest(&mut self, steps: u64) -> bool {
        if let Some(until) = self.absent_until() {
            if self.skip_absent(until, steps) {
                return true;
            }
            self.skip_holidays();
            self.pass_gaps();
        }
        let (now, budget) = (self.moment.now, Budget::of(steps));
        let (reason, kept) = self.fate_of_oldest();
        // What lies in a gap, or beyond it, has other reasons.
        let gap = self.next_gap().map(|gap| gap.after);
        if gap.is_some() && reason == SkipReason::Overlap {
            return false;
        }
        let owed = self.owed_from().map(|at| earlier(at, INSTANT));
        let ends = gap.into_iter().chain(self.job.until).chain(owed);
        let end = ends.fold(now, Ord::min);
        let position = self.state.cursor.position();
        let counted_until = position.and_then(|it| Some(it.counted.as_ref()?.last.start));
        let surplus = match kept {
            None => self.surplus(end, SPARE, budget),
            Some((window, limit)) => Some(earlier(now, window).min(end))
                .filter(|&too_old| counted_until <= Some(too_old))
                .and_then(|too_old| self.surplus(too_old, SPARE, budget))
                .or_else(|| self.surplus(end, limit.saturating_add(SPARE), budget)),
        };
        self.skip_surplus(surplus, reason)
    }

    /// Makes a slice of a [`surplus`](Self::surplus), and says whether there was one.
    fn skip_surplus(&mut self, surplus: Option<u64>, reason: SkipReason) -> bool {
        let Some(surplus) = surplus else {
            return false;
        };
        if surplus > 0 {
            self.skip(surplus, reason);
            self.state.cursor.is_jump_open = matches!(self.jumping, Jumping::Begun);
            self.withhold_notice();
        }
        true
    }

    /// Keeps back word of a skip that the next slice adds to, so that it is told once and in full.
    fn withhold_notice(&mut self) {
        let is_skip = |notice: &mut Notice| matches!(notice, Notice::Skipped { .. });
        if let Some(Notice::Skipped {
            id,
            first,
            skip,
            continued,
        }) = self.notices.pop_if(is_skip)
        {
            let number = id.number;
            self.state.cursor.untold = Some((
                OpenSkip {
                    number,
                    first,
                    skip,
                },
                continued,
            ));
        }
    }

    /// Tells of what has been `added` to a record, with whatever has been kept back.
    pub(in crate::machine) fn tell_of_skip(&mut self, mut added: OpenSkip, mut continued: bool) {
        match self.state.cursor.untold.take() {
            Some((untold, did_continue)) if untold.number == added.number => {
                added.skip.count += untold.skip.count;
                (added.first, continued) = (untold.first, did_continue);
            }
            Some((untold, did_continue)) => self.tell_of_skip(untold, did_continue),
            None => {}
        }
        self.notices.push(Notice::Skipped {
            id: self.run_id(added.number),
            first: added.first,
            skip: added.skip,
            continued,
        });
    }

    /// How many of the oldest occurrences are known to have `kept` more after them by `until`.
    /// `None` if the count came to its end within `budget`.
    fn surplus(&mut self, until: Timestamp, kept: u64, budget: Budget) -> Option<u64> {
        if self.holiday_position().is_some() {
            return self.surplus_on_calendar(until, kept, budget);
        }
        let schedule = self.job.schedule.as_ref()?;
        let position = self.state.cursor.position.as_mut()?;
        let counted = position.count_within(schedule, until, budget)?;
        let is_cut_short = budget.is_spent()
            && (schedule.advance(&mut counted.cursor.clone())).is_some_and(|it| it.start <= until);
        is_cut_short.then(|| {
            let surplus = (counted.count + 1).saturating_sub(kept);
            // The next slice counts on from here.
            position.counted = Some(Box::new(counted));
            surplus
        })
    }

    /// Moved occurrences come out of their nominal order, and such a record cannot be made in two
    /// parts. So this ends a slice only where a record ends, or where all that is to come is later.
    fn surplus_on_calendar(&self, until: Timestamp, kept: u64, budget: Budget) -> Option<u64> {
        let (schedule, holidays) = (self.job.schedule.as_ref()?, self.holidays());
        let mut cursor = self.holiday_position()?.cursor.clone();
        let (mut count, mut latest, mut was_dropped) = (0, None, false);
        let (mut surplus, mut ends) = (0, VecDeque::new());
        while surplus == 0 || !budget.is_spent() {
            let alike = cursor.advance_alike(schedule, &holidays, until, u64::MAX)?;
            let is_dropped = alike.first.is_dropped;
            if std::mem::replace(&mut was_dropped, is_dropped) != is_dropped {
                Budget::charge(STEPS_A_RECORD);
            }
            count += if is_dropped { 0 } else { alike.count };
            latest = latest.max(Some(alike.last.nominal.start));
            if is_dropped || latest < cursor.earliest() {
                ends.push_back(count);
            }
            while let Some(&end) = ends.front().filter(|&&end| count - end >= kept) {
                surplus = end;
                ends.pop_front();
            }
        }
        Some(surplus)
    }
}
