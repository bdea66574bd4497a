//! Messages are lost, or come from another release.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::harness::{Fleet, ON_WORKER, RETRIED, on_both_databases, working};
use super::meddler::{meddler, passage};
use crate::cluster::harness::{attempts, list};
use crate::cluster::witness::{job, step};
use crate::process::Running;
use crate::site::{Request, Site, answer};
use crate::watchdog::lives;

fn through(site: &Site, fleet: &Fleet, args: &[&str]) -> Running {
    working(
        fleet
            .worker_command("w1")
            .args(args)
            .env("TOCSIN_URL", &site.url),
    )
}

fn has_starts(answer: &Value) -> bool {
    answer["start"].as_array().is_some_and(|it| !it.is_empty())
}

#[test]
fn every_answer_can_be_lost_once_and_nothing_starts_twice_or_is_logged_twice() {
    let jobs = job("job", RETRIED, "alone; echo one; gate go; echo two");
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let seen = Mutex::new(HashSet::new());
        let is_repeat = move |request: &Request, answer: &mut Value| {
            let message = format!("{} {} {}", request.target, request.body, has_starts(answer));
            !seen.lock().unwrap().insert(message)
        };
        let site = meddler(fleet, |_, _| true, is_repeat);
        let _worker = through(&site, fleet, &[]);
        let run = server.trigger_run("job");
        server.has_output(&run, "one");
        fleet.open("go");
        assert_eq!(server.ended(&run).succeeds().log, "one\ntwo\n");
        server.carry_out("job").succeeds();
        for run in fleet.audit(&server, "job") {
            assert_eq!(attempts(&run), ["w1 succeeded"]);
        }
        assert_eq!(fleet.starts("job").len(), 2);
    });
}

#[test]
fn an_attempt_that_never_reached_a_worker_that_died_costs_its_run_no_try() {
    on_both_databases(&job("job", ON_WORKER, "echo done"), |fleet| {
        let server = fleet.server();
        let site = meddler(fleet, |_, _| true, |_, answer| !has_starts(answer));
        let worker = through(&site, fleet, &[]);
        let run = server.trigger_run("job");
        worker.shows("cannot reach");
        worker.signal(Signal::KILL);
        let _worker = fleet.worker("w2");
        server.ended(&run).succeeds();
        assert_eq!(fleet.starts("job").len(), 1);
    });
}

#[test]
fn each_side_passes_over_what_a_later_release_adds() {
    fn add(_: &Request, message: &mut Value) -> bool {
        for key in ["start", "attempts"] {
            let items = message.get_mut(key).and_then(Value::as_array_mut);
            (items.into_iter().flatten()).for_each(|it| it["later"] = json!([1]));
        }
        if message.is_object() {
            message["later"] = json!({ "a": 1 });
        }
        true
    }
    on_both_databases(&job("job", ON_WORKER, "echo done"), |fleet| {
        let server = fleet.server();
        let _worker = through(&meddler(fleet, add, add), fleet, &[]);
        assert_eq!(server.carry_out("job").succeeds().log, "done\n");
    });
}

#[test]
fn an_earlier_release_is_not_given_what_it_cannot_read() {
    fn without_scripts(_: &Request, message: &mut Value) -> bool {
        if let Some(Value::Array(reads)) = message.get_mut("reads") {
            reads.retain(|it| it != "javascript");
        }
        true
    }
    let jobs = job("old", ON_WORKER, "true")
        + &format!("[jobs.new]\n{ON_WORKER}\njavascript.source = 'console.log(1)'");
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let _old = through(&meddler(fleet, without_scripts, |_, _| true), fleet, &[]);
        let run = server.trigger_run("new");
        server.carry_out("old").succeeds();
        assert_eq!(server.runs("new")[0]["state"], "queued");
        let _new = fleet.worker("w2");
        assert_eq!(attempts(&server.ended(&run).run), ["w2 succeeded"]);
    });
}

#[test]
fn an_assignment_that_cannot_be_read_whole_fails_alone() {
    let fleet = Fleet::sqlite(&job("job", ON_WORKER, "true"));
    let server = fleet.server();
    let is_first = AtomicBool::new(true);
    let spoil = move |_: &Request, answer: &mut Value| {
        if has_starts(answer) && is_first.swap(false, Ordering::SeqCst) {
            answer["start"][0]["assignment"]["action"]["command"]["sandbox"] = json!(true);
        }
        true
    };
    let _worker = through(&meddler(&fleet, |_, _| true, spoil), &fleet, &[]);
    server.carry_out("job").is("failed", "worker");
    server.carry_out("job").succeeds();
    assert_eq!(fleet.starts("job").len(), 1);
}

#[test]
fn allow_holds_even_against_a_server_that_ignores_it() {
    let jobs = job("backup-db", ON_WORKER, "true") + &job("other", ON_WORKER, "true");
    let fleet = Fleet::sqlite(&jobs);
    let server = fleet.server();
    let worker = working(fleet.worker_command("w1").args(["--allow", "backup-*"]));
    let run = server.trigger_run("other");
    server.carry_out("backup-db").succeeds();
    assert!(list(&server.runs("other")[0]["attempts"]).is_empty());
    worker.signal(Signal::TERM);
    worker.wait().exits(0);

    let forget = |_: &Request, message: &mut Value| {
        message.as_object_mut().map(|it| it.remove("allow"));
        true
    };
    let site = meddler(&fleet, forget, |_, _| true);
    let _worker = through(&site, &fleet, &["--allow", "backup-*"]);
    server
        .ended(&run)
        .is("failed", "--allow does not match `other`");
    assert!(fleet.starts("other").is_empty());
}

#[test]
fn a_proxy_that_takes_only_small_reports_costs_no_log_and_no_outcome() {
    let large = "seq 30000; printf '\"%030000d\"' 0 > $TOCSIN_OUTPUT";
    let jobs = format!("[jobs.flow]\n{ON_WORKER}\n") + &step("flow", "only", "", large);
    let fleet = Fleet::sqlite(&jobs);
    let server = fleet.server();
    let pass = passage(&fleet, |_, _| true, |_, _| true);
    let site = Site::start(move |request, _| match request.body.len() {
        ..20_000 => pass(request),
        _ => answer(413, "", "too large"),
    });
    let _worker = through(&site, &fleet, &[]);
    let ended = server.carry_out("flow").succeeds();
    let numbers: String = (1..=30000).map(|it| format!("{it}\n")).collect();
    assert!(ended.log == format!("==> only <==\n{numbers}"));
    assert!(ended.run.to_string().contains("the server refused it"));
}

#[test]
fn a_link_that_breaks_on_large_reports_costs_no_log() {
    let fleet = Fleet::sqlite(&job("job", ON_WORKER, "seq 30000"));
    let server = fleet.server();
    let site = meddler(&fleet, |it, _| it.body.len() < 40_000, |_, _| true);
    let _worker = through(&site, &fleet, &[]);
    let numbers: String = (1..=30000).map(|it| format!("{it}\n")).collect();
    assert!(server.carry_out("job").succeeds().log == numbers);
}

#[test]
fn nothing_is_given_up_while_every_report_is_refused() {
    let fleet = Fleet::sqlite(&job("job", RETRIED, "echo done"));
    let server = fleet.server();
    let pass = passage(&fleet, |_, _| true, |_, _| true);
    let refuses = Arc::new(AtomicBool::new(true));
    let is_refusing = refuses.clone();
    let site = Site::start(move |request, _| {
        match request.target.ends_with("/report") && is_refusing.load(Ordering::SeqCst) {
            true => answer(400, "", r#"{"detail": "this port expects HTTPS"}"#),
            false => pass(request),
        }
    });
    let worker = through(&site, &fleet, &[]);
    let run = server.trigger_run("job");
    worker.shows("logs and results wait");
    fleet.has_spooled("succeeded");
    refuses.store(false, Ordering::SeqCst);
    assert_eq!(server.ended(&run).succeeds().log, "done\n");
}

#[test]
fn a_worker_that_the_database_has_forgotten_stops_its_commands_and_begins_anew() {
    let jobs = job("long", ON_WORKER, "gate never") + &job("next", ON_WORKER, "true");
    let fleet = Fleet::sqlite(&jobs);
    fleet.server().stop(Signal::TERM);
    std::fs::copy(fleet.path("tocsin.db"), fleet.path("backup")).unwrap();
    let server = fleet.server();
    let worker = fleet.worker("w1");
    server.trigger_run("long");
    let start = fleet.start("long", 1);
    server.stop(Signal::TERM);
    std::fs::rename(fleet.path("backup"), fleet.path("tocsin.db")).unwrap();

    let server = fleet.server();
    worker.shows("begins anew");
    server.carry_out("next").succeeds();
    assert!(!lives(start.pid) && server.runs("long").is_empty());
}
