//! Storing what the engine made of claimed jobs.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use tocsin_engine::{Changes, JobName, Keep, ON_TIME, PauseCause, Run, RunId, RunState, earlier};

use crate::batch::{Batch, row};
use crate::checkpoints::DELETE_CHECKPOINTS;
use crate::driver::{Row, Value};
use crate::prune::{ALWAYS_KEPT, History, Records};
use crate::runs::{lane_column, rank_columns};
use crate::{ClaimVersion, Error, Result, Writer};

/// The changes of a claimed job, ready to be stored.
#[derive(Debug)]
pub struct JobChanges {
    /// The job.
    pub name: JobName,
    /// What came with its claim.
    pub claim_version: ClaimVersion,
    /// How much of its history stays.
    pub keep: Keep,
    /// What changed.
    pub changes: Changes,
}

static UPDATE_STATES: Batch<14> = Batch::update(
    "job_states",
    2,
    "name TEXT, version BIGINT, removed BIGINT, wake_at BIGINT, ready_since BIGINT, state TEXT, \
     dealt_until BIGINT, next_run BIGINT, paused_by TEXT, late_at BIGINT, \
     last_success BIGINT, failures BIGINT, finished BIGINT, pruned_until BIGINT",
)
.with("version = job_states.version + 1, unreadable = NULL");

/// A run's key, and the columns that can change.
macro_rules! run_columns {
    () => {
        "job TEXT, number BIGINT, state TEXT, lane BIGINT, plan TEXT, revision BIGINT, record TEXT, \
         awaits_approval BIGINT, changed_at BIGINT, finish_order BIGINT, rank_at BIGINT, rank_deadline BIGINT"
    };
}

static INSERT_RUNS: Batch<14> = Batch::insert(
    "runs",
    concat!(run_columns!(), ", scheduled_at BIGINT, triggered_by TEXT"),
);

static UPDATE_RUNS: Batch<12> = Batch::update("runs", 2, run_columns!());

static DELETE_SKIPS: Batch<2> =
    Batch::delete("runs", "job TEXT, number BIGINT").only_if(|_| "runs.state = 'skipped'".into());

/// A job that asks for another pass at once is filed as having been due for a while. So it stands
/// behind the jobs that are on time, and takes turns with the other old work.
fn wake_at(changes: &Changes) -> Option<Timestamp> {
    let goes_on = earlier(changes.at, ON_TIME);
    (changes.wake_at).map(|at| if at <= changes.at { goes_on } else { at })
}

impl JobChanges {
    /// Whether the job has had enough records, or is old enough, for any to be pruned.
    fn may_exceed(&self, finished: i64) -> bool {
        finished > self.keep.runs.into()
            || self.changes.state.created_at() < earlier(self.changes.trusted_at, self.keep.age)
    }
}

impl ClaimVersion {
    /// Whether a run is neither new nor one that was handed out: a skip that grows, or one that a request named.
    fn is_unsure_of(&self, run: &Run) -> bool {
        run.id.number <= self.last_number && !self.unfinished.contains_key(&run.id.number)
    }
}

impl Writer<'_> {
    /// Stores the changes of different jobs and prunes their history, unless some job has changed since its claim.
    pub fn save(&mut self, jobs: &[JobChanges]) -> Result<()> {
        let finish_orders = self.finish_orders(jobs)?;
        // The row of a job that may be pruned is written afterwards, so that it is written only once.
        let (mut states, mut pruning) = (Vec::with_capacity(jobs.len()), Vec::new());
        let mut new_runs = Vec::with_capacity(jobs.len());
        let mut old_runs = Vec::with_capacity(jobs.len());
        let (mut released, mut succeeded) = (BTreeSet::new(), Vec::new());
        let (mut histories, mut grown) = (Vec::new(), BTreeSet::new());
        for job in jobs {
            if self.keep_definition_for_groups(job)? {
                released.insert(&job.name);
            }
            let mut finished = job.claim_version.finished;
            for run in &job.changes.runs {
                let stored = finish_orders.get(&run.id);
                let order = run.state().is_finished().then(|| {
                    stored.copied().flatten().unwrap_or_else(|| {
                        finished += 1;
                        finished
                    })
                });
                let claimed = job.claim_version.unfinished.get(&run.id.number);
                let revision = self.keep_definition(job, run, claimed)?;
                // Of an unfinished run that the claim did not bring, nothing is known.
                let is_unknown = stored == Some(&None);
                if is_unknown
                    || claimed.is_some_and(|it| it.revision.is_some() && it.revision != revision)
                {
                    released.insert(&job.name);
                }
                if run.state() == RunState::Succeeded
                    && claimed.map_or(stored.is_some(), |it| it.has_checkpoints)
                {
                    succeeded.push(row![&job.name, run.id.number]);
                }
                let row = run_row(run, &job.changes, revision, order)?;
                if stored.is_some() || claimed.is_some() {
                    let [changing @ .., _, _] = row;
                    old_runs.push(changing);
                } else {
                    new_runs.push(row);
                }
            }

            if (job.claim_version.finished..finished).contains(&ALWAYS_KEPT) {
                grown.insert(&job.name);
            }
            if job.changes.runs.iter().any(|run| run.state().is_finished())
                && job.may_exceed(finished)
            {
                let history = |records| {
                    History::new(
                        &job.name,
                        job.keep,
                        &job.changes.state,
                        finished,
                        job.changes.trusted_at,
                        records,
                    )
                    .grown_from(job.claim_version.finished)
                };
                pruning.push((job, finished));
                histories.push(history(Records::Ordinary));
                if job.claim_version.is_recovering()
                    || job.changes.runs.iter().any(Run::counts_as_failure)
                {
                    histories.push(history(Records::Failures(
                        job.claim_version.opened_failures,
                    )));
                }
            } else {
                states.push(state_row(job, finished, job.claim_version.pruned.until)?);
            }
        }

        self.update_states(states)?;
        self.execute_batch(&UPDATE_RUNS, old_runs)?;
        self.execute_batch(&INSERT_RUNS, new_runs)?;
        self.release_definitions(released)?;
        self.execute_batch(&DELETE_CHECKPOINTS, succeeded)?;
        self.drop_task_checkpoints(jobs)?;
        self.put_deadlines(jobs)?;
        self.put_waits(jobs)?;
        let recorded = self.follow_runs(jobs)?;
        (jobs.iter()).try_for_each(|job| self.follow_endings(job, &recorded))?;
        self.put_outputs(jobs.iter().flat_map(|job| &job.changes.outputs))?;
        (jobs.iter()).try_for_each(|job| self.relabel(&job.name, &job.changes))?;
        let withdrawn = jobs.iter().flat_map(|job| {
            let numbers = job.changes.withdrawn.iter();
            numbers.map(|&number| row![&job.name, number])
        });
        self.execute_batch(&DELETE_SKIPS, withdrawn)?;
        let states = jobs.iter().map(|job| (&job.name, &job.changes.state));
        self.withdraw(&Vec::from_iter(states.filter(|it| !it.1.is_defined())))?;
        let pruned = self.prune(histories)?;
        let times = |job: &JobChanges| pruned.times(&job.name, &job.claim_version);
        let states =
            (pruning.iter()).map(|&(job, finished)| state_row(job, finished, times(job).until));
        self.update_states(states.collect::<Result<_>>()?)?;
        let changes =
            (pruning.iter()).map(|&(job, _)| (&job.name, job.claim_version.pruned, times(job)));
        self.put_pruned_ahead(changes)?;
        grown.extend(pruned.unfinished);
        self.prune_soon(grown)
    }

    fn update_states(&mut self, rows: Vec<[Value<'_>; 14]>) -> Result<()> {
        let count = rows.len() as u64;
        match self.execute_batch(&UPDATE_STATES, rows)? == count {
            true => Ok(()),
            false => Err(Error::Conflict),
        }
    }

    /// For each stored run that its claim does not know, its position among the finished ones, if it has one.
    fn finish_orders(&mut self, jobs: &[JobChanges]) -> Result<HashMap<RunId, Option<i64>>> {
        static ORDERS: Batch<2> = Batch::query("job TEXT, number BIGINT", |[job, number]| {
            format!(
                "SELECT job, number, finish_order FROM runs WHERE job = {job} AND number = {number}"
            )
        });
        let unsure = jobs.iter().flat_map(|job| {
            let runs = job.changes.runs.iter();
            runs.filter(|run| job.claim_version.is_unsure_of(run))
        });
        let mut orders = HashMap::new();
        self.query_batch(
            &ORDERS,
            unsure.map(|run| row![&run.job, run.id.number]),
            |row| {
                let (job, number) = (row.parse(0)?, row.number(1)?);
                orders.insert(RunId { job, number }, row.optional(2, Row::number)?);
                Ok(())
            },
        )?;
        Ok(orders)
    }
}

fn state_row(
    job: &JobChanges,
    finished: i64,
    pruned_until: Option<Timestamp>,
) -> Result<[Value<'_>; 14]> {
    let changes = &job.changes;
    let is_listed = changes.state.is_defined();
    let paused_by = changes.state.pause().map(|pause| match pause.cause {
        PauseCause::Operator | PauseCause::TimeUp => "operator",
        PauseCause::Failure => "failure",
    });
    Ok(row![
        &job.name,
        job.claim_version.version,
        !changes.state.is_defined(),
        Value::deadline(wake_at(changes)),
        changes.ready_since,
        Value::json(&changes.state)?,
        changes.state.handled_until(),
        changes.next_run.filter(|_| is_listed),
        paused_by.filter(|_| is_listed),
        changes.state.late_at(),
        changes.state.last_success().map(|success| success.at),
        changes.state.failures().cast_signed(),
        finished,
        pruned_until,
    ])
}

fn run_row<'a>(
    run: &'a Run,
    changes: &Changes,
    revision: Option<i64>,
    finish_order: Option<i64>,
) -> Result<[Value<'a>; 14]> {
    let (lane, [rank_at, rank_deadline]) = (lane_column(run), rank_columns(run));
    let outline = run.outline();
    let stored = outline.as_ref().unwrap_or(run);
    let mut notes = Cow::Borrowed(&stored.notes);
    if revision.is_some() {
        notes.to_mut().definition = None;
    }
    Ok(row![
        &run.job,
        run.id.number,
        run.state().as_str(),
        lane,
        lane.map(|_| Value::json(&notes)).transpose()?,
        revision,
        Value::json(stored)?,
        run.awaits_approval(),
        changes.at,
        finish_order,
        rank_at,
        rank_deadline,
        run.scheduled_at,
        run.trigger.as_str(),
    ])
}
