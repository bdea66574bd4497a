//! Moving a job's state and history to another name.

use std::collections::HashMap;

use tocsin_engine::{AttemptId, JobName, JobState, Run, RunId};

use crate::batch::{Batch, row};
use crate::driver::{Row, Value, params};
use crate::{Error, Reader, Result, Writer, slots};

/// The tables whose rows go with their `job`.
static MOVED: [Batch<2>; 20] = [
    moved("runs"),
    moved("logs"),
    moved("outputs"),
    moved("checkpoints"),
    moved("deadlines"),
    moved("definitions"),
    moved("shelves"),
    moved("run_parts"),
    moved("files"),
    moved("failures"),
    moved("unsatisfied_runs"),
    moved("unsatisfied_spans"),
    moved("waits"),
    moved("flood_gates"),
    moved("tokens"),
    moved("prunings"),
    moved("worker_claims"),
    moved("places").with("launched_as = coalesce(places.launched_as, places.job)"),
    Batch::move_rows("jobs", "name TEXT, target TEXT"),
    Batch::move_rows("job_states", "name TEXT, target TEXT"),
];

const fn moved(table: &'static str) -> Batch<2> {
    Batch::move_rows(table, "job TEXT, target TEXT")
}

/// The tables that are filled from a job's definition, which is stored again after a rename.
static DERIVED: [Batch<1>; 6] = [
    Batch::delete("job_tags", "job TEXT"),
    Batch::delete("job_events", "job TEXT"),
    Batch::delete("job_after", "job TEXT"),
    Batch::delete("job_labels", "job TEXT"),
    Batch::delete("job_variables", "job TEXT"),
    Batch::delete("watchers", "job TEXT"),
];

/// The running attempts whose jobs have been renamed. Their servers still know them by the old names.
#[derive(Debug, Default)]
pub struct Renamed(HashMap<AttemptId, AttemptId>);

impl Renamed {
    /// The present id of the attempt that was started as `id`.
    pub fn present<'a>(&'a self, id: &'a AttemptId) -> &'a AttemptId {
        self.0.get(id).unwrap_or(id)
    }

    /// The id that an attempt was started with.
    pub fn launched(&self, id: AttemptId) -> AttemptId {
        let found = self.0.iter().find(|(_, present)| **present == id);
        found.map_or(id, |(launched, _)| launched.clone())
    }
}

impl Reader<'_> {
    /// See [`Renamed`]. There are nearly always none.
    pub fn renamed_attempts(&mut self) -> Result<Renamed> {
        let sql = "SELECT job, run, attempt, launched_as FROM places WHERE launched_as IS NOT NULL";
        let pairs = self.all(sql, params![], |row| {
            let present = slots::attempt(row)?;
            let mut launched = present.clone();
            launched.run.job = row.parse(3)?;
            Ok((launched, present))
        })?;
        Ok(Renamed(pairs.into_iter().collect()))
    }

    /// The run that has or had this id, unless it has been pruned.
    pub fn run_once_called(&mut self, id: &RunId) -> Result<Option<Run>> {
        let (mut id, mut tried) = (id.clone(), Vec::new());
        while !tried.contains(&id.job) {
            if let Some(run) = self.run(&id)? {
                return Ok(Some(run));
            }
            let state = self.stored_state(&id.job)?.map(|(_, state)| state);
            let state = state.filter(|state| id.number <= state.last_number());
            let Some(next) = state.as_ref().and_then(JobState::renamed_to) else {
                break;
            };
            tried.push(std::mem::replace(&mut id.job, next.clone()));
        }
        Ok(None)
    }

    /// Gives the jobs that have held up `run` the names that they have now.
    pub fn update_names(&mut self, run: &mut Run) -> Result<()> {
        let mut known = HashMap::<JobName, JobName>::new();
        for name in run.names_of_causes() {
            if !known.contains_key(name) {
                known.insert(name.clone(), self.present_name(name)?);
            }
            *name = known[&*name].clone();
        }
        Ok(())
    }

    fn present_name(&mut self, name: &JobName) -> Result<JobName> {
        let (mut name, mut tried) = (name.clone(), Vec::new());
        while !tried.contains(&name) {
            let state = match self.stored_state(&name) {
                // The damage of one job must not hide the runs of another.
                Err(Error::Unreadable(_)) => None,
                state => state?,
            };
            let Some(next) = state.as_ref().and_then(|(_, state)| state.renamed_to()) else {
                break;
            };
            tried.push(std::mem::replace(&mut name, next.clone()));
        }
        Ok(name)
    }

    /// A job's revision and state.
    fn stored_state(&mut self, name: &JobName) -> Result<Option<(i64, JobState)>> {
        let sql = "SELECT revision, state FROM job_states WHERE name = ?1";
        self.first(sql, params![name], |row| Ok((row.number(0)?, row.json(1)?)))
    }
}

impl Writer<'_> {
    /// For each `(old, new)`, gives all that is stored of `old` to `new`, which must then be
    /// [defined](Self::define). No name may come twice.
    ///
    /// `old` is left as a removed job. If a removed job has history under `new`, that moves to `new.1`.
    pub fn rename_all(&mut self, renames: &[(&JobName, &JobName)]) -> Result<()> {
        static STATES: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT name, revision, state FROM job_states WHERE name = {name}")
        });
        static CONTINUE: Batch<3> =
            Batch::update("job_states", 1, "name TEXT, revision BIGINT, state TEXT");
        static LEAVE: Batch<7> = Batch::insert(
            "job_states",
            "name TEXT, revision BIGINT, version BIGINT, removed BIGINT, pool TEXT, priority BIGINT, state TEXT",
        );
        let mut states = HashMap::<JobName, (i64, JobState)>::new();
        let names = renames
            .iter()
            .flat_map(|&(old, new)| [row![old], row![new]]);
        self.query_batch(&STATES, names, |row| {
            states.insert(row.parse(0)?, (row.number(1)?, row.json(2)?));
            Ok(())
        })?;
        let (mut continued, mut left, mut with_runs) = (Vec::new(), Vec::new(), Vec::new());
        for &(old, new) in renames {
            let (mut revision, mut state) = states.remove(old).ok_or(Error::Conflict)?;
            let trace = Value::json(&state.left_by_rename(new.clone()))?;
            left.push(row![old, revision, 0, true, "", 0, trace]);
            with_runs.extend((state.last_number() > 0).then_some(new));
            if let Some((earlier, other)) = states.remove(new) {
                state.number_after(&other);
                revision = revision.max(earlier);
                self.vacate(new, renames)?;
            }
            // Servers cache definitions by name and revision.
            continued.push(row![new, revision + 1, Value::json(&state)?]);
        }
        self.move_rows(renames)?;
        self.execute_batch(&CONTINUE, continued)?;
        self.copy_definitions_back(renames)?;
        self.execute_batch(&LEAVE, left)?;
        (with_runs.into_iter()).try_for_each(|job| self.rewrite_records(job))
    }

    fn copy_definitions_back(&mut self, renames: &[(&JobName, &JobName)]) -> Result<()> {
        static READ: Batch<2> = Batch::query("former TEXT, name TEXT", |[former, name]| {
            format!(
                "SELECT {former}, origin, spec, inherited, definition, days FROM jobs WHERE name = {name}"
            )
        });
        static WRITE: Batch<6> = Batch::insert(
            "jobs",
            "name TEXT, origin TEXT, spec TEXT, inherited TEXT, definition TEXT, days TEXT",
        );
        let mut rows = Vec::new();
        self.query_batch(&READ, renames.iter().map(|it| row![it.0, it.1]), |row| {
            let text = |column| row.optional(column, Row::parse::<String>);
            rows.push(row![
                text(0)?,
                text(1)?,
                text(2)?,
                text(3)?,
                text(4)?,
                text(5)?
            ]);
            Ok(())
        })?;
        self.execute_batch(&WRITE, rows).map(drop)
    }

    /// Frees the name of a removed job. Its history takes no name that `renames` need.
    fn vacate(&mut self, name: &JobName, renames: &[(&JobName, &JobName)]) -> Result<()> {
        let sql = "SELECT number FROM runs WHERE job = ?1 LIMIT 1";
        if self.first(sql, params![name], |_| Ok(()))?.is_none() {
            self.execute("DELETE FROM jobs WHERE name = ?1", params![name])?;
            self.execute("DELETE FROM job_states WHERE name = ?1", params![name])?;
            self.execute("DELETE FROM prunings WHERE job = ?1", params![name])?;
            self.forget_occurrences(name)?;
            return self.forget_troubles(name);
        }
        let stem = &name.as_str()[..name.as_str().len().min(120)];
        for number in 1.. {
            let aside = JobName::from_lossy(&format!("{stem}.{number}"));
            let sql = "SELECT revision FROM job_states WHERE name = ?1";
            if self.first(sql, params![&aside], |_| Ok(()))?.is_none()
                && renames.iter().all(|it| *it.1 != aside)
            {
                self.move_rows(&[(name, &aside)])?;
                return self.rewrite_records(&aside);
            }
        }
        Ok(())
    }

    fn move_rows(&mut self, renames: &[(&JobName, &JobName)]) -> Result<()> {
        if renames.is_empty() {
            return Ok(());
        }
        self.driver.allow_long_calls()?;
        self.unlist_jobs(renames.iter().map(|it| it.0))?;
        for statement in &DERIVED {
            self.for_jobs(statement, renames.iter().map(|it| it.0))?;
        }
        for statement in &MOVED {
            self.execute_batch(statement, renames.iter().map(|it| row![it.0, it.1]))?;
        }
        self.move_receipts(renames)
    }

    fn rewrite_records(&mut self, job: &JobName) -> Result<()> {
        static REWRITE: Batch<3> = Batch::update("runs", 2, "job TEXT, number BIGINT, record TEXT");
        let mut after = 0;
        loop {
            let sql = "SELECT number, record FROM runs WHERE job = ?1 AND number > ?2 ORDER BY number LIMIT 256";
            // A damaged record stays as it is, and whoever reads it is told.
            let records: Vec<(i64, Option<Run>)> = self.all(sql, params![job, after], |row| {
                Ok((row.number(0)?, row.json(1).ok()))
            })?;
            let Some(&(last, _)) = records.last() else {
                return Ok(());
            };
            after = last;
            let mut rows = Vec::new();
            for mut run in records.into_iter().filter_map(|(_, run)| run) {
                run.rename(job);
                rows.push(row![job, run.id.number, Value::json(&run)?]);
            }
            self.execute_batch(&REWRITE, rows)?;
        }
    }
}
