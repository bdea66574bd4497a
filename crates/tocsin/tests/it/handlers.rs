//! Handlers, mostly on the virtual clock.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tocsin::testing::TestScheduler;
use tocsin::{
    BoxError, Builder, Cancelled, Handler, Job, Outcome, Permanent, Run, RunError, RunRecord,
    RunState, Scheduler,
};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

type Done<T = ()> = Result<T, BoxError>;

const MINUTE: Duration = Duration::from_mins(1);

async fn start(builder: Builder) -> TestScheduler {
    let now = "2030-01-07T12:00Z".parse().expect("a time");
    TestScheduler::start(builder, now).await.expect("it starts")
}

/// A scheduler whose one job is called `job`.
async fn with<F>(job: impl FnOnce(Job) -> Job, handler: impl Handler<F>) -> TestScheduler {
    let builder = Scheduler::builder().handler("job", handler);
    start(builder.define(job(Job::new("job")))).await
}

async fn once(scheduler: &Scheduler, payload: impl Serialize) -> RunRecord {
    let id = scheduler.trigger_with("job", payload).await.expect("a run");
    scheduler.wait(&id).await.expect("its end")
}

fn errors(run: &RunRecord) -> Vec<&str> {
    let attempts = run.attempts.iter();
    attempts
        .map(|it| it.error.as_deref().unwrap_or_default())
        .collect()
}

/// Each attempt's start and end, in seconds since the run's time, and its outcome.
fn course(run: &RunRecord) -> Vec<(i64, i64, Outcome)> {
    let since =
        |at: jiff::Timestamp| (run.scheduled_at.duration_until(at).as_secs_f64()).round() as i64;
    let attempts = run.attempts.iter();
    attempts
        .filter_map(|it| Some((since(it.started_at), since(it.ended_at?), it.outcome?)))
        .collect()
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Parcel {
    weights: Vec<u64>,
}

#[tokio::test(start_paused = true)]
async fn payloads_and_outputs_have_the_programs_types() -> Done {
    let echo = |run: Run| async move { run.payload::<Parcel>() };
    let scheduler = with(|job| job, echo).await;
    let parcel = Parcel {
        weights: vec![1, u64::MAX],
    };
    let run = once(&scheduler, &parcel).await;
    assert_eq!(scheduler.output::<Parcel>(&run.id).await?, parcel);

    let run = once(&scheduler, json!({ "weights": [1, "two"] })).await;
    let wrong =
        "cannot read `weights[1]` in the payload: invalid type: string \"two\", expected u64";
    assert_eq!(errors(&run), [wrong]);
    assert!(errors(&once(&scheduler, ()).await)[0].contains("the run has none"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_latest_progress_is_stored_while_it_runs_and_at_its_end() -> Done {
    let handler = |run: Run| async move {
        (0..=50_000).for_each(|done| run.progress(f64::from(done) / 100_000.0, "reading"));
        sleep(MINUTE).await;
        run.progress(f64::NAN, format!("x{}", "é".repeat(500)).as_str());
        sleep(MINUTE).await;
        run.progress(7.0, None);
        Ok::<_, BoxError>(())
    };
    let scheduler = with(|job| job, handler).await;
    let id = scheduler.trigger("job").await?;
    let cut = format!("x{}", "é".repeat(99));
    sleep(MINUTE / 2).await;
    for expected in [
        (Some(0.5), Some("reading")),
        (None, Some(&*cut)),
        (Some(1.0), None),
    ] {
        let run = scheduler.run(&id).await?;
        let progress = run.attempts[0].progress.as_ref().expect("progress");
        assert_eq!((progress.fraction(), progress.message()), expected);
        sleep(MINUTE).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_handler_gets_parameters_and_dates() -> Done {
    let echo = |run: Run| async move {
        let dates = [Some(run.date()), run.previous_date()].map(|it| it.map(|it| it.to_string()));
        run.param::<u32>("rows").map(|rows| (rows, dates))
    };
    let scheduler = with(
        |job| job.schedule("0 5 * * MON-FRI").param("rows", 10),
        echo,
    )
    .await;
    let monday = tocsin::Trigger::new("job").occurrence("2029-12-31T05:00Z".parse()?);
    assert!(
        scheduler
            .queue(monday.clone().param("rows", "x"))
            .await
            .is_err()
    );
    let id = scheduler.queue(monday.param("rows", 7)).await?;
    assert_eq!(scheduler.wait(&id).await?.params["rows"], 7);
    let output: serde_json::Value = scheduler.output(&id).await?;
    assert_eq!(output, json!([7, ["2029-12-31", "2029-12-28"]]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_retry_has_the_same_time_and_key_and_the_last_checkpoint() -> Done {
    let keys = Arc::new(Mutex::new(Vec::new()));
    let seen = keys.clone();
    let handler = move |run: Run| {
        seen.lock().push(run.idempotency_key());
        async move {
            let saved: Option<u32> = run.checkpoint()?;
            let (id, job, at) = (run.id(), run.job(), run.scheduled_at());
            run.log(format_args!("{id} {job} {at} {} {saved:?}", run.attempt()));
            run.save_checkpoint(&0).await?;
            run.save_checkpoint(&(run.attempt() * 10)).await?;
            assert_eq!(run.checkpoint()?, Some(run.attempt() * 10));
            sleep(MINUTE).await;
            if run.attempt() < 3 {
                Done::Err("not yet".into())
            } else {
                Ok(())
            }
        }
    };
    let scheduler = with(|job| job.retry(3, MINUTE * 9), handler).await;
    let run = once(&scheduler, ()).await;
    let (failed, succeeded) = (Outcome::Failed, Outcome::Succeeded);
    assert_eq!(
        course(&run),
        [(0, 60, failed), (600, 660, failed), (1200, 1260, succeeded)]
    );
    assert_eq!(
        scheduler.log(&run.id).await?,
        "job-1 job 2030-01-07T12:00:00Z 1 None\nnot yet\n\
         job-1 job 2030-01-07T12:00:00Z 2 Some(10)\nnot yet\n\
         job-1 job 2030-01-07T12:00:00Z 3 Some(20)\n"
    );

    let next = once(&scheduler, ()).await;
    assert!(scheduler.log(&next.id).await?.contains(" 1 None\n"));
    let keys = keys.lock();
    assert_eq!(
        Vec::from_iter(keys.chunk_by(PartialEq::eq).map(<[_]>::len)),
        [3, 3]
    );
    Ok(())
}

#[derive(Debug, thiserror::Error)]
#[error("cannot send the report")]
struct Unsent(#[source] std::io::Error);

#[tokio::test(start_paused = true)]
async fn an_error_has_its_causes_and_a_panic_fails_only_its_attempt() -> Done {
    let handler = |run: Run| {
        assert!(run.attempt() != 1, "before the future");
        async move {
            match run.attempt() {
                2 => panic!("in attempt {}", run.attempt()),
                3 => std::panic::panic_any(7),
                4 => Done::Err(Unsent(std::io::Error::other("no route")).into()),
                5 => Err("é".repeat(600).into()),
                _ => Ok(()),
            }
        }
    };
    let scheduler = with(|job| job.retry(6, MINUTE), handler).await;
    let run = once(&scheduler, ()).await;
    let expected = [
        "the handler panicked: before the future",
        "the handler panicked: in attempt 2",
        "the handler panicked",
        "cannot send the report: no route",
        &"é".repeat(500),
        "",
    ];
    assert_eq!(
        (errors(&run), run.state),
        (expected.into(), RunState::Succeeded)
    );
    assert!(scheduler.log(&run.id).await?.contains(&"é".repeat(600)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn secrets_are_masked_in_logs_and_errors() -> Done {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("env");
    std::fs::write(&file, "API_TOKEN=k3J9x7Qw2LmZ81\n")?;
    let handler = |run: Run| async move {
        run.log("using k3J9x7Qw2LmZ81");
        Err::<(), _>("k3J9x7Qw2LmZ81 was refused")
    };
    let scheduler = with(|job| job.set("env_file", &file), handler).await;
    let run = once(&scheduler, ()).await;
    assert_eq!(errors(&run), ["*** was refused"]);
    assert_eq!(
        scheduler.log(&run.id).await?,
        "using ***\n*** was refused\n"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_output_that_cannot_be_kept_repeats_no_work() -> Done {
    let large = |run: Run| async move { Done::Ok("x".repeat(run.payload()?)) };
    let scheduler = with(|job| job.retry(3, MINUTE), large).await;
    let fits = once(&scheduler, (1 << 20) - 2).await;
    assert_eq!(
        scheduler.output::<String>(&fits.id).await?.len(),
        (1 << 20) - 2
    );
    let run = once(&scheduler, (1 << 20) - 1).await;
    assert_eq!(course(&run), [(0, 0, Outcome::Succeeded)]);
    let lack = scheduler.output::<Value>(&run.id).await.expect_err("none");
    assert!(lack.to_string().contains("limit of 1 MiB"), "{lack}");

    let keyed = |_| async { Done::Ok(BTreeMap::from([((1, 2), 3)])) };
    let run = once(&*with(|job| job.retry(3, MINUTE), keyed).await, ()).await;
    assert_eq!(
        errors(&run),
        ["its output cannot be stored: key must be a string"]
    );

    let deep = |_| async { Done::Ok((0..200).fold(json!(1), |inner, _| json!([inner]))) };
    let run = once(&*with(|job| job.retry(3, MINUTE), deep).await, ()).await;
    assert_eq!(course(&run), [(0, 0, Outcome::Failed)]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_over_its_limit_leaves_the_last_one() -> Done {
    let handler = |run: Run| async move {
        run.save_checkpoint(&"x".repeat(65_534)).await?;
        let refused = run.save_checkpoint(&"x".repeat(65_535)).await;
        assert!(matches!(refused, Err(RunError::CheckpointTooLarge(65_537))));
        Done::Ok(run.checkpoint::<String>()?.map(|it| it.len()))
    };
    let scheduler = with(|job| job, handler).await;
    let run = once(&scheduler, ()).await;
    assert_eq!(scheduler.output::<usize>(&run.id).await?, 65_534);
    Ok(())
}

struct LogsItsDrop(Run);

impl Drop for LogsItsDrop {
    fn drop(&mut self) {
        self.0.log("dropped");
    }
}

#[tokio::test(start_paused = true)]
async fn at_a_timeout_a_handler_is_told_has_its_grace_and_is_dropped() -> Done {
    let handler = |run: Run| async move {
        if let Some(saved) = run.checkpoint::<String>()? {
            return Done::Ok(saved);
        }
        let _guard = LogsItsDrop(run.clone());
        assert!(!run.is_cancelled());
        let reason = run.cancelled().await;
        run.save_checkpoint(&format!("{reason:?}")).await?;
        pending().await
    };
    let scheduler = with(|job| job.timeout(MINUTE).retry(2, MINUTE), handler).await;
    let run = once(&scheduler, ()).await;
    assert_eq!(
        course(&run),
        [(0, 70, Outcome::TimedOut), (130, 130, Outcome::Succeeded)]
    );
    assert_eq!(scheduler.output::<String>(&run.id).await?, "TimedOut");
    let log = "dropped\n[the handler did not return in time, and was dropped]\n";
    assert_eq!(scheduler.log(&run.id).await?, log);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn after_a_cancel_only_a_handler_that_was_not_told_can_succeed() -> Done {
    let handler = |run: Run| async move {
        sleep(Duration::from_secs(65)).await;
        if run.payload()? {
            assert_eq!(run.check_cancelled(), Err(Cancelled::Requested));
        }
        Done::Ok(())
    };
    let mut scheduler = with(|job| job.retry(3, MINUTE), handler).await;
    for (looks, outcome) in [(true, Outcome::Cancelled), (false, Outcome::Succeeded)] {
        let id = scheduler.trigger_with("job", looks).await?;
        scheduler.advance(MINUTE).await;
        scheduler.cancel(&id).await?;
        assert_eq!(course(&scheduler.wait(&id).await?), [(0, 65, outcome)]);
        assert_eq!(scheduler.log(&id).await?, "");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn after_a_timeout_a_handler_that_was_not_told_can_succeed_within_its_grace() -> Done {
    let handler = |run: Run| async move {
        let (seconds, looks) = run.payload()?;
        sleep(Duration::from_secs(seconds)).await;
        Done::Ok(looks && run.is_cancelled())
    };
    let builder = Scheduler::builder()
        .handler("job", handler)
        .grace(MINUTE / 2);
    let scheduler = start(builder.define(Job::new("job").timeout(MINUTE))).await;
    for (payload, end, outcome) in [
        ((85, false), 85, Outcome::Succeeded),
        ((85, true), 85, Outcome::TimedOut),
        ((95, false), 90, Outcome::TimedOut),
    ] {
        assert_eq!(
            course(&once(&scheduler, payload).await),
            [(0, end, outcome)]
        );
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Opaque(BoxError);

#[tokio::test(start_paused = true)]
async fn a_permanent_error_and_a_wrong_type_are_not_retried() {
    let handler = |run: Run| async move {
        let error = Permanent::new(Unsent(std::io::Error::other("no such reader")));
        match run.payload().map_err(|it| Opaque(Box::new(it)))? {
            true => Done::<()>::Err(error.into()),
            false => Err(Opaque(error.into()).into()),
        }
    };
    let job = Job::new("job").retry(3, MINUTE);
    let workflow = job.clone().set("steps.a.handler", "job");
    let workflow = workflow.set("steps.a.retry", json!({ "attempts": 3, "backoff": "1m" }));
    for job in [job, workflow] {
        let scheduler = with(|_| job, handler).await;
        let unsent = "cannot send the report: no such reader";
        let wrong = "cannot read the payload: invalid type: integer `1`, expected a boolean";
        for (payload, error) in [
            (json!(true), unsent),
            (json!(false), unsent),
            (json!(1), wrong),
        ] {
            let run = once(&scheduler, payload).await;
            assert_eq!((errors(&run), run.state), (vec![error], RunState::Failed));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_clone_that_outlives_its_attempt_does_nothing_and_holds_up_no_shutdown() -> Done {
    let (sender, mut clones) = tokio::sync::mpsc::unbounded_channel();
    let handler = move |run: Run| std::future::ready(sender.send(run).map_err(|_| "unheard"));
    let scheduler = with(|job| job, handler).await;
    let id = once(&scheduler, ()).await.id;
    let stray = clones.recv().await.expect("a clone");
    assert_eq!(stray.cancelled().await, Cancelled::Ended);
    stray.log("late");
    assert!(matches!(
        stray.save_checkpoint(&1).await,
        Err(RunError::AttemptOver)
    ));
    assert_eq!(scheduler.log(&id).await?, "");
    Ok(scheduler.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_interrupts_a_handler_that_outlasts_it() -> Done {
    let (sender, mut reasons) = tokio::sync::mpsc::unbounded_channel();
    let handler = move |run: Run| {
        let sender = sender.clone();
        async move { sender.send(run.cancelled().await) }
    };
    let scheduler = with(|job| job, handler).await;
    scheduler.trigger("job").await?;
    scheduler.shutdown().await?;
    assert_eq!(reasons.try_recv()?, Cancelled::Interrupted);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn steps_have_typed_inputs_items_and_checkpoints_of_their_own() -> Done {
    let square = |run: Run| async move {
        if let Some(done) = run.checkpoint::<(u32, u32)>()? {
            return Done::Ok(done);
        }
        let (item, index): (u32, _) = (run.item()?, run.item_index());
        run.save_checkpoint(&(index, item * item)).await?;
        Err("once more".into())
    };
    let gather = |run: Run| async move {
        assert!(matches!(run.item::<u32>(), Err(RunError::NoItem)));
        assert!(matches!(
            run.input::<u32>("lost"),
            Err(RunError::NoInput(_))
        ));
        assert!(matches!(
            run.input::<u32>("large"),
            Err(RunError::InputNotKept(_))
        ));
        assert_eq!(run.step(), Some("gather"));
        run.input::<Vec<(u32, u32)>>("square")
    };
    let builder = Scheduler::builder()
        .handler("list", |run| async move { run.payload::<Vec<u32>>() })
        .handler("large", |_| async { Done::Ok("x".repeat(2 << 20)) })
        .handler("square", square)
        .handler("gather", gather)
        .toml(
            r#"
            [jobs.job.steps]
            list = { handler = "list" }
            large = { handler = "large" }
            square = { handler = "square", for_each = "list", retry = { attempts = 2, backoff = "1m" } }
            gather = { handler = "gather", needs = ["square", "large"] }
            "#,
        );
    let scheduler = start(builder).await;
    let run = once(&scheduler, [3, 4]).await;
    assert_eq!(run.state, RunState::Succeeded, "{run:?}");
    let gathered: Value = scheduler.step_output(&run.id, "gather").await?;
    assert_eq!(gathered, json!([[0, 9], [1, 16]]));
    let lack = scheduler.output::<Value>(&run.id).await.expect_err("none");
    assert!(
        lack.to_string().contains("step `large` was not kept"),
        "{lack}"
    );
    Ok(())
}

/// Files settle in real time.
#[tokio::test]
async fn a_handler_gets_the_file_that_arrived() -> Done {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("a.csv");
    let (sender, mut runs) = tokio::sync::mpsc::unbounded_channel();
    let job = Job::new("job").schedule("on new file arrives");
    let scheduler = Scheduler::builder()
        .database(":memory:")
        .handler("job", move |run| std::future::ready(sender.send(run)))
        .define(
            job.set("watch", folder.path().join("*.csv"))
                .set("settle", "50ms"),
        )
        .start()
        .await?;
    std::fs::write(&file, "1")?;
    let run = timeout(MINUTE, runs.recv()).await?.expect("a run");
    let event = run.event().expect("an event");
    assert_eq!((run.file(), event.file), (Some(&*file), Some(&*file)));
    assert_eq!(event.kind, tocsin::schedule::EventKind::FileArrives);
    Ok(scheduler.shutdown().await?)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_handler_that_blocks_its_thread_is_still_told_of_its_timeout() -> Done {
    let handler = |run: Run| async move {
        block_in_place(|| {
            while !run.is_cancelled() {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        run.check_cancelled()
    };
    let job = Job::new("job").timeout(Duration::from_millis(50));
    let builder = Scheduler::builder().database(":memory:").define(job);
    let scheduler = builder.handler("job", handler).start().await?;
    let run = once(&scheduler, ()).await;
    assert_eq!(run.attempts[0].outcome, Some(Outcome::TimedOut));
    Ok(scheduler.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn the_clock_stops_exactly_at_its_end_with_all_that_was_due_done() -> Done {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let handler = move |run: Run| {
        let seen = seen.clone();
        async move {
            run.log("a line");
            run.save_checkpoint(&1).await?;
            seen.lock().push(run.scheduled_at());
            Done::Ok(())
        }
    };
    let mut scheduler = with(|job| job.schedule("0 9 * * *"), handler).await;
    scheduler
        .advance_to("2030-01-08T08:59:59.999Z".parse()?)
        .await;
    assert_eq!(times.lock().len(), 0);
    scheduler.advance(Duration::from_millis(1)).await;
    assert_eq!(*times.lock(), [scheduler.now()]);

    scheduler.advance(Duration::from_hours(365 * 24)).await;
    assert_eq!(scheduler.now().to_string(), "2031-01-08T09:00:00Z");
    assert_eq!(times.lock().len(), 366);
    for run in scheduler.runs("job", 10).await? {
        assert_eq!(run.attempts[0].ended_at, Some(run.scheduled_at));
    }
    Ok(())
}

#[tokio::test]
async fn a_clock_that_is_not_paused_is_refused() {
    let started = TestScheduler::start(Scheduler::builder(), jiff::Timestamp::UNIX_EPOCH).await;
    assert!(
        started
            .expect_err("a refusal")
            .to_string()
            .contains("start_paused")
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_handler_whose_permit_lapses_is_told_and_then_dropped() -> Done {
    // Its spool must not go in the user's state folder, and only a new process can be given another.
    if std::env::var_os("TOCSIN_TEST_OWN_STATE").is_none() {
        let folder = tempfile::tempdir()?;
        let name = std::thread::current()
            .name()
            .expect("the test's")
            .to_owned();
        let again = std::process::Command::new(std::env::current_exe()?)
            .args(["--exact", &name])
            .envs(["XDG_STATE_HOME", "TOCSIN_TEST_OWN_STATE"].map(|it| (it, folder.path())))
            .output()?;
        let report = String::from_utf8(again.stdout)?;
        assert!(report.contains("ok. 1 passed"), "{report}");
        return Ok(());
    }
    let postgres = block_in_place(tocsin_testing::Postgres::start);
    let (sender, mut news) = tokio::sync::mpsc::unbounded_channel();
    let only_sender = Mutex::new(Some(sender));
    let handler = move |run: Run| {
        let sender = only_sender.lock().take().expect("one attempt");
        async move {
            sender.send(None)?;
            sender.send(Some(run.cancelled().await))?;
            pending::<Done>().await
        }
    };
    let lease = Duration::from_secs(5);
    let scheduler = Scheduler::builder()
        .database(postgres.url())
        .lease(lease)
        .define(Job::new("job").set("lost_after", "5s"))
        .handler("job", handler)
        .start()
        .await?;
    let id = scheduler.trigger("job").await?;
    assert_eq!(timeout(MINUTE, news.recv()).await?, Some(None));
    block_in_place(|| postgres.stop());
    let told = timeout(MINUTE, news.recv()).await?;
    assert_eq!(told, Some(Some(Cancelled::Interrupted)));
    assert_eq!(timeout(MINUTE, news.recv()).await?, None);

    block_in_place(|| postgres.resume());
    scheduler.shutdown().await?;
    let again = Scheduler::builder()
        .database(postgres.url())
        .start()
        .await?;
    assert_eq!(
        again.wait(&id).await?.attempts[0].outcome,
        Some(Outcome::Lost)
    );
    Ok(again.shutdown().await?)
}
