//! Embedded handlers as a contestant, in the benchmark's own process.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use tocsin::{Batch, BoxError, Job, Run, Scheduler, Trigger};

use super::contestant::{Contest, Figures};
use crate::Result;
use crate::floor::Database;
use crate::server::folder;

const BATCH: usize = 1000;
const IDLE: Duration = Duration::from_millis(20);

pub(super) fn run(contest: &Contest, max_running: u32) -> Result<Figures> {
    let (database, folder) = (Database::postgres(&contest.url)?, folder()?);
    let (tokio, (sender, starts)) = (tokio::runtime::Runtime::new()?, mpsc::channel());
    let handler = move |run: Run| {
        let sender = sender.clone();
        async move { Ok::<_, BoxError>(sender.send((run.payload::<usize>()?, Instant::now()))?) }
    };
    let builder = Scheduler::builder()
        .database(&contest.url)
        .state_folder(folder.path())
        .handler("task", handler)
        .define(Job::new("task").max_running(max_running));
    let scheduler = tokio.block_on(builder.start())?;
    let task = |number: usize| Trigger::new("task").payload(number);
    tokio.block_on(scheduler.pause("task"))?;
    for numbers in Vec::from_iter(0..contest.tasks).chunks(BATCH) {
        tokio.block_on(scheduler.queue_all(Batch::new(numbers.iter().copied().map(task))))?;
    }

    let began = Instant::now();
    tokio.block_on(scheduler.resume("task"))?;
    let mut started = Vec::from_iter(starts.iter().take(contest.tasks).map(|it| it.0));
    let took = contest.stored(&database)? - began;

    let mut waits = Vec::new();
    for number in contest.tasks..contest.tasks + contest.samples {
        std::thread::sleep(IDLE);
        let began = Instant::now();
        tokio.block_on(scheduler.queue(task(number)))?;
        let (number, at) = starts.recv()?;
        started.push(number);
        waits.push((at - began).as_secs_f64() * 1000.0);
    }
    tokio.block_on(scheduler.shutdown())?;
    started.extend(starts.try_iter().map(|it| it.0));
    contest.figures(&database, took, started, waits)
}
