//! What a pass does about failures: acknowledging them, and keeping a retry from repeating work.

use tocsin_engine::{Acknowledgement, FileState, JobName, Refusal, Run, RunId, RunState};
use tocsin_store::RunFilter;

use crate::{Error, FileChoice, Pass};

/// More runs than this for one occurrence are not looked through.
const RUNS_OF_AN_OCCURRENCE: usize = 100;

impl Pass<'_, '_> {
    /// Closes a run's failure. To do so again changes nothing.
    pub fn acknowledge_run(&mut self, id: &RunId, word: &Acknowledgement) -> Result<(), Error> {
        let run = self.known_run(id)?;
        if run.acknowledged.is_some() {
            return Ok(());
        } else if !run.state().is_finished() {
            return Err(Refusal::Unfinished(id.clone(), run.state()).into());
        }
        let was_late = self.job_of(id)?.acknowledge_deadline(Some(id.number));
        if !was_late && !self.db.is_open_failure(id)? {
            return Err(Error::NoOpenFailure(id.clone(), run.state()));
        }
        if let Some(mut file) = self.db.file_of_run(id)?
            && file.record.acknowledge(word)
        {
            self.db.put_files(&[file])?;
        }
        self.job_of(id)?.acknowledge(id.number, word);
        self.db.close_failure(id)?;
        Ok(self.db.note_acknowledgement(&id.job, &word.by)?)
    }

    /// Closes a job's failures that are not being retried, or those of some files, and returns how many they were.
    pub fn acknowledge_job(
        &mut self,
        name: &JobName,
        choice: &FileChoice,
        word: &Acknowledgement,
    ) -> Result<u64, Error> {
        // A job that has been absent too long takes no other request, and may still be failing.
        let claimed = self
            .claim(name)?
            .filter(|it| !it.machine.state().is_removed());
        let claimed = claimed.ok_or_else(|| Error::UnknownJob(name.clone()))?;
        let has_files = !claimed.machine.state().is_given_up();
        if matches!(choice, FileChoice::Failed) {
            claimed.machine.acknowledge_deadline(None);
        }
        let before = self.db.count_open_failures(name)?;
        let mut runs = Vec::new();
        if has_files {
            let files = self.acknowledge_files(name, choice, word)?;
            runs.extend(files.iter().filter_map(|file| file.record.run));
        }
        if matches!(choice, FileChoice::Failed) {
            runs.extend(self.db.close_idle_failures(name)?);
        }
        for number in runs {
            let job = name.clone();
            match self.job_of(&RunId { job, number }) {
                Ok(machine) => machine.acknowledge(number, word),
                Err(Error::Store(tocsin_store::Error::Unreadable(_))) => {}
                Err(error) => return Err(error),
            }
        }
        let closed = before.saturating_sub(self.db.count_open_failures(name)?);
        if closed > 0 {
            self.db.note_acknowledgement(name, &word.by)?;
        }
        Ok(closed)
    }

    /// Refuses if a retry of this run would do work that has been dealt with some other way.
    pub fn refuse_needless_retry(&mut self, id: &RunId) -> Result<(), Error> {
        let run = self.known_run(id)?;
        let refuse = |reason| Err(Error::NeedlessRetry(id.clone(), reason));
        // A workflow that succeeded can run again from a step, but not on a file that has moved on.
        let has_had_file =
            run.state() == RunState::Succeeded && run.file.is_some() && !run.steps.is_empty();
        if !has_had_file && !run.can_be_retried() {
            return Ok(());
        }
        if let Some(word) = &run.acknowledged {
            let note = word.note.as_ref().map(|note| format!(" ({note})"));
            return refuse(format!(
                "{} has acknowledged its failure{}",
                word.by,
                note.unwrap_or_default()
            ));
        }
        if let Some(path) = &run.file {
            let record = self.record_of(&id.job, path.as_path())?;
            let other = record
                .run
                .filter(|&other| other != id.number && record.state != FileState::Failed);
            return other.map_or(Ok(()), |other| {
                refuse(format!("{}-{other} has taken its file since", id.job))
            });
        }
        let is_occurrence = |it: &Run| it.is_for_occurrence_with(run.custom_params());
        if is_occurrence(&run) {
            // A failure's record outlasts the success that made up for it.
            let stored = self.db.job(&id.job)?;
            if run.counts_as_failure()
                && stored.is_some_and(|it| it.may_have_pruned(run.scheduled_at))
                && !self.db.is_open_failure(id)?
            {
                return refuse(
                    "its occurrence may have succeeded in a run that has been pruned".into(),
                );
            }
            let same_time = RunFilter {
                job: Some(id.job.clone()),
                from: Some(run.scheduled_at),
                to: Some(run.scheduled_at),
                ..RunFilter::default()
            };
            for other in self.db.runs(&same_time, RUNS_OF_AN_OCCURRENCE)? {
                let state = other.state();
                if is_occurrence(&other)
                    && other.id.number > id.number
                    && (state == RunState::Succeeded || !state.is_finished())
                {
                    return refuse(format!(
                        "{} is for the same occurrence, and its state is {state}",
                        other.id
                    ));
                }
            }
        }
        Ok(())
    }

    fn known_run(&mut self, id: &RunId) -> Result<Run, Error> {
        let run = self.job_of(id)?.run(id.number).cloned();
        Ok(run.ok_or_else(|| Refusal::UnknownRun(id.clone()))?)
    }
}
