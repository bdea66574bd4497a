//! The classic mistakes, as `check` and `explain` show them.

use std::fs;

use crate::support::{command, finish, tocsin};

#[test]
fn check_and_explain_warn_without_failing() {
    tocsin(&["check", "*/7 * * * *"])
        .exits(0)
        .says("every 7m")
        .says("^^^");
    tocsin(&["explain", "30 2 * * *", "--tz", "Europe/Berlin"])
        .exits(0)
        .prints("skip 02:30");
    assert_eq!(tocsin(&["next", "*/7 * * * *"]).exits(0).stderr, "");
}

#[test]
fn a_jobs_file_is_warned_of_at_the_field() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.toml");
    let jobs = "[jobs.a]\nschedule = ['@daily', '0 9 31 * *']\ncommand = 'true'\n\
        [jobs.b]\nschedule = '* 9 * * *'\ncommand = 'true'\n";
    fs::write(&path, jobs).unwrap();
    let report = finish(command(&["check", "--json", "--jobs"]).arg(&path))
        .exits(0)
        .json();
    let found = report["diagnostics"].as_array().unwrap().iter();
    let places: Vec<_> = found
        .map(|each| format!("{}:{}", each["line"], each["column"]))
        .collect();
    assert_eq!(places, ["2:28", "5:13"], "{report}");
}

#[test]
fn reboot_passes_check_and_is_refused_by_run() {
    tocsin(&["check", "@reboot"]).exits(0);
    tocsin(&["run", "--schedule", "@reboot", "--", "true"])
        .exits(2)
        .says("`@reboot`")
        .says("tocsin serve");
}
