//! The table of routes.

use std::sync::LazyLock;

use axum::http::Method;
use tocsin_api::workers::{
    Adoption, FilesQuery, FindingTaken, KnownFiles, Poll, Polled, Registered, Registration, Report,
    Reported, Sizes, WatchFinding, WatchRenewal, Watches,
};
use tocsin_api::{
    Acknowledged, Backfill, Backfilled, CancelQueued, Cancelled, Delivery, Draft, File, FileRetry,
    Forgotten, Healthy, Issued, ItemPage, JobAck, JobGraph, JobView, MaintenanceView, NewApproval,
    NewBeat, NewDraft, NewEvent, NewMaintenance, NewPause, NewRun, NewToken, NodeView, Page, Plan,
    Preview, PreviewRequest, Recover, Recovery, Run, RunAck, RunRetry, Verdict, Why,
};
use tocsin_runtime::service::change::{self, Order};

use super::route::Route;
use super::shape::{Shape, of};
use super::{files, jobs, maintenance, runs, server, workers};

pub(super) static ALL: LazyLock<Vec<Route>> = LazyLock::new(|| {
    [
        job_routes(),
        run_routes(),
        file_routes(),
        maintenance_routes(),
        worker_routes(),
        server_routes(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

#[rustfmt::skip]
fn job_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/jobs", "listJobs", "List jobs, by name", jobs::list)
            .query("tag", "string", "Only jobs with this tag.")
            .query("absent", "boolean", "List the jobs that have left the jobs file, in place of the others.")
            .lists(of::<Page<JobView>>()),
        Route::new(Method::POST, "/jobs", "createJob", "Add a job", jobs::create)
            .takes(of::<JobView>()).creates(of::<JobView>()),
        Route::new(Method::POST, "/drafts", "examineDraft", "Say what saving a definition would do", jobs::draft)
            .takes(of::<NewDraft>()).gives(of::<Draft>()),
        Route::new(Method::GET, "/jobs/{name}", "getJob", "Show a job", jobs::get)
            .gives(of::<JobView>()),
        Route::new(Method::PUT, "/jobs/{name}", "putJob", "Replace or add a job", jobs::put)
            .if_match().takes(of::<JobView>()).gives(of::<JobView>()).creates(of::<JobView>()),
        Route::new(Method::PATCH, "/jobs/{name}", "patchJob", "Change some of a job's keys", jobs::patch)
            .if_match().takes(Shape::JOB_PATCH).gives(of::<JobView>()),
        Route::new(Method::DELETE, "/jobs/{name}", "deleteJob", "Remove a job, keeping its history", jobs::delete)
            .if_match().gives_nothing(),
        Route::new(Method::POST, "/jobs/{name}/pause", "pauseJob", "Skip a job's occurrences from now on", jobs::pause)
            .may_take(of::<NewPause>()).gives(of::<JobView>()),
        Route::new(Method::POST, "/jobs/{name}/resume", "resumeJob", "End a pause", |call| jobs::control(call, Order::Resume))
            .gives(of::<JobView>()),
        Route::new(Method::POST, "/jobs/{name}/reset", "resetJob", "Move a job's cursor to now", |call| jobs::control(call, Order::Reset))
            .gives(of::<JobView>()),
        Route::new(Method::POST, "/jobs/{name}/forget", "forgetJob", "Remove an absent job, and cancel its waiting runs", jobs::forget)
            .gives(of::<Forgotten>()),
        Route::new(Method::GET, "/graph", "getGraph", "Say which jobs wait for which, and how each stands", jobs::graph)
            .query("job", "string", "Only this job, all that it waits for and all that wait for it, the nearest first.")
            .gives(of::<JobGraph>()),
        Route::new(Method::GET, "/jobs/{name}/why", "explainJob", "Say what became of an occurrence", jobs::why)
            .query("at", "string", "An RFC 3339 instant; the latest occurrence if not given.")
            .query("day", "string", "The date of `at`. If nothing was due at `at`, that day's first occurrence is explained.")
            .gives(of::<Why>()),
    ]
}

#[rustfmt::skip]
fn run_routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/jobs/{name}/runs", "triggerJob", "Run a job, now or later", runs::trigger)
            .header("Idempotency-Key", "A repeat with the same key gets the first request's run.")
            .may_take(of::<NewRun>()).creates(of::<Run>()),
        Route::new(Method::POST, "/jobs/{name}/runs/batch", "triggerMany", "Queue many runs of a job, all or none", runs::trigger_many)
            .header("Idempotency-Key", "A repeat with the same key gets the first request's ids.")
            .takes(of::<tocsin_api::NewRuns>()).creates(of::<tocsin_api::Triggered>()),
        Route::new(Method::POST, "/jobs/{name}/backfill", "backfillJob", "Run past occurrences", |call| call.on_job(change::Backfill))
            .takes(of::<Backfill>()).gives(of::<Backfilled>()),
        Route::new(Method::POST, "/jobs/{name}/backfill/preview", "previewBackfill", "Say what a backfill would run", runs::preview_backfill)
            .takes(of::<Backfill>()).gives(of::<Plan>()),
        Route::new(Method::POST, "/recover", "recover", "Queue the reruns that mend a period", runs::recover)
            .takes(of::<Recover>()).gives(of::<Recovery>()),
        Route::new(Method::POST, "/recover/preview", "previewRecovery", "Say what went wrong in a period, and what would mend it", runs::preview_recovery)
            .takes(of::<Recover>()).gives(of::<Recovery>()),
        Route::new(Method::POST, "/jobs/{name}/cancel-queued", "cancelQueued", "Cancel all of a job's queued runs", |call| call.on_job(change::CancelQueued))
            .takes(of::<CancelQueued>()).gives(of::<Cancelled>()),
        Route::new(Method::POST, "/jobs/{name}/heartbeat", "sendHeartbeat", "Report on work that runs elsewhere", |call| call.on_job(change::Heartbeat))
            .may_take(of::<NewBeat>()).gives(of::<Run>()),
        Route::new(Method::POST, "/events", "sendEvent", "Run the jobs that wait for an event", runs::announce)
            .header("Idempotency-Key", "A repeat with the same key and source gets the first answer, and starts nothing.")
            .takes(of::<NewEvent>()).gives(of::<Page<Run>>()),
        Route::new(Method::GET, "/runs", "listRuns", "List runs, newest first", runs::list)
            .query("job", "string", "Only this job's runs.")
            .query("state", "string", "Only runs in this state.")
            .query("tag", "string", "Only runs of jobs with this tag.")
            .query("from", "string", "Only runs scheduled at or after this RFC 3339 instant.")
            .query("to", "string", "Only runs scheduled at or before this RFC 3339 instant.")
            .lists(of::<Page<Run>>()),
        Route::new(Method::GET, "/runs/{id}", "getRun", "Show a run", runs::get)
            .gives(of::<Run>()),
        Route::new(Method::GET, "/runs/{id}/log", "getLog", "Read or follow a run's output", runs::log)
            .query("attempt", "integer", "Only this attempt, counted from 1; otherwise all, in order.")
            .query("step", "string", "Only this step of a workflow.")
            .query("item", "integer", "With `step`: only this item of its `for_each`, counted from 0.")
            .query("follow", "boolean", "Keep sending until the run, or the part that is named, has finished.")
            .query("poll", "boolean", "Follow by asking again: answer at once, with the headers `Log-Cursor` and `Log-State`.")
            .query("cursor", "string", "Go on after this `Log-Cursor`, or this frame of an answer to `Accept: application/vnd.tocsin.log`.")
            .query("dividers", "boolean", "Put a line over each attempt, where there are several.")
            .gives(Shape::LOG),
        Route::new(Method::GET, "/runs/{id}/items", "listItems", "List the items of a fan-out, in order", runs::items)
            .query("step", "string", "The step with `for_each`. It must be given.")
            .query("state", "string", "Only items in this state.")
            .query("item", "integer", "Only this item, counted from 0.")
            .lists(of::<ItemPage>()),
        Route::new(Method::GET, "/runs/{id}/output", "getOutput", "Read what a run's handler returned", runs::output)
            .gives(Shape::OUTPUT),
        Route::new(Method::GET, "/runs/{id}/outputs", "getOutputs", "Read the outputs of a workflow's steps", runs::outputs)
            .query("step", "string", "Only this step's.")
            .gives(Shape::OUTPUTS),
        Route::new(Method::POST, "/runs/{id}/approve", "approveRun", "Approve a step that waits", |call| call.on_run(change::Approve))
            .takes(of::<NewApproval>()).gives(of::<Run>()),
        Route::new(Method::POST, "/runs/{id}/cancel", "cancelRun", "Cancel an unfinished run", runs::cancel)
            .gives(of::<Run>()),
        Route::new(Method::POST, "/runs/{id}/retry", "retryRun", "Queue a failed or cancelled run again", |call| call.on_run(change::Retry))
            .takes(of::<RunRetry>()).gives(of::<Run>()),
    ]
}

#[rustfmt::skip]
fn file_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/files", "listFiles", "List the files that jobs have taken, latest first", files::list)
            .query("job", "string", "Only this job's files.")
            .query("state", "string", "Only files in this state.")
            .query("name", "string", "Only files that match this glob: by name or, if it has a `/`, by path.")
            .lists(of::<Page<File>>()),
        Route::new(Method::POST, "/jobs/{name}/files/retry", "retryFiles", "Run files again", |call| call.on_job(change::RetryFiles))
            .takes(of::<FileRetry>()).gives(of::<Page<File>>()),
        Route::new(Method::POST, "/jobs/{name}/ack", "acknowledgeJob", "Close a job's open failures", |call| call.on_job(change::AcknowledgeJob))
            .takes(of::<JobAck>()).gives(of::<Acknowledged>()),
        Route::new(Method::POST, "/runs/{id}/ack", "acknowledgeRun", "Close a run's open failure", |call| call.on_run(change::AcknowledgeRun))
            .takes(of::<RunAck>()).gives(of::<Run>()),
    ]
}

#[rustfmt::skip]
fn maintenance_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/maintenance", "listMaintenance", "List the maintenances that are active or recur, newest first", maintenance::list)
            .query("past", "boolean", "List those that have ended, in place of the others.")
            .lists(of::<Page<MaintenanceView>>()),
        Route::new(Method::POST, "/maintenance", "startMaintenance", "Keep some jobs from starting anything", maintenance::start)
            .takes(of::<NewMaintenance>()).creates(of::<MaintenanceView>()).gives(of::<MaintenanceView>()),
        Route::new(Method::GET, "/maintenance/{id}", "getMaintenance", "Show a maintenance", maintenance::get)
            .gives(of::<MaintenanceView>()),
        Route::new(Method::POST, "/maintenance/{id}/end", "endMaintenance", "End a maintenance, or the open window of one that recurs", maintenance::end)
            .gives(of::<MaintenanceView>()),
    ]
}

#[rustfmt::skip]
fn worker_routes() -> Vec<Route> {
    vec![
        Route::new(Method::PUT, "/workers/{id}", "registerWorker", "Register a worker, or let it begin to drain", workers::register)
            .takes(of::<Registration>()).gives(of::<Registered>()),
        Route::new(Method::POST, "/workers/{id}/poll", "pollWork", "Take attempts, and renew those that a worker has", workers::poll)
            .takes(of::<Poll>()).gives(of::<Polled>()),
        Route::new(Method::POST, "/workers/{id}/report", "reportWork", "Store logs, progress, checkpoints and results", workers::report)
            .takes_raw(of::<Report>(), Sizes::LIMITS.report).gives(of::<Reported>()),
        Route::new(Method::POST, "/workers/{id}/watches", "renewWatches", "Take folders to watch, and keep those that a worker has", workers::watches)
            .takes_raw(of::<WatchRenewal>(), Sizes::LIMITS.report).gives(of::<Watches>()),
        Route::new(Method::POST, "/workers/{id}/files", "readWatchedFiles", "Read what a job knows of the files that a worker watches", workers::files)
            .takes_raw(of::<FilesQuery>(), Sizes::LIMITS.report).gives(of::<KnownFiles>()),
        Route::new(Method::POST, "/workers/{id}/found", "reportFinding", "Tell a job what has changed in its folder", workers::found)
            .takes_raw(of::<WatchFinding>(), Sizes::LIMITS.report).gives(of::<FindingTaken>()),
        Route::new(Method::POST, "/workers/{id}/adopt", "adoptWorker", "Take over a worker that has died, to report for it", workers::adopt)
            .takes(of::<Adoption>()).gives_nothing(),
        Route::new(Method::DELETE, "/workers/{id}", "removeWorker", "Leave, and give up the attempts that are not reported", workers::leave)
            .query("received", "integer", "The highest attempt number that the worker has had. Later attempts cost their runs no try.")
            .for_leaving().gives_nothing(),
    ]
}

#[rustfmt::skip]
fn server_routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/schedules/preview", "previewSchedule", "Explain a schedule", server::preview)
            .takes(of::<PreviewRequest>()).gives(of::<Preview>()),
        Route::new(Method::GET, "/status", "getStatus", "Say whether all is well, and what is failing or late", server::status)
            .gives(of::<Verdict>()),
        Route::new(Method::GET, "/nodes", "listNodes", "List the servers and the workers", server::nodes)
            .lists(of::<Page<NodeView>>()),
        Route::new(Method::GET, "/alerts", "listAlerts", "List alerts and their delivery, newest first", server::alerts)
            .query("notifier", "string", "Only this notifier's alerts.")
            .lists(of::<Page<Delivery>>()),
        Route::new(Method::POST, "/notifiers/{name}/test", "testNotifier", "Queue a test alert", server::test_notifier)
            .gives(of::<Delivery>()),
        Route::new(Method::GET, "/tokens", "listTokens", "List tokens, by name", server::tokens)
            .lists(of::<Page<Issued>>()),
        Route::new(Method::POST, "/tokens", "createToken", "Make a token, which is shown only once", server::create_token)
            .takes(of::<NewToken>()).creates(of::<Issued>()),
        Route::new(Method::DELETE, "/tokens/{name}", "revokeToken", "Revoke a token at once", server::revoke_token)
            .gives_nothing(),
        Route::new(Method::GET, "/openapi.json", "getOpenApi", "Describe this API", server::openapi)
            .gives(Shape::OPEN_API),
        Route::new(Method::GET, "/metrics", "getMetrics", "Give metrics to Prometheus", server::metrics)
            .at_root().gives(Shape::METRICS),
        Route::new(Method::GET, "/healthz", "getHealth", "Say whether the server is scheduling", server::health)
            .open_to_all().gives(of::<Healthy>()),
    ]
}
