//! Workers in the list of nodes, the verdict, `why`, metrics and alerts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tocsin_engine::{Channel, Command, Notifier, Program};

use crate::pages::Visitor;
use crate::support::{ADMIN, Answer, Server, at, column, eventually};

pub(crate) struct Worker<'a> {
    server: &'a Server,
    token: &'a str,
    pub(crate) path: String,
}

impl<'a> Worker<'a> {
    /// One that has the handler `pay`, and one slot.
    pub(crate) fn start(server: &'a Server, token: &'a str, name: &str, start: u8) -> Self {
        let path = format!(
            "/api/v1/workers/{:_>16}{start}",
            name.trim_matches(['<', '>'])
        );
        let worker = Self {
            server,
            token,
            path,
        };
        let keys = json!({"name": name, "version": "1.2", "client": "python", "max_running": 1, "handlers": ["pay"]});
        worker.send("PUT", "", keys).is(200);
        worker
    }

    pub(crate) fn send(&self, method: &str, route: &str, body: Value) -> Answer {
        let request = self.server.bare(method, &format!("{}{route}", self.path));
        Answer::to(request.bearer_auth(self.token).json(&body))
    }

    pub(crate) fn poll(&self) -> Value {
        self.send("POST", "/poll", json!({"received": 0, "wait": 0}))
            .is(200)
    }

    fn leave(self) {
        self.send("DELETE", "", json!({})).is(204);
    }
}

/// Adds the job `pay`, and gives a token for its workers.
pub(crate) fn prepare(server: &Server) -> String {
    let job = json!({"name": "pay", "handler": "pay", "overlap": "allow"});
    server.send("POST", "/jobs", job).is(201);
    let token = json!({"name": "billing", "role": "worker", "labels": ["db"], "handlers": ["p*"]});
    let made = server.send("POST", "/tokens", token).is(201);
    made["token"].as_str().unwrap().to_owned()
}

/// Starts the duty that raises the alerts. Something must be missing for four leases.
fn watch(server: &Server, lease: Duration) {
    let notifier = Notifier {
        channel: Channel::Command(Command::new(Program::shell("sh", "true"))),
        env_file: Default::default(),
        timeout: Notifier::TIMEOUT,
    };
    let notifiers = BTreeMap::from([("pager".to_owned(), notifier)]);
    let (defaults, now) = (BTreeSet::from(["pager".to_owned()]), server.handle.now());
    let store = server.handle.store();
    store
        .write(|db| db.set_notifiers(&notifiers, &defaults, now))
        .unwrap();
    server
        .tokio
        .spawn(tocsin_runtime::watch_servers(server.handle.clone(), lease));
}

/// The summaries of the alerts about workers, or else of the others, oldest first.
fn alerts(server: &Server, of_workers: bool) -> Vec<String> {
    let all = column(&server.get("/alerts").is(200), "summary");
    let all = all
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|it| it.as_str().unwrap().to_owned());
    all.filter(|it| it.starts_with("the worker") == of_workers)
        .collect()
}

fn names(server: &Server) -> Value {
    column(&server.get("/nodes").is(200), "name")
}

#[test]
fn a_worker_is_listed_and_counted_and_what_waits_for_it_says_so() {
    let server = Server::start();
    let token = prepare(&server);
    let late = || server.get("/status").body["late"][0]["summary"].clone();
    let missing = "no active server or worker has the handler `pay`";
    assert_eq!(late(), missing);

    let worker = Worker::start(&server, &token, "<a>", 1);
    assert_eq!(server.get("/jobs/pay").is(200)["stranded"], false);
    server.post("/jobs/pay/runs").is(201);
    server.post("/jobs/pay/runs").is(201);
    eventually(|| worker.poll()["start"] != json!([]));
    let why = server.get("/jobs/pay/why").is(200).to_string();
    assert!(
        why.contains("waiting for a slot on the worker `<a>`"),
        "{why}"
    );

    let listed = server.get("/nodes?limit=1").is(200);
    let node = &listed["items"][0];
    let view = json!({
        "token": "billing", "client": "python", "handlers": ["pay"], "default": false, "allow": null,
        "max_running": 1, "last_contact": at("08:30"), "silent": false
    });
    assert_eq!(node["worker"], view);
    assert_eq!(
        json!([node["labels"], node["running"], node["version"]]),
        json!([["db"], 1, "1.2"])
    );
    let rest = server.get(&format!(
        "/nodes?cursor={}",
        listed["next_cursor"].as_str().unwrap()
    ));
    assert_eq!(column(&rest.is(200), "worker"), json!([null]));
    let visitor = Visitor::with(&server, ADMIN);
    visitor.sees(
        "/servers",
        &["1 of 1", "python 1.2", "token billing"],
        &["<b><a>", "silent"],
    );
    let has_metrics = |lines: &[&str]| {
        let text = Answer::to(server.bare("GET", "/metrics").bearer_auth(ADMIN)).is(200);
        for line in lines {
            assert!(
                text.as_str()
                    .unwrap()
                    .contains(&format!("\ntocsin_{line}\n")),
                "{line}"
            );
        }
    };
    has_metrics(&[
        r#"workers{state="active"} 1"#,
        "worker_slots 1.0",
        "worker_running_attempts 1.0",
        "stranded_jobs 0.0",
    ]);

    server.set_clock("08:32");
    let silent =
        "its worker `<a>` has been silent for 1m 59s, so the attempt counts as lost in 3m 1s";
    assert_eq!(
        late(),
        format!("{missing} · pay-1 is running, but {silent}")
    );
    visitor.sees("/servers", &["silent", "no server or worker can take"], &[]);
    has_metrics(&[
        r#"workers{state="silent"} 1"#,
        "worker_slots 0.0",
        "stranded_jobs 1.0",
    ]);
    worker.leave();
    assert_eq!(names(&server), json!(["here"]));
}

#[test]
fn a_silent_worker_and_its_jobs_are_told_of_once_and_so_is_their_return() {
    let server = Server::start();
    let token = prepare(&server);
    let [a, b, gone] = ["a", "b", "c"].map(|name| Worker::start(&server, &token, name, 1));
    gone.leave();
    // Two servers would look in the same way.
    watch(&server, Duration::from_millis(30));
    watch(&server, Duration::from_millis(30));

    server.set_clock("08:35");
    eventually(|| alerts(&server, true).len() == 2 && alerts(&server, false).len() == 1);
    a.poll();
    eventually(|| alerts(&server, true).len() == 3 && alerts(&server, false).len() == 2);
    // The successor of a killed worker delivers its spool, and deletes it.
    b.leave();
    Worker::start(&server, &token, "b", 2);
    eventually(|| alerts(&server, true).len() == 4);
    assert_eq!(
        alerts(&server, true),
        [
            "the worker a is lost: it has been silent for 5m",
            "the worker b is lost: it has been silent for 5m",
            "the worker a is back",
            "the worker b is back",
        ]
    );
    assert_eq!(
        alerts(&server, false),
        [
            "pay cannot run: no active server or worker has the handler `pay`",
            "pay no longer waits for a server"
        ]
    );
}

#[test]
fn neither_the_start_of_a_server_nor_the_restart_of_a_worker_raises_an_alert() {
    let server = Server::start();
    let token = prepare(&server);
    Worker::start(&server, &token, "a", 1);
    Worker::start(&server, &token, "b", 1);
    // The server has been away, so both look silent at its first look, and `pay` stranded.
    server.set_clock("09:30");
    let successor = Worker::start(&server, &token, "a", 2);
    let draining = json!({"name": "a", "max_running": 1, "handlers": ["pay"], "draining": true});
    successor.send("PUT", "", draining).is(200);
    assert_eq!(server.get("/jobs/pay").is(200)["stranded"], true);
    watch(&server, Duration::from_hours(1));

    // The look that drops the first `a` from the list has dealt with `b` too.
    eventually(|| names(&server) == json!(["a", "b", "here"]));
    successor.leave();
    assert_eq!(names(&server), json!(["b", "here"]));
    assert_eq!(server.get("/alerts").is(200)["items"], json!([]));
}
