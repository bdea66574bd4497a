//! A worker and a client, against a scheduler that serves its API.

use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tocsin::{
    Batch, BoxError, Client, ErrorKind, Job, Outcome, Run, RunId, RunState, Scheduler, Trigger,
    Worker, WorkerBuilder,
};
use tocsin_remote::{Access, Address, Request, Servers};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

type Done<T = ()> = Result<T, BoxError>;

const ADMIN: &str = "the-administrators-token";

struct Site {
    _scheduler: Scheduler,
    url: String,
    client: Client,
    worker_token: String,
}

impl Site {
    async fn start() -> Done<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let builder = Scheduler::builder().database(":memory:");
        let scheduler = builder.web(listener, ADMIN).start().await?;
        let servers = Servers::new(&Access {
            addresses: Address::list(&url)?,
            token: ADMIN.into(),
            ca_file: None,
            allows_plain_http: false,
        })?;
        let token = json!({ "name": "app", "role": "worker", "handlers": ["job"] });
        let made: Value = servers
            .request(Request::post(&["tokens"], &token, None))
            .await?;
        let client = Client::builder().url(&url).token(ADMIN).build()?;
        client.define(Job::new("job").max_running(4)).await?;
        Ok(Self {
            _scheduler: scheduler,
            url,
            client,
            worker_token: made["token"].as_str().ok_or("a token")?.into(),
        })
    }

    fn worker(&self) -> WorkerBuilder {
        Worker::builder().url(&self.url).token(&self.worker_token)
    }

    /// Triggers a run, and waits until its handler has reported progress.
    async fn running(&self) -> Done<RunId> {
        let id = self.client.trigger("job").await?;
        let has_begun = async {
            while !(self.client.run(&id).await?.attempts.iter()).any(|it| it.progress.is_some()) {
                sleep(Duration::from_millis(20)).await;
            }
            Done::Ok(())
        };
        timeout(Duration::from_mins(1), has_begun).await??;
        Ok(id)
    }

    async fn outcome(&self, id: &RunId) -> Done<Option<Outcome>> {
        Ok(self.client.wait(id).await?.attempts[0].outcome)
    }
}

async fn double(run: Run) -> Done<u32> {
    run.progress(1.0, "doubled");
    Ok(run.payload::<u32>()? * 2)
}

async fn until_cancelled(run: Run) -> Done {
    run.progress(0.0, None);
    Err(run.cancelled().await.into())
}

#[tokio::test]
async fn a_client_queues_runs_that_a_worker_carries_out() -> Done {
    let site = Site::start().await?;
    let client = &site.client;
    let worker = site
        .worker()
        .node("app-1")
        .handler("job", double)
        .start()
        .await?;
    let batch = Batch::new((0..10).map(|it| Trigger::new("job").payload(it))).idempotency_key("a");
    let ids = client.queue_all(batch.clone()).await?;
    assert_eq!(client.queue_all(batch).await?, ids);
    for (id, payload) in ids.iter().zip(0..) {
        let attempt = client.wait(id).await?.attempts.remove(0);
        assert_eq!(attempt.node, "app-1");
        assert_eq!(
            attempt.progress.ok_or("progress")?.message(),
            Some("doubled")
        );
        assert_eq!(client.output::<u32>(id).await?, payload * 2);
    }
    assert_eq!(client.runs("job", 3).await?.len(), 3);
    assert_eq!(client.runs("job", 5000).await?.len(), 10);
    Ok(worker.shutdown().await?)
}

#[tokio::test]
async fn an_output_that_is_too_large_is_not_kept_and_fails_nothing() -> Done {
    async fn large(_: Run) -> Done<String> {
        Ok("x".repeat(1 << 20))
    }
    let site = Site::start().await?;
    let worker = site.worker().handler("job", large).start().await?;
    let id = site.client.trigger("job").await?;
    assert_eq!(site.outcome(&id).await?, Some(Outcome::Succeeded));
    let error = site.client.output::<String>(&id).await.err();
    assert!(error.ok_or("an error")?.to_string().contains("1 MiB"));
    Ok(worker.shutdown().await?)
}

#[tokio::test]
async fn a_client_cancels_and_retries_and_a_dropped_worker_loses_its_attempts() -> Done {
    let site = Site::start().await?;
    let worker = site
        .worker()
        .handler("job", until_cancelled)
        .start()
        .await?;
    let (first, second) = (site.running().await?, site.running().await?);
    site.client.cancel(&first).await?;
    assert_eq!(site.outcome(&first).await?, Some(Outcome::Cancelled));
    drop(worker);
    assert_eq!(site.outcome(&second).await?, Some(Outcome::Lost));
    site.client.retry(&first).await?;
    assert!(!site.client.run(&first).await?.state.is_finished());
    Ok(())
}

#[tokio::test]
async fn a_worker_stops_with_the_runtime_of_its_handlers() -> Done {
    let site = Site::start().await?;
    let runtime = tokio::runtime::Runtime::new()?;
    let handler = |run: Run| async move {
        run.progress(0.0, None);
        pending::<Done>().await
    };
    let worker = runtime
        .spawn(site.worker().handler("job", handler).start())
        .await??;
    let id = site.running().await?;
    runtime.shutdown_background();
    worker.stopped().await?;
    assert_eq!(site.outcome(&id).await?, Some(Outcome::Lost));
    Ok(())
}

#[tokio::test]
async fn a_handler_that_blocks_through_a_shutdown_is_an_error_and_keeps_its_attempt() -> Done {
    let site = Site::start().await?;
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let handler = move |run: Run| {
        run.progress(0.0, None);
        let _ = released.lock().recv();
        pending::<Done>()
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let builder = site.worker().grace(Duration::ZERO).handler("job", handler);
    let worker = runtime.spawn(builder.start()).await??;
    let id = site.running().await?;
    let error = worker
        .shutdown_within(Duration::ZERO)
        .await
        .expect_err("it blocks");
    assert!(error.to_string().contains("run job-1 blocks"), "{error}");
    assert_eq!(site.client.run(&id).await?.state, RunState::Running);
    drop(release);
    assert_eq!(site.outcome(&id).await?, Some(Outcome::Lost));
    runtime.shutdown_background();
    Ok(())
}

#[tokio::test]
async fn mistakes_have_their_kind_and_their_place() -> Done {
    let site = Site::start().await?;
    let client = &site.client;
    let as_worker = Client::builder()
        .url(&site.url)
        .token(&site.worker_token)
        .build()?;
    let queued = client.trigger("job").await?;
    let start = async |builder: WorkerBuilder| builder.start().await.err();
    let job = || site.worker().handler("job", double);
    for (error, kind, words) in [
        (
            client
                .define(Job::new("a").schedule("0 25 * * *"))
                .await
                .err(),
            ErrorKind::Invalid,
            "schedule: ",
        ),
        (
            client.trigger("absent").await.err(),
            ErrorKind::NotFound,
            "absent",
        ),
        (
            client.trigger("../tokens").await.err(),
            ErrorKind::Invalid,
            "no job's name",
        ),
        (
            client.output::<u32>(&queued).await.err(),
            ErrorKind::Conflict,
            "queued",
        ),
        (
            as_worker.trigger("job").await.err(),
            ErrorKind::Denied,
            "operator",
        ),
        (start(site.worker()).await, ErrorKind::Invalid, "no handler"),
        (
            start(job().handler("job", double)).await,
            ErrorKind::Invalid,
            "two handlers",
        ),
        (
            start(job().handler("other", double)).await,
            ErrorKind::Denied,
            "other",
        ),
        (
            start(job().token("wrong")).await,
            ErrorKind::Denied,
            "token",
        ),
        (
            start(job().url("localhost:1")).await,
            ErrorKind::Invalid,
            "url: ",
        ),
    ] {
        let error = error.ok_or(words)?;
        assert!(
            error.kind() == kind && error.to_string().contains(words),
            "{error:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_request_whose_answer_is_lost_goes_on_only_if_it_is_safe_to_repeat() -> Done {
    let site = Site::start().await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let both = format!("http://{},{}", listener.local_addr()?, site.url);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read(&mut [0; 4096]).await;
        }
    });
    let client = || Client::builder().url(&both).token(ADMIN).build();
    let error = client()?.trigger("job").await.expect_err("it is in doubt");
    assert!(
        error.to_string().contains("may have been carried out"),
        "{error}"
    );
    assert_eq!(client()?.runs("job", 9).await?, []);
    let id = client()?
        .queue(Trigger::new("job").idempotency_key("a"))
        .await?;
    assert_eq!(id.to_string(), "job-1");
    Ok(())
}
