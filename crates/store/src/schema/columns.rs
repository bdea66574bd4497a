//! Fills the columns and tables of format 3 that repeat parts of definitions and records.
//!
//! A damaged row keeps the defaults, and whoever reads it is told.

use serde::Deserialize;
use tocsin_engine::{Job, JobName, StepRecord, StepState, Trigger};

use crate::batch::{Batch, row};
use crate::clock::zones_of;
use crate::driver::{Row, params};
use crate::jobs::{calendar_of, days_of, runs_at_start};
use crate::labels::runners_of;
use crate::{Result, Writer};

pub(super) fn fill_from_jobs(db: &mut Writer<'_>) -> Result<()> {
    static JOBS: Batch<5> = Batch::update(
        "jobs",
        1,
        "name TEXT, at_start BIGINT, runners BIGINT, calendar TEXT, days TEXT",
    );
    static STATES: Batch<3> =
        Batch::update("job_states", 1, "name TEXT, zones TEXT, disabled BIGINT");
    static LOTS: Batch<2> = Batch::update("job_words", 1, "job TEXT, lot BIGINT");
    let mut after = String::new();
    loop {
        let sql = "SELECT name, definition FROM jobs WHERE name > ?1 ORDER BY name LIMIT 1000";
        let page: Vec<(JobName, Option<Job>)> = db.all(sql, params![after.as_str()], |row| {
            Ok((row.parse(0)?, row.json(1).ok()))
        })?;
        let Some((last, _)) = page.last() else {
            // The zones' earlier rules are unknown, so they count as changed.
            let sql = "INSERT INTO zone_rules (zones, digest) SELECT DISTINCT zones, 0 FROM job_states WHERE zones <> ''";
            return db.execute(sql, params![]).map(drop);
        };
        after = last.to_string();
        db.execute_batch(
            &LOTS,
            page.iter()
                .map(|(name, _)| row![name, crate::search::lot(name)]),
        )?;
        let jobs = || {
            page.iter()
                .filter_map(|(name, job)| Some((name, job.as_ref()?)))
        };
        let digests = db.keep_days(jobs().map(|(_, job)| days_of(job)))?;
        db.execute_batch(
            &JOBS,
            jobs().zip(digests).map(|((name, job), days)| {
                let runners = runners_of(job);
                row![name, runs_at_start(job), runners, calendar_of(job), days]
            }),
        )?;
        db.execute_batch(
            &STATES,
            jobs().map(|(name, job)| row![name, zones_of(job), !job.enabled]),
        )?;
        db.add_variables(&Vec::from_iter(jobs()))?;
    }
}

#[derive(Deserialize)]
struct Record {
    trigger: Trigger,
    #[serde(default)]
    steps: Vec<StepRecord>,
}

pub(super) fn fill_from_runs(db: &mut Writer<'_>) -> Result<()> {
    static RUNS: Batch<4> = Batch::update(
        "runs",
        2,
        "job TEXT, number BIGINT, triggered_by TEXT, awaits_approval BIGINT",
    );
    let mut after = (String::new(), 0_i64);
    loop {
        let sql = "SELECT job, number, record, \
            (SELECT attempt FROM places WHERE places.job = runs.job AND places.run = runs.number LIMIT 1) \
            FROM runs WHERE (job, number) > (?1, ?2) ORDER BY job, number LIMIT 1000";
        let (mut last, mut rows) = (None, Vec::new());
        db.all(sql, params![after.0.as_str(), after.1], |row| {
            let (job, number) = last.insert((row.text(0)?.to_owned(), row.number(1)?));
            let Ok(Record { trigger, steps }) = row.json(2) else {
                return Ok(());
            };
            // A server of format 2 that still runs a task may bring the run to an approval, and cannot mark it.
            let has_slot = row.optional(3, Row::number::<i64>)?.is_some();
            let awaits = steps.iter().any(|step| {
                step.state == StepState::Waiting
                    || (has_slot && step.approval.is_some() && !step.state.is_finished())
            });
            if awaits || trigger != Trigger::Schedule {
                rows.push(row![job.clone(), *number, trigger.as_str(), awaits]);
            }
            Ok(())
        })?;
        db.execute_batch(&RUNS, rows)?;
        match last {
            Some(last) => after = last,
            None => return Ok(()),
        }
    }
}
