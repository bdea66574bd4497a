//! Moving over the occurrences that fell in an absence, or that ran while the clock was ahead.

use jiff::Timestamp;

use crate::gap::{Gap, GapKind};
use crate::machine::{INSTANT, Machine, ON_TIME};
use crate::{CatchUp, SkipReason, earlier};

/// A longer stretch stays one gap, so that the state stays small.
const MOST_INSTANTS: usize = 1000;

impl Machine {
    fn next_start(&self) -> Option<Timestamp> {
        let position = self.state.upcoming(&self.job)?;
        Some(position.moved().start)
    }

    /// The first gap that the position has not left behind.
    pub(in crate::machine) fn next_gap(&self) -> Option<Gap> {
        let start = self.next_start()?;
        let mut gaps = self.state.cursor.gaps.iter().copied();
        gaps.find(|gap| start <= gap.until)
    }

    /// If the position lies in an absence, until when its occurrences are sure to be skipped for that.
    pub(super) fn absent_until(&self) -> Option<Timestamp> {
        let (after, until) = match self.next_gap() {
            Some(gap) if gap.kind == GapKind::Absent => (gap.after, gap.until),
            Some(_) => return None,
            None => (
                self.state.absence()?.since,
                earlier(self.moment.now, ON_TIME),
            ),
        };
        let start = self.next_start()?;
        let until = (self.job.until.into_iter()).fold(until.min(self.moment.now), Ord::min);
        (after < start && start <= until).then_some(until)
    }

    pub(in crate::machine) fn add_gap(
        &mut self,
        after: Timestamp,
        until: Timestamp,
        kind: GapKind,
    ) {
        let gap = Gap { after, until, kind };
        if after < until
            && let Err(index) = self.state.cursor.gaps.binary_search(&gap)
        {
            self.state.cursor.gaps.insert(index, gap);
        }
    }

    /// Before the schedule changes, narrows the gaps to the very instants that it ran at, so that the
    /// next one can run between them.
    pub(in crate::machine) fn narrow_gaps(&mut self) {
        let ran: Vec<_> = (self.state.cursor.gaps)
            .extract_if(.., |gap| gap.kind == GapKind::Ran)
            .collect();
        for gap in ran {
            match self.instants_in(gap) {
                Some(instants) => {
                    for at in instants {
                        self.add_gap(earlier(at, INSTANT), at, GapKind::Done);
                    }
                }
                None => self.add_gap(gap.after, gap.until, GapKind::Done),
            }
        }
    }

    fn instants_in(&self, gap: Gap) -> Option<Vec<Timestamp>> {
        let schedule = self
            .job
            .schedule
            .as_ref()
            .filter(|_| self.job.holidays.is_none())?;
        let mut cursor = self.cursor_at(schedule, gap.after);
        let starts = std::iter::from_fn(|| schedule.advance(&mut cursor)).map(|next| next.start);
        let instants: Vec<_> = starts
            .take_while(|&at| at <= gap.until)
            .take(MOST_INSTANTS + 1)
            .collect();
        (instants.len() <= MOST_INSTANTS).then_some(instants)
    }

    /// Moves past each gap that the position has reached.
    pub(in crate::machine) fn pass_gaps(&mut self) {
        while let Some(start) = self.next_start()
            && let Some(gap) = self.next_gap().filter(|gap| gap.after < start)
        {
            match gap.kind {
                GapKind::Absent => self.skip(self.count_started(gap.until).0, SkipReason::Absent),
                GapKind::Ran | GapKind::Done => self.leave_out(gap.until),
            }
            if self.next_start() == Some(start) {
                break;
            }
        }
        // An edit may yet bring the position back to a gap that is still to come.
        let reached = self.next_start().unwrap_or(Timestamp::MAX);
        let kept_from = reached.min(self.moment.now);
        (self.state.cursor.gaps).retain(|gap| match gap.kind {
            GapKind::Absent => gap.until >= reached,
            GapKind::Ran | GapKind::Done => gap.until >= kept_from,
        });
    }

    /// Also skips what lies before a gap, where catch-up would not have run it without the gap.
    pub(in crate::machine) fn cross_gaps(&mut self) {
        let now = self.moment.now;
        self.pass_gaps();
        while let Some(gap) = self.next_gap().filter(|gap| gap.until <= now) {
            let has_newer = || {
                gap.kind != GapKind::Absent
                    || self.count_started(now).0 > self.count_started(gap.until).0
            };
            let reason = match self.job.catch_up {
                _ if self.state.is_held(&self.job) => SkipReason::Paused,
                _ if self.owed_from().is_some() => return,
                CatchUp::Latest | CatchUp::None if has_newer() => SkipReason::Missed,
                _ => return,
            };
            match self.count_started(gap.after).0 {
                0 => return,
                count => self.skip(count, reason),
            }
            self.pass_gaps();
        }
    }

    /// Moves past what starts by `until`, and leaves no record.
    fn leave_out(&mut self, until: Timestamp) {
        self.state.cursor.open_skip = None;
        if self.holiday_position().is_some() {
            return self.leave_out_placed(until);
        }
        if let (Some(schedule), Some(position)) =
            (&self.job.schedule, self.state.cursor.position.take())
        {
            let mut cursor = position.cursor;
            schedule.skip(&mut cursor, until, u64::MAX);
            self.state.cursor.position = self.position(schedule, cursor);
        }
    }
}
