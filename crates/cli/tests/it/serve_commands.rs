//! A command's keys and secrets, under a real server.

mod background;
mod faults;
mod hung_mount;
mod limits;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use reqwest::Method;
use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};

use crate::process::{Running, eventually};
use crate::server::{Server, folder_with, serve_command};
use crate::support::as_saved;

/// Triggers a job, and returns its run once that has finished.
#[track_caller]
fn run(server: &Server, job: &str) -> Value {
    let path = format!("/runs/{}", trigger(server, job));
    eventually("the run finishes", || {
        Some(server.get(&path)).filter(|run| run["state"] != "queued" && run["state"] != "running")
    })
}

fn trigger(server: &Server, job: &str) -> String {
    let run = server.post(&format!("/jobs/{job}/runs"), json!({}));
    run["id"].as_str().expect("an id").to_owned()
}

fn log(server: &Server, run: &Value) -> String {
    let id = run["id"].as_str().expect("an id");
    server.send(Method::GET, &format!("/runs/{id}/log"), None).1
}

/// What a job prints, in a run that succeeds.
#[track_caller]
fn output(server: &Server, job: &str) -> String {
    let run = run(server, job);
    let log = log(server, &run);
    assert_eq!(run["state"], "succeeded", "{run}\n{log}");
    log
}

#[track_caller]
fn fails_with(server: &Server, job: &str, part: &str) {
    let run = run(server, job);
    let error = run["attempts"][0]["error"].as_str().unwrap_or_default();
    assert!(run["state"] == "failed" && error.contains(part), "{run}");
}

/// A server that is started by `wrapper`, whose last words are the server's command line.
fn start_under(wrapper: &[&str], jobs: &str, adjust: impl FnOnce(&mut Command)) -> Server {
    let folder = folder_with(jobs);
    let serve = serve_command(&folder);
    let mut command = Command::new(wrapper[0]);
    command
        .args(&wrapper[1..])
        .arg(serve.get_program())
        .args(serve.get_args());
    command.envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    adjust(command.current_dir(&folder));
    Server::attach(Running::start(&mut command), folder)
}

#[test]
fn a_start_that_is_stored_ahead_never_comes_before_its_time() {
    let server = Server::start(
        "jobs.stamp = { schedule = 'every 170ms', repeat = 12, command = ['date', '+%s%N'] }",
    );
    let runs = eventually("twelve runs succeed", || {
        let mut runs = server.runs("stamp");
        runs.retain(|run| run["state"] == "succeeded");
        (runs.len() == 12).then_some(runs)
    });
    for run in runs {
        let due: jiff::Timestamp = serde_json::from_value(run["scheduled_at"].clone()).unwrap();
        let started: i128 = log(&server, &run).trim().parse().unwrap();
        assert!(started >= due.as_nanosecond(), "{run}");
    }
}

#[test]
fn a_list_runs_directly_and_a_string_through_the_shell() {
    let server = Server::start(
        r#"
        [jobs]
        list.command = ["printf", "%s|", "$HOME; *", "${HOME}"]
        line.command = 'x=out; echo ${x}; echo err >&2; echo "$TOCSIN_RUN_ID [$TOCSIN_TOKEN$TOCSIN_DB]"'
        bash = { command = 'echo ${BASH_VERSION:+bash}', shell = "bash" }
        absent.command = ["./absent"]
        "#,
    );
    assert_eq!(output(&server, "list"), "$HOME; *|${HOME}|");
    assert_eq!(output(&server, "line"), "out\nerr\nline-1 []\n");
    assert_eq!(output(&server, "bash"), "bash\n");
    fails_with(&server, "absent", "absent`: No such file");
}

#[test]
fn cwd_starts_at_the_jobs_file_and_is_named_when_it_is_the_fault() {
    let server = Server::start(r#"jobs.job = { command = ["cat", "note"], cwd = "work" }"#);
    fails_with(&server, "job", "work` as the working folder: No such file");
    fs::write(server.path("work"), "").unwrap();
    fails_with(
        &server,
        "job",
        "work` as the working folder: Not a directory",
    );
    fs::remove_file(server.path("work")).unwrap();
    fs::create_dir(server.path("work")).unwrap();
    fs::write(server.path("work/note"), "here").unwrap();
    assert_eq!(output(&server, "job"), "here");
}

#[test]
fn env_comes_before_env_file_which_is_read_at_each_attempt() {
    let jobs =
        r#"jobs.job = { command = 'echo "$A $B $C"', env = { A = "env" }, env_file = "vars" }"#;
    let server = Server::start_in(folder_with(jobs), |serve| {
        serve.envs(["A", "B", "C"].map(|name| (name, "server")));
    });
    fails_with(&server, "job", "vars`: No such file");
    for saved in as_saved("A=file\nB=file\n") {
        fs::write(server.path("vars"), saved).unwrap();
        assert_eq!(output(&server, "job"), "env file server\n");
    }
    fs::write(server.path("vars"), "A=1\nB 2\n").unwrap();
    fails_with(&server, "job", "vars:2: expected `NAME=value`");
}

#[test]
fn stdin_of_any_size_arrives_and_need_not_be_read() {
    let text = "0123456789".repeat(50_000);
    let server = Server::start(&format!(
        r#"
        [jobs]
        copies = {{ command = "cat", stdin = "{text}" }}
        ignores = {{ command = "echo done", stdin = "{text}" }}
        has-none.command = "wc -c"
        "#
    ));
    assert!(output(&server, "copies") == text);
    assert_eq!(output(&server, "ignores"), "done\n");
    assert_eq!(output(&server, "has-none").trim(), "0");
}

/// Only root can change user, so for anyone else the refusal is the right outcome.
#[test]
fn user_sets_the_ids_groups_and_variables() {
    let server = Server::start(
        r#"
        [jobs]
        known = { command = 'id > /dev/stderr; echo "$USER $LOGNAME $HOME"', user = "nobody", cwd = "/" }
        unknown = { command = "true", user = "no-such-user" }
        "#,
    );
    fails_with(
        &server,
        "unknown",
        "`no-such-user`: this machine has no user",
    );
    if geteuid().is_root() {
        let expected = Command::new("sh")
            .args(["-c", "id nobody; echo nobody nobody ~nobody"])
            .output()
            .unwrap();
        assert_eq!(
            output(&server, "known"),
            String::from_utf8(expected.stdout).unwrap()
        );
    } else {
        fails_with(&server, "known", "its server or worker must run as root");
    }
}

#[test]
fn a_server_that_may_not_change_user_says_so() {
    // Root of a user namespace has no other user to become.
    let wrapper = ["unshare", "--map-root-user"];
    let server = start_under(
        &wrapper,
        r#"jobs.job = { command = "true", user = "nobody" }"#,
        |_| {},
    );
    fails_with(
        &server,
        "job",
        "cannot run as `nobody`: Operation not permitted",
    );
}

#[test]
fn secrets_reach_the_command_and_no_log_answer_or_database() {
    let folder = folder_with(
        r#"
        [jobs.job]
        command = '''
            echo "$ONE $TWO $PLAIN" | tee seen
            printf %.6s "$TWO"; sleep 0.3; echo "${TWO#??????}" >&2'''
        env = { ONE = "Bearer ${FROM_FILE}", TWO = "${FROM_SERVER}", PLAIN = "$${FROM_FILE}" }
        env_file = "vars"

        [jobs.unset]
        command = "touch ran"
        env = { KEY = "${FROM_SERVER}${NO_SUCH_NAME}" }
        "#,
    );
    fs::write(folder.path().join("vars"), "FROM_FILE=file-hunter2").unwrap();
    let server = Server::start_in(folder, |serve| {
        serve
            .arg("--echo-output")
            .env("FROM_FILE", "shadowed")
            .env("FROM_SERVER", "server-hunter2");
    });
    assert_eq!(output(&server, "job"), "Bearer *** *** ${FROM_FILE}\n***\n");
    let seen = fs::read_to_string(server.path("seen")).unwrap();
    assert_eq!(seen, "Bearer file-hunter2 server-hunter2 ${FROM_FILE}\n");
    fails_with(
        &server,
        "unset",
        "in `env.KEY`: `${NO_SUCH_NAME}` is not set",
    );
    assert!(!server.path("ran").exists());

    let stored = ["tocsin.db", "tocsin.db-wal"]
        .map(|name| fs::read(server.path(name)).unwrap())
        .concat();
    let stored = String::from_utf8_lossy(&stored).into_owned();
    assert!(stored.contains("Bearer ***"));
    let answers = format!("{} {}", server.get("/jobs"), server.get("/runs"));
    let (stopped, _folder) = server.stop(Signal::TERM);
    assert_eq!(
        stopped.stdout,
        "job-1 | Bearer *** *** ${FROM_FILE}\njob-1 | ***\n"
    );
    for text in [stored, answers, stopped.stderr] {
        assert!(!text.contains("hunter2"));
    }
}

#[test]
fn a_thousand_commands_run_at_once_under_the_usual_limit_on_open_files() {
    // Each waits on its input, which is larger than a pipe, so that it costs the server two files.
    let job = format!(
        r#"{{ command = ["sleep", "600"], stdin = "{}", overlap = "allow" }}"#,
        "x".repeat(70_000)
    );
    let wrapper = ["sh", "-c", r#"ulimit -Sn 1024 && exec "$@""#, "sh"];
    let server = start_under(&wrapper, &format!("jobs.job = {job}"), |serve| {
        // One job gets nine tenths of this.
        serve.args(["--max-running", "1111"]);
        serve.args(["--drain", "1ms"]).process_group(0);
    });
    for _ in 0..1000 {
        trigger(&server, "job");
    }
    eventually("every command runs", || {
        assert_eq!(server.get("/runs?state=failed")["items"], json!([]));
        (crate::watchdog::children(server.process.pid()).len() > 1000).then_some(())
    });
}

#[test]
fn a_command_gets_the_limit_on_open_files_and_the_files_that_the_server_was_given() {
    let script = r#"ulimit -Sn 1024 && exec "$@" 7>given"#;
    let jobs = "jobs.job.command = 'ulimit -Sn >&7'";
    let server = start_under(&["sh", "-c", script, "sh"], jobs, |_| {});
    assert_eq!(run(&server, "job")["state"], "succeeded");
    let limit = fs::read_to_string(server.path("given")).expect("the file is read");
    assert_eq!(limit, "1024\n");
}
