//! `tocsin check --jobs` and `tocsin schema`.

use std::fs;

use serde_json::json;

use crate::support::{Finished, as_saved, command, finish, tocsin};

/// Runs `tocsin ARGS` beside a `jobs.toml` that holds `content`.
pub(crate) fn beside(content: impl AsRef<[u8]>, args: &[&str]) -> Finished {
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join("jobs.toml"), content).expect("a written file");
    finish(command(args).current_dir(folder.path()))
}

const CHECK: &[&str] = &["check", "--jobs", "jobs.toml"];
const FAULTY: &str = "[jobs.a]\nschedule = '0 9 * * FRI-MON'\ncommand = 'true'\ntimout = '1m'\n";

#[test]
fn the_example_has_neither_errors_nor_warnings() {
    let example = include_str!("../../../../examples/jobs.toml");
    let checked = beside(example, CHECK).exits(0).prints("ok: 5 jobs");
    assert_eq!(checked.stderr, "");
}

#[test]
fn every_error_is_shown_however_the_file_was_saved() {
    for content in as_saved(FAULTY) {
        beside(content, CHECK)
            .exits(1)
            .says("jobs.toml:2:21")
            .says(" ^^^^^^^\n")
            .says("jobs.toml:4:1")
            .says("did you mean `timeout`?");
    }
}

#[test]
fn json_lists_the_diagnostics() {
    let found = beside(FAULTY, &[CHECK, &["--json"]].concat())
        .exits(1)
        .json();
    assert_eq!(found["ok"], false);
    assert_eq!(
        found["diagnostics"][0]["span"],
        json!({ "start": 29, "end": 36 })
    );
    assert_eq!(found["diagnostics"][1]["line"], 4);
}

#[test]
fn a_warning_alone_passes() {
    let past = "[jobs.a]\nschedule = 'on 2001/01/01 @08:00'\nnoop = true";
    beside(past, CHECK)
        .exits(0)
        .says("warning")
        .prints("ok: 1 job\n");
}

#[test]
fn bad_usage_is_no_verdict() {
    beside("", &["check", "--jobs", "none.toml"])
        .exits(2)
        .says("cannot read `none.toml`");
    beside("", &[CHECK, &["@daily"]].concat()).exits(2);
    tocsin(&["check"]).exits(2);
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../../../docs/jobs.schema.json");
    assert!(
        tocsin(&["schema"]).exits(0).stdout == published,
        "run `tocsin schema > docs/jobs.schema.json`"
    );
}

#[test]
fn the_manual_names_every_key() {
    let manual = include_str!("../../../../docs/jobs-file.md");
    let schema = tocsin_config::job_schema();
    for (key, shape) in schema["properties"].as_object().unwrap() {
        let inner = shape["properties"].as_object().into_iter().flatten();
        for key in inner.map(|(key, _)| key).chain([key]) {
            assert!(manual.contains(&format!("`{key}`")), "{key}");
        }
    }
}

const INHERITING: &str = "timezone = 'Asia/Tokyo'\n[defaults]\ntimeout = '1h'\ncatch_up = 'all'\n\
    [templates.t]\ncommand = 'true'\n[jobs.report]\nextends = 't'\n";

#[test]
fn a_job_is_shown_with_all_that_it_inherits() {
    let show = |more: &[&str]| beside(INHERITING, &[CHECK, &["--show"], more].concat());
    let shown = "[jobs.report]\ncommand = \"true\"\ntimeout = \"1h\"\ntimezone = \"Asia/Tokyo\"\n";
    assert_eq!(show(&["report"]).exits(0).stdout, shown);
    assert_eq!(
        show(&["report", "--json"]).exits(0).json()["job"]["timeout"],
        "1h"
    );
    show(&["reprot"]).exits(2).says("did you mean `report`?");
}

#[test]
fn a_server_gives_the_resolved_job_and_follows_an_edit_of_the_defaults() {
    let server = crate::server::Server::start(INHERITING);
    let job = server.get("/jobs/report");
    assert_eq!((&job["timeout"], job.get("extends")), (&json!("1h"), None));
    fs::write(server.path("jobs.toml"), INHERITING.replace("1h", "2h")).expect("a written file");
    crate::process::eventually("the edit is loaded", || {
        (server.get("/jobs/report")["timeout"] == "2h").then_some(())
    });
    let posted = json!({ "name": "other", "extends": "t", "noop": true });
    let (status, problem) = server.send(reqwest::Method::POST, "/jobs", Some(posted));
    assert!(
        status == 422 && problem.contains("in a jobs file"),
        "{problem}"
    );
}
