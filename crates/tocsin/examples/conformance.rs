//! A worker with the handlers that `clients/conformance` tests in every language.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use serde_json::{Value, json};
use tocsin::{BoxError, Permanent, Run, Worker};
use tokio::signal::unix::{SignalKind, signal};

type Done<T> = Result<T, BoxError>;

const TICK: Duration = Duration::from_millis(50);

#[tokio::main]
async fn main() {
    if let Err(error) = work().await {
        eprintln!("{error}");
        // To return would wait for a handler that blocks.
        process::exit(1);
    }
}

async fn work() -> Done<()> {
    let drain = Duration::from_secs_f64(env::var("CONFORMANCE_DRAIN")?.parse()?);
    let mut term = signal(SignalKind::terminate())?;
    let builder = Worker::builder()
        .max_running(env::var("CONFORMANCE_CONCURRENCY")?.parse()?)
        .handler("describe", describe)
        .handler("echo", |run| async move { run.payload::<Value>() })
        .handler("throw", |_| async { Err::<(), _>("boom ü") })
        .handler("permanent", |_| async {
            Err::<(), _>(Permanent::new("no such customer"))
        })
        .handler("resume", resume)
        .handler("crash", crash)
        .handler("log", log)
        .handler("large", |run| async move {
            run.payload().map(|it| "x".repeat(it))
        })
        .handler("large-checkpoint", large_checkpoint)
        .handler("not-json", |_| async {
            Done::Ok(BTreeMap::from([((1, 2), 3)]))
        })
        .handler("heed", |run| wait(run, Manner::Heeds))
        .handler("ignore", |run| wait(run, Manner::Ignores))
        .handler("block", |run| wait(run, Manner::Blocks));
    let worker = tokio::select! {
        started = builder.start() => started?,
        _ = term.recv() => return Ok(()),
    };
    Ok(tokio::select! {
        _ = term.recv() => worker.shutdown_within(drain).await,
        failed = worker.stopped() => failed,
    }?)
}

async fn describe(run: Run) -> Done<Value> {
    Ok(json!({
        "id": run.id(),
        "job": run.job(),
        "step": run.step(),
        "scheduled_at": run.scheduled_at(),
        "attempt": run.attempt(),
        "idempotency_key": run.idempotency_key(),
        "payload": run.payload::<Value>()?,
        "item": run.item::<Value>().ok(),
        "item_index": run.item_index(),
        "region": run.param::<Value>("region").ok(),
        "first": run.input::<Value>("first").ok(),
    }))
}

async fn resume(run: Run) -> Done<u32> {
    let count = run.checkpoint::<u32>()?.unwrap_or(0) + 1;
    run.save_checkpoint(&count).await?;
    match count {
        ..3 => Err("not yet".into()),
        _ => Ok(count),
    }
}

async fn crash(run: Run) -> Done<String> {
    if let Some(saved) = run.checkpoint()? {
        return Ok(saved);
    }
    run.save_checkpoint(&"saved").await?;
    process::exit(9)
}

async fn log(run: Run) -> Done<()> {
    let payload: Value = run.payload()?;
    let text = payload["text"].as_str().ok_or("expected `text`")?;
    for line in 0..payload["lines"].as_u64().ok_or("expected `lines`")? {
        run.log(format_args!("{line} {text}"));
    }
    Ok(())
}

async fn large_checkpoint(run: Run) -> Done<&'static str> {
    let text = "x".repeat(run.payload()?);
    Ok(run
        .save_checkpoint(&text)
        .await
        .map_or("refused", |()| "saved"))
}

/// What a handler does when it is told to stop.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Heeds,
    Ignores,
    Blocks,
}

async fn wait(run: Run, manner: Manner) -> Done<&'static str> {
    let folder: PathBuf = run.payload()?;
    let notes = OpenOptions::new()
        .create(true)
        .append(true)
        .open(folder.join("notes"))?;
    let note = |word| (&notes).write_all(format!("{word} {}\n", run.attempt()).as_bytes());
    run.log("before");
    run.progress(0.5, "halfway");
    note("start")?;
    let mut is_told = false;
    while !folder.join("go").exists() {
        if manner != Manner::Blocks && !is_told && run.is_cancelled() {
            is_told = true;
            note("told")?;
            if manner == Manner::Heeds {
                run.check_cancelled()?;
            }
        }
        note("tick")?;
        match manner {
            Manner::Blocks => std::thread::sleep(TICK),
            _ => tokio::time::sleep(TICK).await,
        }
    }
    run.log("after");
    note("end")?;
    Ok("done")
}
