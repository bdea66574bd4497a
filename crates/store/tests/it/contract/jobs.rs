//! Definitions, and the ways to find them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::civil::{Weekday, date};
use serde_json::json;
use tocsin_engine::{
    Event, FileRecord, HolidayRule, JobHolidays, Machine, OnFailure, Outcome, Presence, Watch,
    WorkingDays,
};
use tocsin_store::{Definition, JobFilter, JobSearch, JobsThat, Origin, Store, StoredFile};

use crate::support::*;

on_both!(
    a_definition_comes_back_and_an_edit_counts,
    lists_are_in_byte_order_and_leave_removed_jobs_out,
    a_search_takes_words_literally,
    the_overview_finds_what_fails_and_what_comes,
    an_event_reaches_those_that_wait_for_it,
    a_file_is_new_once_whatever_its_path,
    calendars_are_replaced,
    jobs_share_a_calendar_and_are_behind_it_once_it_changes,
);

fn tagged(tags: &[&str]) -> Definition {
    definition("", |job| job.tags = texts(tags))
}

fn a_definition_comes_back_and_an_edit_counts(store: &Store) {
    let (job, mut first) = (name("job"), definition("@reboot", |_| {}));
    first.origin = Origin::File;
    first.spec = "{\"schedule\":\"@REBOOT\",\"note\":\"\0 é'?1\"}".into();
    add(store, "job", &first);
    let stored = read(store, |db| db.job(&job)).unwrap();
    assert_eq!((stored.revision, &stored.definition), (1, &first));
    assert_eq!(texts(read(store, |db| db.job_names(Origin::File))), ["job"]);
    assert_eq!(texts(read(store, |db| db.jobs_at_start())), ["job"]);
    let compare =
        |with: &Definition| read(store, |db| db.compare(&[(&job, with)].into())).remove(&job);
    assert_eq!(compare(&first), Some((Origin::File, true)));
    assert_eq!(compare(&manual()), Some((Origin::File, false)));

    assert_eq!(write(store, |db| db.define(&job, &manual())), 2);
    assert_eq!(compare(&manual()), Some((Origin::Api, true)));
    assert!(read(store, |db| db.job_names(Origin::File)).is_empty());
    assert!(read(store, |db| db.jobs_at_start()).is_empty());
    assert!(read(store, |db| db.job(&name("other"))).is_none());
}

fn lists_are_in_byte_order_and_leave_removed_jobs_out(store: &Store) {
    for called in ["b", "a_c", "a-d", "ab"] {
        add(store, called, &tagged(&["apple", "Zoo", "nul\0"]));
    }
    add(store, "c", &manual());
    add(store, "gone", &tagged(&["Zoo", "old"]));
    step(store, "gone", at("09:00"), Machine::remove);
    let list = |filter: JobFilter, limit| {
        let jobs = read(store, |db| db.jobs(&filter, limit));
        texts(jobs.into_iter().map(|job| job.name))
    };
    let all = ["a-d", "a_c", "ab", "b", "c"];
    assert_eq!(list(JobFilter::default(), usize::MAX), all);
    let filter = JobFilter {
        absent: false,
        tag: Some("nul\0".into()),
        origin: Some(Origin::Api),
        after: Some(name("a-d")),
    };
    assert_eq!(list(filter, 2), ["a_c", "ab"]);
    let tagged = |tag: Option<&str>| {
        let search = JobSearch {
            tag: tag.map(Into::into),
            ..JobSearch::default()
        };
        let names = read(store, |db| db.jobs_after(&search, "", 99));
        assert_eq!(read(store, |db| db.count_jobs(&search)), names.len());
        let mut sample = read(store, |db| db.sample_jobs(&search, 99));
        sample.sort();
        assert_eq!(sample, names);
        texts(names)
    };
    assert_eq!(tagged(None), all);
    assert_eq!(tagged(Some("Zoo")), all[..4]);
    assert_eq!(
        texts(
            read(store, |db| db.tags("", None, 9))
                .iter()
                .map(|tag| &tag.name)
        ),
        ["apple", "nul\0", "Zoo"]
    );
    let gauges = read(store, |db| db.job_gauges());
    assert_eq!(sorted(gauges.into_iter().map(|job| job.name)), all);
    assert!(
        read(store, |db| db.job(&name("gone")))
            .unwrap()
            .state
            .is_removed()
    );
}

fn a_search_takes_words_literally(store: &Store) {
    for (called, description) in [("one", "100% Élan"), ("two", "a_b\\c!"), ("three", "axb")] {
        let mut definition = tagged(&[called]);
        definition.spec = json!({ "description": description }).to_string();
        add(store, called, &definition);
    }
    let search = |words: &[&str], skip| {
        let search = JobSearch {
            words: texts(words),
            ..JobSearch::default()
        };
        let found = read(store, |db| db.search_jobs(&search, skip, 9));
        assert_eq!(read(store, |db| db.count_jobs(&search)), skip + found.len());
        texts(found)
    };
    assert_eq!(search(&["%", "éLAN"], 0), ["one"]);
    assert_eq!(search(&["a_b"], 0), ["two"]);
    assert_eq!(search(&["\\c!"], 0), ["two"]);
    assert_eq!(search(&[], 1), ["three", "two"]);
    assert!(search(&["' OR 1=1 --"], 0).is_empty());
}

fn the_overview_finds_what_fails_and_what_comes(store: &Store) {
    let brittle = definition("", |job| {
        job.on_failure = OnFailure::Pause;
        job.tags = texts(["tag"]);
    });
    add(store, "brittle", &brittle);
    add(store, "flaky", &definition("0 12 * * *", |_| {}));
    add(store, "sound", &definition("0 11 * * *", |_| {}));
    for (job, time, outcome) in [
        ("brittle", "09:00", Outcome::Failed),
        ("flaky", "09:10", Outcome::Failed),
        ("sound", "09:20", Outcome::Succeeded),
    ] {
        step(store, job, at(time), |machine| run_once(machine, outcome));
    }
    let (count, mut failing) = read(store, |db| db.failing_jobs(9));
    failing.sort();
    assert_eq!((count, failing), (2, vec![name("brittle"), name("flaky")]));
    assert_eq!(read(store, |db| db.failing_jobs(1)).0, 2);
    let open = read(store, |db| db.open_failures(&name("flaky"), 9));
    assert_eq!(
        (open.len(), &open[0].run, open[0].at),
        (1, &"flaky-1".parse().ok(), at("09:10"))
    );
    assert_eq!(
        read(store, |db| db.late_jobs(at("10:00"), 9)),
        (1, vec![name("brittle")])
    );
    assert_eq!(read(store, |db| db.late_jobs(at("11:01"), 1)).0, 2);
    for only in [
        JobsThat::AreFailing,
        JobsThat::ArePaused,
        JobsThat::AreLate(at("11:01")),
    ] {
        let search = JobSearch {
            tag: Some("tag".into()),
            only: Some(only),
            ..JobSearch::default()
        };
        assert_eq!(
            texts(read(store, |db| db.search_jobs(&search, 0, 9))),
            ["brittle"]
        );
    }
    let next = read(store, |db| db.next_runs(at("11:00"), at("12:00"), 9));
    assert_eq!(next, [(name("sound"), at("11:00"))]);
    let mut gauges = read(store, |db| db.job_gauges());
    gauges.sort_by_key(|job| job.name.clone());
    let gauges: Vec<_> = gauges
        .iter()
        .map(|job| (job.failures, job.last_success))
        .collect();
    assert_eq!(gauges, [(1, None), (1, None), (0, Some(at("09:20")))]);

    step(store, "sound", at("11:00"), Machine::tick);
    let ahead = read(store, |db| db.jobs_ahead_of(at("10:59"), 9));
    assert_eq!(ahead, [(name("sound"), at("11:00"))]);
}

fn an_event_reaches_those_that_wait_for_it(store: &Store) {
    add(store, "any", &definition("on new file arrives", |_| {}));
    add(
        store,
        "bad",
        &definition("on new file arrives failure", |_| {}),
    );
    let from_ftp = definition("on new file arrives", |job| job.source = Some("ftp".into()));
    add(store, "ftp", &from_ftp);
    let reached = |source: &str| {
        let mut event: Event =
            serde_json::from_value(json!({ "type": "file_arrives", "outcome": "success" }))
                .unwrap();
        event.source = Some(source.into());
        texts(read(store, |db| db.jobs_awaiting(&event)))
    };
    assert_eq!(reached("ftp"), ["any", "ftp"]);
    assert_eq!(reached("\0"), ["any"]);
    step(store, "any", at("09:00"), Machine::remove);
    assert_eq!(reached("ftp"), ["ftp"]);
}

fn a_file_is_new_once_whatever_its_path(store: &Store) {
    let watch = Watch {
        base: PathBuf::from("/in").into_os_string().into(),
        glob: "*".into(),
        settle: Watch::SETTLE,
    };
    add(
        store,
        "job",
        &definition("on new file arrives", |job| job.watch = Some(watch)),
    );
    assert_eq!(texts(read(store, |db| db.watching_jobs())), ["job"]);
    // As long as a path can be, not text, and too mixed to be compressed.
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..4095).map(|_| random.u8(1..)).collect();
    let (job, path) = (name("job"), Path::new(OsStr::from_bytes(&bytes)));
    let mut record = FileRecord::new(path.into(), path.into(), at("09:00"));
    record.presence = Presence::Here;
    write(store, |db| {
        db.put_files(&[StoredFile::new(job.clone(), record.clone())])
    });
    let stored = |place| read(store, |db| db.file(&job, place)).map(|it| it.record);
    assert_eq!(stored("other".as_ref()), None);

    write(store, |db| db.define(&job, &manual()));
    assert!(read(store, |db| db.watching_jobs()).is_empty());
    assert_eq!(stored(path), Some(record));
}

fn calendars_are_replaced(store: &Store) {
    let days = Arc::new(WorkingDays::new([date(2026, 12, 25)], [Weekday::Sunday]));
    for called in ["first", "second"] {
        let calendars = BTreeMap::from([(called.to_owned(), days.clone())]);
        write(store, |db| db.set_calendars(&calendars));
        assert_eq!(read(store, |db| db.calendars()), calendars);
    }
}

fn jobs_share_a_calendar_and_are_behind_it_once_it_changes(store: &Store) {
    let days = |day| Arc::new(WorkingDays::new([date(2026, 12, day)], []));
    let set = |day| {
        write(store, |db| {
            db.set_calendars(&[("bank".into(), days(day))].into())
        })
    };
    let behind =
        |limit| BTreeSet::from_iter(texts(read(store, |db| db.jobs_behind_calendars(limit))));
    let mut holidays = JobHolidays::new("bank".into(), HolidayRule::Skip);
    holidays.days = Some(days(25));
    set(25);
    let mut follows = definition("0 9 * * *", |job| job.holidays = Some(holidays));
    add(store, "follows", &follows);
    add(store, "gone", &follows);
    step(store, "gone", at("09:00"), Machine::remove);
    follows.origin = Origin::File;
    add(store, "in-file", &follows);
    add(store, "plain", &tagged(&["holidays"]));
    assert!(behind(9).is_empty());
    // Their digests lie on both sides of the first one's.
    for day in 1..25 {
        set(day);
        assert_eq!(Vec::from_iter(behind(9)), ["follows", "in-file"]);
    }
    assert_eq!(behind(1).len(), 1);
    let names = ["follows", "gone", "plain"].map(name);
    assert_eq!(
        texts(read(store, |db| db.behind_calendars(&names))),
        ["follows"]
    );
    let stored = read(store, |db| db.job(&names[0])).unwrap();
    assert_eq!(stored.definition.job, follows.job);
}
