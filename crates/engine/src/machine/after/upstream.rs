//! A job that others wait for: what a pass has changed for them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::machine::{INSTANT, Machine};
use crate::{
    Fate, Job, JobState, Notice, OccurrenceChange, Run, RunState, SkipReason, Timetable, Trigger,
    Wakeup, Window, earlier, later,
};

/// How soon to try again for a dependent that another server was holding.
const CONTENDED_PAUSE: Duration = Duration::from_millis(10);

/// How a job with dependents stood at its claim, and what has happened since.
#[derive(Debug)]
pub(in crate::machine) struct News {
    standing: Standing,
    last_number: i64,
    fates: BTreeMap<i64, Option<(Fate, Option<SkipReason>)>>,
    closed: BTreeSet<i64>,
    skips: Vec<OccurrenceChange>,
    is_being_mended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Standing {
    to_come: Option<(Timestamp, Fate)>,
    standstill: Option<Fate>,
    anchor: Timestamp,
}

impl Standing {
    fn of(job: &Job, state: &JobState) -> Self {
        Self {
            to_come: state.still_to_come(job),
            standstill: state.standstill(job),
            anchor: state.anchor(job),
        }
    }

    /// The due times for which it differs from `before`.
    fn since(self, before: Self) -> Option<Window> {
        match (before.to_come, self.to_come) {
            _ if self == before => None,
            (Some((from, was)), Some((to, is)))
                if was == is && from < to && self.anchor == before.anchor =>
            {
                Some(Window::new(from, earlier(to, INSTANT)))
            }
            _ => Some(Window::ALL),
        }
    }
}

impl News {
    /// `None` unless the job has dependents.
    pub(in crate::machine) fn at_claim(
        job: &Job,
        state: &JobState,
        runs: &[Run],
    ) -> Option<Box<Self>> {
        state.is_awaited().then(|| {
            Box::new(Self {
                standing: Standing::of(job, state),
                last_number: state.last_number(),
                fates: (runs.iter().map(|run| (run.id.number, Fate::of(run)))).collect(),
                closed: BTreeSet::new(),
                skips: Vec::new(),
                is_being_mended: false,
            })
        })
    }

    pub(in crate::machine) fn note_closed(&mut self, number: i64) {
        self.closed.insert(number);
    }

    pub(in crate::machine) fn note_withdrawn(&mut self, after: Timestamp, until: Timestamp) {
        let due = Window::new(later(after, Duration::from_millis(1)), until);
        self.skips.push(OccurrenceChange::Withdrawn(due));
    }

    pub(in crate::machine) fn note_queued(&mut self, run: &Run) {
        self.is_being_mended |= run.trigger == Trigger::Backfill
            || (run.was_asked_for() && run.speaks_for_occurrence());
    }
}

impl Machine {
    /// Whether this pass has defined it, so that its stored definition and state do not match.
    pub fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// Whether this pass has queued a retry or a backfill that dependents cannot see yet.
    pub fn is_being_mended(&self) -> bool {
        self.news.as_ref().is_some_and(|news| news.is_being_mended)
    }

    /// Lends out the waking of its dependents. This pass's own news is not in it.
    pub fn take_wakeup(&mut self) -> Option<Box<Wakeup>> {
        self.state.links.wakeup.take()
    }

    /// Takes back what is left of it.
    pub fn keep_wakeup(&mut self, wakeup: Box<Wakeup>) {
        self.state.links.wakeup = (*wakeup != Wakeup::default()).then_some(wakeup);
    }

    /// Takes word that no job waits for it any more.
    pub fn cease_to_be_awaited(&mut self) {
        (self.state.links.is_awaited, self.state.links.wakeup) = (false, None);
        self.news = None;
    }

    /// Does `skip`, and notes which due times it has passed.
    pub(in crate::machine) fn noting_skip(
        &mut self,
        reason: SkipReason,
        skip: impl FnOnce(&mut Self),
    ) {
        let next = |machine: &Self| Some(machine.state.cursor.position()?.moved().start);
        let first = next(self);
        // An edit ends a record, and the time up to the next skip is then no part of either.
        let is_open = self.state.cursor.open_skip_number().is_some();
        let after = is_open.then(|| self.state.last_handled());
        skip(self);
        let before_next = next(self).map_or(Timestamp::MAX, |at| earlier(at, INSTANT));
        let last = self.state.last_handled().min(before_next);
        if let (Some(news), Some(first)) = (&mut self.news, first.filter(|&it| it <= last)) {
            let due = Window::new(first, last);
            (news.skips).push(OccurrenceChange::Skipped { due, after, reason });
        }
    }

    /// What the store must note for the job's dependents, who are then woken.
    pub(in crate::machine) fn tell_dependents(&mut self) -> Vec<OccurrenceChange> {
        let Some(news) = self.news.take() else {
            return Vec::new();
        };
        let timetable = Timetable::of(&self.job, &self.state);
        let mut reach = Vec::from_iter(match self.is_edited {
            true => Some(Window::ALL),
            false => Standing::of(&self.job, &self.state).since(news.standing),
        });
        let mut changes = news.skips;
        let standstill = self.state.standstill(&self.job);
        for run in self.runs.changed().filter(|it| it.speaks_for_occurrence()) {
            let number = run.id.number;
            let is_news = match run.state() {
                RunState::Succeeded => true,
                state if state.is_finished() => news.closed.contains(&number),
                _ if standstill.is_some_and(|it| it.holds(run)) => true,
                _ => news.fates.get(&number) != Some(&Fate::of(run)),
            };
            // Without a timed schedule it has no occurrences to wait for.
            let Some(timetable) = &timetable else { break };
            let is_first = run.trigger == Trigger::Schedule && number > news.last_number;
            changes.extend(is_news.then(|| OccurrenceChange::of(run, is_first)));
            // An acknowledgement changes the command that mends it.
            if is_news || run.acknowledged.is_some() {
                reach.extend(timetable.due_of(run.scheduled_at).map(Window::at));
            }
        }
        reach.extend(self.setbacks(timetable.as_ref()));
        let is_success = |notice: &&Notice| match notice {
            Notice::RunEnded { state, .. } => *state == RunState::Succeeded,
            _ => false,
        };
        let successes = self.notices.iter().filter(is_success).count() as u64;
        self.state.links.successes += successes;
        if successes > 0 && (timetable.is_none() || self.job.heartbeat().is_some()) {
            reach.push(Window::at(Timestamp::MAX));
        }
        if let Some(reach) = reach.into_iter().reduce(Window::joined) {
            self.state.links.wakeup.get_or_insert_default().add(reach);
        }
        changes
    }

    /// When to go on with waking its dependents.
    pub(in crate::machine) fn wakeup_deadline(&self) -> Option<Timestamp> {
        Some(match self.state.links.wakeup.as_ref()?.news {
            Some(_) => self.moment.now,
            None => later(self.moment.now, CONTENDED_PAUSE),
        })
    }
}
