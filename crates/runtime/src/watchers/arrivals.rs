//! Announcing files for `on new file arrives`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tocsin_actions::watch::{Departure, Settling, try_reading};
use tocsin_engine::{JobName, SeenFile};
use tocsin_schedule::EventOutcome;
use tokio::sync::watch;
use tokio::time::sleep;

use super::folder::{Folder, RETRY};
use crate::{Error, JobUpdate, Pass};

/// Files in one transaction, so that a flood of them holds up no other job.
const BATCH: usize = 256;

/// The pause between scans is a quarter of `settle`, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The pause is also this many times the scan, so that scanning takes a tenth of the time at most.
const REST: u32 = 9;

/// A scan that hung is no reason to rest for hours.
const LONGEST_REST: Duration = Duration::from_secs(60);

type Arrival = (PathBuf, SeenFile, EventOutcome);

/// Scans for as long as it is polled, and makes one run for each file.
pub(super) async fn announce(mut folder: Folder, updates: watch::Receiver<JobUpdate>) {
    recall(&mut folder).await;
    let pause = (folder.watch.settle / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    loop {
        let JobUpdate { job, state, .. } = updates.borrow().clone();
        let mut rest = Duration::ZERO;
        if state.takes_files(&job, folder.handle.now()) {
            let (departures, cost) = folder.look().await;
            for batch in departures.chunks(BATCH).map(<[_]>::to_vec) {
                folder
                    .commit(move |pass, name| store_departures(pass, name, batch))
                    .await;
            }
            hand_over(&mut folder).await;
            rest = cost.saturating_mul(REST).min(LONGEST_REST);
        }
        sleep(pause.max(rest)).await;
    }
}

async fn recall(folder: &mut Folder) {
    let (store, name) = (folder.handle.store().clone(), folder.name.clone());
    let read = move || store.read(|db| db.seen_files(&name));
    let seen = loop {
        match folder.off_thread(read.clone()).await {
            Ok(seen) => break seen,
            Err(error) => folder.tell(Some(error.to_string())).await,
        }
        sleep(RETRY).await;
    };
    *folder.files.lock() = Settling::new(folder.watch.settle, seen);
}

async fn hand_over(folder: &mut Folder) {
    let settled: Vec<(PathBuf, SeenFile)> = {
        let files = folder.files.lock();
        files
            .settled()
            .into_iter()
            .map(|(path, file)| (path.to_owned(), file))
            .collect()
    };
    for batch in settled.chunks(BATCH).map(<[_]>::to_vec) {
        let open = move || {
            batch
                .into_iter()
                .filter_map(arrival)
                .collect::<Arc<[Arrival]>>()
        };
        let arrivals = folder.off_thread(open).await;
        let offered = arrivals.clone();
        let stored = folder.commit(move |pass, name| store_arrivals(pass, name, &offered));
        let taken = stored.await.unwrap_or(0);
        for (path, ..) in &arrivals[..taken] {
            folder.files.lock().hand_over(path);
        }
        if taken < arrivals.len() {
            return;
        }
    }
}

fn arrival((path, file): (PathBuf, SeenFile)) -> Option<Arrival> {
    let outcome = if try_reading(&path)? {
        EventOutcome::Success
    } else {
        EventOutcome::Failure
    };
    Some((path, file, outcome))
}

/// Stores each file with its run, and returns how many the job's bounds let in.
fn store_arrivals(
    pass: &mut Pass<'_, '_>,
    name: &JobName,
    arrivals: &[Arrival],
) -> Result<usize, Error> {
    for (taken, (path, file, outcome)) in arrivals.iter().enumerate() {
        if !takes_files(pass, name)? {
            return Ok(taken);
        }
        if pass.db().see_file(name, path, *file)? {
            pass.job(name)?.file_arrived(path.into(), *outcome);
        }
    }
    Ok(arrivals.len())
}

fn store_departures(
    pass: &mut Pass<'_, '_>,
    name: &JobName,
    departures: Vec<Departure>,
) -> Result<(), Error> {
    for Departure { path, vanished } in departures {
        pass.db().forget_file(name, &path)?;
        if vanished && takes_files(pass, name)? {
            pass.job(name)?
                .file_arrived(path.into(), EventOutcome::Failure);
        }
    }
    Ok(())
}

fn takes_files(pass: &mut Pass<'_, '_>, name: &JobName) -> Result<bool, Error> {
    let now = pass.now();
    let machine = pass.job(name)?;
    Ok(machine.state().takes_files(machine.job(), now))
}
