//! Keeping history within its bounds.

mod idle;
mod times;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tocsin_engine::{JobName, JobState, Keep, Skip, Window, earlier};

pub(crate) use self::times::{PrunedTimes, read_ahead};
use crate::batch::{Batch, row};
use crate::checkpoints::{ANY_CHECKPOINT, DELETE_CHECKPOINTS};
use crate::driver::Row;
use crate::files::DELETE_SPENT;
use crate::outputs::DELETE_OUTPUTS;
use crate::{ClaimVersion, Result, Writer};

/// However rarely a job runs, this much of its history stays.
pub(crate) const ALWAYS_KEPT: i64 = 20;

/// Jobs share this, beyond what they have gained, so that a lowered bound or an outage holds up no pass.
const MOST_AT_ONCE: usize = 500;

/// One record that may have grown too old, and one that shows that this is all.
const SMALLEST_LOOK: usize = 2;

/// Failures are counted apart, so that no number of successes pushes one out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Records {
    Ordinary,
    /// Those whose failures are closed, of a job that has had this many.
    Failures(i64),
}

/// One job's finished records, and which of them may go.
pub(crate) struct History<'a> {
    records: Records,
    job: &'a JobName,
    finished: i64,
    kept_runs: i64,
    kept_since: Timestamp,
    now: Timestamp,
    last_success: i64,
    /// How many records the transaction has added.
    gained: usize,
}

/// What pruning has deleted.
#[derive(Default)]
pub(crate) struct Pruned<'a> {
    /// The times of each job's deleted records, and the time by which its history ages.
    times: BTreeMap<&'a JobName, (PrunedTimes, Timestamp)>,
    /// The jobs that have more to delete.
    pub(crate) unfinished: BTreeSet<&'a JobName>,
}

impl Pruned<'_> {
    /// What must now be stored for the job.
    pub(crate) fn times(&self, job: &JobName, claim: &ClaimVersion) -> PrunedTimes {
        match self.times.get(job) {
            Some(&(times, trusted)) => claim.pruned.and(times).as_of(trusted),
            None => claim.pruned,
        }
    }
}

struct Record {
    number: i64,
    order: i64,
    changed_at: Timestamp,
    last_scheduled_at: Timestamp,
    has_outputs: bool,
    has_file: bool,
    has_checkpoints: bool,
}

impl Record {
    fn times(&self, trusted: Timestamp) -> PrunedTimes {
        let at = self.last_scheduled_at;
        let is_ahead = at.min(self.changed_at) > trusted;
        PrunedTimes {
            until: (!is_ahead).then_some(at),
            ahead: is_ahead.then_some(Window::at(at)),
        }
    }
}

impl<'a> History<'a> {
    pub(crate) fn new(
        job: &'a JobName,
        keep: Keep,
        state: &JobState,
        finished: i64,
        now: Timestamp,
        records: Records,
    ) -> Self {
        Self {
            records,
            job,
            finished,
            kept_runs: keep.runs.into(),
            kept_since: earlier(now, keep.age),
            now,
            last_success: state.last_success().map_or(0, |success| success.number),
            gained: 0,
        }
    }

    pub(crate) fn grown_from(mut self, finished: i64) -> Self {
        self.gained = usize::try_from(self.finished - finished).unwrap_or(0);
        self
    }

    /// The order of the newest record that the bound on their number leaves out.
    fn excess(&self) -> i64 {
        let count = match self.records {
            Records::Ordinary => self.finished,
            Records::Failures(count) => count,
        };
        count - self.kept_runs
    }

    /// A job at its bound loses one record for each that it gains, and one more shows that this is all.
    fn first_look(&self) -> usize {
        let excess = usize::try_from(self.excess()).unwrap_or(0);
        SMALLEST_LOOK.max(self.gained.min(excess) + 1)
    }

    fn leaves_out(&self, record: &Record) -> bool {
        record.order <= self.excess() || record.changed_at < self.kept_since
    }
}

const ASKED: &str = "job TEXT, newest BIGINT, spared BIGINT, most BIGINT";

/// The query for the oldest records that meet a condition, in an order that has an index under it.
fn oldest(order: &str, condition: &str, [job, newest, spared, most]: [String; 4]) -> String {
    format!(
        "SELECT job, number, {order}, changed_at, scheduled_at, CASE WHEN state = 'skipped' THEN record END, \
         (SELECT item FROM outputs WHERE outputs.job = runs.job AND outputs.run = runs.number LIMIT 1), \
         (SELECT run FROM files WHERE files.job = runs.job AND files.run = runs.number LIMIT 1), {ANY_CHECKPOINT} \
         FROM runs WHERE job = {job} AND {condition} AND finish_order <= {newest} \
         AND number <> {spared} ORDER BY {order} LIMIT {most}"
    )
}

impl Writer<'_> {
    /// Deletes the oldest finished runs that each job's bounds leave out.
    ///
    /// The newest 20, the last success, the runs of open failures and every unfinished run stay.
    pub(crate) fn prune<'a>(&mut self, histories: Vec<History<'a>>) -> Result<Pruned<'a>> {
        static ORDINARY: Batch<4> = Batch::query(ASKED, |row| {
            oldest("finish_order", "failure_order IS NULL", row)
        });
        static FAILURES: Batch<4> = Batch::query(ASKED, |row| {
            oldest("failure_order", "failure_order > 0", row)
        });
        let (ordinary, failures) = histories
            .into_iter()
            .partition(|it| it.records == Records::Ordinary);
        let mut pruned = Pruned::default();
        self.prune_by(&ORDINARY, ordinary, &mut pruned)?;
        self.prune_by(&FAILURES, failures, &mut pruned)?;
        Ok(pruned)
    }

    fn prune_by<'a>(
        &mut self,
        query: &Batch<4>,
        mut histories: Vec<History<'a>>,
        pruned: &mut Pruned<'a>,
    ) -> Result<()> {
        static DELETE_RUNS: Batch<2> = Batch::delete("runs", "job TEXT, number BIGINT");
        static DELETE_LOGS: Batch<2> = Batch::delete("logs", "job TEXT, run BIGINT");

        histories.retain(|history| history.finished > ALWAYS_KEPT);
        for is_first in [true, false] {
            let share = MOST_AT_ONCE.div_ceil(histories.len().max(1));
            let most = |it: &History<'_>| {
                if is_first {
                    it.first_look()
                } else {
                    SMALLEST_LOOK + it.gained + share - it.first_look()
                }
            };
            let mut oldest = self.oldest_records(query, &histories, most)?;
            let (mut gone, mut outputs) = (Vec::new(), Vec::new());
            let (mut files, mut checkpoints) = (Vec::new(), Vec::new());
            histories.retain(|history| {
                let mut records = oldest.remove(history.job).unwrap_or_default();
                records.sort_by_key(|record| record.order);
                let left_out = records.iter().take_while(|it| history.leaves_out(it));
                gone.extend(left_out.clone().map(|it| row![history.job, it.number]));
                let with_files = left_out.clone().filter(|it| it.has_file);
                files.extend(with_files.map(|it| row![history.job, it.number]));
                let workflows = left_out.clone().filter(|it| it.has_outputs);
                outputs.extend(workflows.map(|it| row![history.job, it.number]));
                let saved = left_out.clone().filter(|it| it.has_checkpoints);
                checkpoints.extend(saved.map(|it| row![history.job, it.number]));
                for record in left_out.clone() {
                    let (times, trusted) = pruned.times.entry(history.job).or_default();
                    (*times, *trusted) = (times.and(record.times(history.now)), history.now);
                }
                left_out.count() == most(history)
            });
            self.execute_batch(&DELETE_LOGS, gone.iter().cloned())?;
            self.execute_batch(&DELETE_OUTPUTS, outputs)?;
            self.execute_batch(&DELETE_CHECKPOINTS, checkpoints)?;
            self.execute_batch(&DELETE_SPENT, files)?;
            self.execute_batch(&DELETE_RUNS, gone)?;
        }
        pruned.unfinished.extend(histories.iter().map(|it| it.job));
        Ok(())
    }

    fn oldest_records(
        &mut self,
        query: &Batch<4>,
        histories: &[History<'_>],
        most: impl Fn(&History<'_>) -> usize,
    ) -> Result<BTreeMap<JobName, Vec<Record>>> {
        let asked = histories
            .iter()
            .map(|it| row![it.job, it.finished - ALWAYS_KEPT, it.last_success, most(it)]);
        let mut oldest = BTreeMap::<_, Vec<_>>::new();
        self.query_batch(query, asked, |row| {
            let skip: Option<Skip> = row.optional(5, Row::json).unwrap_or_default();
            oldest.entry(row.parse(0)?).or_default().push(Record {
                number: row.number(1)?,
                order: row.number(2)?,
                changed_at: row.time(3)?,
                last_scheduled_at: skip.map_or(row.time(4)?, |skip| skip.last_scheduled_at),
                has_outputs: row.optional(6, Row::number::<i64>)?.is_some(),
                has_file: row.optional(7, Row::number::<i64>)?.is_some(),
                has_checkpoints: row.optional(8, Row::number::<i64>)?.is_some(),
            });
            Ok(())
        })?;
        Ok(oldest)
    }
}
