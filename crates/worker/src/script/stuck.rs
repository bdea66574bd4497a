//! Scripts that were stopped, and had not come back when their attempts ended.
//!
//! A job may run any number of scripts at once, so their threads are in no share. Only those that
//! it has lost count against the bound.

use std::thread::JoinHandle;

use parking_lot::Mutex;
use tocsin_engine::JobName;

use crate::blocking::MOST_THREADS;

static STUCK: Mutex<Vec<(JobName, JoinHandle<()>)>> = Mutex::new(Vec::new());

pub(super) fn add(job: &JobName, thread: JoinHandle<()>) {
    STUCK.lock().push((job.clone(), thread));
}

/// Keeps a job whose scripts hang from taking ever more threads.
pub(super) fn check(job: &JobName) -> Result<(), String> {
    let mut stuck = STUCK.lock();
    stuck.retain(|(_, thread)| !thread.is_finished());
    match stuck.iter().filter(|it| it.0 == *job).count() {
        ..MOST_THREADS => Ok(()),
        count => Err(format!(
            "{count} of its earlier attempts still wait for the system, as for a file on a mount that hangs"
        )),
    }
}
