//! The verdict and the alerts, checked after every step against a naive reading of the history.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use tocsin_engine::{
    Acknowledgement, Alert, AlertKind, FileState, JobName, OsText, Progress, Run, RunState,
    SkipReason,
};
use tocsin_runtime::{FileChoice, Health, read_verdict};
use tocsin_store::{Error, FileFilter, RunFilter};

use super::checks::{Breach, require};
use super::installation::Installation;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, PartialEq)]
struct Failure {
    number: i64,
    scheduled_at: Timestamp,
    file: Option<OsText>,
}

/// What someone who only looks at the records knows of one job.
#[derive(Default)]
struct Notes {
    seen: BTreeMap<i64, Progress>,
    /// The records do not say in which order the runs of one step ended, so there are two readings.
    surely_open: Vec<Failure>,
    perhaps_open: Vec<Failure>,
    /// The runs that were unfinished when an occurrence was last skipped for overlap.
    in_the_way: Vec<i64>,
    /// The last alert that said it had failed or recovered.
    last_word: Option<AlertKind>,
}

#[derive(Default)]
pub(super) struct Judge {
    jobs: BTreeMap<usize, Notes>,
    /// Every name that a job has had.
    names: HashMap<JobName, usize>,
    last_alert: i64,
    pub(super) breach: Option<Breach>,
}

impl Notes {
    fn read(&mut self, runs: &[Run], now: Timestamp) {
        let changed: Vec<&Run> = (runs.iter())
            .filter(|run| self.seen.insert(run.id.number, run.progress) != Some(run.progress))
            .collect();
        let in_state = |state| changed.iter().filter(move |run| run.state() == state);
        let failures = in_state(RunState::Failed).map(|run| Failure {
            number: run.id.number,
            scheduled_at: run.scheduled_at,
            file: run.file.clone(),
        });
        self.surely_open.extend(failures.clone());
        for success in in_state(RunState::Succeeded) {
            let (at, number) = (success.scheduled_at, success.id.number);
            let is_mended = |failure: &Failure| match &failure.file {
                _ if failure.file != success.file => false,
                Some(_) => failure.number <= number,
                None if failure.scheduled_at > at.max(now) + MINUTE => failure.number < number,
                None => (failure.scheduled_at, failure.number) < (at, number),
            };
            self.surely_open.retain(|failure| !is_mended(failure));
            let has_newer_version = success.file.is_some()
                && runs
                    .iter()
                    .any(|it| it.file == success.file && it.id.number > number);
            self.perhaps_open
                .retain(|failure| has_newer_version || !is_mended(failure));
        }
        self.perhaps_open.extend(failures);
        let is_overlap = |run: &&Run| matches!(run.progress, Progress::Skipped(it) if it.reason == SkipReason::Overlap && it.last_scheduled_at + MINUTE > now);
        if changed.iter().any(is_overlap) {
            let unfinished = runs.iter().filter(|run| !run.state().is_finished());
            self.in_the_way = unfinished.map(|run| run.id.number).collect();
        }
    }

    fn is_held_up(&self, runs: &[Run], now: Timestamp) -> bool {
        let is_unfinished = |number: &i64| {
            runs.iter()
                .any(|run| run.id.number == *number && !run.state().is_finished())
        };
        let waits = |run: &Run| match run.state() {
            RunState::Queued => run.due() + MINUTE <= now,
            state => state == RunState::Retrying,
        };
        runs.iter().any(waits)
            || (!self.in_the_way.is_empty() && self.in_the_way.iter().all(is_unfinished))
    }
}

impl Installation {
    /// Judges the step that has just been taken, if this history is judged at all.
    pub(super) fn judge_step(&mut self) {
        self.check_releases();
        if let Some(mut judge) = self.judge.take() {
            let breach = self.compare(&mut judge).err();
            judge.breach = judge.breach.or(breach);
            self.judge = Some(judge);
        }
    }

    fn compare(&self, judge: &mut Judge) -> Result<(), Breach> {
        let (store, now) = (self.simulation.store(), self.simulation.now());
        let (verdict, mut alerts, runs, files) = store
            .read(|db| {
                let verdict = read_verdict(db, &Health::Working, now, 100)?;
                let runs = db.runs(&RunFilter::default(), usize::MAX)?;
                Ok::<_, Error>((
                    verdict,
                    db.deliveries(None, None, 20)?,
                    runs,
                    db.files(&FileFilter::default(), 100)?,
                ))
            })
            .expect("the store works");
        alerts.retain(|it| it.number > judge.last_alert);
        judge.last_alert = alerts.first().map_or(judge.last_alert, |it| it.number);

        for (index, known) in self.jobs.iter().enumerate() {
            judge.names.insert(known.name.clone(), index);
            let runs: Vec<Run> = runs
                .iter()
                .filter(|run| run.job == known.name)
                .cloned()
                .collect();
            let notes = judge.jobs.entry(index).or_default();
            notes.read(&runs, now);
            let failed_files = (files.iter())
                .filter(|it| it.job == known.name && it.record.state == FileState::Failed);
            for file in failed_files.clone() {
                let (number, file) = (0, Some(file.record.path.clone()));
                let failure = Failure {
                    number,
                    scheduled_at: Timestamp::MIN,
                    file,
                };
                if !notes.perhaps_open.contains(&failure) {
                    notes.perhaps_open.push(failure);
                }
            }
            let is_open = !notes.surely_open.is_empty() || failed_files.count() > 0;
            let is_held_up = notes.is_held_up(&runs, now);
            let detail = || {
                format!(
                    "{} at {now}: {verdict:#?} {alerts:#?} {runs:#?}",
                    known.name
                )
            };

            let is_failing = verdict.failing.iter().any(|it| it.job == known.name);
            let late = verdict.late.iter().find(|it| it.job == known.name);
            require(
                !is_open || (is_failing && !verdict.ok),
                "an open failure was hidden",
                detail,
            )?;
            require(
                !is_held_up || (late.is_some() && !verdict.ok),
                "a job that was held up was not late",
                detail,
            )?;
            require(
                !is_failing || !notes.perhaps_open.is_empty(),
                "a sound job was blamed",
                detail,
            )?;
            let has_work = runs.iter().any(|run| !run.state().is_finished());
            require(
                late.is_none_or(|it| {
                    has_work || ["clock", "overdue", "backlog"].contains(&it.cause.as_str())
                }),
                "a sound job was blamed",
                detail,
            )?;

            let own = alerts.iter().rev().map(|it| &it.alert);
            let own = own.filter(|it| {
                it.job.as_ref().and_then(|name| judge.names.get(name)) == Some(&index)
            });
            for alert in
                own.filter(|it| matches!(it.kind, AlertKind::Failed | AlertKind::Recovered))
            {
                require(
                    alert.kind == AlertKind::Failed || !is_held_up,
                    "the last alert was untrue",
                    detail,
                )?;
                notes.last_word = Some(alert.kind);
            }
            require(
                !is_open || notes.last_word == Some(AlertKind::Failed),
                "the last alert was untrue",
                detail,
            )?;
        }
        let is_well = verdict.failing.is_empty() && verdict.late.is_empty();
        require(verdict.ok == is_well, "a sound job was blamed", || {
            format!("{verdict:?}")
        })
    }

    pub(super) fn acknowledge(&mut self, index: usize) {
        let name = self.jobs[index].name.clone();
        let word = Acknowledgement {
            at: self.simulation.now(),
            by: "ops".into(),
            note: None,
        };
        // Whatever is due comes first, so that nothing fails in the same step.
        self.act(|_| Ok(()));
        if let Some(notes) = self
            .judge
            .as_mut()
            .and_then(|judge| judge.jobs.get_mut(&index))
        {
            notes.surely_open.clear();
            notes.perhaps_open.clear();
        }
        self.act(|pass| pass.acknowledge_job(&name, &FileChoice::Failed, &word));
    }

    /// Once all is at rest and acknowledged, nobody may be left thinking that a job is failing.
    pub(super) fn check_last_words(&mut self) -> Result<(), Breach> {
        (0..self.jobs.len()).for_each(|index| self.acknowledge(index));
        self.pass(20 * 60);
        self.check()?;
        let mut notes = self.judge.iter().flat_map(|judge| &judge.jobs);
        notes.try_for_each(|(index, notes)| {
            let stored = self
                .simulation
                .store()
                .read(|db| db.job(&self.jobs[*index].name));
            let stored = stored.expect("the store works").expect("the job is stored");
            let is_late = stored
                .state
                .delay(&stored.definition.job, self.simulation.now())
                .is_some();
            require(
                is_late || notes.last_word != Some(AlertKind::Failed),
                "a recovery was never told",
                || format!("job {index}"),
            )
        })
    }
}

/// The ways to make the verdict or an alert untrue.
impl Installation {
    pub(super) fn close_failures_unnoticed(&mut self) {
        for known in &self.jobs {
            let closed = self
                .simulation
                .store()
                .write(|db| db.close_all_failures(&known.name));
            closed.expect("the store works");
        }
    }

    pub(super) fn swallow_recoveries(&mut self) {
        self.close_failures_unnoticed();
        for (index, known) in self.jobs.iter().enumerate() {
            let taken = self
                .simulation
                .store()
                .write(|db| db.take_recovery(&known.name));
            taken.expect("the store works");
            self.judge
                .as_mut()
                .and_then(|judge| judge.jobs.get_mut(&index))
                .expect("notes")
                .surely_open
                .clear();
        }
    }

    pub(super) fn announce_false_recoveries(&mut self) {
        for known in &self.jobs {
            let mut alert = Alert::new(AlertKind::Recovered, self.simulation.now(), "all is well");
            alert.job = Some(known.name.clone());
            let queued = self
                .simulation
                .store()
                .write(|db| db.queue_alert(&mut alert, &["ops".into()]));
            queued.expect("the store works");
        }
    }

    pub(super) fn forget_failures_in_the_accounts_alone(&mut self) {
        let jobs = self
            .judge
            .iter_mut()
            .flat_map(|judge| judge.jobs.values_mut());
        jobs.for_each(|notes| notes.perhaps_open.clear());
    }

    pub(super) fn hold_up_in_the_accounts_alone(&mut self) {
        for notes in self
            .judge
            .iter_mut()
            .flat_map(|judge| judge.jobs.values_mut())
        {
            let running = notes
                .seen
                .iter()
                .filter(|(_, it)| **it == Progress::Running);
            notes.in_the_way = running.map(|(&number, _)| number).collect();
        }
    }
}
