//! Other schedulers' expressions, on the command line and in jobs files.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::server::{Server, folder_with};
use crate::support::{command, finish, tocsin};

#[test]
fn h_is_the_same_on_the_command_line_in_a_file_and_after_a_restart() {
    let checked = tocsin(&["check", "H 17 * * *", "--name", "stuff"]).exits(0);
    assert_eq!(checked.prints("At 17:56 every day").stderr, "");
    tocsin(&["check", "H 17 * * *"]).exits(0).says("--name");

    let next = |server: &Server, job: &str| {
        let job = server.get(&format!("/jobs/{job}"));
        job["next_run"].as_str().expect("a time")[11..16].to_owned()
    };
    // A renamed job keeps its old minute for the rest of the hour, so the job's hour must not be this one.
    let hour = (jiff::Timestamp::now().as_second() / 3600 + 12) % 24;
    let jobs =
        format!("[jobs.stuff]\nschedule = 'H {hour} * * *'\ntimezone = 'UTC'\nnoop = true\n");
    let at = |minute: u8| format!("{hour:02}:{minute}");
    let server = Server::start(&jobs);
    assert_eq!(next(&server, "stuff"), at(56));
    let server = server.restart(Signal::TERM);
    assert_eq!(next(&server, "stuff"), at(56));

    let renamed = jobs.replace("stuff", "junk");
    std::fs::write(server.path("jobs.toml"), renamed).expect("it is written");
    assert_eq!(next(&server.restart(Signal::TERM), "junk"), at(20));
}

#[test]
fn check_reports_each_mistake_in_a_schedule() {
    let columns = |report: Value| {
        let found = report["diagnostics"].as_array().expect("a list").iter();
        found.map(|each| each["column"].clone()).collect::<Value>()
    };
    let report = tocsin(&["check", "--json", "60 24 * * MOM"])
        .exits(1)
        .json();
    assert_eq!(columns(report), json!([1, 4, 11]));

    let folder = folder_with("[jobs.a]\nschedule = '60 24 * * MOM'\nnoop = true\n");
    let check =
        |name| finish(command(&["check", "--json", "--jobs"]).arg(folder.path().join(name)));
    assert_eq!(
        columns(check("jobs.toml").exits(1).json()),
        json!([13, 16, 23])
    );
    std::fs::write(folder.path().join("tab"), "60 24 * * MOM true\n").expect("it is written");
    assert_eq!(columns(check("tab").exits(1).json()), json!([1, 4, 11]));
}

#[test]
fn check_says_what_to_write_instead() {
    for (text, meant) in [
        ("every monday", "`0 0 * * MON`"),
        ("every day at 9", "`0 9 * * *`"),
        ("0 8 ? * 2#1 *", "`cron(0 8 ? * 2#1 *)`"),
    ] {
        tocsin(&["check", text]).exits(1).says(meant);
    }
}

#[test]
fn a_job_may_name_the_spring_dialect() {
    let folder = folder_with(
        "[jobs.a]\nschedule = '0 0 9 1-7 * MON'\ndialect = 'spring'\ntimezone = 'UTC'\nnoop = true\n",
    );
    let mut simulate = command(&[
        "simulate",
        "--json",
        "--from",
        "2026-03-01",
        "--to",
        "2026-03-31",
    ]);
    let runs = finish(simulate.arg(folder.path().join("jobs.toml")))
        .exits(0)
        .json();
    let times: Vec<_> = runs
        .as_array()
        .expect("a list")
        .iter()
        .map(|run| &run["scheduled_at"])
        .collect();
    assert_eq!(times, ["2026-03-02T09:00:00Z"]);
}
