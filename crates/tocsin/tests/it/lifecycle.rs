//! Starting, stopping and starting again.

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tocsin::{BoxError, Builder, ErrorKind, Job, Outcome, Run, RunState, Scheduler, Trigger};

pub(crate) async fn eventually(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(60), wait).await;
    waited.unwrap_or_else(|_| panic!("never: {what}"));
}

/// Adds jobs that succeed at once when they are triggered.
pub(crate) fn with_jobs(builder: Builder, names: &[&str]) -> Builder {
    names.iter().fold(builder, |builder, &name| {
        let builder = builder.handler(name, |_| async { Ok::<_, BoxError>(()) });
        builder.define(Job::new(name))
    })
}

fn on(folder: &Path) -> Builder {
    Scheduler::builder().database(folder.join("jobs.db"))
}

async fn until_cancelled(run: Run) -> Result<(), BoxError> {
    Err(run.cancelled().await.into())
}

/// Gives a scheduler whose run `slow-1` is under way.
async fn busy(folder: &Path) -> Scheduler {
    let builder = on(folder).handler("slow", until_cancelled);
    let scheduler = builder
        .define(Job::new("slow"))
        .start()
        .await
        .expect("it starts");
    let id = scheduler.trigger("slow").await.expect("a run");
    let runs = async || scheduler.run(&id).await.expect("a run").state == RunState::Running;
    eventually("it runs", runs).await;
    scheduler
}

async fn assert_lost_at_next_start(folder: &Path) {
    let mut next = None;
    eventually("the file is free", async || {
        next = with_jobs(on(folder), &["slow"]).start().await.ok();
        next.is_some()
    })
    .await;
    let runs = next
        .expect("a scheduler")
        .runs("slow", 9)
        .await
        .expect("runs");
    let outcomes = runs.iter().flat_map(|it| &it.attempts).map(|it| it.outcome);
    assert_eq!(Vec::from_iter(outcomes), [Some(Outcome::Lost)]);
}

#[tokio::test]
async fn a_job_that_leaves_the_code_is_absent_and_comes_back_with_its_history() {
    let folder = TempDir::new().unwrap();
    let start = async |names| with_jobs(on(folder.path()), names).start().await.unwrap();
    let first = start(&["a", "b"]).await;
    let id = first.trigger("b").await.unwrap();
    first.wait(&id).await.unwrap();
    first.shutdown().await.unwrap();

    let second = start(&["a"]).await;
    let error = second.trigger("b").await.unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("job b is absent: it is no longer defined; define it"),
        "{error}"
    );
    second.shutdown().await.unwrap();

    let third = start(&["a", "b"]).await;
    assert_eq!(third.run(&id).await.unwrap().state, RunState::Succeeded);
    assert_eq!(third.trigger("b").await.unwrap().to_string(), "b-2");
}

#[tokio::test]
async fn a_renamed_job_serves_the_runs_and_triggers_of_its_earlier_name() -> Result<(), BoxError> {
    let folder = TempDir::new()?;
    let retried = |name| Job::new(name).retry(2, Duration::from_millis(1));
    let builder = on(folder.path()).handler("order", until_cancelled);
    let old = builder.define(retried("order")).start().await?;
    let click = Trigger::new("order").idempotency_key("click");
    let id = old.queue(click.clone()).await?;
    let runs = async || old.run(&id).await.expect("a run").state == RunState::Running;
    eventually("it runs", runs).await;
    old.shutdown_within(Duration::ZERO).await?;

    let builder = on(folder.path()).handler("order2", |_| async { Ok::<_, BoxError>(()) });
    let new = builder
        .define(retried("order2").renamed_from("order"))
        .start()
        .await?;
    let next = new.trigger("order").await?;
    assert_eq!(next.to_string(), "order2-2");
    assert_eq!(new.queue(click).await?.to_string(), "order2-1");
    for id in [id, next] {
        let is_done = async || new.run(&id).await.expect("a run").state == RunState::Succeeded;
        eventually("it succeeds", is_done).await;
    }
    Ok(new.shutdown().await?)
}

#[tokio::test]
async fn status_names_a_handler_that_was_renamed_under_its_run() -> Result<(), BoxError> {
    let folder = TempDir::new()?;
    let start = |handler| {
        let job = Job::new("job")
            .handler(handler)
            .retry(2, Duration::from_millis(1));
        on(folder.path())
            .handler(handler, until_cancelled)
            .define(job)
            .start()
    };
    let old = start("before").await?;
    let id = old.trigger("job").await?;
    let runs = async || old.run(&id).await.expect("a run").state == RunState::Running;
    eventually("it runs", runs).await;
    old.shutdown_within(Duration::ZERO).await?;

    let new = start("after").await?;
    eventually("status names it", async || {
        let late = new.status().await.expect("a status").late;
        late.iter().any(|it| it.summary.contains("before"))
    })
    .await;
    Ok(new.shutdown().await?)
}

#[tokio::test]
async fn dropping_a_scheduler_stops_its_attempts_and_frees_its_file() {
    let folder = TempDir::new().unwrap();
    let scheduler = busy(folder.path()).await;
    let second = on(folder.path()).start().await.unwrap_err();
    assert_eq!(second.kind(), ErrorKind::Unavailable);
    drop(scheduler);
    assert_lost_at_next_start(folder.path()).await;
}

#[tokio::test]
async fn a_shutdown_stops_what_outlasts_its_patience() {
    let folder = TempDir::new().unwrap();
    let scheduler = busy(folder.path()).await;
    scheduler.shutdown_within(Duration::ZERO).await.unwrap();
    assert_lost_at_next_start(folder.path()).await;
}

#[test]
fn a_scheduler_ends_with_its_tokio_runtime() {
    let folder = TempDir::new().unwrap();
    let tokio = || tokio::runtime::Runtime::new().unwrap();
    let scheduler = tokio().block_on(busy(folder.path()));
    drop(scheduler);
    tokio().block_on(assert_lost_at_next_start(folder.path()));
}

#[tokio::test]
async fn a_jobs_file_is_reloaded_beside_the_jobs_in_code() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("jobs.toml");
    std::fs::write(&file, "[jobs.one]\nhandler = 'a'\n").unwrap();
    let builder = || with_jobs(on(folder.path()), &["a"]);
    let scheduler = builder().jobs_file(&file).start().await.unwrap();
    scheduler.trigger("one").await.unwrap();
    std::fs::write(&file, "[jobs.two]\nnoop = true\n").unwrap();
    eventually("a reload", async || scheduler.trigger("two").await.is_ok()).await;
    assert!(scheduler.trigger("one").await.is_err());
    scheduler.trigger("a").await.unwrap();
    scheduler.shutdown().await.unwrap();

    let without_file = builder().start().await.unwrap();
    let error = without_file.trigger("two").await.unwrap_err();
    assert!(
        error.to_string().starts_with("job two is absent"),
        "{error}"
    );
}

#[tokio::test]
async fn mistakes_are_refused_with_their_places() {
    let memory = || Scheduler::builder().database(":memory:");
    let cases = [
        (Scheduler::builder(), "the scheduler has no database"),
        (
            with_jobs(memory(), &["a", "a"]),
            "there are two handlers `a`",
        ),
        (
            memory().define(Job::new("a").set("retyr", 1)),
            "job a: `retyr`: ",
        ),
        (
            memory().toml("[jobs.a]\nnoop = 1"),
            "line 2, column 8 of the TOML given at crates/tocsin/tests/it/lifecycle.rs:",
        ),
        (
            memory().define(Job::new("a").set("retry.attempts", "x")),
            "job a: `retry.attempts`: expected a whole number",
        ),
        (
            memory().define(Job::new("a")).define(Job::new("a")),
            "job a: it is defined twice",
        ),
        (
            memory().define(Job::new("a")).toml("jobs.a.noop = true"),
            "job `a` is also defined by a `Job`",
        ),
        (
            memory().define(Job::new("a")),
            "job a: `handler`: there is no handler `a`; add it with",
        ),
        (
            with_jobs(memory(), &["resize"]).toml("jobs.a.steps.b.handler = 'resise'"),
            "job a: `steps.b.handler`: there is no handler `resise`; did you mean `resize`?",
        ),
        (memory().grace(Duration::MAX), "`grace` of at most 24h"),
        (
            memory().toml("[jobs.a]\ncommand = 'true'"),
            "Builder::commands",
        ),
        (memory().timezone("Mars/Olympus"), "timezone:1:1: "),
        (memory().lease(Duration::ZERO), "a lease of at least 1s"),
    ];
    for (builder, expected) in cases {
        let error = builder.start().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(error.to_string().lines().count(), 1, "{error}");
    }
}
