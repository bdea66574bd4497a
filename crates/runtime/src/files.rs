//! What a pass does with files: it joins each one's record to its job's machine.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tocsin_engine::{
    Acknowledgement, Arrival, Event, FileRecord, FileState, JobName, Machine, OsText, Overlap,
    Pattern, Presence, RunId,
};
use tocsin_store::{Error as StoreError, FileFilter, StoredFile};
use tocsin_worker::watch::Departure;

use crate::{Error, Pass};

/// Which of a job's files a request is about.
#[derive(Clone, Debug)]
pub enum FileChoice {
    /// All that have failed.
    Failed,
    /// These, each by its path, or by the part of that below the watched folder or the jobs file's.
    Named(Vec<OsText>),
    /// Those of these that have failed and have had no run since: each by its place and its run.
    StillFailed(Vec<(OsText, Option<i64>)>),
}

impl Pass<'_, '_> {
    /// Hands a job files that have settled. Returns how many its bounds let in; a version that it has had makes no run.
    pub fn files_arrived(&mut self, name: &JobName, arrivals: &[Arrival]) -> Result<usize, Error> {
        let (now, pattern) = (self.now(), self.pattern_of(name)?);
        let restored_at = self.db.restore_time()?;
        for (taken, arrival) in arrivals.iter().enumerate() {
            let machine = self.job(name)?;
            if !machine.state().takes_files(machine.job(), now) {
                return Ok(taken);
            }
            let file = self.file_at(name, pattern.as_ref(), arrival.path.as_path())?;
            self.change_file(file, |machine, record| {
                machine.file_arrived(record, arrival, restored_at)
            })?;
        }
        Ok(arrivals.len())
    }

    /// Tells a job of files that are no longer there.
    pub fn files_left(
        &mut self,
        name: &JobName,
        left: &[(PathBuf, Departure)],
    ) -> Result<(), Error> {
        let (now, pattern) = (self.now(), self.pattern_of(name)?);
        for (path, leaving) in left {
            let file = self.file_at(name, pattern.as_ref(), path)?;
            self.change_file(file, |machine, record| match leaving {
                Departure::Away if record.presence == Presence::Gone => {}
                Departure::Away if !record.awaits_version() => record.go_away(now),
                _ => machine.file_left(record, *leaving == Departure::Unsettled),
            })?;
        }
        Ok(())
    }

    /// Answers a job's poll with the files that have settled, oldest first.
    ///
    /// It gets the first that has no unfinished run. Those that have failed come last, and take turns.
    pub fn files_polled(&mut self, name: &JobName, settled: &[Arrival]) -> Result<(), Error> {
        let pattern = self.pattern_of(name)?;
        let replaces = self.job(name)?.job().overlap == Overlap::Replace;
        let mut chosen: Option<(Option<i64>, &Arrival, StoredFile)> = None;
        for arrival in settled {
            let mut file = self.file_at(name, pattern.as_ref(), arrival.path.as_path())?;
            self.refresh_file(&mut file)?;
            let record = &file.record;
            if record.is_busy() && !replaces {
                continue;
            }
            let is_same = (record.version.as_ref()).is_none_or(|it| it.is_still(&arrival.version));
            let failed_run = record
                .run
                .filter(|_| record.state == FileState::Failed)
                .filter(|_| is_same);
            if chosen
                .as_ref()
                .is_none_or(|(other, ..)| failed_run < *other)
            {
                chosen = Some((failed_run, arrival, file));
            }
            if failed_run.is_none() {
                break;
            }
        }
        let Some((_, arrival, file)) = chosen else {
            self.job(name)?.polled(None);
            return Ok(());
        };
        self.change_file(file, |machine, record| machine.file_polled(record, arrival))
            .map(drop)
    }

    /// Brings a job's records up to date with the runs that a server of an earlier release has ended.
    pub fn reconcile_files(&mut self, name: &JobName) -> Result<(), Error> {
        self.job(name)?;
        let mut files = self.db.files_behind_their_runs(name)?;
        for file in &mut files {
            self.refresh_file(file)?;
        }
        Ok(self.db.put_files(&files)?)
    }

    /// Runs files again, and returns their records. If any cannot be, none is. One that is done needs `force`.
    pub fn retry_files(
        &mut self,
        name: &JobName,
        choice: &FileChoice,
        force: bool,
    ) -> Result<Vec<StoredFile>, Error> {
        self.defined_job(name)?;
        let mut files = self.chosen_files(name, choice)?;
        if matches!(choice, FileChoice::StillFailed(_)) {
            // Earlier slices have taken effect, so it is too late to refuse.
            files.retain(|it| !it.record.awaits_version());
        }
        if let Some(file) = files
            .iter()
            .find(|it| it.record.is_busy() || it.record.awaits_version())
        {
            return Err(Error::FileBusy(file.record.path.clone(), file.record.state));
        }
        let done = files.iter().find(|it| it.record.state == FileState::Done);
        if let Some(file) = done.filter(|_| !force) {
            return Err(Error::FileDone(file.record.path.clone()));
        }
        self.change_files(files, |machine, record| drop(machine.retry_file(record)))
    }

    /// Closes the failures of files, and returns their records. If any has none, none is closed.
    pub(crate) fn acknowledge_files(
        &mut self,
        name: &JobName,
        choice: &FileChoice,
        word: &Acknowledgement,
    ) -> Result<Vec<StoredFile>, Error> {
        let files = self.chosen_files(name, choice)?;
        if let Some(file) = files.iter().find(|it| it.record.state != FileState::Failed) {
            return Err(Error::FileNotFailed(
                file.record.path.clone(),
                file.record.state,
            ));
        }
        self.change_files(files, |_, record| _ = record.acknowledge(word))
    }

    /// What a job knows of the file at `path`.
    pub(crate) fn record_of(&mut self, name: &JobName, path: &Path) -> Result<FileRecord, Error> {
        let pattern = self.pattern_of(name)?;
        Ok(self.file_at(name, pattern.as_ref(), path)?.record)
    }

    /// Hands a job an event about a file's arrival. Returns its run, unless the job watches other files.
    pub(crate) fn file_posted(
        &mut self,
        name: &JobName,
        event: &Event,
    ) -> Result<Option<RunId>, Error> {
        let pattern = self.pattern_of(name)?;
        let path = match (&event.file, &pattern) {
            (None, None) => return Ok(Some(self.job(name)?.event(event.clone()))),
            (Some(path), None) => path,
            (Some(path), Some(pattern)) if pattern.matches(path.as_path()) => path,
            (_, Some(_)) => return Ok(None),
        };
        let file = self.file_at(name, pattern.as_ref(), path.as_path())?;
        self.change_file(file, |machine, record| machine.file_posted(record, event))
    }

    /// Lets a file's record follow a run that has just been retried, unless a later run is dealing with it.
    pub(crate) fn follow_retry(&mut self, id: &RunId) -> Result<(), Error> {
        let run = self.job(&id.job)?.run(id.number);
        let Some(path) = run.and_then(|run| run.file.clone()) else {
            return Ok(());
        };
        let file = match self.db.file_of_run(id)? {
            Some(file) => file,
            None => {
                let pattern = self.pattern_of(&id.job)?;
                self.file_at(&id.job, pattern.as_ref(), path.as_path())?
            }
        };
        self.change_file(file, |machine, record| {
            let is_in_hand =
                record.run != Some(id.number) && (record.is_busy() || record.awaits_version());
            // The run is bound to the settled version either way.
            let mut unused = record.clone();
            machine.give_file(id, if is_in_hand { &mut unused } else { record });
        })
    }

    fn pattern_of(&mut self, name: &JobName) -> Result<Option<Pattern>, Error> {
        let watch = self.job(name)?.job().watch.as_ref();
        Ok(watch.and_then(|watch| watch.pattern().ok()))
    }

    /// The record for a path, which is new if there was none.
    fn file_at(
        &mut self,
        name: &JobName,
        pattern: Option<&Pattern>,
        path: &Path,
    ) -> Result<StoredFile, Error> {
        self.lookups += 1;
        let place = place_of(pattern, path);
        let stored = self.db.file(name, &place)?;
        Ok(stored.unwrap_or_else(|| {
            StoredFile::new(
                name.clone(),
                FileRecord::new(place.into(), path.into(), self.now()),
            )
        }))
    }

    /// A record follows its run when the pass is saved, so it may be behind this pass's machine.
    /// It is behind the stored run too, if a server of an earlier release ended that.
    fn refresh_file(&mut self, file: &mut StoredFile) -> Result<(), Error> {
        let Some(number) = file.record.run.filter(|_| file.record.is_busy()) else {
            return Ok(());
        };
        let claimed = self.jobs.get(&file.job);
        if let Some(run) = claimed.and_then(|it| it.machine.run(number)) {
            file.record.follow(run);
            return Ok(());
        }
        let job = file.job.clone();
        match self.db.run(&RunId { job, number }) {
            Ok(Some(run)) => file.record.follow(&run),
            Ok(None) => file.record.lose_run(),
            Err(StoreError::Unreadable(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn change_file<T>(
        &mut self,
        mut file: StoredFile,
        change: impl FnOnce(&mut Machine, &mut FileRecord) -> T,
    ) -> Result<T, Error> {
        let value = change(self.machine_for(&mut file)?, &mut file.record);
        self.db.put_files(&[file])?;
        Ok(value)
    }

    fn change_files(
        &mut self,
        mut files: Vec<StoredFile>,
        change: impl Fn(&mut Machine, &mut FileRecord),
    ) -> Result<Vec<StoredFile>, Error> {
        for file in &mut files {
            change(self.machine_for(file)?, &mut file.record);
        }
        self.db.put_files(&files)?;
        Ok(files)
    }

    /// A file's job, knowing of the runs that its record names.
    fn machine_for(&mut self, file: &mut StoredFile) -> Result<&mut Machine, Error> {
        let FileRecord { run, started, .. } = file.record;
        for number in run.into_iter().chain(started.filter(|_| started != run)) {
            let job = file.job.clone();
            match self.job_of(&RunId { job, number }) {
                // A damaged run must not keep its file from having another.
                Ok(_) | Err(Error::Store(StoreError::Unreadable(_))) => {}
                Err(error) => return Err(error),
            }
        }
        self.refresh_file(file)?;
        self.job(&file.job)
    }

    /// The files that were in `state` before this pass, as they are now, oldest first.
    fn files_in(&mut self, name: &JobName, state: FileState) -> Result<Vec<StoredFile>, Error> {
        let filter = FileFilter {
            job: Some(name.clone()),
            state: Some(state),
            after: None,
        };
        let mut files = self.db.files(&filter, usize::MAX)?;
        for file in &mut files {
            self.refresh_file(file)?;
        }
        files.sort_by_key(|file| file.record.runs.last().copied());
        Ok(files)
    }

    fn still_failed(
        &mut self,
        name: &JobName,
        seen: &[(OsText, Option<i64>)],
    ) -> Result<Vec<StoredFile>, Error> {
        let mut files = Vec::new();
        for (place, run) in seen {
            let file = self.db.file(name, place.as_path())?;
            files.extend(
                file.filter(|it| (it.record.state, it.record.run) == (FileState::Failed, *run)),
            );
        }
        Ok(files)
    }

    fn chosen_files(
        &mut self,
        name: &JobName,
        choice: &FileChoice,
    ) -> Result<Vec<StoredFile>, Error> {
        let pattern = self.pattern_of(name)?;
        let paths = match choice {
            FileChoice::Named(paths) => paths,
            FileChoice::StillFailed(seen) => return self.still_failed(name, seen),
            FileChoice::Failed => {
                self.reconcile_files(name)?;
                return self.files_in(name, FileState::Failed);
            }
        };
        let base = self
            .job(name)?
            .job()
            .watch
            .as_ref()
            .map(|it| it.base.as_path().to_owned());
        let (mut files, mut places) = (Vec::new(), HashSet::new());
        for path in paths {
            let (pattern, written) = (pattern.as_ref(), path.as_path());
            let from_base = base.clone().unwrap_or_default().join(written);
            let mut found = None;
            for place in [
                place_of(pattern, written),
                place_of(pattern, &from_base),
                written.into(),
            ] {
                if found.is_none() {
                    found = self.db.file(name, &place)?;
                }
            }
            if found.is_none() {
                // Its record may date from another `watch`.
                let mut failed = self.files_in(name, FileState::Failed)?.into_iter();
                found = failed.find(|file| file.record.path == *path);
            }
            let mut file = found.ok_or_else(|| Error::UnknownFile(name.clone(), path.clone()))?;
            self.refresh_file(&mut file)?;
            if places.insert(file.record.place.clone()) {
                files.push(file);
            }
        }
        Ok(files)
    }
}

fn place_of(pattern: Option<&Pattern>, path: &Path) -> PathBuf {
    pattern.map_or_else(|| path.into(), |pattern| pattern.place_of(path))
}
