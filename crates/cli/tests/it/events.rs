//! `tocsin emit`, and what an event's run is given.

mod recipes;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::process::eventually;
use crate::server::{Server, TOKEN, folder_with};
use crate::support::{command, finish};

/// Writes each variable that is set to a file named after it and the run.
const RECORDER: &str = r#"
[jobs.take]
schedule = "on new file arrives"
command = '''
for name in FILE EVENT EVENT_TYPE EVENT_OUTCOME EVENT_SOURCE EVENT_USER; do
  printenv "TOCSIN_$name" >"$TOCSIN_RUN_ID.$name" || rm "$TOCSIN_RUN_ID.$name"
done
'''
"#;

fn variable(server: &Server, run: &str, name: &str) -> Option<Vec<u8>> {
    let mut value = fs::read(server.path(&format!("{run}.{name}"))).ok()?;
    assert_eq!(value.pop(), Some(b'\n'));
    Some(value)
}

/// The run's log, once it has succeeded.
#[track_caller]
fn output_of(server: &Server, run: &str) -> String {
    let path = format!("/runs/{run}");
    eventually("the run succeeds", || {
        (server.get(&path)["state"] == "succeeded").then_some(())
    });
    server.send(Method::GET, &format!("{path}/log"), None).1
}

fn emit(server: &Server, line: &str) -> Vec<Value> {
    let args: Vec<_> = ["emit", "--json"]
        .into_iter()
        .chain(line.split(' '))
        .collect();
    serde_json::from_value(server.client(&args).exits(0).json()).expect("a list of runs")
}

#[test]
fn each_of_cleos_event_schedules_runs_for_its_events_and_no_others() {
    let server = Server::start(
        r#"
        [jobs.arrival]
        schedule = "on new file arrives success"
        command = 'echo "$TOCSIN_EVENT_USER"'

        [jobs.dropped]
        schedule = "on user session ends failure"
        javascript = { source = "console.log(run.event.user)" }

        [jobs.either]
        schedule = "on user session ends failure,on new file arrives"
        javascript = { source = "console.log(run.event.user)" }
        "#,
    );
    for (user, event, jobs) in [
        ("ann", "file_arrives", &["arrival", "either"][..]),
        ("bob", "file_arrives --outcome failure", &["either"]),
        ("cyd", "session_ends --outcome success", &[]),
        (
            "dee",
            "session_ends --outcome failure",
            &["dropped", "either"],
        ),
    ] {
        let runs = emit(&server, &format!("{event} --user {user}"));
        assert_eq!(runs.iter().map(|run| &run["job"]).collect::<Vec<_>>(), jobs);
        for run in runs {
            let id = run["id"].as_str().expect("an id");
            assert_eq!(output_of(&server, id), format!("{user}\n"));
        }
    }
    assert_eq!(
        server.get("/runs")["items"].as_array().map(Vec::len),
        Some(5)
    );
}

#[test]
fn any_name_reaches_a_command_exactly_and_is_never_run() {
    let server = Server::start(RECORDER);
    let names: [&[u8]; 8] = [
        b" two  words ",
        b"it's \"quoted\" \\",
        b"line\nbreak\n",
        b"-rf",
        b"--json",
        b"caf\xe9 \xff.edi",
        b"$(touch ran); `touch ran` '; touch ran; ' ${HOME} *",
        "\x1b[2J日本".as_bytes(),
    ];
    for (name, number) in names.into_iter().zip(1..) {
        let text = String::from_utf8_lossy(name);
        let mut emit = command(&["emit", "file_arrives", "--user", &text, "--source", &text]);
        emit.arg("--file").arg(OsStr::from_bytes(name));
        emit.envs([("TOCSIN_URL", server.url.as_str()), ("TOCSIN_TOKEN", TOKEN)]);
        let run = format!("take-{number}");
        finish(&mut emit).exits(0).prints(&run);
        assert_eq!(output_of(&server, &run), "");

        let given = |name| variable(&server, &run, name).expect("the variable is set");
        assert_eq!(given("FILE"), name);
        assert_eq!(given("EVENT_USER"), text.as_bytes());
        assert_eq!(given("EVENT_SOURCE"), text.as_bytes());
        assert_eq!(given("EVENT_TYPE"), b"file_arrives");
        assert_eq!(given("EVENT_OUTCOME"), b"success");
        let file = str::from_utf8(name).map_or(json!(name), Value::from);
        assert_eq!(
            serde_json::from_slice::<Value>(&given("EVENT")).expect("JSON"),
            json!({"type": "file_arrives", "outcome": "success", "source": text, "file": file, "user": text})
        );
    }
    assert!(!server.path("ran").exists());
    let table = server.client(&["runs"]).exits(0).stdout;
    assert_eq!(table.lines().count(), 1 + names.len(), "{table}");
    assert!(!table.contains('\x1b'));
}

#[test]
fn the_servers_own_event_variables_are_not_inherited() {
    let names = [
        "FILE",
        "EVENT_SOURCE",
        "EVENT_USER",
        "EVENT",
        "EVENT_TYPE",
        "EVENT_OUTCOME",
    ];
    let server = Server::start_in(folder_with(RECORDER), |serve| {
        serve.envs(names.map(|name| (format!("TOCSIN_{name}"), "stale")));
    });
    let set_in = |run| {
        output_of(&server, run);
        names.map(|name| variable(&server, run, name).is_some())
    };
    server.client(&["trigger", "take"]).exits(0);
    assert_eq!(set_in("take-1"), [false; 6]);
    emit(&server, "file_arrives");
    assert_eq!(set_in("take-2"), [false, false, false, true, true, true]);
}

#[test]
fn an_acknowledged_event_and_its_key_survive_sigkill() {
    let mut server = Server::start(
        "[jobs.take]\nschedule = 'on new file arrives'\non_lost = 'rerun'\ncommand = 'echo $TOCSIN_FILE'",
    );
    for number in 1..=5 {
        let (file, run) = (format!("file-{number}"), format!("take-{number}"));
        server.post("/events", json!({"type": "file_arrives", "file": file}));
        server = server.restart(Signal::KILL);
        assert!(output_of(&server, &run).ends_with(&format!("{file}\n")));
    }
    let keyed = "file_arrives --idempotency-key once";
    let first = emit(&server, keyed);
    let server = server.restart(Signal::KILL);
    assert_eq!(emit(&server, keyed), first);
    assert_eq!(server.runs("take").len(), 6);
}

#[test]
fn people_are_told_what_an_event_was_and_when_nobody_takes_it() {
    let server = Server::start(RECORDER);
    emit(
        &server,
        "file_arrives --outcome failure --file in/a.edi --user ann --source sftp1",
    );
    server.client(&["runs"]).prints("file in/a.edi; user ann");
    server
        .client(&["runs", "take-1"])
        .prints("file_arrives failure from sftp1")
        .prints("in/a.edi");
    server
        .client(&["emit", "session_ends"])
        .exits(0)
        .says("no job waits");
    server
        .client(&["emit", "session_ends", "--idempotency-key", "\n"])
        .exits(2)
        .says("printable ASCII");
    server.process.shows("no job waits for this event");
    server
        .client(&["emit", "file"])
        .exits(2)
        .says("file_arrives");
    server
        .client(&["emit", "file_arrives", "--file", ""])
        .exits(2)
        .says("file: expected some text");
}
