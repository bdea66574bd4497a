//! Folders, paths and secrets on a worker that shares no folder with its server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::blocking::Client;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::harness::{Fleet, new_token, on_both_databases, working};
use crate::cluster::harness::{Cluster, attempts, listening, text};
use crate::process::{Running, eventually};
use crate::server::Server;
use crate::support::command;

const ARRIVALS: &str = r#"[jobs.load]
    nodes = ['w']
    schedule = 'on new file arrives'
    watch = 'inbox/*'
    settle = '100ms'
    command = 'cat "$TOCSIN_FILE"'
"#;

/// A worker whose `--cwd` is the folder of its name, which has an `inbox`.
fn worker_in(fleet: &Fleet, server: &Server, name: &str) -> (Running, PathBuf) {
    let folder = fleet.path(name);
    fs::create_dir_all(folder.join("inbox")).expect("its folder");
    let mut worker = command(&["worker", "--node", name, "--cwd"]);
    (worker.arg(&folder).env("TOCSIN_URL", &server.url))
        .env("TOCSIN_TOKEN", fleet.token())
        .env("XDG_STATE_HOME", fleet.path(&format!("{name}-state")))
        .env("OWN", "of the worker");
    (working(&mut worker), folder)
}

fn put(path: PathBuf, content: &str) {
    fs::write(path, content).expect("the file is written");
}

/// Waits for a run's success, and gives its log and who ran it.
#[track_caller]
fn success(server: &Server, run: &str) -> (String, String) {
    let job = run.rsplit_once('-').expect("a run's id").0;
    let record = eventually(&format!("{run} has ended"), || {
        let has_ended = |it: &Value| it["state"] == "succeeded" || it["state"] == "failed";
        (server.runs(job).into_iter()).find(|it| it["id"] == run && has_ended(it))
    });
    assert_eq!(record["state"], "succeeded", "{record:#}");
    (server.log_text(run), attempts(&record).concat())
}

fn is_watching(server: &Server, name: &str) -> bool {
    (server.node(name)).is_some_and(|node| node["watching"] == json!(["load"]))
}

#[test]
fn paths_and_variables_are_the_workers() {
    let fleet = Fleet::sqlite(
        "[defaults]\nnodes = ['w']\nenv_file = 'vars'
        [jobs.program]\ncommand = ['./show']\ncwd = 'bin'\nenv.A = '${OWN} ${PLACE}'
        [jobs.script]\njavascript.file = 'bin/main.js'",
    );
    let server = fleet.server();
    let (_worker, folder) = worker_in(&fleet, &server, "x");
    put(fleet.path("vars"), "PLACE=server");
    put(folder.join("vars"), "PLACE=here\nAPI_TOKEN=hunter2hunter2");
    fs::create_dir(folder.join("bin")).unwrap();
    let show = "#!/bin/sh\n[ \"$A\" = 'of the worker here' ] && echo ${PWD#*/x/} $API_TOKEN";
    put(folder.join("bin/show"), show);
    fs::set_permissions(folder.join("bin/show"), fs::Permissions::from_mode(0o755)).unwrap();
    put(folder.join("bin/lib.js"), "export const word = 'imported'");
    let main = "import { word } from './lib.js'; console.log(word)";
    put(folder.join("bin/main.js"), main);

    let log = |job| success(&server, &server.trigger_run(job)).0;
    assert_eq!([log("program"), log("script")], ["bin ***\n", "imported\n"]);
}

#[test]
fn a_job_that_holds_a_secret_is_left_to_servers_and_says_so() {
    let jobs = "[defaults]\nnodes = ['w']
        [jobs.secret]\ncommand = 'true --password hunter2'\n[jobs.plain]\ncommand = 'echo pass=3'";
    on_both_databases(jobs, |fleet| {
        let server = fleet.server();
        let _worker = fleet.worker("x");
        let waiting = server.trigger_run("secret");
        success(&server, &server.trigger_run("plain"));
        assert_eq!(server.get(&format!("/runs/{waiting}"))["state"], "queued");
        let why = server.client(&["why", "secret"]).stdout;
        assert!(why.contains("a secret is written"), "{why}");
        let status = server.client(&["status"]).stdout;
        assert!(
            status.contains("(see `--password` in `command`)"),
            "{status}"
        );

        server.stop(Signal::TERM);
        let server = fleet.serve("w");
        assert_eq!(success(&server, &waiting).1, "w succeeded");
    });
}

#[test]
fn one_worker_watches_and_runs_and_another_goes_on_where_it_left() {
    on_both_databases("", |fleet| {
        let server = fleet.server();
        let (x, first) = worker_in(fleet, &server, "x");
        // The job comes while the worker's poll is held.
        fleet.set_jobs(ARRIVALS);
        eventually("x watches", || is_watching(&server, "x").then_some(()));
        let (_y, second) = worker_in(fleet, &server, "y");
        for name in ["1", "2", "3"] {
            put(first.join("inbox").join(name), name);
            let ran = success(&server, &format!("load-{name}"));
            assert_eq!(ran, (name.into(), "x succeeded".into()));
            // The same files, as through another mount.
            fs::hard_link(
                first.join("inbox").join(name),
                second.join("inbox").join(name),
            )
            .unwrap();
        }
        assert!(!is_watching(&server, "y"));
        let nodes = server.client(&["nodes"]).exits(0).stdout;
        let words = Vec::from_iter(nodes.split_whitespace());
        assert!(words.ends_with(&["WATCHED", "BY", "load", "x"]), "{nodes}");
        let files = server.get("/files?name=inbox/1");
        assert_eq!(files["items"][0]["path"], "inbox/1");

        x.signal(Signal::TERM);
        x.wait().exits(0);
        put(second.join("inbox/4"), "4");
        assert_eq!(
            success(&server, "load-4"),
            ("4".into(), "y succeeded".into())
        );
        put(second.join("inbox/5"), "5");
        assert_eq!(success(&server, "load-5").0, "5");
        assert_eq!(server.runs("load").len(), 5);
        let again = json!({ "paths": ["inbox/4"], "force": true });
        let files = server.post("/jobs/load/files/retry", again);
        assert_eq!(files["items"][0]["path"], "inbox/4");
    });
}

#[test]
fn a_silent_workers_watch_is_taken_over_and_it_announces_nothing_afterwards() {
    let fleet = Fleet::on(Cluster::new(ARRIVALS).with_lease(Duration::from_secs(4)));
    let server = fleet.server();
    let (x, first) = worker_in(&fleet, &server, "x");
    eventually("x watches", || is_watching(&server, "x").then_some(()));
    let (_y, second) = worker_in(&fleet, &server, "y");
    x.signal(Signal::STOP);
    put(first.join("inbox/stale"), "stale");
    put(second.join("inbox/new"), "new");
    assert_eq!(
        success(&server, "load-1"),
        ("new".into(), "y succeeded".into())
    );

    x.signal(Signal::CONT);
    x.shows("this worker no longer watches");
    assert_eq!(server.runs("load").len(), 1);
}

#[test]
fn a_worker_polls_for_files_and_a_server_that_runs_nothing_does_not() {
    let jobs = "[jobs.send]\nschedule = 'on file polling continuously'\npoll_interval = '1s'
        watch = 'inbox/*'\nsettle = '100ms'\ncommand = 'cat \"$TOCSIN_FILE\"; rm \"$TOCSIN_FILE\"'";
    on_both_databases(jobs, |fleet| {
        fs::create_dir(fleet.path("inbox")).unwrap();
        put(fleet.path("inbox/a"), "of the server");
        let server = listening(Running::start(
            fleet.command("a").args(["--max-running", "0"]),
        ));
        let grant = json!({ "name": "all", "role": "worker", "default": true });
        fs::create_dir_all(fleet.path("x/inbox")).unwrap();
        put(fleet.path("x/inbox/b"), "of the worker");
        let mut worker = command(&["worker", "--url", &server.url, "--cwd"]);
        (worker
            .arg(fleet.path("x"))
            .env("XDG_STATE_HOME", fleet.path("x")))
        .env(
            "TOCSIN_TOKEN",
            text(&server.post("/tokens", grant)["token"]),
        );
        let _worker = working(&mut worker);
        let run = server.run_in("send", "succeeded");
        assert_eq!(server.log_text(text(&run["id"])), "of the worker");
        assert_eq!(
            server
                .runs("send")
                .iter()
                .filter(|it| it["file"].is_string())
                .count(),
            1
        );
    });
}

/// Speaks the protocol by hand.
struct Watcher<'a> {
    server: &'a Server,
    token: String,
}

impl<'a> Watcher<'a> {
    fn register(server: &'a Server, name: &str) -> Self {
        let token = new_token(server, name);
        let watcher = Self { server, token };
        let reads = ["watch", "assignment", "command"];
        let body = json!({ "name": name, "max_running": 1, "runs": ["command"], "reads": reads });
        assert_eq!(watcher.send(reqwest::Method::PUT, "", &body).0, 200);
        watcher
    }

    fn send(&self, method: reqwest::Method, route: &str, body: &Value) -> (u16, Value) {
        let url = format!(
            "{}/api/v1/workers/{}{route}",
            self.server.url,
            "w".repeat(16)
        );
        let client = Client::builder().no_proxy().tls_certs_only([]).build();
        let request = client.expect("a client").request(method, url);
        let answer = request
            .bearer_auth(&self.token)
            .json(body)
            .send()
            .expect("an answer");
        (answer.status().as_u16(), answer.json().expect("JSON"))
    }

    fn post(&self, route: &str, body: Value) -> (u16, Value) {
        self.send(reqwest::Method::POST, route, &body)
    }
}

fn arrived(paths: impl IntoIterator<Item = String>) -> Value {
    let at = "2026-01-01T00:00:00Z";
    let version = json!({ "stamp": { "size": 1, "modified": 1 }, "content": "unknown" });
    let changed = json!({ "start": at, "end": at });
    let arrival =
        |path| json!({ "path": path, "version": version, "changed": changed, "written": at });
    json!({ "arrived": Vec::from_iter(paths.into_iter().map(arrival)) })
}

#[test]
fn a_finding_counts_once_and_only_from_the_watcher_and_within_its_limits() {
    on_both_databases(ARRIVALS, |fleet| {
        let server = fleet.server();
        let why = || server.client(&["why", "load"]).stdout;
        assert!(why().contains("no server or worker watches"), "{}", why());
        let [x, y] = ["x", "y"].map(|name| Watcher::register(&server, name));
        let term = x.post("/watches", json!({})).1["watches"][0]["term"].clone();
        assert_eq!(y.post("/watches", json!({})).1["watches"], json!([]));
        let own = json!({ "job": "load", "term": term, "glob": "inbox/*" });
        let found = |who: &Watcher<'_>, watch: &Value, number: u64, finding: &Value| {
            let told = json!({ "watch": watch, "number": number, "finding": finding });
            who.post("/found", told)
        };
        let one = |path: &str| arrived([path.to_owned()]);
        let many = |from: usize, count| arrived((from..from + count).map(|n| format!("inbox/{n}")));

        let (a, taken) = (one("inbox/a"), |count| (200, json!({ "taken": count })));
        assert_eq!(found(&y, &own, 1, &a).0, 409);
        for (key, other) in [
            ("term", json!(0)),
            ("glob", json!("*")),
            ("job", json!("b")),
        ] {
            let mut watch = own.clone();
            watch[key] = other;
            assert_eq!(found(&x, &watch, 1, &a).0, 409, "{key}");
        }
        let long = format!("inbox/{}", "a".repeat(4096));
        let outside = ["/etc/passwd", "inbox/../a", "inbox/a\0", &long].map(one);
        for finding in outside.iter().chain([&many(0, 257), &json!("wish")]) {
            assert_eq!(found(&x, &own, 1, finding).0, 422);
        }
        assert!(server.runs("load").is_empty());

        let gone = json!({ "left": [["inbox/a", "Gone"]] });
        assert_eq!([1, 1].map(|n| found(&x, &own, n, &a)), [taken(1), taken(1)]);
        assert_eq!(found(&x, &own, 2, &gone), taken(0));
        // The file would be a new one now.
        assert_eq!(found(&x, &own, 1, &a), taken(0));
        assert_eq!(server.runs("load").len(), 1);

        for batch in 0..4 {
            assert_eq!(
                found(&x, &own, 3 + batch as u64, &many(batch * 256, 256)),
                taken(256)
            );
        }
        let mut query = json!({ "watch": own, "wanted": { "with": ["here"] } });
        assert_eq!(y.post("/files", query.clone()).0, 409);
        let first = x.post("/files", query.clone()).1;
        query["cursor"] = first["next_cursor"].clone();
        let second = x.post("/files", query).1;
        assert!(second["next_cursor"].is_null());
        let files = [&first, &second].map(|it| it["files"].as_array().unwrap());
        let paths = files.into_iter().flatten().map(|it| text(&it["path"]));
        let paths = std::collections::BTreeSet::from_iter(paths);
        assert!(paths.len() == 1024 && paths.contains("inbox/1023"));
    });
}
