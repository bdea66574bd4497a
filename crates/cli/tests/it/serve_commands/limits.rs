//! `limits`, `nice` and `umask`, and what an attempt has used.

use rustix::process::geteuid;
use serde_json::Value;

use super::{log, output, run};
use crate::process::pid_in;
use crate::server::Server;
use crate::watchdog::lives;

const MIB: u64 = 1 << 20;

/// A command that holds this many MiB, which it cannot write, until it is ended.
fn holding(mebibytes: u32) -> String {
    format!("dd if=/dev/zero bs={mebibytes}M count=1 | sleep 600")
}

#[track_caller]
fn failure(server: &Server, job: &str) -> (String, Value) {
    let run = run(server, job);
    assert_eq!(run["state"], "failed", "{run}: {}", log(server, &run));
    let attempt = run["attempts"][0].clone();
    let error = attempt["error"].as_str().expect("a cause");
    (error.to_owned(), attempt)
}

#[test]
fn a_command_and_its_children_get_their_settings_and_no_other_job_does() {
    let server = Server::start(
        r#"
        [templates.show]
        command = "sh -c 'echo $(nice) $(umask) $(ulimit -Sn) $(ulimit -Hn)'; exit"

        [jobs.plain]
        extends = "show"

        [jobs.set]
        extends = "show"
        limits = { open_files = 77 }
        nice = 19
        umask = "057"

        [jobs.flow]
        limits = { open_files = 77 }
        nice = 19
        umask = "057"
        steps.own = { command = "echo $(nice) $(umask) $(ulimit -n)", umask = "0777", limits.open_files = 66 }
        "#,
    );
    let before = output(&server, "plain");
    assert_eq!(output(&server, "set"), "19 0057 77 77\n");
    assert_eq!(output(&server, "flow"), "==> own <==\n19 0777 66\n");
    assert_eq!(output(&server, "plain"), before);
}

#[test]
fn a_setting_that_is_refused_fails_the_attempt_before_its_program_runs() {
    let server = Server::start(
        r#"
        [jobs.files]
        command = "touch ran"
        limits = { open_files = 2147483647 }

        [jobs.eager]
        command = ["nice"]
        cwd = "/"
        user = "nobody"
        nice = -20
        "#,
    );
    let (error, attempt) = failure(&server, "files");
    assert!(
        error.starts_with("cannot set `limits.open_files`: "),
        "{error}"
    );
    assert!(attempt["usage"].is_null() && !server.path("ran").exists());
    // It is set while the child still has the server's rights.
    if geteuid().is_root() {
        assert_eq!(output(&server, "eager"), "-20\n");
    } else {
        assert!(
            failure(&server, "eager")
                .0
                .starts_with("cannot set `nice`: ")
        );
    }
}

#[test]
fn memory_counts_all_processes_together_even_after_the_command_has_exited() {
    let (large, small) = (holding(80), holding(30));
    let server = Server::start(&format!(
        r#"
        [defaults]
        limits = {{ memory = "64MiB" }}

        [jobs.one]
        command = "trap '' TERM; echo $$ > pid; {large}"

        [jobs.several]
        command = "for each in 1 2 3; do {small} & done"
        "#
    ));
    let passed = "it used more than its `limits.memory` of 64 MiB";
    let (error, attempt) = failure(&server, "one");
    assert_eq!(error, passed);
    assert!(attempt["usage"]["peak_memory"].as_u64() > Some(64 * MIB));
    assert!(!lives(pid_in(&server.path("pid"))));
    let (error, _) = failure(&server, "several");
    assert!(
        error.starts_with(&format!("{passed}; its command had exited")),
        "{error}"
    );
}

#[test]
fn memory_that_is_only_reserved_or_is_shared_does_not_pass_the_limit() {
    let server = Server::start(
        r#"
        [defaults]
        limits = { memory = "64MiB" }

        [jobs.reserves]
        command = "sleep 0.6 | dd bs=512M count=1"

        [jobs.shares]
        command = "text=$(head -c 12000000 /dev/zero | tr '\\0' x); for each in 1 2 3 4 5 6 7 8; do (sleep 0.8; :) & done; wait"
        "#,
    );
    for job in ["reserves", "shares"] {
        assert_eq!(run(&server, job)["state"], "succeeded", "{job}");
    }
}

#[test]
fn cpu_time_counts_processes_that_have_ended_and_not_time_asleep() {
    let server = Server::start(
        r#"
        [defaults]
        limits = { cpu_time = "300ms" }

        [jobs.busy]
        command = "while :; do sh -c 'i=0; while [ $i -lt 2000 ]; do i=$((i + 1)); done'; done"

        [jobs.asleep]
        command = "sleep 0.7"
        "#,
    );
    let (error, attempt) = failure(&server, "busy");
    assert_eq!(error, "it used more than its `limits.cpu_time` of 300ms");
    assert!(attempt["usage"]["cpu_ms"].as_u64() >= Some(300));
    let asleep = run(&server, "asleep");
    assert_eq!(asleep["state"], "succeeded");
    assert!(asleep["attempts"][0]["usage"]["cpu_ms"].as_u64().unwrap() < 300);
}

#[test]
fn a_peak_is_the_commands_own_or_else_is_marked_as_a_bound() {
    let server = Server::start(
        r#"
        [jobs.large]
        command = "(sleep 0.1; exec dd if=/dev/zero of=/dev/null bs=200M count=1) &"

        [jobs.small]
        command = ["true"]
        "#,
    );
    // The work is that of an orphan, which the command never waits for.
    let usage = run(&server, "large")["attempts"][0]["usage"].clone();
    let peak = usage["peak_memory"].as_u64().unwrap();
    assert!((199 * MIB..210 * MIB).contains(&peak), "{usage}");
    assert!(usage["peak_is_upper_bound"].is_null() && usage["cpu_ms"].as_u64() > Some(0));
    let usage = run(&server, "small")["attempts"][0]["usage"].clone();
    assert_eq!(usage["peak_is_upper_bound"], true, "{usage}");

    let shown = tocsin_engine::size_in_words(peak);
    let described = server.client(&["runs", "large-1"]).exits(0);
    described.prints("MEMORY").prints(&format!("  {shown}"));
    server.client(&["runs", "small-1"]).exits(0).prints("≤ ");
    assert!((server.page("/runs/large-1")).contains(&format!("peak memory {shown}")));
    let page = server.page("/jobs/large");
    assert!(page.contains(&format!("highest {shown}")) && page.contains("CPU time"));
    assert!(!page.contains("bar bound") && server.page("/jobs/small").contains("bar bound"));
}
