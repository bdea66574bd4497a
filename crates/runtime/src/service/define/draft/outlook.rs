//! The runs that a definition would make, as the engine makes them.

use std::sync::Arc;

use tocsin_api::{Coming, Outlook, words};
use tocsin_engine::{Job, JobName, Machine, Moment};
use tocsin_schedule::{Occurrence, Schedule};
use tocsin_store::StoredJob;

use crate::service::activity::Windows;

const COUNT: usize = 5;

/// What follows if `job` is defined at `moment`, in place of `stored`. Unset without a schedule.
pub(super) fn outlook(
    name: JobName,
    job: &Job,
    stored: Option<&StoredJob>,
    windows: Windows,
    moment: Moment,
) -> Option<Outlook> {
    let schedule = job.schedule.as_ref()?;
    let mut machine = match stored {
        None => Machine::create(name, Arc::new(job.clone()), moment),
        Some(StoredJob {
            definition, state, ..
        }) => {
            let old = definition.job.clone();
            let mut machine = Machine::load(name, old, state.clone(), Vec::new(), moment);
            if *definition.job != *job || !state.is_defined() {
                machine.redefine(Arc::new(job.clone()));
            }
            machine
        }
    };
    windows.tell(&mut machine);
    let is_held = machine.is_under_maintenance();
    let is_paused = machine.state().pause().is_some();
    let next = machine.forecast(COUNT);
    let local = |at| words::instant(at, schedule.zone());
    let coming = |at: Occurrence| Coming {
        local_start: local(at.start),
        local_end: at.end.map(local),
        at: at.into(),
    };
    Some(Outlook {
        sentence: schedule.describe(),
        dialect: schedule.dialect(),
        clock_changes: schedule.clock_changes(),
        note: (is_held && !is_paused && job.enabled)
            .then_some("The job is under maintenance, so it starts nothing until that ends.")
            .or_else(|| note(job, schedule, is_paused, next.len())),
        next: next.into_iter().map(coming).collect(),
    })
}

fn note(job: &Job, schedule: &Schedule, is_paused: bool, runs: usize) -> Option<&'static str> {
    Some(match runs {
        _ if !job.enabled => "The job is disabled, so it starts nothing by itself.",
        _ if is_paused => "The job is paused, so it starts nothing until it is resumed.",
        0 if !schedule.events().is_empty() => "It runs when the event comes.",
        0 if schedule.at_start() => "It runs when a server starts.",
        0 => "No scheduled run is to come.",
        1..COUNT => "No scheduled run follows these.",
        _ if job.gate().is_some() => "Each happens only if files are waiting.",
        _ if job.heartbeat().is_some() => "A report is due at each of these times.",
        _ => return None,
    })
}
