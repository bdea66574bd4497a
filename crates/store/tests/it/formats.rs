//! Opening databases that are empty, older, newer, or not Tocsin's.

use std::path::Path;

use tocsin_engine::{AttemptId, JobHolidays, Outcome, Trigger};
use tocsin_store::{Error, Location, NewNode, RunFilter, Store};
use tocsin_testing::Database;

use crate::support::*;

/// A file of format 1, whose server died during the second run of its one job.
fn make_first_format(path: &Path) {
    let recent = path.with_extension("recent");
    let store = Store::sqlite(&recent, "a test").unwrap();
    add(&store, "job", &manual());
    step(&store, "job", at("09:00"), |job| {
        run_once(job, Outcome::Succeeded)
    });
    let node = write(&store, |db| db.admit(&NewNode::new("old"), at("09:00"))).id;
    let launch = step(&store, "job", at("09:01"), |job| {
        job.trigger(None, None);
        job.start_next("old").unwrap()
    });
    write(&store, |db| {
        db.take_slots(node, at("09:01"), [slot(&launch.id, None)])
    });
    drop(store);

    let old = rusqlite::Connection::open(path).unwrap();
    old.execute_batch(include_str!("../../src/migrations/0001.sql"))
        .unwrap();
    old.execute("ATTACH ?1 AS recent", [recent.to_str().unwrap()])
        .unwrap();
    for table in [
        "jobs",
        "job_words",
        "job_states",
        "runs",
        "nodes",
        "places",
        "settings",
    ] {
        let sql = "SELECT group_concat(name) FROM pragma_table_info(?1, 'main')";
        let columns: String = old.query_row(sql, [table], |row| row.get(0)).unwrap();
        let sql =
            format!("INSERT INTO main.{table} ({columns}) SELECT {columns} FROM recent.{table}");
        old.execute_batch(&sql).unwrap();
    }
    old.execute_batch("INSERT INTO main.tocsin_format VALUES (1)")
        .unwrap();
}

fn assert_goes_on(store: &Store) {
    let node = write(store, |db| db.admit(&NewNode::new("new"), at("10:00"))).id;
    if store.is_shared() {
        let connection = store.lease_connection(std::time::Duration::from_secs(60));
        assert_eq!(connection.unwrap().reap().unwrap(), 1);
    }
    assert!(read(store, |db| db.running_on(node)).is_empty());
    let lost = read(store, |db| db.abandoned());
    assert_eq!(texts(lost.iter().map(|id| &id.run)), ["job-2"]);
    step(store, "job", at("10:00"), |job| {
        job.attempt_ended(&lost[0], &tocsin_engine::Ending::new(Outcome::Failed));
        run_once(job, Outcome::Succeeded)
    });
    let runs = read(store, |db| db.runs(&RunFilter::default(), 9));
    let runs = runs.iter().map(|run| format!("{} {}", run.id, run.state()));
    assert_eq!(
        texts(runs),
        ["job-3 succeeded", "job-2 failed", "job-1 succeeded"]
    );
}

#[test]
fn a_job_without_a_schedule_gets_the_zone_that_it_was_written_with() {
    for (spec, zone) in [
        ("{}", "Asia/Tokyo"),
        (r#"{"timezone":"Europe/Oslo"}"#, "Europe/Oslo"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tocsin.db");
        make_first_format(&path);
        let sql = "UPDATE jobs SET spec = ?1, inherited = 'Asia/Tokyo /etc'";
        (rusqlite::Connection::open(&path)
            .unwrap()
            .execute(sql, [spec]))
        .unwrap();
        let store = Store::sqlite(&path, "a test").unwrap();
        let stored = read(&store, |db| db.job(&"job".parse().unwrap())).unwrap();
        assert_eq!(stored.definition.job.zone().iana_name(), Some(zone));
    }
}

#[test]
fn an_earlier_job_learns_how_its_paths_were_written_and_is_not_edited() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tocsin.db");
    make_first_format(&path);
    let spec = r#"{"command":["./go"],"cwd":"work"}"#;
    let definition =
        r#"{"action":{"command":{"program":{"name":"/etc/work/go","args":[]},"cwd":"/etc/work"}}}"#;
    let file = rusqlite::Connection::open(&path).unwrap();
    let sql = "UPDATE jobs SET spec = ?1, definition = ?2";
    file.execute(sql, [spec, definition]).unwrap();
    drop(file);

    let store = Store::sqlite(&path, "a test").unwrap();
    let stored = read(&store, |db| db.job(&"job".parse().unwrap())).unwrap();
    assert_eq!((stored.revision, &*stored.definition.spec), (1, spec));
    assert_eq!(
        serde_json::json!(stored.definition.job.paths),
        serde_json::json!({ "cwd": "work", "code": "work/./go" })
    );
}

#[test]
fn a_file_of_the_first_format_is_migrated() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    make_first_format(&path);
    assert_goes_on(&Store::sqlite(&path, "a test").unwrap());
    let sql = "SELECT group_concat(finish_order ORDER BY number) FROM runs";
    let file = rusqlite::Connection::open(&path).unwrap();
    let orders: String = file.query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(orders, "1,2,3");
}

#[test]
fn the_columns_of_format_3_are_filled_and_a_runs_copy_of_its_definition_is_kept() {
    let (folder, database) = (tempfile::tempdir().unwrap(), Database::fresh());
    let path = folder.path().join("db");
    make_first_format(&path);
    let mut holidays = JobHolidays::new("bank".into(), tocsin_schedule::HolidayRule::Skip);
    let days = tocsin_schedule::WorkingDays::new([jiff::civil::date(2026, 12, 25)], []);
    holidays.days = Some(days.into());
    let present = definition("@reboot", |job| job.holidays = Some(holidays)).job;
    let earlier = definition("", |job| job.priority = 7).job;
    let old = rusqlite::Connection::open(&path).unwrap();
    let json = |job| serde_json::to_string(job).unwrap();
    old.execute("UPDATE jobs SET definition = ?1", [json(&present)])
        .unwrap();
    let sql = "UPDATE runs SET plan = json_set(plan, '$.definition', json(?1)) WHERE number = 2";
    old.execute(sql, [json(&earlier)]).unwrap();
    drop(old);
    let to = Location::Postgres(Box::new(database.url().parse().unwrap()));
    tocsin_store::copy(&Location::Sqlite(path.clone()), &to, "a test", |_| {}).unwrap();

    for store in [&Store::sqlite(&path, "a test").unwrap(), &open(&database)] {
        assert_eq!(texts(read(store, |db| db.jobs_at_start())), ["job"]);
        let stored = read(store, |db| db.job(&"job".parse().unwrap())).unwrap();
        assert_eq!(stored.definition.job, present);
        write(store, |db| {
            db.set_calendars(&[("bank".into(), Default::default())].into())
        });
        assert_eq!(
            texts(read(store, |db| db.jobs_behind_calendars(9))),
            ["job"]
        );
        let newest = |trigger| read(store, |db| db.newest_run(&RunFilter::default(), trigger));
        let followed = || newest(Trigger::Manual).unwrap().notes.definition;
        assert_eq!(newest(Trigger::Schedule), None);
        assert_eq!(followed().as_ref(), Some(&earlier));
        // An edit saves the run again: while the old server has its attempt, and after.
        for expected in ["0", "1"] {
            step(store, "job", at("10:00"), |job| {
                job.redefine(present.clone())
            });
            assert_eq!(followed().as_ref(), Some(&earlier));
            if store.is_shared() {
                assert_eq!(
                    database.sql("SELECT count(*) FROM definitions"),
                    [[expected]]
                );
            }
            let run = "job-2".parse().unwrap();
            write(store, |db| db.free_slots(&[AttemptId { run, number: 1 }]));
        }
    }
}

#[test]
fn the_tags_of_an_earlier_format_match_in_any_case() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    make_first_format(&path);
    let tags = "INSERT INTO job_tags VALUES ('job', 'Äpfel'), ('job', 'EU'), ('job', 'eu')";
    let old = rusqlite::Connection::open(&path).unwrap();
    old.execute_batch(tags).unwrap();
    drop(old);
    let store = Store::sqlite(&path, "a test").unwrap();
    let tags = read(&store, |db| db.tags("", None, 9));
    assert_eq!(texts(tags.iter().map(|tag| &tag.name)), ["eu", "Äpfel"]);
    let filter = RunFilter {
        tag: Some("äPFEL".into()),
        ..RunFilter::default()
    };
    assert_eq!(read(&store, |db| db.runs(&filter, 9)).len(), 2);
}

#[test]
fn a_file_of_the_first_format_is_copied_and_left_as_it_was() {
    let (folder, database) = (tempfile::tempdir().unwrap(), Database::fresh());
    let path = folder.path().join("db");
    make_first_format(&path);
    let before = std::fs::read(&path).unwrap();
    let to = Location::Postgres(Box::new(database.url().parse().unwrap()));
    let mut last = None;
    let copied = tocsin_store::copy(&Location::Sqlite(path.clone()), &to, "a test", |progress| {
        last = Some((progress.done, progress.total));
    });
    assert_eq!(
        copied.unwrap().iter().map(|table| table.rows).sum::<u64>(),
        10
    );
    assert_eq!(last, Some((10, 10)));
    assert!(std::fs::read(&path).unwrap() == before);
    assert_goes_on(&open(&database));
}

#[test]
fn servers_that_start_together_migrate_once() {
    let database = Database::fresh();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| open(&database));
        }
    });
    let once_each = "SELECT count(*) = max(version) FROM tocsin_format";
    assert_eq!(database.sql(once_each), [["t"]]);
}

#[test]
fn text_sorts_by_its_bytes_in_any_locale() {
    let database = Database::fresh();
    open(&database);
    let sql = "SELECT DISTINCT collation_name FROM information_schema.columns \
        WHERE table_schema = 'public' AND data_type = 'text'";
    assert_eq!(database.sql(sql), [["C"]]);
}

#[test]
fn a_newer_database_is_refused() {
    let database = Database::fresh();
    open(&database);
    database.sql("INSERT INTO tocsin_format VALUES (99)");
    assert!(matches!(
        connect(&database.url()),
        Err(Error::Newer { found: 99, .. })
    ));
}

#[test]
fn another_programs_tables_are_left_alone_and_a_schema_keeps_them_apart() {
    let database = Database::fresh();
    database.sql("CREATE TABLE jobs (salary INTEGER); CREATE SCHEMA own");
    assert!(matches!(connect(&database.url()), Err(Error::Foreign)));
    let store = connect(&format!("{}?options=-csearch_path%3Down", database.url())).unwrap();
    add(&store, "job", &manual());
    assert_eq!(database.sql("SELECT name FROM own.jobs"), [["job"]]);
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(database.sql(tables), [["jobs"]]);
}
