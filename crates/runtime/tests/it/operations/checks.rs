//! The promises, checked from what the attempts and the operator saw.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use tocsin_engine::{FileState, Overlap, Run, RunState, Trigger};
use tocsin_store::{RunFilter, StoredJob};

use super::installation::{Installation, Start};
use super::jobs::{Kind, Known};
use crate::world::{at, describe};

/// A promise that was broken.
#[derive(Debug)]
pub(super) struct Breach {
    pub(super) promise: &'static str,
    #[expect(dead_code, reason = "it is read from the failed test's output")]
    detail: String,
}

pub(super) fn require(
    holds: bool,
    promise: &'static str,
    detail: impl FnOnce() -> String,
) -> Result<(), Breach> {
    holds.then_some(()).ok_or_else(|| Breach {
        promise,
        detail: detail(),
    })
}

fn covers(run: &Run, from: Timestamp, to: Timestamp) -> bool {
    run.trigger == Trigger::Schedule && run.scheduled_at <= to && from <= run.last_scheduled_at()
}

impl Installation {
    /// Checks what has happened since the last call.
    pub(super) fn check(&mut self) -> Result<(), Breach> {
        (self.judge.as_mut().and_then(|judge| judge.breach.take())).map_or(Ok(()), Err)?;
        (0..self.jobs.len()).try_for_each(|index| self.read_records(index))?;

        let outside = self.outside.borrow();
        let starts = &outside.starts;
        for index in std::mem::replace(&mut self.checked, starts.len())..starts.len() {
            self.check_start(&starts[index], &starts[..index])?;
        }
        Ok(())
    }

    fn read_records(&mut self, index: usize) -> Result<(), Breach> {
        let known = &self.jobs[index];
        let filter = RunFilter {
            job: Some(known.name.clone()),
            ..RunFilter::default()
        };
        let read = self.simulation.store().read(|db| {
            Ok::<_, tocsin_store::Error>((db.job(&known.name)?, db.runs(&filter, usize::MAX)?))
        });
        let (stored, runs) = read.expect("the store works");
        let StoredJob {
            state,
            pruned_until,
            ..
        } = stored.expect("the job is stored");
        require(
            state.pause().is_some() == known.is_paused,
            "a pause vanished",
            || known.name.to_string(),
        )?;

        let runs: HashMap<i64, Run> = runs.into_iter().map(|run| (run.id.number, run)).collect();
        let mut taken_back = Vec::new();
        for (&key, before) in self.records.range((index, 0)..(index + 1, 0)) {
            if !runs.contains_key(&key.1) {
                require(
                    before.state().is_finished(),
                    "a queued run vanished",
                    || format!("{before:?}"),
                )?;
                // Where records are pruned by their count, nothing tells the two apart.
                let is_taken_back =
                    known.job.keep.runs > 1 && Some(before.last_scheduled_at()) > pruned_until;
                taken_back
                    .extend((before.state() == RunState::Skipped && is_taken_back).then_some(key));
            }
        }
        self.records.retain(|key, _| !taken_back.contains(key));
        for (number, run) in runs {
            require(
                run.state() != RunState::Cancelled,
                "a queued run vanished",
                || format!("{run:?}"),
            )?;
            self.records.insert((index, number), run);
        }
        Ok(())
    }

    fn record_of(&self, start: &Start) -> &Run {
        &self.records[&(start.job, start.assignment.id.run.number)]
    }

    fn check_start(&self, start: &Start, earlier: &[Start]) -> Result<(), Breach> {
        let (known, assignment, run) = (
            &self.jobs[start.job],
            &start.assignment,
            self.record_of(start),
        );
        let detail = || {
            format!(
                "{} attempt {}: {:#?}",
                assignment.id.run,
                assignment.id.number,
                self.history(start.job)
            )
        };
        let is_held = known.is_absent || (known.is_paused && run.trigger != Trigger::Manual);
        require(!is_held, "a held job started work", detail)?;

        let is_same_work = |other: &Start| match (run.trigger, self.record_of(other).trigger) {
            // A daily job's occurrence is its day, wherever the zone's rules put it.
            (Trigger::Schedule, Trigger::Schedule) if known.kind == Kind::Daily => {
                other
                    .assignment
                    .scheduled_at
                    .duration_until(assignment.scheduled_at)
                    .abs()
                    < SignedDuration::from_hours(12)
            }
            (Trigger::Schedule, Trigger::Schedule) => {
                other.assignment.scheduled_at == assignment.scheduled_at
            }
            (Trigger::Event, Trigger::Event) => other.content() == start.content(),
            _ => false,
        };
        let twice = match run.trigger {
            Trigger::Event => "a version of a file started twice",
            _ => "an occurrence started twice",
        };
        for other in earlier.iter().filter(|other| other.job == start.job) {
            if other.assignment.id.run.number == assignment.id.run.number {
                require(
                    other.assignment.id.number < assignment.id.number,
                    twice,
                    detail,
                )?;
                require(!other.succeeds, "work that succeeded was repeated", detail)?;
            } else {
                require(!is_same_work(other), twice, detail)?;
            }
        }

        let running = || earlier.iter().filter(|other| other.ends > start.began);
        let job = assignment.job().expect("its job");
        let most = match job.overlap {
            Overlap::Allow => job.max_running.map_or(usize::MAX, |it| it.get() as usize),
            _ => 1,
        };
        let overlaps = running().filter(|other| other.job == start.job).count() >= most;
        let pooled = running()
            .filter(|other| other.assignment.job().expect("its job").pool.is_some())
            .count();
        require(
            !overlaps && (assignment.job().expect("its job").pool.is_none() || pooled < 2),
            "more ran at once than may",
            detail,
        )
    }

    fn records_of(&self, index: usize) -> impl Iterator<Item = &Run> {
        self.records
            .range((index, 0)..(index + 1, 0))
            .map(|(_, run)| run)
    }

    fn history(&self, index: usize) -> Vec<String> {
        self.records_of(index)
            .map(|run| format!("{} {}", run.id, describe(run)))
            .collect()
    }

    /// Once all has come to rest, looks for everything that was ever due.
    pub(super) fn check_accounts(&self) -> Result<(), Breach> {
        for (index, known) in self.jobs.iter().enumerate() {
            for (from, to) in self.occurrences(known) {
                if known.was_edited_ahead && self.has_run_ahead_near(index, from) {
                    continue;
                }
                let has_record = self.records_of(index).any(|run| covers(run, from, to));
                require(has_record, "an occurrence has no record", || {
                    format!("{from}: {:#?}", self.history(index))
                })?;
            }
            for number in &known.triggered {
                let run = &self.records[&(index, *number)];
                let has_run = run.state().is_finished() && !run.attempts.is_empty();
                require(has_run, "a queued run vanished", || format!("{run:?}"))?;
            }
            // A job that is stuck, or waits for a clock, has records all the same.
            let recent = self.simulation.now() - SignedDuration::from_mins(40);
            let is_alive = self.records_of(index).any(|run| {
                run.state() == RunState::Succeeded && covers(run, recent, self.simulation.now())
            });
            let has_run_ahead = self
                .outside
                .borrow()
                .starts
                .iter()
                .any(|it| it.job == index && it.assignment.scheduled_at > it.began);
            require(
                is_alive || has_run_ahead || known.kind != Kind::Frequent,
                "an occurrence has no record",
                || format!("{:#?}", self.history(index)),
            )?;
        }
        self.folder.values().try_for_each(|file| {
            let has_run = (self.outside.borrow().starts.iter())
                .any(|start| start.content() == Some(&file.version.content));
            let place = file.path.as_path().file_name().expect("a name").as_ref();
            let record = self
                .simulation
                .store()
                .read(|db| db.file(&self.watcher().name, place));
            let is_accounted = match record
                .expect("the store works")
                .map(|file| file.record.state)
            {
                Some(FileState::Done) => has_run,
                state => state == Some(FileState::Failed),
            };
            require(
                is_accounted,
                "a file was neither run nor listed as failed",
                || format!("{file:?}"),
            )
        })
    }

    /// The earliest and latest that each occurrence can have been at.
    fn occurrences(&self, known: &Known) -> Vec<(Timestamp, Timestamp)> {
        if known.kind == Kind::Daily {
            return vec![(at("07:00"), at("08:00"))];
        }
        // The newest may be waiting out its jitter.
        let end = self.simulation.now() - SignedDuration::from_mins(15);
        let schedules = known.schedules.iter().filter(|(_, from, _)| *from < end);
        let starts = schedules.flat_map(|(schedule, from, until)| {
            let starts = schedule.after(*from).map(|occurrence| occurrence.start);
            starts.take_while(move |start| start <= until.min(&end))
        });
        starts.map(|start| (start, start)).collect()
    }

    fn has_run_ahead_near(&self, index: usize, at: Timestamp) -> bool {
        let is_near = |start: &Start| {
            start.assignment.scheduled_at.duration_until(at).abs() <= SignedDuration::from_mins(15)
        };
        (self.outside.borrow().starts.iter())
            .any(|start| start.job == index && start.is_ahead && is_near(start))
    }
}

impl Start {
    fn content(&self) -> Option<&tocsin_engine::Content> {
        self.assignment
            .version
            .as_ref()
            .map(|version| &version.content)
    }
}
