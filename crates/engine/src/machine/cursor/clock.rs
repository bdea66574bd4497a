//! Carrying on after the clock was wrong.

use std::time::Duration;

use jiff::Timestamp;

use crate::gap::{GapKind, Jump, Undo};
use crate::machine::{INSTANT, Machine, ON_TIME};
use crate::{Progress, SkipReason, earlier, later};

/// The longest are kept. One that is forgotten counts as having run, which repeats nothing.
const JUMPS_KEPT: usize = 4;

/// A clock that lands further than this before a jump has not come back: it is wrong the other way.
const NEAR: Duration = Duration::from_hours(24);

/// What this pass has to do with a [`Jump`].
#[derive(Debug, Default)]
pub(in crate::machine) enum Jumping {
    #[default]
    No,
    /// The skip that is being made begins one.
    Beginning(Jump),
    /// It has begun one, which its further skips join.
    Begun,
}

impl Machine {
    /// Says what the time would be if a recent jump of the clock turned out to be a mistake.
    pub fn trust_clock_until(&mut self, trusted: Timestamp) {
        self.trusted_now = trusted;
    }

    /// Undoes what a clock that was ahead has done to the job, but for what really ran.
    pub(in crate::machine) fn follow_clock(&mut self) {
        let now = self.moment.now;
        if let Some(before) = self.state.cursor.last_pass_at.take()
            && before > later(now, ON_TIME)
        {
            self.bring_waits_back(now.duration_until(before).unsigned_abs());
        }
        let holds_now =
            |jump: &Jump| earlier(jump.after, NEAR) <= now && later(now, ON_TIME) < jump.last;
        if let Some(index) = self.state.cursor.jumps.iter().position(holds_now) {
            let jumps = self.state.cursor.jumps.split_off(index);
            self.go_back(jumps);
        }
    }

    /// A pause before a retry is a length of time, whatever the clock showed when it began.
    fn bring_waits_back(&mut self, by: Duration) {
        let now = self.moment.now;
        self.state.status.set_clock_back(now);
        self.edit_every_run(move |run| {
            let ended_at = run.attempts.iter().filter_map(|it| it.ended_at).max();
            if ended_at.is_none_or(|at| at <= now) {
                return false;
            }
            if let Some(flow) = &mut run.notes.flow {
                flow.hurry(&mut run.steps);
            }
            match &mut run.progress {
                Progress::Retrying { retry_at } => *retry_at = earlier(*retry_at, by),
                Progress::Queued => run.notes.not_before = None,
                _ => {}
            }
            true
        });
    }

    /// Returns to the start of the first of `jumps`.
    fn go_back(&mut self, jumps: Vec<Jump>) {
        (self.state.cursor.is_jump_open, self.state.cursor.untold) = (false, None);
        let now = self.moment.now;
        self.state
            .cursor
            .gaps
            .retain(|gap| gap.kind != GapKind::Absent);
        let (mut handled, mut first) = (self.state.cursor.handled_until, None);
        for jump in jumps.into_iter().rev() {
            let kind = if jump.undo.is_some() {
                GapKind::Ran
            } else {
                GapKind::Done
            };
            self.add_gap(jump.until, handled, kind);
            handled = jump.after;
            if let Some(undo) = &jump.undo {
                self.take_back(undo);
                (self.news.iter_mut()).for_each(|it| it.note_withdrawn(jump.after, jump.until));
            }
            first = jump.undo;
        }
        let Some(undo) = first else {
            return self.position_after(now.max(handled));
        };
        self.state.cursor.handled_until = handled;
        self.state.cursor.position = Some(undo.position);
        self.state.cursor.handled_days = undo.handled_days;
        self.state.cursor.open_skip = undo.open_skip;
        self.withdraw_deadlines();
        self.state.backlog.stop_catching_up();
        if self.state.absence().is_none() {
            // What has passed by the true clock as well stays skipped.
            let passed = match undo.reason {
                SkipReason::Missed => self.count_due(earlier(now, ON_TIME)),
                _ => self.count_due(now),
            };
            self.skip(passed, undo.reason);
        }
    }

    /// Takes back the records of a jump, and brings back the gaps that it passed.
    fn take_back(&mut self, undo: &Undo) {
        for number in undo.first_record..=undo.last_record {
            self.runs.take_finished(number);
            self.withdrawn.push(number);
        }
        if let Some(open) = undo.open_skip {
            self.take_back_skip_deadline(undo.skip_deadline);
            self.record_open_skip(open);
        }
        for gap in &undo.gaps {
            let until = match gap.kind {
                GapKind::Absent => gap.until.min(self.moment.now),
                GapKind::Ran | GapKind::Done => gap.until,
            };
            self.add_gap(gap.after, until, gap.kind);
        }
    }

    /// Notes where the job stands, if the skip that follows is of something long overdue.
    pub(in crate::machine) fn before_skip(&mut self) {
        if std::mem::take(&mut self.state.cursor.is_jump_open)
            && !self.state.cursor.jumps.is_empty()
        {
            self.jumping = Jumping::Begun;
        }
        if matches!(self.jumping, Jumping::Begun) && self.state.cursor.open_skip.is_some() {
            return;
        }
        let state = &self.state;
        let overdue = (state.cursor.position.as_ref())
            .filter(|position| later(position.due_at, ON_TIME) <= self.moment.now);
        self.jumping = overdue.map_or(Jumping::No, |position| {
            Jumping::Beginning(Jump {
                after: state.cursor.handled_until,
                last: state.cursor.handled_until,
                until: state.cursor.handled_until,
                undo: Some(Box::new(Undo {
                    position: position.clone(),
                    handled_days: state.cursor.handled_days.clone(),
                    gaps: state.cursor.gaps.clone(),
                    open_skip: state.cursor.open_skip,
                    skip_deadline: state.deadlines.skip,
                    first_record: state.last_number() + 1,
                    last_record: state.last_number(),
                    reason: SkipReason::Missed,
                })),
            })
        });
    }

    /// Adds the skip in the record `number` to the jump that it belongs to, if any.
    pub(in crate::machine) fn after_skip(&mut self, number: i64, reason: SkipReason) {
        let is_jumping = !matches!(self.jumping, Jumping::No);
        if is_jumping
            && let Jumping::Beginning(jump) = std::mem::replace(&mut self.jumping, Jumping::Begun)
        {
            self.add_jump(jump);
        }
        let state = &mut self.state;
        if let Some(jump) = state.cursor.jumps.last_mut()
            && let Some(undo) = &mut jump.undo
            && (is_jumping || undo.last_record == number)
        {
            undo.last_record = number;
            // These two are found again from the calendar and the windows.
            if !matches!(reason, SkipReason::Holiday | SkipReason::Maintenance) {
                undo.reason = reason;
            }
            jump.last = state.cursor.handled_until;
            let next = state.cursor.position.as_ref();
            jump.until = next.map_or(jump.last, |next| earlier(next.moved().start, INSTANT));
        }
    }

    /// Notes what a later pass needs if it finds that the clock has come back.
    pub(in crate::machine) fn note_clock(&mut self) {
        let now = self.moment.now;
        let has_waits = self.state.unfinished() > 0 || self.state.absence().is_some();
        self.state.cursor.last_pass_at = has_waits.then_some(now);
        // A schedule that began under a doubtful clock must then begin again.

        if let Some(handled) = self.handled_before
            && let after = handled.max(self.trusted_now)
            && later(after, ON_TIME) < now
        {
            self.add_jump(Jump {
                after,
                last: now,
                until: earlier(now, INSTANT),
                undo: None,
            });
        }
    }

    fn add_jump(&mut self, jump: Jump) {
        let jumps = &mut self.state.cursor.jumps;
        let length = |&index: &usize| jumps[index].after.duration_until(jumps[index].last);
        if jumps.len() >= JUMPS_KEPT
            && let Some(shortest) = (0..jumps.len()).min_by_key(length)
        {
            jumps.remove(shortest);
        }
        jumps.push(jump);
    }
}
