//! The installation at a glance: its verdict, what runs, waits and comes next, and its jobs.

mod table;

use crate::verdict::read_verdict;
use jiff::Timestamp;
use tocsin_api::{Failing, Late, Verdict, words};
use tocsin_engine::{JobName, ON_TIME, Run, RunId, RunState, StepState, earlier};
use tocsin_store::{JobSearch, JobsThat, Reader};

pub use self::table::{Row, Table};
use super::activity::Windows;
use super::{View, steps};
use crate::service::Result;

/// The most entries of one list. One more is read, so that a longer list is known as such.
pub const MAX_ENTRIES: usize = 100;
const READ: usize = MAX_ENTRIES + 1;

/// One line about a job.
pub struct Entry {
    /// The job's name.
    pub job: JobName,
    /// The run that explains it. Without one, the job does.
    pub run: Option<RunId>,
    /// A run's state, `late` or `paused`.
    pub state: &'static str,
    /// What there is to say.
    pub note: String,
    /// Since when, or when.
    pub at: Option<Timestamp>,
}

impl Entry {
    fn of_run(run: &Run, state: &'static str, note: String, at: Timestamp) -> Self {
        Self {
            job: run.job.clone(),
            run: Some(run.id.clone()),
            state,
            note,
            at: Some(at),
        }
    }
}

impl From<Failing> for Entry {
    fn from(failing: Failing) -> Self {
        Self {
            job: failing.job,
            // The job's page lists them all.
            run: failing.run.filter(|_| failing.open == 1),
            state: "failed",
            note: failing.summary,
            at: Some(failing.at),
        }
    }
}

impl From<Late> for Entry {
    fn from(late: Late) -> Self {
        let state = match late.cause.as_str() {
            "retry" => "retrying",
            "paused" | "paused_by_failure" => "paused",
            _ => "late",
        };
        Self {
            job: late.job,
            run: late.run,
            state,
            note: late.summary,
            at: late.since,
        }
    }
}

/// The installation at one instant.
pub struct Overview {
    /// Whether all is well.
    pub verdict: Verdict,
    /// How many jobs there are.
    pub jobs: usize,
    /// How many are in each of the states that were asked about.
    pub counts: Vec<usize>,
    /// The runs that wait for a person.
    pub approvals: Vec<Entry>,
    /// The runs that are under way.
    pub running: Vec<Entry>,
    /// What is due next.
    pub next: Vec<Entry>,
    /// The jobs that were searched for.
    pub table: Table,
    /// Whether a server has a jobs file that it could not read.
    pub has_unread_file: bool,
}

impl View {
    /// The overview at `now`, with the page `number` of the jobs that `search` finds.
    pub async fn overview(
        &self,
        search: JobSearch,
        number: usize,
        states: Vec<JobsThat>,
        now: Timestamp,
    ) -> Result<Overview> {
        let health = self.service.probed().await;
        let overview = self.service.read(move |db| {
            let mut count = |only| {
                db.count_jobs(&JobSearch {
                    only,
                    ..JobSearch::default()
                })
            };
            Ok(Overview {
                jobs: count(None)?,
                counts: states
                    .into_iter()
                    .map(Some)
                    .map(count)
                    .collect::<Result<_, _>>()?,
                verdict: read_verdict(db, &health, now, MAX_ENTRIES)?,
                approvals: db
                    .runs_awaiting_approval(READ)?
                    .iter()
                    .filter_map(approval)
                    .collect(),
                running: db
                    .oldest_runs(RunState::Running, READ)?
                    .iter()
                    .map(under_way)
                    .collect(),
                next: next(db, now)?,
                table: Table::read(db, &search, number, now)?,
                has_unread_file: db.has_unread_file()?,
            })
        });
        overview.await
    }
}

fn under_way(run: &Run) -> Entry {
    let (note, started) = match run.attempts.as_slice() {
        _ if !run.steps.is_empty() => (words::note(run), steps::began(run)),
        [] => (None, None),
        [only] => (None, Some(only.started_at)),
        all @ [.., last] => (
            Some(format!("attempt {}", all.len())),
            Some(last.started_at),
        ),
    };
    Entry::of_run(
        run,
        "running",
        note.unwrap_or_default(),
        started.unwrap_or(run.due()),
    )
}

fn approval(run: &Run) -> Option<Entry> {
    let waiting = words::in_state(run, StepState::Waiting);
    let since = waiting.filter_map(|step| step.started_at).min()?;
    let names = words::named(run, StepState::Waiting, "")?;
    let failed = words::named(run, StepState::Failed, "").map(|it| format!(" · failed at {it}"));
    Some(Entry::of_run(
        run,
        "waiting",
        names + &failed.unwrap_or_default(),
        since,
    ))
}

fn next(db: &mut Reader<'_>, now: Timestamp) -> Result<Vec<Entry>> {
    let scheduled = db.next_runs(now, Timestamp::MAX, READ)?.into_iter();
    let mut next: Vec<_> = scheduled
        .map(|(job, due)| Entry {
            job,
            run: None,
            state: "queued",
            note: String::new(),
            at: Some(due),
        })
        .collect();
    let windows = Windows::read(db, now)?;
    for entry in next.iter_mut().filter(|_| !windows.is_empty()) {
        note_maintenance(db, entry, &windows)?;
    }
    let queued = db.queued_runs(earlier(now, ON_TIME), Timestamp::MAX, READ)?;
    next.extend(
        queued
            .iter()
            .map(|run| Entry::of_run(run, "queued", "queued".into(), run.due())),
    );
    next.sort_by(|a, b| (a.at, &a.job).cmp(&(b.at, &b.job)));
    Ok(next)
}

/// Says so if an occurrence will not run at its time.
fn note_maintenance(db: &mut Reader<'_>, entry: &mut Entry, windows: &Windows) -> Result<()> {
    if let (Some(stored), Some(at)) = (db.listed_job(&entry.job)?, entry.at)
        && let Some(period) = windows.periods(&stored, at, at).pop()
    {
        (entry.state, entry.note) = ("skipped", period.fate());
    }
    Ok(())
}
