//! Loads that take many passes.

mod restarts;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use jiff::civil::date;
use tocsin_config::JobsFile;
use tocsin_engine::{CatchUp, HolidayRule, Job, JobHolidays, WorkingDays};
use tocsin_runtime::{Clock, Error, FileChanges, Pass, Scheduler, Settings};
use tocsin_schedule::{Budget, EventKind, EventOutcome};
use tocsin_store::{JobFilter, LoadState, Origin, Owner, Store, Work};
use tocsin_testing::Database;

use crate::backlogs::costly;
use crate::world::{at, definition, describe, job, name};

const BEFORE: &str = "09:00";
const DUE: &str = "0 10 * * *";

pub(crate) fn on_both(test: impl Fn(&Store)) {
    test(&Store::in_memory().expect("a store"));
    let database = Database::fresh();
    test(&(database.url().parse().and_then(Store::postgres)).expect("a store"));
}

pub(crate) fn server(store: &Store) -> Scheduler {
    let mut settings = Settings::new("here", 7);
    settings.max_running = 100_000;
    Scheduler::join(store.clone(), &settings, at(BEFORE)).expect("it joins")
}

fn act<T>(store: &Store, work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error>) -> T {
    server(store).pass(at(BEFORE), work).expect("a pass").0
}

/// Jobs called `PREFIX0000` and so on. Those of the same number and priority are written alike.
pub(crate) fn file(prefix: &str, count: usize, job: &Job) -> JobsFile {
    let mut file = JobsFile::default();
    for number in 0..count {
        let mut it = definition(job.clone());
        it.origin = Origin::File;
        it.spec = format!("[{number},{}]", job.priority);
        file.jobs.insert(name(&format!("{prefix}{number:04}")), it);
    }
    if let Some(holidays) = &job.holidays {
        let days = holidays.days.clone().expect("days");
        file.calendars.insert(holidays.calendar.clone(), days);
    }
    file
}

fn daily(priority: i32) -> Job {
    job(DUE, |job| job.priority = priority)
}

/// Its calendar has many days of the past, and perhaps the day on which the tests take place.
fn observing(is_holiday: bool) -> Job {
    let past = date(2000, 1, 1)
        .series(jiff::Span::new().days(1))
        .take(5000);
    let days = WorkingDays::new(past.chain(is_holiday.then_some(date(2026, 3, 2))), []);
    let mut holidays = JobHolidays::new("bank".into(), HolidayRule::Skip);
    holidays.days = Some(Arc::new(days));
    job(DUE, |job| job.holidays = Some(holidays))
}

/// Stands still, and lets a test act between the passes of a load.
struct Between<F>(Mutex<F>);

impl<F: FnMut() + Send> Clock for Between<F> {
    fn now(&self) -> Timestamp {
        self.0.lock().expect("no earlier panic")();
        at(BEFORE)
    }
}

fn load_with(
    store: &Store,
    file: JobsFile,
    between: impl FnMut() + Send,
) -> Result<FileChanges, Error> {
    server(store).load_file(&Between(between.into()), &Owner::Servers, file)
}

pub(crate) fn load(store: &Store, file: JobsFile) -> FileChanges {
    load_with(store, file, || {}).expect("it is loaded")
}

fn state(store: &Store) -> LoadState {
    store.read(|db| db.load()).expect("a load").state
}

fn is_staging(store: &Store) -> bool {
    matches!(state(store), LoadState::Staging(_))
}

pub(crate) fn is_applying(store: &Store) -> bool {
    state(store) == LoadState::Applying
}

pub(crate) fn crash_when(store: &Store, file: JobsFile, has_come: fn(&Store) -> bool) {
    let crash = || {
        if has_come(store) {
            resume_unwind(Box::new(()));
        }
    };
    assert!(catch_unwind(AssertUnwindSafe(|| load_with(store, file, crash))).is_err());
}

/// The name and the priority of each job that is defined.
fn stored(store: &Store) -> Vec<(String, i32)> {
    let jobs = store.read(|db| db.jobs(&JobFilter::default(), 100_000));
    let jobs = jobs.expect("the jobs").into_iter();
    jobs.map(|it| (it.name.to_string(), it.definition.job.priority))
        .collect()
}

fn written(file: &JobsFile) -> Vec<(String, i32)> {
    let jobs = file.jobs.iter();
    jobs.map(|(name, it)| (name.to_string(), it.job.priority))
        .collect()
}

/// The jobs that another server starts at ten, in the order of their names. Each must then be as `file` has it.
fn starts_at_ten(store: &Store, file: &JobsFile) -> Vec<String> {
    let (mut other, mut starts, now) = (server(store), Vec::new(), at("10:00"));
    loop {
        let report = other.tick(now).expect("a pass");
        for job in report.assignments.iter().map(|it| &it.id.run.job) {
            let stored = store.read(|db| db.job(job)).expect("it is read");
            assert_eq!(stored.expect("a job").definition, file.jobs[job]);
            starts.push(job.to_string());
        }
        if report.wake_at.is_none_or(|at| at > now) {
            starts.sort();
            return starts;
        }
    }
}

fn names(file: &JobsFile) -> Vec<String> {
    file.jobs.keys().map(ToString::to_string).collect()
}

#[test]
fn no_transaction_grows_with_the_file() {
    on_both(|store| {
        let measure = |file| {
            let before = store.work();
            store.take_largest_write();
            let changes = load(store, file);
            (changes, store.work() - before, store.take_largest_write())
        };
        // Different priorities keep the second size from being taken for renames of the first.
        let [small, large] = [("a", 520, 0), ("c", 1560, 2)].map(|(prefix, count, priority)| {
            let steps = [
                measure(file(prefix, count, &daily(priority))),
                measure(file(prefix, count, &daily(priority))),
                measure(file(prefix, count, &daily(priority + 1))),
                measure(file(&format!("{prefix}-"), count, &daily(priority + 1))),
                measure(JobsFile::default()),
            ];
            let [added, same, changed, renamed, absent] = steps.map(|it| it.0);
            assert_eq!(
                [
                    added.added,
                    same.unchanged,
                    changed.changed,
                    renamed.renamed,
                    absent.absent
                ],
                [count; 5]
            );
            for (_, all, _) in steps.iter().filter(|_| store.is_shared()) {
                assert!(all.statements < 2 * count as u64, "{all:?}");
            }
            steps.map(|it| it.2)
        });
        let rows = |work: Work| work.rows_read + work.rows_written;
        for (small, large) in small.into_iter().zip(large) {
            assert!(
                rows(large) <= rows(small) * 5 / 4 + 512,
                "{small:?} {large:?}"
            );
        }
        assert!(
            rows(large[1]) < 100,
            "an unchanged file is compared outside the pass"
        );
    });
}

#[test]
fn a_load_in_force_outlives_its_server_and_nothing_starts_as_it_was() {
    on_both(|store| {
        let mut old = file("edited", 200, &daily(1));
        old.jobs.extend(file("leaving", 100, &daily(2)).jobs);
        old.jobs.extend(file("old", 150, &daily(3)).jobs);
        let mut new = file("edited", 200, &daily(4));
        new.jobs.extend(file("added", 300, &daily(5)).jobs);
        new.jobs.extend(file("renamed", 150, &daily(3)).jobs);
        // New jobs begin when they are added, so these are for the next day.
        for (_, it) in new.jobs.iter_mut().filter(|it| it.1.job.priority == 5) {
            Arc::make_mut(&mut it.job).start = Some(at("Tue 00:00"));
        }
        load(store, old);
        crash_when(store, new.clone(), is_applying);
        assert_ne!(stored(store), written(&new));
        assert_eq!(starts_at_ten(store, &new), names(&new)[300..]);
        assert_eq!(stored(store), written(&new));
        assert_eq!(state(store), LoadState::Over);
    });
}

#[test]
fn a_job_that_waits_for_a_slot_has_its_edit_before_it_starts() {
    on_both(|store| {
        load(store, file("a", 400, &daily(0)));
        let mut settings = Settings::new("full", 7);
        settings.max_running = 0;
        let mut full = Scheduler::join(store.clone(), &settings, at(BEFORE)).expect("it joins");
        while full.tick(at("10:00")).expect("a pass").wake_at == Some(at("10:00")) {}
        drop(full);
        let new = file("a", 380, &daily(1));
        crash_when(store, new.clone(), is_applying);
        assert_eq!(starts_at_ten(store, &new), names(&new));
    });
}

#[test]
fn requests_meet_the_jobs_of_a_load_that_is_being_applied() {
    on_both(|store| {
        let waiting = job("on new file arrives", |_| {});
        load(store, file("old", 300, &waiting));
        let mut new = file("renamed", 300, &waiting);
        new.jobs.extend(file("z", 1, &daily(1)).jobs);
        crash_when(store, new, is_applying);
        act(store, |pass| {
            assert!(pass.revision(&name("old0299"))?.is_none());
            assert_eq!(pass.job(&name("z0000"))?.job().priority, 1);
            let event = crate::events::event(EventKind::FileArrives, EventOutcome::Success, None);
            assert!(matches!(pass.announce(&event), Err(Error::Unavailable(_))));
            Ok(())
        });
    });
}

#[test]
fn a_load_that_is_cut_short_before_it_is_in_force_changes_nothing() {
    on_both(|store| {
        let old = file("a", 3, &daily(0));
        load(store, old.clone());
        crash_when(store, file("a", 600, &daily(1)), is_staging);
        assert_eq!(starts_at_ten(store, &old), names(&old));
        let changes = act(store, |pass| pass.load_file(&Owner::Servers, old.clone()));
        assert_eq!((changes.unchanged, stored(store)), (3, written(&old)));
        assert_eq!(state(store), LoadState::Over);
        assert_eq!(store.read(|db| db.abandoned_edits(1)).expect("a read"), []);
    });
}

#[test]
fn of_two_loads_at_once_the_last_in_force_is_whole() {
    on_both(|store| {
        let (mine, mut rival) = (file("a", 600, &daily(1)), Some(file("b", 5, &daily(2))));
        let changes = load_with(store, mine.clone(), || {
            if let Some(rival) = rival.take_if(|_| is_staging(store)) {
                act(store, |pass| pass.load_file(&Owner::Servers, rival.clone()));
                assert_eq!(stored(store), written(&rival));
            }
        });
        assert_eq!(changes.expect("it is loaded").absent, 5);
        assert_eq!(stored(store), written(&mine));
    });
}

#[test]
fn a_name_that_the_api_takes_meanwhile_refuses_the_whole_file() {
    // The first has been staged by then, and the last has not.
    for taken in ["a0000", "a0599"] {
        on_both(|store| {
            let mut posted = Some(definition(daily(7)));
            let loaded = load_with(store, file("a", 600, &daily(1)), || {
                if let Some(posted) = posted.take_if(|_| is_staging(store)) {
                    act(store, |pass| pass.define(&name(taken), &posted));
                }
            });
            assert!(matches!(loaded, Err(Error::NameTaken(_))), "{loaded:?}");
            assert_eq!(stored(store), [(taken.to_owned(), 7)]);
            assert_eq!(store.read(|db| db.abandoned_edits(1)).expect("a read"), []);
        });
    }
}

#[test]
fn a_calendar_is_written_once_and_counts_at_once() {
    for is_holiday in [true, false] {
        on_both(|store| {
            let before = store.work();
            load(store, file("a", 400, &observing(!is_holiday)));
            let (mut posted, mut new) = (
                observing(is_holiday),
                file("a", 400, &observing(is_holiday)),
            );
            let size = serde_json::to_string(&posted).expect("JSON").len() as u64;
            let expected = definition(posted.clone());
            posted.holidays.iter_mut().for_each(|it| it.days = None);
            act(store, |pass| {
                pass.define(&name("posted"), &definition(posted))
            });
            store.take_largest_write();
            crash_when(store, new.clone(), is_applying);
            assert!(store.take_largest_write().rows_read < 1200);
            let work = store.work() - before;
            assert!(
                work.bytes_read + work.bytes_written < 40 * size,
                "{work:?} {size}"
            );

            new.jobs.insert(name("posted"), expected);
            let running = if is_holiday { Vec::new() } else { names(&new) };
            assert_eq!(starts_at_ten(store, &new), running);
            let jobs = store.read(|db| db.jobs(&JobFilter::default(), 1000));
            for it in jobs.expect("the jobs") {
                assert_eq!(it.definition, new.jobs[&it.name]);
                assert_eq!(it.state.next_run(&it.definition.job), Some(at("Tue 10:00")));
            }
        });
    }
}

#[test]
fn new_zone_rules_make_only_a_slice_of_jobs_due_at_once() {
    // A server joins at the database's own time.
    let later = |job: &mut Job| job.start = Some(at("2099-01-01T00:00Z"));
    let database = Database::fresh();
    let store = database
        .url()
        .parse()
        .and_then(Store::postgres)
        .expect("a store");
    load(
        &store,
        file("a", 600, &job("CRON_TZ=Europe/Berlin 0 15 * * *", later)),
    );
    database.sql("UPDATE zone_rules SET digest = 0");
    drop(server(&store));
    let slices = database.sql("SELECT count(*) FROM job_states GROUP BY wake_at ORDER BY wake_at");
    assert_eq!(slices, [["256"], ["256"], ["88"]]);
}

/// Stands at one time, and notes the most steps that were taken between two readings.
struct Metered(Timestamp, Mutex<(Budget, u64)>);

impl Clock for Metered {
    fn now(&self) -> Timestamp {
        let mut seen = self.1.lock().expect("no earlier panic");
        *seen = (Budget::unlimited(), seen.1.max(seen.0.used()));
        self.0
    }
}

/// Loads `file` at `time`, and then makes passes while anything is due. None may count much.
fn load_in_slices(store: &Store, time: &str, file: JobsFile) {
    let clock = Metered(at(time), Mutex::new((Budget::unlimited(), 0)));
    let mut scheduler = server(store);
    scheduler
        .load_file(&clock, &Owner::Servers, file)
        .expect("it is loaded");
    while (scheduler.tick(clock.now()).expect("a pass").wake_at).is_some_and(|at| at <= clock.0) {}
    clock.now();
    let most = clock.1.lock().expect("no earlier panic").1;
    assert!(most < 150_000, "{most}");
}

fn history(store: &Store) -> Vec<String> {
    let runs = store.read(|db| db.runs(&Default::default(), 100));
    runs.expect("the runs").iter().rev().map(describe).collect()
}

#[test]
fn an_edit_waits_while_its_backlog_is_counted_in_slices() {
    for (prefix, enabled, reason) in [
        ("a", false, "paused"),
        ("a", true, "missed"),
        ("b", true, "missed"),
    ] {
        on_both(|store| {
            let (mut old, mut new) = (costly(), daily(1));
            old.enabled = enabled;
            new.renamed_from = (prefix == "b").then(|| name("a0000"));
            load(store, file("a", 1, &old));
            let new = file(prefix, 1, &new);
            load_in_slices(store, "Thu 09:00", new.clone());
            assert_eq!(stored(store), written(&new));
            assert_eq!(history(store), [format!("09:00:02 {reason} x172800")]);
            let next = server(store).tick(at("Thu 10:00")).expect("a pass");
            assert_eq!(next.assignments.len(), 1);
        });
    }
}

#[test]
fn an_edit_of_catch_up_gets_the_whole_backlog() {
    on_both(|store| {
        load(store, file("a", 1, &costly()));
        let mut new = costly();
        let (window, limit) = (crate::world::span("1y"), std::num::NonZeroU64::MAX);
        (new.catch_up, new.priority) = (CatchUp::All { window, limit }, 1);
        load_in_slices(store, "Tue 09:00", file("a", 1, &new));
        assert_eq!(history(store), ["09:00:02 running"]);
    });
}

#[test]
fn an_absence_is_counted_in_slices() {
    for (left_at, skips) in [
        ("09:00", &["09:00:02 absent x172799"][..]),
        (
            "09:00:06",
            &["09:00:02 missed x4", "09:00:08 absent x172795"],
        ),
    ] {
        on_both(|store| {
            load(store, file("a", 1, &costly()));
            load_in_slices(store, left_at, JobsFile::default());
            load_in_slices(store, "Thu 09:00", file("a", 1, &costly()));
            assert_eq!(history(store), [skips, &["Thu 09:00 running"]].concat());
        });
    }
}

#[test]
fn a_renames_cost_includes_its_unfinished_runs() {
    on_both(|store| {
        let keeping_one = job("", |job| job.keep.runs = 1);
        let old = file("a", 3, &keeping_one);
        load(store, old.clone());
        act(store, |pass| {
            for name in old.jobs.keys() {
                let machine = pass.job(name)?;
                (0..1100).for_each(|_| drop(machine.trigger(Some(at("Sun 10:00")), None)));
            }
            Ok(())
        });
        crash_when(store, file("b", 3, &keeping_one), is_applying);
        let names = Vec::from_iter(stored(store).into_iter().map(|it| it.0));
        assert_eq!(names, ["a0001", "a0002", "b0000"]);
    });
}
