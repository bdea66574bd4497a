//! What a job did and will do, counted in stretches of time.

mod maintenance;

use std::collections::BTreeMap;

use jiff::Timestamp;
use tocsin_engine::{RunState, Skip, later};
use tocsin_schedule::Occurrence;
use tocsin_store::{RunMark, Store, StoredJob};

pub use self::maintenance::{Period, Windows};
use super::timeline::{INSTANT, Timeline};
use crate::service::Result;

/// The states in the order in which an operator wants to hear of them.
pub const BY_CONCERN: [RunState; 8] = [
    RunState::Failed,
    RunState::Retrying,
    RunState::Waiting,
    RunState::Running,
    RunState::Queued,
    RunState::Cancelled,
    RunState::Succeeded,
    RunState::Skipped,
];

/// A skip that reaches into a range began among this many records before it.
const RECORDS_BEFORE: usize = 8;

/// One stretch of time.
#[derive(Clone, Default)]
pub struct Slot {
    /// For each state, how many there are and the newest one's number.
    records: BTreeMap<RunState, (u64, i64)>,
    /// Occurrences that are still to come.
    pub coming: u64,
}

impl Slot {
    /// Each state that occurs, with its count; the one of most concern comes first.
    pub fn states(&self) -> impl Iterator<Item = (RunState, u64)> {
        let counted = |state| Some((state, self.records.get(&state)?.0));
        BY_CONCERN.into_iter().filter_map(counted)
    }

    /// The state of most concern, and the number of the newest run in it.
    pub fn worst(&self) -> Option<(RunState, i64)> {
        let (state, _) = self.states().next()?;
        Some((state, self.records.get(&state)?.1))
    }

    /// `1 failed, 22 succeeded, 3 to come`.
    pub fn summary(&self) -> String {
        let past = self.states().map(|(state, n)| format!("{n} {state}"));
        let coming = (self.coming > 0).then(|| format!("{} to come", self.coming));
        past.chain(coming).collect::<Vec<_>>().join(", ")
    }

    fn add(&mut self, state: RunState, count: u64, number: i64) {
        if count > 0 {
            self.records.entry(state).or_insert((0, number)).0 += count;
        }
    }
}

/// A job's slots between neighbouring edges.
pub struct Activity {
    /// In the order of time.
    pub slots: Vec<Slot>,
    /// Set if there were too many records: those before this instant are not counted.
    pub cut_at: Option<Timestamp>,
}

impl Activity {
    /// Reads at most `limit` records, the newest first. `edges` must not decrease.
    pub(crate) fn of(
        store: &Store,
        stored: &StoredJob,
        windows: &Windows,
        edges: &[Timestamp],
        now: Timestamp,
        limit: usize,
    ) -> Result<Self> {
        let slot = |coming| Slot {
            coming,
            ..Slot::default()
        };
        let mut activity = Self {
            slots: windows
                .coming(stored, edges, now)
                .into_iter()
                .map(slot)
                .collect(),
            cut_at: None,
        };
        let &[from, .., to] = edges else {
            return Ok(activity);
        };
        let name = &stored.name;
        let mut marks = store.read(|db| db.run_marks(name, from, to, limit + 1))?;
        if marks.len() > limit {
            marks.truncate(limit);
            activity.cut_at = marks.last().map(|mark| mark.scheduled_at);
        } else {
            marks
                .extend(store.read(|db| db.run_marks(name, Timestamp::MIN, from, RECORDS_BEFORE))?);
        }
        for mark in marks {
            activity.count(stored, edges, mark);
        }
        Ok(activity)
    }

    /// The failed runs alone, of which it reads at most `limit`.
    pub(crate) fn of_failures(
        store: &Store,
        stored: &StoredJob,
        edges: &[Timestamp],
        limit: usize,
    ) -> Result<Self> {
        let mut activity = Self {
            slots: vec![Slot::default(); edges.len().saturating_sub(1)],
            cut_at: None,
        };
        if let &[from, .., to] = edges {
            let marks = store.read(|db| db.failure_marks(&stored.name, from, to, limit + 1))?;
            activity.cut_at = marks.get(limit).map(|mark| mark.scheduled_at);
            for mark in marks.into_iter().take(limit) {
                activity.count(stored, edges, mark);
            }
        }
        Ok(activity)
    }

    /// All the slots as one.
    pub fn total(&self) -> Slot {
        let mut total = Slot::default();
        for slot in self.slots.iter().rev() {
            total.coming += slot.coming;
            for (&state, &(count, number)) in &slot.records {
                total.add(state, count, number);
            }
        }
        total
    }

    fn count(&mut self, stored: &StoredJob, edges: &[Timestamp], mark: RunMark) {
        let place = |at| place(edges, at);
        let spread = mark
            .skip
            .filter(|skip| place(skip.last_scheduled_at) != place(mark.scheduled_at))
            .and_then(|skip| spread(stored, edges, mark.scheduled_at, skip));
        if let Some(counts) = spread {
            for (slot, count) in self.slots.iter_mut().zip(counts) {
                slot.add(mark.state, count, mark.number);
            }
        } else if let Some(slot) = place(mark.scheduled_at).and_then(|at| self.slots.get_mut(at)) {
            let count = mark.skip.map_or(1, |skip| skip.count);
            slot.add(mark.state, count, mark.number);
        }
    }
}

/// The index of the last edge at or before `at`.
fn place(edges: &[Timestamp], at: Timestamp) -> Option<usize> {
    edges.partition_point(|&edge| edge <= at).checked_sub(1)
}

/// Where the occurrences of a skip lay, unless they were those of an earlier schedule.
fn spread(
    stored: &StoredJob,
    edges: &[Timestamp],
    first: Timestamp,
    skip: Skip,
) -> Option<Vec<u64>> {
    let timeline = Timeline::of(stored).filter(|_| first >= stored.state.scheduled_since())?;
    let end = later(skip.last_scheduled_at, INSTANT);
    Some(timeline.tally(&confined(edges, first, end), skip.count))
}

fn confined(edges: &[Timestamp], from: Timestamp, to: Timestamp) -> Vec<Timestamp> {
    edges.iter().map(|&edge| edge.min(to).max(from)).collect()
}

/// The part of a schedule that is still to run, from where the engine stands.
struct Outlook<'a> {
    timeline: Timeline<'a>,
    first: Occurrence,
    /// The others start from here, until before `to`.
    from: Timestamp,
    to: Timestamp,
    /// How many others `repeat` allows.
    left: Option<u64>,
}

impl<'a> Outlook<'a> {
    fn of(stored: &'a StoredJob, now: Timestamp) -> Option<Self> {
        let (job, state) = (&stored.definition.job, &stored.state);
        let due = state.next_run(job).filter(|_| !state.is_removed())?;
        let next = state.next_occurrence(job)?;
        let not_before = |at: Timestamp| job.start.map_or(at, |start| start.max(at));
        // Its own time has passed, and it waits out its jitter or for the job's start.
        let first = match next.start < not_before(now) {
            true if next.is_point() => Occurrence::point(due),
            true => Occurrence { start: due, ..next },
            false => next,
        };
        Some(Self {
            timeline: Timeline::of(stored)?,
            first,
            from: not_before(later(next.start, INSTANT)),
            to: job.until.map_or(Timestamp::MAX, |end| later(end, INSTANT)),
            left: job
                .repeat
                .map(|repeat| (repeat.get() - 1).saturating_sub(state.scheduled_runs())),
        })
    }

    /// How many of those after the first start between each edge and the next.
    fn others(&self, edges: &[Timestamp]) -> Vec<u64> {
        let mut edges = confined(edges, self.from, self.to);
        let Some(left) = self.left else {
            return self.timeline.tally_placed(&edges, u64::MAX);
        };
        // Runs before the first edge use up `repeat` too.
        edges.insert(0, self.from);
        let counts = self.timeline.tally_placed(&edges, left);
        counts.into_iter().skip(1).collect()
    }
}

/// How many occurrences are still to run between each edge and the next.
pub(crate) fn coming(stored: &StoredJob, edges: &[Timestamp], now: Timestamp) -> Vec<u64> {
    let Some(outlook) = Outlook::of(stored, now) else {
        return vec![0; edges.len().saturating_sub(1)];
    };
    let mut counts = outlook.others(edges);
    if let Some(count) = place(edges, outlook.first.start).and_then(|at| counts.get_mut(at)) {
        *count += 1;
    }
    counts
}

/// Up to `count` of the occurrences that are still to run.
pub(crate) fn next(stored: &StoredJob, now: Timestamp, count: u64) -> Vec<Occurrence> {
    let (Some(outlook), Some(others)) = (Outlook::of(stored, now), count.checked_sub(1)) else {
        return Vec::new();
    };
    let others = outlook.left.map_or(others, |left| left.min(others)) as usize;
    let timeline = &outlook.timeline;
    let mut found = timeline
        .placed(outlook.from, others)
        .unwrap_or_else(|| timeline.starting(outlook.from).take(others).collect());
    found.retain(|found| found.start < outlook.to);
    found.insert(0, outlook.first);
    found
}

/// A text that two jobs share only if, while neither is held, the same occurrences are to come.
pub(crate) fn likeness(stored: &StoredJob, now: Timestamp) -> Option<String> {
    let outlook = Outlook::of(stored, now)?;
    let Outlook { from, to, left, .. } = outlook;
    let job = &stored.definition.job;
    let calendar = job.holidays.as_ref().map(|it| (&it.calendar, it.rule));
    serde_json::to_string(&(
        &job.schedule,
        calendar,
        outlook.timeline.origin,
        outlook.first.start,
        from,
        to,
        left,
    ))
    .ok()
}
