//! apalis as a contestant. `crates/cli/benches/server/queues/contestant.rs` gives the exchange.

use std::io::stdin;
use std::time::{Duration, Instant};

use apalis::prelude::*;
use apalis_postgres::{Config, PgPool, PostgresStorage};
use tokio::sync::mpsc;

const BATCH: usize = 1000;
const IDLE: Duration = Duration::from_millis(20);
/// With `parallelize`, the last results would otherwise be stored only at the next heartbeat.
const POLL: Duration = Duration::from_millis(50);

type Start = (usize, Instant);
type Starts = mpsc::UnboundedSender<Start>;

async fn task(number: usize, starts: Data<Starts>) -> Result<(), BoxDynError> {
    Ok(starts.send((number, Instant::now()))?)
}

fn main() -> Result<(), BoxDynError> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, settings, tasks, samples] = &arguments[..] else {
        return Err("expected a database, `default` or `fast`, and two counts".into());
    };
    let contest = contest(url, settings == "fast", tasks.parse()?, samples.parse()?);
    tokio::runtime::Runtime::new()?.block_on(contest)
}

async fn contest(
    url: &str,
    is_fast: bool,
    tasks: usize,
    samples: usize,
) -> Result<(), BoxDynError> {
    let pool = PgPool::connect(url).await?;
    PostgresStorage::setup(&pool).await?;
    let mut queue = PostgresStorage::<usize>::new(&pool);
    if is_fast {
        // As in the crate's example `basic`.
        let config = Config::default().batch_size(100).lock_tasks(false);
        queue = queue.with_config(config);
    }
    for batch in Vec::from_iter(0..tasks).chunks(BATCH) {
        queue.push_bulk(batch.to_vec()).await?;
    }

    println!("working");
    let (sender, mut starts) = mpsc::unbounded_channel::<Start>();
    let (builder, backend) = (WorkerBuilder::new("peer"), queue.clone());
    match is_fast {
        true => {
            let backend = backend.with_pubsub().poll_with_interval(POLL);
            let builder = builder.backend(backend).data(sender);
            tokio::spawn(builder.parallelize(tokio::spawn).build(task).run())
        }
        false => tokio::spawn(builder.backend(backend).data(sender).build(task).run()),
    };
    let mut seen = Vec::new();
    while seen.len() < tasks {
        seen.push(starts.recv().await.ok_or("the worker has ended")?.0);
    }
    println!("handled");
    stdin().read_line(&mut String::new())?;

    let mut waits = Vec::new();
    for number in tasks..tasks + samples {
        tokio::time::sleep(IDLE).await;
        let began = Instant::now();
        queue.push(number).await?;
        let (number, at) = starts.recv().await.ok_or("the worker has ended")?;
        seen.push(number);
        waits.push((at - began).as_secs_f64() * 1000.0);
    }
    tokio::time::sleep(IDLE).await;
    seen.extend(std::iter::from_fn(|| starts.try_recv().ok()).map(|it| it.0));
    println!("[{seen:?}, {waits:?}]");
    // Its last results may have yet to be stored.
    stdin().read_line(&mut String::new())?;
    Ok(())
}
