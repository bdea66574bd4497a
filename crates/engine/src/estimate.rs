//! When a run will end, from the usual durations of its job and of all that it waits for.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Awaited, DateTime, Fate, Job, JobName, JobState, Progress, Run, Timetable, Window, later,
};

/// A run that waits, through others, for more runs than this gets no estimate.
const MOST_RUNS: usize = 250;

/// A larger workflow counts as having worked ever since it began, so that a pass need not read all its attempts.
const MOST_ATTEMPTS: usize = 256;

/// Why a run was expected to miss its deadline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
#[non_exhaustive]
pub struct Risk {
    /// When that was found.
    #[schemars(with = "DateTime")]
    pub since: Timestamp,
    /// The job that was the cause: its own, or one that it waited for, perhaps through others.
    pub job: JobName,
    /// The earliest that it was then expected to end. Unset if it waited for what could not come by itself.
    #[schemars(with = "Option<DateTime>")]
    pub expected_at: Option<Timestamp>,
}

/// A job as it is stored, with the unfinished runs that a claim would bring.
#[derive(Debug)]
pub struct Snapshot {
    /// Its definition.
    pub job: Arc<Job>,
    /// Its state.
    pub state: JobState,
    /// Those runs.
    pub runs: Vec<Run>,
}

/// The same, from wherever it is held.
pub(crate) struct Subject<'a> {
    pub(crate) name: &'a JobName,
    pub(crate) job: &'a Job,
    pub(crate) state: &'a JobState,
    pub(crate) runs: Vec<&'a Run>,
}

/// An end that stays true as time passes: the later of `at`, and `left` from the present.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    pub(crate) at: Timestamp,
    /// The longest chain of work that has yet to start.
    pub(crate) left: Duration,
    /// The job at the start of the chain that ends last.
    pub(crate) cause: JobName,
}

impl Estimate {
    fn fixed(at: Timestamp, cause: &JobName) -> Self {
        Self {
            at,
            left: Duration::ZERO,
            cause: cause.clone(),
        }
    }

    pub(crate) fn end(&self, now: Timestamp) -> Timestamp {
        self.at.max(later(now, self.left))
    }

    /// With work that can start only after it.
    fn then(mut self, work: Duration) -> Self {
        (self.at, self.left) = (later(self.at, work), self.left.saturating_add(work));
        self
    }

    /// When both have ended. Of two that end together, `other` is the cause.
    fn and(self, other: Self, now: Timestamp) -> Self {
        let is_last = self.end(now) > other.end(now);
        Self {
            at: self.at.max(other.at),
            left: self.left.max(other.left),
            cause: if is_last { self.cause } else { other.cause },
        }
    }
}

/// Whether there is an estimate.
#[derive(Clone, Debug)]
pub(crate) enum Outlook {
    Ends(Estimate),
    /// Some job has too little history.
    Unknown,
    /// This job's work cannot come by itself, however long it takes.
    Never(JobName),
}

impl Outlook {
    fn and(self, other: Self, now: Timestamp) -> Self {
        match (self, other) {
            (never @ Self::Never(_), _) | (_, never @ Self::Never(_)) => never,
            (Self::Ends(one), Self::Ends(other)) => Self::Ends(one.and(other, now)),
            _ => Self::Unknown,
        }
    }

    fn then(self, work: Option<Duration>) -> Self {
        match (self, work) {
            (Self::Ends(estimate), Some(work)) => Self::Ends(estimate.then(work)),
            (Self::Ends(_), None) => Self::Unknown,
            (other, _) => other,
        }
    }
}

/// Gives another job, unless that is gone or damaged.
type ReadJob<'r, E> = &'r mut dyn FnMut(&JobName) -> Result<Option<Rc<Snapshot>>, E>;

/// Works out one run's end.
pub(crate) struct Estimator<'r, E> {
    now: Timestamp,
    read: ReadJob<'r, E>,
    /// When each blocked run that has been met will be released. One that is being worked out is unknown.
    releases: BTreeMap<(JobName, i64), Outlook>,
    /// The due times of other jobs that those runs wait for.
    pub(crate) waits: BTreeMap<JobName, Window>,
}

impl<'r, E> Estimator<'r, E> {
    pub(crate) fn new(now: Timestamp, read: ReadJob<'r, E>) -> Self {
        Self {
            now,
            read,
            releases: BTreeMap::new(),
            waits: BTreeMap::new(),
        }
    }

    /// When the last of the job's `wanted` runs will have ended, and how many those are.
    pub(crate) fn end_of(
        &mut self,
        subject: &Subject<'_>,
        wanted: impl Fn(&Run) -> bool,
    ) -> Result<(Outlook, u64), E> {
        let (now, usual) = (self.now, subject.state.usual_duration(subject.job));
        let at_once = Outlook::Ends(Estimate::fixed(now, subject.name));
        let waits_for_time = |run: &Run| run.progress == Progress::Queued && not_before(run) > now;
        let mut runs = subject.runs.clone();
        // These stand in no other's way.
        runs.retain(|run| wanted(run) || !(run.is_blocked() || waits_for_time(run)));
        runs.sort_by_key(|run| (!run.is_under_way(), run.is_blocked(), run.place()));

        let (mut free, mut all, mut count) = (at_once.clone(), at_once.clone(), 0);
        for run in runs {
            let waits_its_turn = !subject.job.runs_side_by_side() && !run.is_under_way();
            let turn = if waits_its_turn { &free } else { &at_once };
            let left = usual.map(|usual| usual.saturating_sub(worked(run, now)));
            let end = if is_working(run) {
                // How much follows a task's retry is not known, only that it has to start.
                let end = left.map(|left| later(now, left).max(task_retry(run).unwrap_or(now)));
                end.map_or(Outlook::Unknown, |at| {
                    Outlook::Ends(Estimate::fixed(at, subject.name))
                })
            } else {
                let held = subject.state.held_until().filter(|_| !run.notes.is_forced);
                let from = not_before(run).max(held.unwrap_or(now));
                let mut start =
                    (turn.clone()).and(Outlook::Ends(Estimate::fixed(from, subject.name)), now);
                if run.is_blocked() {
                    start = start.and(self.release_of(run)?, now);
                }
                start.then(left)
            };
            if wanted(run) {
                (all, count) = (all.and(end.clone(), now), count + 1);
            }
            free = free.and(end, now);
        }
        Ok((all, count))
    }

    /// When all that a blocked run waits for will have ended.
    fn release_of(&mut self, run: &Run) -> Result<Outlook, E> {
        let key = (run.job.clone(), run.id.number);
        if let Some(known) = self.releases.get(&key) {
            return Ok(known.clone());
        } else if let Some(stuck) = run.waiting_for.iter().find(|it| it.state.needs_mending()) {
            return Ok(Outlook::Never(stuck.job.clone()));
        } else if self.releases.len() >= MOST_RUNS {
            return Ok(Outlook::Unknown);
        }
        self.releases.insert(key.clone(), Outlook::Unknown);
        for wait in run.notes.block.iter().flat_map(|block| &block.waits) {
            let window = self
                .waits
                .entry(wait.upstream.clone())
                .or_insert(wait.window);
            *window = window.joined(wait.window);
        }
        let mut all = Outlook::Ends(Estimate::fixed(self.now, &run.job));
        for awaited in run.waiting_for.chunk_by(|one, other| one.job == other.job) {
            all = all.and(self.end_of_awaited(awaited)?, self.now);
        }
        self.releases.insert(key, all.clone());
        Ok(all)
    }

    /// When some occurrences of one job will have succeeded.
    fn end_of_awaited(&mut self, awaited: &[Awaited]) -> Result<Outlook, E> {
        let (name, now) = (&awaited[0].job, self.now);
        let Some(other) = (self.read)(name)? else {
            return Ok(Outlook::Unknown);
        };
        let (job, state) = (&*other.job, &other.state);
        let runs = other.runs.iter().collect();
        let subject = Subject {
            name,
            job,
            state,
            runs,
        };
        let (end, seen) = self.end_of(&subject, |run| {
            let has =
                |it: &Awaited| (it.scheduled_at..=it.last_scheduled_at).contains(&run.scheduled_at);
            run.speaks_for_occurrence() && awaited.iter().any(has)
        })?;

        // Of the others, some have no run yet, and some stand further back in a queue than a claim reaches.
        let timetable = Timetable::of(job, state);
        let next = state.still_to_come(job).map(|(from, _)| from);
        let to_come = awaited
            .iter()
            .filter(|it| it.state == Fate::ToCome)
            .filter_map(|it| {
                // The record of a run in between may be a pass behind.
                let due = timetable.as_ref()?.due_of(it.last_scheduled_at)?;
                (due >= next?).then_some((due, it.count))
            });
        let due = to_come.clone().map(|(due, _)| due).max();
        let unloaded = state.unfinished().saturating_sub(other.runs.len()) as u64;
        let unseen = awaited
            .iter()
            .map(|it| it.count)
            .sum::<u64>()
            .saturating_sub(seen);
        let unseen = unseen.min(to_come.map(|(_, count)| count).sum::<u64>() + unloaded);
        if unseen == 0 {
            return Ok(end);
        }
        let usual = state.usual_duration(job);
        let from = |at: Option<Timestamp>| Outlook::Ends(Estimate::fixed(at.unwrap_or(now), name));
        let free = from(state.held_until());
        let queue = if job.runs_side_by_side() && !state.is_catching_up() {
            end.and(free.then(usual), now)
        } else {
            let in_a_row = u32::try_from(unseen).unwrap_or(u32::MAX);
            free.and(end, now)
                .then(usual.map(|it| it.saturating_mul(in_a_row)))
        };
        Ok(from(due).then(usual).and(queue, now))
    }
}

/// Whether an attempt is running or an approval is awaited, so that its work is getting less.
fn is_working(run: &Run) -> bool {
    match &run.notes.flow {
        Some(flow) => !flow.running.is_empty() || matches!(run.progress, Progress::Waiting { .. }),
        None => run.progress == Progress::Running,
    }
}

fn worked(run: &Run, now: Timestamp) -> Duration {
    match run.first_counted_attempt() {
        Some(first) if run.attempts.len() > MOST_ATTEMPTS => {
            (first.started_at.duration_until(now).try_into()).unwrap_or_default()
        }
        _ => run.worked(now),
    }
}

fn task_retry(run: &Run) -> Option<Timestamp> {
    run.notes.flow.as_ref()?.summary().first_retry()
}

/// Before when a run that is not working can start nothing.
fn not_before(run: &Run) -> Timestamp {
    let at = match run.progress {
        Progress::Retrying { retry_at } => Some(retry_at),
        Progress::Queued => run.notes.not_before,
        _ => None,
    };
    at.unwrap_or(Timestamp::MIN)
}
