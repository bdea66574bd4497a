//! What becomes of a job's table on the way to a worker.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tocsin_engine::portable::{SECRET_STAYS, features};
use tocsin_engine::{Assignment, EnvFile, Event, Job, Machine, Moment};

use crate::job::resolve;

fn job(table: Value) -> Job {
    resolve(table).expect("a valid job").job
}

/// The attempts that start at once for a trigger, or for `event`.
fn started(table: Value, event: Option<Value>) -> Vec<Assignment> {
    let now = "2026-03-02T09:00:00Z".parse().expect("an instant");
    let name = "a".parse().expect("a name");
    let mut machine = Machine::create(name, job(table).into(), Moment { now, seed: 1 });
    match event.map(serde_json::from_value::<Event>) {
        Some(event) => machine.event(event.expect("an event")),
        None => machine.trigger(None, Some(json!({ "customer": 7 }))),
    };
    machine.tick();
    std::iter::from_fn(|| machine.start_next("worker")).collect()
}

fn sent(table: Value) -> Value {
    started(table, None)[0].to_portable()
}

fn arrived(json: &Value) -> Assignment {
    Assignment::from_portable(json, Path::new("/srv")).expect("a readable assignment")
}

/// The working folder, the program or script, and the env files.
fn paths(assignment: &Assignment) -> String {
    let action = json!(assignment.action());
    let (command, script) = (&action["command"], &action["javascript"]);
    let own = [
        &command["cwd"],
        &command["program"]["name"],
        &script["cwd"],
        &script["code"]["file"],
    ];
    let own = own.into_iter().filter_map(Value::as_str).map(String::from);
    let files = assignment.env_file().iter().map(|it| it.path.to_string());
    Vec::from_iter(own.chain(files)).join(" ")
}

#[test]
#[rustfmt::skip]
fn a_relative_path_starts_at_the_workers_folder_and_an_absolute_one_stays() {
    for (table, expected) in [
        (json!({ "command": "true" }), "/srv /bin/sh"),
        (json!({ "command": ["tar"], "cwd": "../up" }), "/srv/../up tar"),
        (json!({ "command": ["./go"] }), "/srv /srv/go"),
        (json!({ "command": ["./go"], "cwd": "work" }), "/srv/work /srv/work/go"),
        (json!({ "command": ["./go"], "cwd": "/opt" }), "/opt /opt/go"),
        (json!({ "command": "x", "shell": "bin/sh", "cwd": "/opt" }), "/opt /srv/bin/sh"),
        // The jobs file's own folder is nothing special.
        (json!({ "command": ["/etc/tocsin/go"], "cwd": "/etc/tocsin" }), "/etc/tocsin /etc/tocsin/go"),
        (json!({ "javascript": { "file": "a.js" }, "cwd": "data" }), "/srv/data /srv/a.js"),
        (json!({ "javascript": { "source": "1" } }), "/srv"),
        (json!({ "http": { "url": "${URL}" }, "env_file": ".env" }), "/srv/.env"),
        (json!({ "command": ["x"], "env_file": ["/etc/tocsin/a", { "path": "b" }] }), "/srv x /etc/tocsin/a /srv/b"),
    ] {
        assert_eq!(paths(&arrived(&sent(table.clone()))), expected, "{table}");
    }
}

#[test]
fn a_step_takes_its_jobs_paths_unless_it_has_its_own() {
    let table = json!({ "cwd": "work", "shell": "./sh", "steps": {
        "a": { "command": ["./go"] },
        "b": { "command": ["./go"], "cwd": "/etc/tocsin/work" },
        "c": { "command": "x", "cwd": "other" },
    } });
    let tasks = started(table, None);
    assert_eq!(
        Vec::from_iter(tasks.iter().map(|it| paths(&arrived(&it.to_portable())))),
        [
            "/srv/work /srv/work/go",
            "/etc/tocsin/work /etc/tocsin/work/go",
            "/srv/other /srv/sh"
        ]
    );
}

#[test]
fn a_file_moves_only_with_a_relative_watch() {
    for (watch, file, expected) in [
        (json!("in/*"), "/etc/tocsin/in/a", "/srv/in/a"),
        (json!("/etc/tocsin/*"), "/etc/tocsin/a", "/etc/tocsin/a"),
        (json!(null), "in/a", "in/a"),
    ] {
        let table = json!({ "schedule": "on new file arrives", "watch": watch, "command": "x" });
        let event = json!({ "type": "file_arrives", "outcome": "success", "file": file });
        let there = arrived(&started(table, Some(event))[0].to_portable());
        assert_eq!(there.file, Some(expected.into()));
        assert_eq!(there.event.unwrap().file, Some(expected.into()));
    }
}

#[test]
fn nothing_of_other_steps_or_of_notifiers_is_sent_but_names_to_mask() {
    let table = json!({ "secrets": ["PIN"], "steps": {
        "a": { "command": "echo $PIN" },
        "b": { "command": "curl -u me:hunter2 x", "env": { "API_KEY": "hunter3-${OTHER}" } },
    } });
    let mut assignment = started(table, None).remove(0);
    assignment.withheld = Arc::new(["SLACK_URL".into()].into());
    let file = [EnvFile::new("/slack.env")].into_iter().collect();
    assignment.notifier_files = Arc::new([file].into());
    let json = assignment.to_portable();
    for absent in ["hunter", "curl", "SLACK", "slack", "/etc/tocsin"] {
        assert!(!json.to_string().contains(absent), "{absent} in {json}");
    }
    let there = arrived(&json);
    assert_eq!(there.param_fault, None);
    assert_eq!(Vec::from_iter(&there.secrets().variables), ["OTHER", "PIN"]);
}

#[test]
#[rustfmt::skip]
fn an_action_that_holds_a_secret_is_not_sent() {
    for (table, holds) in [
        (json!({ "command": "curl -u me:hunter2 x" }), true),
        (json!({ "command": ["x"], "env": { "PGPASSWORD": "hunter2" } }), true),
        (json!({ "command": ["x"], "env": { "AWS_SECRET": "/Khunter2/x" } }), true),
        (json!({ "command": ["x"], "env": { "PIN": "hunter2" }, "secrets": ["PIN"] }), true),
        (json!({ "command": ["ftp"], "stdin": "user me hunter2" }), true),
        (json!({ "http": { "url": "https://a.example/?token=hunter2" } }), true),
        (json!({ "javascript": { "source": "const password = 'hunter2'" } }), true),
        (json!({ "command": "curl -u me:$PASSWORD x" }), false),
        (json!({ "command": ["x"], "env": { "PGPASSWORD": "${PW}", "PGPASSFILE": "/etc/pgpass" } }), false),
        (json!({ "http": { "url": "https://a.example", "headers": { "Authorization": "Bearer ${T}" } } }), false),
    ] {
        assert_eq!(job(table.clone()).holds_secret(), holds, "{table}");
        let json = sent(table);
        assert!(!json.to_string().contains("hunter2"), "{json}");
        assert_eq!(arrived(&json).param_fault.as_deref(), holds.then_some(SECRET_STAYS));
    }
}

#[test]
#[rustfmt::skip]
fn what_cannot_be_a_secret_is_sent() {
    for table in [
        json!({ "command": "sort --key 2 /etc/hostname; echo pass=3" }),
        json!({ "command": ["x", "--pass=2", "--max-tokens=4096"] }),
        json!({ "command": "x", "env": { "SSH_KEY": "keys/id_rsa", "PASSES": "3" } }),
        json!({ "command": "x", "env": { "TLS_KEY": "tls.pem", "PGPASSFILE": "pgpass", "USE_TOKEN": "true" } }),
        json!({ "command": "x", "env": { "SSH_KEY": "${HOME}/id_ed25519", "PASSWORD_LENGTH": "12" } }),
        json!({ "http": { "url": "https://a.example/?pass=2", "body": { "max_tokens": 4096 } } }),
    ] {
        assert_eq!(job(table.clone()).place_of_secret(), None, "{table}");
        assert_eq!(arrived(&sent(table)).param_fault, None);
    }
}

#[test]
#[rustfmt::skip]
fn a_secret_is_pointed_at_without_its_value() {
    let env = |name: &str, value: &str| json!({ "command": "x", "env": { name: value } });
    for (table, place) in [
        (env("PGPASSWORD", "abc"), "`env.PGPASSWORD`"),
        (env("DB_PASS", "1234"), "`env.DB_PASS`"),
        (env("DB_PASS", "correct/horse"), "`env.DB_PASS`"),
        (env("API_KEY", "ab/Kq3xZ"), "`env.API_KEY`"),
        (env("API_KEY", "team/9f8e7d6c5b4a39281706"), "`env.API_KEY`"),
        (env("DB", "postgres://token1:abc@db/x"), "a URL's password in `env.DB`"),
        (json!({ "command": "x", "env": { "PIN": "123" }, "secrets": ["PIN"] }), "`env.PIN`"),
        (json!({ "command": "echo pass=3; x --token hunter2" }), "`--token` in `command`"),
        (json!({ "command": ["x", "--password", "abc"] }), "`--password` in `command`"),
        (json!({ "command": "curl -sSu key-3ax6:x y" }), "`-u` in `command`"),
        (json!({ "command": "mysql -pabc" }), "`-p` in `command`"),
        (json!({ "command": "curl -H 'Authorization: Bearer hunter2' x" }), "`Authorization` in `command`"),
        (json!({ "http": { "url": "https://a.example/?token=hunter2" } }), "`token` in `http.url`"),
        (json!({ "javascript": { "source": "const password = 'abc'" } }), "`password` in `javascript`"),
        (json!({ "steps": { "a": env("TOKEN", "hunter2") } }), "`env.TOKEN` of the step `a`"),
    ] {
        let job = job(table);
        assert!(job.holds_secret(), "{place}");
        assert_eq!(job.place_of_secret().as_deref(), Some(place));
    }
}

#[test]
fn a_job_is_read_only_by_a_worker_that_has_all_its_features() {
    let table = json!({ "steps": {
        "a": { "command": "x" },
        "b": { "http": { "url": "https://a.example" }, "when": "true" },
    } });
    let job = job(table);
    let unread = features().filter(|&lacked| {
        let reads = features().filter(|&it| it != lacked).map(String::from);
        !job.is_read_by(&reads.collect::<BTreeSet<_>>())
    });
    assert_eq!(
        Vec::from_iter(unread),
        ["assignment", "command", "http", "task", "when"]
    );
}

#[test]
fn a_worker_refuses_what_it_does_not_read_whole() {
    let whole = sent(json!({ "command": "x" }));
    for (pointer, key, value, said) in [
        ("", "features", json!(["gpu"]), "the feature `gpu`"),
        ("", "jail", json!(false), "field `/jail`"),
        ("/action/command", "jail", json!({}), "/command/jail`"),
        ("", "trigger", json!("wish"), "unknown variant `wish`"),
    ] {
        let mut json = whole.clone();
        json.pointer_mut(pointer).unwrap()[key] = value;
        let error = Assignment::from_portable(&json, Path::new("/")).unwrap_err();
        assert!(error.to_string().contains(said), "{error}");
    }
}

/// Workers of this release read these for as long as they run, so a line is never changed.
#[test]
fn the_form_of_this_release_is_still_written_and_read() {
    let command = json!({
        "command": ["./go", "now"], "cwd": "work", "env": { "A": "${B}" }, "stdin": "hi", "user": "app",
        "inherit_env": ["LANG"], "background": "stop", "exit_codes": { "skip": [3] }, "timeout": "1m",
        "env_file": [{ "path": ".env", "format": "systemd" }], "lost_after": "10m",
        "params": { "region": { "default": "north" } },
        "limits": { "memory": "64MiB", "cpu_time": "1m", "open_files": 64 }, "nice": 5, "umask": "027",
    });
    let steps = json!({ "steps": {
        "a": { "http": { "url": "${URL}", "method": "POST", "body": { "n": 1 }, "expect": [201] } },
        "b": { "javascript": { "file": "b.js" } },
        "c": { "handler": "invoice" },
        "d": { "command": "x", "when": "true" },
    } });
    let watch = json!({ "schedule": "on new file arrives", "watch": "in/*", "noop": true });
    let event = json!({ "type": "file_arrives", "outcome": "success", "file": "/etc/tocsin/in/a" });
    let all = [(command, None), (steps, None), (watch, Some(event))];
    let all = (all.into_iter()).flat_map(|(table, event)| started(table, event));
    let written = Vec::from_iter(all.map(|it| it.to_portable()));

    let lines = include_str!("portable.jsonl").lines();
    let released = Vec::from_iter(lines.map(|it| it.parse::<Value>().unwrap()));
    assert_eq!(written, released);
    released.iter().for_each(|it| drop(arrived(it)));
}
