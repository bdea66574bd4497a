//! Requests that a runtime keeps waiting for several passes.

use std::sync::{Arc, mpsc};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use tocsin_runtime::service::change::Announce;
use tocsin_runtime::service::{Caller, Config, Service};
use tocsin_runtime::{Clock, Handle, Report, Runtime};
use tocsin_schedule::Budget;
use tocsin_store::Store;
use tocsin_worker::{Output, Worker};

use crate::backlogs::costly;
use crate::loads::{crash_when, file, is_applying, load, on_both, server};
use crate::world::{at, describe, job, name};

struct Stopped(Timestamp);

impl Clock for Stopped {
    fn now(&self) -> Timestamp {
        self.0
    }
}

/// Makes `request` before a runtime's first pass. Returns the answer, and the most steps of any pass.
fn ask<T>(store: &Store, time: &str, request: impl AsyncFnOnce(Handle) -> T) -> (T, u64) {
    let ((open, gate), (note, steps)) = (mpsc::channel::<()>(), mpsc::channel());
    let mut meter = None;
    let observe = move |_| match meter.replace(Budget::unlimited()) {
        Some(meter) => _ = note.send(meter.used()),
        None => _ = gate.recv(),
    };
    let (scheduler, clock) = (server(store), Arc::new(Stopped(at(time))));
    let tokio = tokio::runtime::Runtime::new().expect("a Tokio runtime");
    let answer = tokio.block_on(async {
        let worker = Worker::new(Output::Stored);
        let handle = Runtime::start(scheduler, Report::default(), worker, clock, observe);
        let handle = handle.expect("it starts");
        let (answer, ()) = tokio::join!(biased; request(handle.clone()), async { drop(open) });
        handle.drain();
        handle.stopped().await;
        answer
    });
    (answer, steps.try_iter().max().expect("a pass"))
}

#[test]
fn an_event_reaches_the_jobs_of_a_load_that_is_being_applied() {
    on_both(|store| {
        let waiting = job("on new file arrives", |job| job.priority = 1);
        load(store, file("a", 1, &waiting));
        let mut new = file("a", 400, &job("", |_| {}));
        new.jobs.extend(file("z", 1, &waiting).jobs);
        crash_when(store, new, is_applying);
        let (answer, _) = ask(store, "09:00", async |handle| {
            let config = Config {
                host_zone: TimeZone::UTC,
                base_dir: "/".into(),
                admin_token: None,
            };
            let event = serde_json::from_value(json!({ "type": "file_arrives" }));
            let event = Announce(event.expect("an event"), None);
            Service::new(handle, config)
                .apply(&Caller::program(), event)
                .await
        });
        let runs = answer.expect("it is taken").answer;
        assert_eq!(runs["items"].as_array().map(Vec::len), Some(1));
        assert_eq!(runs["items"][0]["job"], "z0000");
    });
}

#[test]
fn a_pause_waits_for_the_last_slice_of_a_backlog() {
    on_both(|store| {
        // Nothing wakes a disabled job, so the request alone brings the slices about.
        let mut disabled = costly();
        disabled.enabled = false;
        load(store, file("a", 1, &disabled));
        let pause = async |handle: Handle| handle.end_time_of(name("a0000")).await;
        let (answer, most_steps) = ask(store, "Thu 09:00", pause);
        answer.expect("it is paused");
        assert!(most_steps < 100_000, "{most_steps}");
        let runs = store.read(|db| db.runs(&Default::default(), 10));
        let runs = Vec::from_iter(runs.expect("the runs").iter().map(describe));
        assert_eq!(runs, ["09:00:02 paused x172800"]);
    });
}
