//! What a first-time user gets wrong, and what they are told.

use serde_json::json;

use crate::jobs_file::beside;
use crate::server::Server;
use crate::support::{Finished, tocsin};

fn check(jobs: &str) -> Finished {
    beside(jobs, &["check", "--jobs", "jobs.toml"])
}

#[test]
fn a_pasted_character_that_looks_plain_is_named() {
    for (line, name) in [
        ("schedule\u{a0}= '@daily'", "a no-break space (U+00A0)"),
        ("schedule =\u{a0}'@daily'", "a no-break space (U+00A0)"),
        ("schedule = '0\u{a0}9 * * *'", "a no-break space (U+00A0)"),
        ("schedule = '0 9\u{2013}17 * * *'", "dash (U+2013)"),
        ("schedule = \u{201c}@daily\u{201d}", "curly quote (U+201C)"),
        ("\u{200b}schedule = '@daily'", "character (U+200B)"),
    ] {
        check(&format!("[jobs.a]\nnoop = true\n{line}\n"))
            .exits(1)
            .says(name);
    }
    let elsewhere = check("[jobs.a]\nnoop = true\ndescription = 'a\u{a0}b'\nrepeat = 0\n");
    assert!(!elsewhere.exits(1).stderr.contains("U+"));
}

#[test]
fn another_schedulers_key_leads_to_ours() {
    check("[jobs.a]\ncron = '@daily'\ncmd = 'true'\nretry = 3\n")
        .exits(1)
        .says("did you mean `schedule`?")
        .says("did you mean `command`?")
        .says("the keys are `attempts`");
}

#[test]
fn a_jobs_file_in_place_of_a_schedule_leads_to_the_right_flag() {
    let jobs = "[jobs.a]\nnoop = true\n";
    beside(jobs, &["check", "jobs.toml"])
        .exits(1)
        .says("this is a path");
    beside(jobs, &["next", "--file", "jobs.toml"])
        .exits(2)
        .says("this is a jobs file");
}

#[test]
fn a_shell_line_in_place_of_a_program_is_explained() {
    check("[jobs.a]\ncommand = ['echo hi']\n")
        .exits(0)
        .says("one item for each word");
    tocsin(&["run", "--every=1h", "--", "echo hi"])
        .exits(1)
        .says("no shell splits it");
}

#[test]
fn a_file_without_jobs_is_a_warning() {
    check("").exits(0).says("warning: `jobs.toml` has no jobs");
    let folder = tempfile::tempdir().unwrap();
    tocsin(&["check", "--jobs", folder.path().to_str().unwrap()])
        .exits(0)
        .says("`*.toml` files");
    tocsin(&["import", "crontab", "-"])
        .exits(0)
        .says("warning: `stdin` has no jobs");
}

#[test]
fn a_flag_that_would_do_nothing_is_reported() {
    tocsin(&["import", "systemd", "-", "--system"])
        .exits(2)
        .says("only to a crontab");
    tocsin(&["import", "crontab", "-", "--command", "true"])
        .exits(2)
        .says("--command does not apply");
    tocsin(&["check", "@daily", "--system"]).exits(2);
    let arguments = ["check", "--jobs", "jobs.toml", "--system"];
    beside("[jobs.a]\nnoop = true\n", &arguments)
        .exits(0)
        .says("--system is ignored");
}

#[test]
fn a_word_for_an_instant_gets_no_talk_of_digits() {
    tocsin(&["next", "@daily", "--after", "tomorrow"])
        .exits(2)
        .says("found `tomorrow`\n");
}

#[test]
fn a_run_names_the_handler_that_it_waits_for() {
    let server = Server::start("[jobs.a]\nhandler = 'report'\n");
    server.post("/jobs/a/runs", json!({}));
    let cause = "stranded: no active server or worker has the handler `report`";
    server.client(&["runs"]).exits(0).prints(cause);
}

#[test]
fn a_run_that_no_server_can_take_says_so() {
    let server = Server::start("[jobs.a]\nnoop = true\nnodes = ['gpu']\n[jobs.b]\nnoop = true\n");
    server.post("/jobs/a/runs", json!({}));
    server.post("/jobs/b/runs", json!({ "delay": "1h" }));
    let cause = "stranded: no active server or worker has the label `gpu`";
    server.client(&["runs", "a-1"]).exits(0).prints(cause);
    let list = server.client(&["runs"]).exits(0).prints(cause).stdout;
    assert_eq!(list.matches("stranded").count(), 1, "{list}");
    server
        .client(&["logs", "a"])
        .exits(1)
        .says("a-1 has yet to start");
}
