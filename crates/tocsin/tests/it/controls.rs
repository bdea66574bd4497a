//! What a program asks of a scheduler that runs.

use std::time::Duration;

use tocsin::testing::TestScheduler;
use tocsin::{BoxError, ErrorKind, Job, Run, RunState, Scheduler, Trigger};

/// Its job `job` fails in as many attempts as its payload says.
async fn start() -> Result<TestScheduler, BoxError> {
    let handler = |run: Run| async move {
        match run.attempt() > run.payload()? {
            true => Ok::<_, BoxError>(()),
            false => Err("out of stock".into()),
        }
    };
    let builder = Scheduler::builder()
        .handler("job", handler)
        .define(Job::new("job"));
    Ok(TestScheduler::start(builder, "2030-01-07T12:00Z".parse()?).await?)
}

#[tokio::test(start_paused = true)]
async fn a_trigger_with_a_key_makes_one_run() -> Result<(), BoxError> {
    let mut scheduler = start().await?;
    let hour = Duration::from_hours(1);
    let due = scheduler.now() + hour;
    let click = Trigger::new("job")
        .payload(0)
        .after(hour)
        .idempotency_key("a");
    let (first, second) = tokio::join!(
        scheduler.queue(click.clone()),
        scheduler.queue(click.clone())
    );
    let id = first?;
    assert_eq!(second?, id);
    scheduler.advance(hour * 2).await;
    assert_eq!(scheduler.queue(click.clone()).await?, id);
    let runs = scheduler.runs("job", 9).await?;
    let runs = runs.iter().map(|it| (it.state, it.scheduled_at));
    assert_eq!(Vec::from_iter(runs), [(RunState::Succeeded, due)]);

    for wrong in [click.clone().payload(1), click.clone().idempotency_key("")] {
        let error = scheduler.queue(wrong).await.expect_err("a refusal");
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    }
    let due = scheduler.now() + hour * 5;
    let other = scheduler.queue(click.idempotency_key("b").at(due)).await?;
    assert_eq!(scheduler.run(&other).await?.scheduled_at, due);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_in_the_status_until_it_is_retried_or_acknowledged() -> Result<(), BoxError> {
    let scheduler = start().await?;
    let id = scheduler.trigger_with("job", 1).await?;
    assert_eq!(scheduler.wait(&id).await?.state, RunState::Failed);
    let failing = scheduler.status().await?.failing;
    assert_eq!(failing[0].run.as_ref(), Some(&id));
    assert!(failing[0].summary.contains("out of stock"), "{failing:?}");
    scheduler.retry(&id).await?;
    assert_eq!(scheduler.wait(&id).await?.state, RunState::Succeeded);
    assert!(scheduler.status().await?.ok);

    let id = scheduler.trigger_with("job", 1).await?;
    scheduler.wait(&id).await?;
    assert!(!scheduler.status().await?.ok);
    scheduler.acknowledge("job").await?;
    assert!(scheduler.status().await?.ok);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_maintenance_holds_a_run_until_it_is_ended_or_its_time_is_up() -> Result<(), BoxError> {
    let mut scheduler = start().await?;
    let hour = Duration::from_hours(1);
    let own = || tocsin::Maintenance::of_jobs(["job"]);
    let id = scheduler.start_maintenance(own()).await?;
    scheduler.start_maintenance(own().lasting(hour * 2)).await?;
    scheduler.queue(Trigger::new("job").payload(0)).await?;
    scheduler.end_maintenance(&id).await?;
    scheduler.advance(hour).await;
    assert_eq!(scheduler.runs("job", 1).await?[0].state, RunState::Queued);
    scheduler.advance(hour * 2).await;
    assert_eq!(
        scheduler.runs("job", 1).await?[0].state,
        RunState::Succeeded
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_batch_runs_by_priority_within_the_limit() -> Result<(), BoxError> {
    let handler = |_: Run| async {
        tokio::time::sleep(Duration::from_secs(60)).await;
        Ok::<_, BoxError>(())
    };
    let builder = Scheduler::builder().handler("job", handler);
    let builder = builder.define(Job::new("job").max_running(1));
    let mut scheduler = TestScheduler::start(builder, "2030-01-07T12:00Z".parse()?).await?;
    let task = Trigger::new("job");
    let large = task.clone().payload("x".repeat(60_000));
    for (wrong, words) in [
        (vec![task.clone(), Trigger::new("other")], "runs/1: "),
        (vec![task.clone().idempotency_key("k")], "runs/0: "),
        (vec![large; 20], "1 MiB"),
    ] {
        let refused = scheduler.queue_all(tocsin::Batch::new(wrong)).await;
        let error = refused.expect_err("a refusal").to_string();
        assert!(error.contains(words), "{error}");
    }

    let batch = tocsin::Batch::new([0, 7, -1].map(|it| task.clone().priority(it)));
    let batch = batch.idempotency_key("k");
    let ids = scheduler.queue_all(batch.clone()).await?;
    assert_eq!(scheduler.queue_all(batch).await?, ids);
    scheduler.advance(Duration::from_mins(5)).await;
    let mut runs = scheduler.runs("job", 9).await?;
    runs.sort_by_key(|it| it.attempts[0].started_at);
    assert_eq!(
        Vec::from_iter(runs.iter().map(|it| it.priority)),
        [7, 0, -1]
    );
    Ok(())
}
