//! Starts that find a large load to do, or half done.

use std::fs;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tempfile::TempDir;
use tocsin_config::{JobsFile, LoadOptions};
use tocsin_runtime::{Clock, JobsSource, Report, StartError, StartGate};
use tocsin_store::{LoadState, Store};

use super::{
    BEFORE, DUE, crash_when, is_applying, is_staging, load, on_both, server, state, stored, written,
};
use crate::world::at;

struct Ten;

impl Clock for Ten {
    fn now(&self) -> Timestamp {
        at("10:00")
    }
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().expect("a folder"))
    }

    /// Writes 700 jobs that are not due, whose names start with `prefix`, and `others`.
    fn write(&self, prefix: &str, others: &[String]) -> JobsFile {
        let many = (0..700).map(|n| {
            format!("jobs.{prefix}{n:03} = {{ schedule = '0 23 * * *', command = 'echo {n}' }}\n")
        });
        let path = self.0.path().join("jobs.toml");
        fs::write(&path, many.collect::<String>() + &others.concat()).expect("it is written");
        JobsFile::load(&path, &TimeZone::UTC, at(BEFORE)).expect("it is valid")
    }

    fn start(&self, store: &Store, gate: &StartGate) -> Result<Report, StartError> {
        let (path, options) = (self.0.path().join("jobs.toml"), LoadOptions::default());
        let mut source = JobsSource::new(path, TimeZone::UTC, options, "here".into(), None);
        server(store).first_pass(&Ten, None, Some(&mut source), gate)
    }

    /// The jobs that a start runs at once, with their priorities. The load must then be unfinished, and end as `file`.
    fn starts(&self, store: &Store, file: &JobsFile) -> Vec<(String, i32)> {
        let report = self.start(store, &StartGate::default()).expect("a start");
        assert_eq!(state(store), LoadState::Applying);
        let started = report
            .jobs
            .iter()
            .filter(|job| (report.assignments.iter()).any(|it| it.id.run.job == job.name));
        let started = started.map(|it| (it.name.to_string(), it.job.priority));
        let mut started = Vec::from_iter(started);
        started.sort();
        started.dedup();
        let mut next = server(store);
        while is_applying(store) {
            next.tick(at("10:00")).expect("a pass");
        }
        assert_eq!(stored(store), written(file));
        started
    }
}

fn job(name: &str, schedule: &str, priority: i32) -> String {
    format!(
        "jobs.{name} = {{ schedule = '{schedule}', command = '{name}', priority = {priority} }}\n"
    )
}

#[test]
fn a_start_schedules_before_a_load_that_was_cut_short_is_finished() {
    for has_come in [is_staging, is_applying] {
        on_both(|store| {
            let folder = Folder::new();
            load(
                store,
                folder.write("old", &[job("x", DUE, 1), job("y", DUE, 1)]),
            );
            let others = [job("x", DUE, 1), job("y", DUE, 2), job("z", "@reboot", 3)];
            let new = folder.write("new", &others);
            crash_when(store, new.clone(), has_come);
            let expected = [("x".into(), 1), ("y".into(), 2), ("z".into(), 3)];
            assert_eq!(folder.starts(store, &new), expected);
        });
    }
}

#[test]
fn a_file_that_has_changed_since_the_unfinished_load_counts_at_once() {
    on_both(|store| {
        let folder = Folder::new();
        let due = |jobs: &[(&str, i32)]| Vec::from_iter(jobs.iter().map(|it| job(it.0, DUE, it.1)));
        let old = due(&[("u", 1), ("v", 1), ("w", 1), ("x", 1), ("y", 1), ("z", 1)]);
        load(store, folder.write("old", &old));
        let cut_short = due(&[("u", 1), ("v", 1), ("w", 2), ("x", 2), ("y", 2)]);
        crash_when(store, folder.write("new", &cut_short), is_applying);
        let last = [("v", 3), ("x", 1), ("y", 3), ("z", 1)];
        let file = folder.write("new", &due(&last));
        let started = folder.starts(store, &file);
        // `z` has been absent, so what it does about ten o'clock is for its policy to say.
        let expected = last.map(|(name, priority)| (name.to_owned(), priority));
        assert_eq!(started[..3], expected[..3]);
    });
}

#[test]
fn a_start_that_is_called_off_starts_nothing() {
    on_both(|store| {
        let (folder, closed, open) = (Folder::new(), StartGate::default(), StartGate::default());
        load(store, folder.write("a", &[job("x", DUE, 1)]));
        assert!(closed.close());
        assert!(folder.start(store, &closed).is_err());
        let report = folder.start(store, &open).expect("a start");
        assert_eq!(report.assignments.len(), 1);
        assert!(!open.close());
    });
}
