//! Opening a deadline for each piece of work, and finding it met or missed.

mod risk;
mod unrun;

use jiff::Timestamp;

use super::{Machine, ON_TIME};
use crate::deadline::{Deadlines, Missed};
use crate::{Cause, Delay, Done, Notice, OpenDeadline, Progress, Run, RunState, Trigger, later};

/// How many open deadlines the state holds.
const HELD: usize = 32;

/// How many more a pass takes from the store if they have come.
const MISSED_A_PASS: usize = 256;

impl Machine {
    /// Gives a new run its deadline, if it has one.
    pub(super) fn open_deadline(&mut self, run: &mut Run) {
        let start = match run.trigger {
            _ if self.job.deadline.is_none() => return,
            Trigger::Schedule => match run.notes.occurrence {
                Some(point) if point.is_point() => point.start,
                // A window that was open when its schedule began counts from then.
                Some(window) => {
                    (self.state.scheduled_since().min(self.moment.now)).max(window.start)
                }
                None => run.scheduled_at,
            },
            Trigger::Event => run.scheduled_at,
            // Triggers are the work of a job that has no other.
            Trigger::Manual if self.job.schedule.is_none() && self.job.after.is_empty() => {
                run.scheduled_at
            }
            Trigger::Manual | Trigger::Backfill => return,
        };
        let Some(at) = self.deadline_of(start) else {
            return;
        };
        let is_occurrence = run.trigger == Trigger::Schedule;
        run.deadline_at = Some(at);
        if is_occurrence && self.was_missed_in_cursor(start) {
            run.missed_deadline = !self.maintenance_at(at);
        } else {
            self.state.deadlines.open.push(OpenDeadline {
                at,
                run: run.id.number,
                scheduled_at: run.scheduled_at,
                is_occurrence,
                count: 1,
            });
        }
    }

    fn deadline_of(&self, start: Timestamp) -> Option<Timestamp> {
        Some(self.job.deadline.as_ref()?.of(start))
    }

    fn keeps_deadlines(&self) -> bool {
        self.job.deadline.is_some() && !self.state.is_given_up()
    }

    /// The runs that have ended in this pass.
    fn ended_runs(&self) -> impl Iterator<Item = &Run> {
        self.notices.iter().filter_map(|notice| match notice {
            Notice::RunEnded { id, .. } | Notice::Skipped { id, .. } => {
                self.run(id.number).filter(|run| run.state().is_finished())
            }
            _ => None,
        })
    }

    /// The work that this pass has seen done, or skipped on purpose.
    pub fn work_done(&self) -> Vec<Done> {
        let done = |run: &Run| {
            let before = match run.progress {
                Progress::Succeeded => succeeded_at(run).unwrap_or(self.moment.now),
                Progress::Skipped(skip) if skip.reason.is_on_purpose() => Timestamp::MIN,
                _ => return None,
            };
            Some(Done {
                run: run.id.number,
                scheduled_at: run.scheduled_at,
                is_occurrence: run.is_for_occurrence(),
                before,
            })
        };
        self.ended_runs().filter_map(done).collect()
    }

    fn close_met_deadlines(&mut self) {
        if !self.state.deadlines.open.is_empty() {
            let done = self.work_done();
            let open = &mut self.state.deadlines.open;
            open.retain(|open| !done.iter().any(|done| done.meets(open)));
        }
    }

    /// How many of the deadlines that the store [keeps apart](crate::Changes::deadlines) it must be
    /// [given](Self::take_deadlines), earliest first. `None` if it wants them all deleted.
    pub fn wanted_deadlines(&mut self) -> Option<usize> {
        self.close_met_deadlines();
        let Deadlines {
            open, rest_from, ..
        } = &self.state.deadlines;
        self.keeps_deadlines().then(|| match rest_from {
            Some(at) if *at <= self.moment.now => MISSED_A_PASS,
            Some(_) if open.len() < HELD / 2 => HELD - open.len(),
            _ => 0,
        })
    }

    /// Takes deadlines that the store has given up, and the time of the first that it still has.
    pub fn take_deadlines(&mut self, taken: Vec<OpenDeadline>, rest_from: Option<Timestamp>) {
        self.state.deadlines.open.extend(taken);
        self.state.deadlines.rest_from = rest_from;
    }

    /// The records that it must be [given](Self::include) before it finishes, to mark them as having missed their deadlines.
    pub fn overdue_records(&mut self) -> Vec<i64> {
        self.close_met_deadlines();
        let open = self.state.deadlines.open.iter();
        let overdue = open.filter(|it| it.at <= self.moment.now && self.run(it.run).is_none());
        overdue.map(|it| it.run).collect()
    }

    /// Ends the lateness of a missed deadline, if it is that of `run` or none is named, and says whether it has.
    ///
    /// A run that has not finished is still late.
    pub fn acknowledge_deadline(&mut self, run: Option<i64>) -> bool {
        let is_over = |missed: &mut Missed| {
            (run.is_none() || run == missed.run)
                && missed.run.is_none_or(|it| self.runs.get(it).is_none())
        };
        self.state.deadlines.missed.take_if(is_over).is_some()
    }

    /// Tells of the deadlines that have passed. Returns when the next will, and those that the state has no room for.
    pub(super) fn follow_deadlines(&mut self) -> (Option<Timestamp>, Vec<OpenDeadline>) {
        if !self.keeps_deadlines() {
            self.state.deadlines = Deadlines::default();
            return (None, Vec::new());
        }
        self.close_met_deadlines();
        self.state.deadlines.open.sort_by_key(|it| (it.at, it.run));
        self.find_missed();
        self.tell_of_missed();
        self.end_lateness();
        self.forget_past_cursor();

        let in_cursor = self.next_deadline_in_cursor();
        let Deadlines {
            open, rest_from, ..
        } = &mut self.state.deadlines;
        let rest = open.split_off(open.len().min(HELD));
        *rest_from = (rest_from.iter().copied())
            .chain(rest.first().map(|it| it.at))
            .min();
        let next = [
            open.first().map(|it| it.at),
            *rest_from,
            in_cursor,
            self.risk_at,
        ];
        (next.into_iter().flatten().min(), rest)
    }

    fn find_missed(&mut self) {
        let now = self.moment.now;
        let open = &mut self.state.deadlines.open;
        let mut passed: Vec<_> = open.extract_if(.., |it| it.at <= now).collect();
        passed.retain(|it| !self.maintenance_at(it.at));
        let mut missed: Vec<_> = passed.into_iter().map(|it| self.miss(it)).collect();
        missed.extend(self.miss_in_cursor());
        let all = self.state.deadlines.untold.iter().chain(&missed).copied();
        self.state.deadlines.untold =
            all.reduce(|(one, some), (other, more)| (one.or_later(other), some + more));
        let is_undone = |it: &Missed| match it.run.and_then(|number| self.run(number)) {
            Some(run) if it.is_own_work => !run.state().is_finished(),
            run => run.is_none_or(|run| run.state() != RunState::Succeeded),
        };
        let undone = missed.into_iter().map(|(it, _)| it).filter(is_undone);
        let all = self.state.deadlines.missed.into_iter().chain(undone);
        self.state.deadlines.missed = all.reduce(Missed::or_later);
    }

    /// An outage or a queue that takes several passes to count makes one notice, after the last.
    fn tell_of_missed(&mut self) {
        let is_sliced = self.is_behind && self.slices_taken() > 0;
        let is_held = self.is_under_maintenance();
        let deadlines = &mut self.state.deadlines;
        let has_more =
            is_sliced || is_held || deadlines.rest_from.is_some_and(|at| at <= self.moment.now);
        if let Some((latest, count)) = deadlines.untold.take_if(|_| !has_more) {
            self.notices.push(Notice::MissedDeadline {
                job: self.name.clone(),
                run: latest.run.map(|number| self.run_id(number)),
                scheduled_at: latest.scheduled_at,
                deadline: latest.at,
                count,
            });
        }
    }

    /// Marks the record, unless that has been pruned.
    fn miss(&mut self, open: OpenDeadline) -> (Missed, u64) {
        if let Some(skip) = &mut self.state.deadlines.skip {
            skip.is_missed |= skip.run == open.run;
        }
        let run = self.runs.edit_any(open.run).map(|run| {
            run.missed_deadline = true;
            &*run
        });
        let missed = Missed {
            at: open.at,
            run: run.map(|run| run.id.number),
            scheduled_at: open.scheduled_at,
            is_own_work: run.is_some_and(Run::is_own_work),
        };
        (missed, open.count)
    }

    /// A missed deadline makes the job late until whatever would mend a failure of that run.
    fn end_lateness(&mut self) {
        let Some(missed) = self.state.deadlines.missed else {
            return;
        };
        let ends = |run: &Run| {
            let is_same = Some(run.id.number) == missed.run;
            match run.progress {
                // If it has failed, that is open in its place.
                _ if missed.is_own_work => is_same,
                Progress::Succeeded => {
                    is_same
                        || (run.mends_earlier_failures() && run.scheduled_at >= missed.scheduled_at)
                }
                Progress::Skipped(skip) => is_same && skip.reason.is_on_purpose(),
                _ => false,
            }
        };
        let was_clock_ahead = missed.at > later(self.moment.now, ON_TIME);
        if was_clock_ahead || self.ended_runs().any(ends) {
            self.state.deadlines.missed = None;
        }
    }

    pub(super) fn deadline_delay(&self) -> Option<Delay> {
        let missed = self.state.deadlines.missed?;
        Some(Delay::serious(Cause::Deadline, missed.run, missed.at))
    }
}

/// A result may be stored long after its attempt has ended.
fn succeeded_at(run: &Run) -> Option<Timestamp> {
    let approvals = run.steps.iter().filter_map(|it| it.approval.as_ref()?.at);
    let attempts = run.attempts.iter().filter_map(|it| it.ended_at);
    attempts.chain(approvals).max()
}
