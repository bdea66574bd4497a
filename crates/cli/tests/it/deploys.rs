//! What a real server keeps when its file is away, wrong or renamed, or the host's zones or clock change.

use std::fs;
use std::path::Path;
use std::process::Command;

use jiff::Timestamp;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;
use tocsin_testing::Database;

use crate::cluster::harness::{instant, list};
use crate::process::{Running, eventually};
use crate::server::{Server, TOKEN, folder_with};
use crate::support::{command, finish};

/// One installation, whose server is started and stopped.
struct Site {
    /// Unset on SQLite.
    database: Option<Database>,
}

fn on_both_databases(test: fn(&Site)) {
    std::thread::scope(|scope| {
        scope.spawn(|| test(&Site { database: None }));
        test(&Site {
            database: Some(Database::fresh()),
        });
    });
}

impl Site {
    fn command(&self, folder: &Path, jobs: &str) -> Command {
        let mut serve = command(&["serve", jobs, "--listen", "127.0.0.1:0"]);
        let database = self
            .database
            .as_ref()
            .map_or("tocsin.db".into(), Database::url);
        serve
            .current_dir(folder)
            .env("TOCSIN_DB", database)
            .env("TOCSIN_TOKEN", TOKEN)
            .env("XDG_STATE_HOME", folder.join("state"));
        if folder.join("zones").exists() {
            serve.env("TZDIR", folder.join("zones"));
        }
        serve
    }

    fn serve(&self, folder: TempDir, jobs: &str) -> Server {
        Server::attach(
            Running::start(&mut self.command(folder.path(), jobs)),
            folder,
        )
    }

    fn start(&self, jobs: &str) -> Server {
        self.serve(folder_with(jobs), "jobs.toml")
    }

    /// Stops the server, does `meanwhile` to its folder, and starts it on `jobs`.
    fn restart(&self, server: Server, jobs: &str, meanwhile: impl FnOnce(&Path)) -> Server {
        let (finished, folder) = server.stop(Signal::TERM);
        finished.exits(0);
        meanwhile(folder.path());
        self.serve(folder, jobs)
    }
}

fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
    fs::write(path.with_extension("part"), text).expect("it is written");
    fs::rename(path.with_extension("part"), path).expect("it is moved");
}

/// Changes a file, and waits until the server has loaded that.
fn deploy(server: &Server, change: impl FnOnce()) {
    let loads = server.process.stderr().matches("jobs loaded").count();
    change();
    server.has_logged("jobs loaded", loads + 1);
}

fn lines(server: &Server, file: &str) -> usize {
    fs::read_to_string(server.path(file)).map_or(0, |text| text.lines().count())
}

fn has_lines(server: &Server, file: &str, count: usize) {
    eventually(&format!("{file} has {count} lines"), || {
        (lines(server, file) >= count).then_some(())
    });
    assert_eq!(lines(server, file), count, "{file}");
}

const LOAD: &str = r#"
schedule = "on new file arrives"
watch = "in/*.csv"
settle = "100ms"
"#;

#[test]
fn a_file_that_is_empty_or_away_for_a_moment_changes_nothing() {
    on_both_databases(|site| {
        let jobs = format!(
            r#"
            [jobs.paused]
            schedule = "0 0 1 1 *"
            noop = true
            [jobs.once]
            schedule = "* * * * * *"
            repeat = 1
            command = "echo >> once"
            [jobs.ship.steps.sign]
            approval = true
            [jobs.load]
            command = 'echo "$TOCSIN_FILE" >> loaded'
            {LOAD}"#
        );
        let folder = folder_with("");
        write(folder.path().join("jobs.d/all.toml"), &jobs);
        write(
            folder.path().join("jobs.d/rest.toml"),
            "jobs.other.noop = true",
        );
        write(folder.path().join("jobs.d/in/a.csv"), "1");
        let server = site.serve(folder, "jobs.d");
        server.client(&["pause", "paused"]).exits(0);
        server
            .client(&["trigger", "paused", "--delay", "1h"])
            .exits(0);
        server.trigger_run("ship");
        server.run_in("once", "succeeded");
        server.run_in("load", "succeeded");

        let file = server.path("jobs.d/all.toml");
        let leave: [&dyn Fn(); 2] = [&|| write(&file, ""), &|| fs::remove_file(&file).unwrap()];
        for leave in leave {
            deploy(&server, leave);
            server.client(&["jobs", "--absent"]).exits(0).prints("ship");
            server
                .client(&["trigger", "once"])
                .exits(2)
                .says("tocsin forget once");
            server
                .client(&["why", "paused"])
                .exits(0)
                .prints("absent from its file");
            deploy(&server, || write(&file, &jobs));
        }

        write(server.path("jobs.d/in/b.csv"), "2");
        has_lines(&server, "jobs.d/loaded", 2);
        assert_eq!(server.runs("load").len(), 2);
        assert_eq!(server.get("/jobs/once")["next_run"], json!(null));
        assert_eq!(server.get("/jobs/paused")["paused"], true);
        assert_eq!(server.get("/runs/paused-1")["state"], "queued");
        server.client(&["approve", "ship-1"]).exits(0);
        server.run_in("ship", "succeeded");

        server
            .client(&["forget", "paused"])
            .exits(1)
            .says("not absent");
        deploy(&server, || write(&file, ""));
        assert!(server.page("/").contains("absent from the jobs file"));
        assert!(server.page("/jobs/paused").contains("/jobs/paused/forget"));
        server
            .client(&["forget", "paused"])
            .exits(0)
            .prints("1 unfinished run");
        assert_eq!(server.get("/runs/paused-1")["state"], "cancelled");
    });
}

#[test]
fn a_start_on_a_folder_that_is_still_empty_keeps_an_alert_and_a_backlog() {
    on_both_databases(|site| {
        let jobs = r#"
            notify = ["pager"]
            notifiers.pager.command = "[ -e open ] && echo $TOCSIN_ALERT_KIND >> pages"
            jobs.fails.command = "false"
            [jobs.backlog]
            schedule = "* * * * * *"
            catch_up = "all"
            command = "true"
        "#;
        let folder = folder_with("");
        write(folder.path().join("d/jobs.toml"), jobs);
        let server = site.serve(folder, "d");
        server.trigger_run("fails");
        server.alerted("failed");
        let mut stopped_at = Timestamp::MIN;
        let server = site.restart(server, "d", |folder| {
            stopped_at = Timestamp::now();
            fs::remove_file(folder.join("d/jobs.toml")).unwrap();
            std::thread::sleep(std::time::Duration::from_secs(3));
        });
        write(server.path("d/open"), "");
        deploy(&server, || write(server.path("d/jobs.toml"), jobs));
        server.succeeds_again("backlog");
        for second in 1..=3 {
            let is_then = |run: &&serde_json::Value| {
                instant(&run["scheduled_at"]).as_second() == stopped_at.as_second() + second
            };
            assert_eq!(
                server.runs("backlog").iter().find(is_then).unwrap()["state"],
                "succeeded"
            );
        }
        eventually("the alert is delivered", || {
            let pages = fs::read_to_string(server.path("d/pages")).ok()?;
            pages.starts_with("failed\n").then_some(())
        });
    });
}

#[test]
fn a_start_on_another_file_and_back_keeps_pauses_events_and_alerts() {
    on_both_databases(|site| {
        let server = site.start(
            r#"
            notify = ["pager"]
            notifiers.pager.command = "[ -e open ] && echo $TOCSIN_ALERT_KIND >> pages"
            jobs.fails.command = "false"
            jobs.told = { schedule = "on new file arrives", command = "echo >> told" }
            "#,
        );
        server.client(&["pause", "told"]).exits(0);
        server.client(&["emit", "file_arrives"]).exits(0);
        server.trigger_run("fails");
        server.alerted("failed");
        let server = site.restart(server, "other.toml", |folder| {
            write(folder.join("other.toml"), "jobs.other.noop = true");
            write(folder.join("open"), "");
        });
        server.client(&["emit", "file_arrives"]).exits(0);
        assert_eq!(lines(&server, "pages"), 0);
        let server = site.restart(server, "jobs.toml", |_| {});
        has_lines(&server, "pages", 1);
        assert_eq!(server.get("/jobs/told")["paused"], true);
        server.client(&["resume", "told"]).exits(0);
        has_lines(&server, "told", 2);
    });
}

#[test]
fn a_job_that_is_renamed_while_it_runs_keeps_its_attempt_its_log_and_its_files() {
    on_both_databases(|site| {
        let jobs = |name: &str| {
            format!(
                r#"
                notify = ["pager"]
                notifiers.pager.command = "true"
                [jobs.{name}]
                command = 'echo >> starts; echo before; until [ -e open ]; do sleep 0.05; done; echo after; exit 3'
                {LOAD}"#
            )
        };
        let server = site.start(&jobs("old"));
        write(server.path("in/a.csv"), "1");
        has_lines(&server, "starts", 1);
        deploy(&server, || write(server.path("jobs.toml"), jobs("new")));
        server
            .client(&["jobs", "old"])
            .exits(2)
            .says("renamed to new");
        write(server.path("in/b.csv"), "2");
        assert_eq!(server.run_in("new", "queued")["id"], "new-2");
        assert_eq!(lines(&server, "starts"), 1);

        write(server.path("open"), "");
        assert!(server.alerted("failed")[0].starts_with("new failed"));
        assert_eq!(server.get("/runs/old-1")["id"], "new-1");
        assert_eq!(
            server.send(Method::GET, "/runs/old-1/log", None),
            (200, "before\nafter\n".into())
        );
        has_lines(&server, "starts", 2);
        assert_eq!(server.runs("new").len(), 2);
    });
}

#[test]
fn renamed_from_must_name_a_job_that_has_gone_and_that_no_other_takes() {
    for (jobs, error) in [
        (
            "a.noop = true\nb = { noop = true, renamed_from = 'a' }",
            "`a` is still defined",
        ),
        (
            "b = { noop = true, renamed_from = 'a' }\nc = { noop = true, renamed_from = 'a' }",
            "only one can",
        ),
        (
            "b = { noop = true, renamed_from = 'a b' }",
            "a job's name has",
        ),
    ] {
        let folder = folder_with(&format!("[jobs]\n{jobs}"));
        let checked = finish(command(&["check", "--jobs", "jobs.toml"]).current_dir(&folder));
        checked.exits(1).says(error).says("jobs.toml:");
    }
}

#[test]
fn the_last_good_file_stands_in_only_for_its_own_path() {
    on_both_databases(|site| {
        let server = site.restart(site.start("jobs.a.noop = true"), "./jobs.toml", |folder| {
            write(folder.join("jobs.toml"), "[broken");
            write(folder.join("b/broken.toml"), "[broken");
            for other in ["b/jbos.toml", "b/broken.toml"] {
                finish(&mut site.command(folder, other))
                    .exits(2)
                    .says(other);
            }
        });
        assert_eq!(server.get("/jobs/a")["name"], "a");
    });
}

#[test]
fn a_lone_server_runs_the_file_that_it_was_started_on() {
    on_both_databases(|site| {
        let release = |name| format!("jobs.a = {{ noop = true, description = '{name}' }}");
        let mut server = site.start(&release("v1"));
        for name in ["v2", "v1", "v2"] {
            server = site.restart(server, "jobs.toml", |folder| {
                write(folder.join("jobs.toml"), release(name))
            });
            assert_eq!(server.get("/jobs/a")["description"], name);
        }
    });
}

/// Gives the host's only zone, `Test/Zone`, the offset that makes `at` 09:00 there.
fn set_nine_o_clock(folder: &Path, at: i64) {
    // Counted from one midnight, or two instants an hour apart could get offsets 23 hours apart.
    static MIDNIGHT: std::sync::OnceLock<i64> = std::sync::OnceLock::new();
    let midnight = MIDNIGHT.get_or_init(|| at - at % 86_400);
    let offset = (midnight + 9 * 3600 - at) as i32;
    // TZif of version 1, with one type of time, and no transitions.
    let counts = [0_u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    let rules = [
        b"TZif",
        &[0; 16][..],
        &counts,
        &offset.to_be_bytes(),
        b"\0\0TST\0",
    ];
    write(folder.join("zones/Test/Zone"), rules.concat());
}

#[test]
fn new_zone_rules_move_a_job_to_its_new_time_and_it_runs_once() {
    on_both_databases(|site| {
        let folder =
            folder_with("jobs.a = { schedule = '0 9 * * *', timezone = 'Test/Zone', noop = true }");
        let soon = || Timestamp::now().as_second() + 3;
        set_nine_o_clock(folder.path(), soon() + 3600);
        let mut nine = 0;
        let server = site.restart(site.serve(folder, "jobs.toml"), "jobs.toml", |folder| {
            nine = soon();
            set_nine_o_clock(folder, nine);
        });
        assert_eq!(
            instant(&server.run_in("a", "succeeded")["scheduled_at"]).as_second(),
            nine
        );

        let server = site.restart(server, "jobs.toml", |folder| {
            set_nine_o_clock(folder, nine + 600)
        });
        let next = instant(&server.get("/jobs/a")["next_run"]);
        assert_eq!(
            (next.as_second(), server.runs("a").len()),
            (nine + 600 + 86_400, 1)
        );
    });
}

#[test]
fn a_zone_that_the_host_has_dropped_is_bundled_and_an_unreadable_job_stops_no_other() {
    on_both_databases(|site| {
        let jobs = |zone| {
            format!(
                "[jobs]\neast = {{ schedule = '* * * * * *', timezone = 'US/Eastern', noop = true }}\n\
                 own = {{ schedule = '* * * * * *', timezone = '{zone}', noop = true }}\n"
            )
        };
        let folder = folder_with(
            &(jobs("Test/Zone")
                + "gone = { schedule = '@daily', timezone = 'Test/Zone', noop = true }"),
        );
        set_nine_o_clock(folder.path(), Timestamp::now().as_second());
        let server = site.serve(folder, "jobs.toml");
        server.post(
            "/jobs",
            json!({"name": "api", "schedule": "@daily", "timezone": "Test/Zone", "noop": true}),
        );
        let server = site.restart(server, "jobs.toml", |folder| {
            fs::rename(folder.join("zones/Test"), folder.join("zones/Other")).unwrap();
            write(folder.join("jobs.toml"), jobs("UTC"));
        });
        server.succeeds_again("east");
        server.succeeds_again("own");
        server
            .client(&["jobs"])
            .exits(0)
            .prints("east")
            .says("api: it does not run");
    });
}

#[test]
fn a_clock_that_is_a_year_ahead_for_a_moment_stops_no_job_and_prunes_nothing() {
    let folder = folder_with("jobs.a = { schedule = '* * * * * *', noop = true }");
    let offset = folder.path().join("offset");
    write(&offset, "+0");
    let library = Command::new("faketime")
        .args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])
        .output();
    let server = Server::start_in(folder, |serve| {
        serve
            .env(
                "LD_PRELOAD",
                String::from_utf8_lossy(&library.unwrap().stdout).trim(),
            )
            .env("FAKETIME_TIMESTAMP_FILE", &offset)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    });
    for _ in 0..30 {
        server.client(&["trigger", "a", "--wait"]).exits(0);
    }
    write(&offset, "+365d");
    server.succeeds_after("a", Timestamp::now() + jiff::SignedDuration::from_hours(24));
    write(&offset, "+0");
    let returned_at = Timestamp::now();
    let is_since = |run: &serde_json::Value| {
        run["state"] == "succeeded"
            && (returned_at..Timestamp::now()).contains(&instant(&run["scheduled_at"]))
    };
    eventually("the job runs again", || {
        server.runs("a").into_iter().find(is_since)
    });
    assert_eq!(
        server
            .runs("a")
            .iter()
            .filter(|run| run["trigger"] == "manual")
            .count(),
        30
    );
    assert_eq!(list(&server.get("/jobs/a")["warnings"]).len(), 0);
    assert!(!server.process.stderr().contains("tocsin reset"));
}

#[test]
fn a_pause_between_two_attempts_holds_the_second() {
    on_both_databases(|site| {
        let server = site.start(
            r#"
            [jobs.a]
            schedule = "on new file arrives"
            command = "until [ -e open ]; do sleep 0.05; done; [ $TOCSIN_ATTEMPT = 2 ]"
            retry = { attempts = 2, backoff = "0s" }
            "#,
        );
        server.client(&["emit", "file_arrives"]).exits(0);
        server.client(&["pause", "a"]).exits(0);
        write(server.path("open"), "");
        server.run_in("a", "retrying");
        server
            .client(&["why", "a"])
            .exits(0)
            .prints("the next is held, because the job has been paused");
        server.client(&["resume", "a"]).exits(0);
        server.run_in("a", "succeeded");
    });
}

#[test]
fn a_date_that_ends_a_backfill_includes_its_day() {
    let server = Server::start("jobs.a = { schedule = '0 9 * * *', noop = true }");
    let made = server.client(&[
        "backfill",
        "a",
        "--from",
        "2024-12-21",
        "--to",
        "2024-12-25",
        "--json",
    ]);
    assert_eq!(list(&made.exits(0).json()).len(), 5);
}
