//! The same histories with a deadline on every job, checked after every step against the records alone.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use tocsin_engine::{AlertKind, CatchUp, Progress, Run, RunState, SkipReason, Trigger, later};
use tocsin_store::{Error, RunFilter};

use super::checks::{Breach, require};
use super::installation::Installation;
use super::jobs::pick;
use super::{OPERATIONS, Sabotage, histories};
use crate::deadlines::deadline;

/// What someone who looks after every step knows.
pub(super) struct Lookout {
    pub(super) has_true_clock: bool,
    /// Each record as it was last seen, by its job's index and its number.
    seen: BTreeMap<(usize, i64), Run>,
    /// For each job that had one unfinished run: that run's number and progress, and the usual duration.
    alone: BTreeMap<usize, (i64, Progress, Duration)>,
    breach: Option<Breach>,
}

/// Whether the record's occurrences were to be done.
fn is_owed(run: &Run) -> bool {
    match run.progress {
        Progress::Skipped(skip) => matches!(skip.reason, SkipReason::Missed | SkipReason::Overlap),
        _ => run.trigger != Trigger::Manual,
    }
}

fn has_succeeded_by(run: &Run, at: Timestamp) -> bool {
    run.state() == RunState::Succeeded && run.attempts.iter().all(|it| it.ended_at <= Some(at))
}

impl Installation {
    /// Checks the step that has just been taken. `is_timely` if the scheduler itself chose its time.
    pub(super) fn watch_deadlines(&mut self, is_timely: bool) {
        if let Some(mut lookout) = self.lookout.take() {
            let mut jobs = 0..self.jobs.len();
            let checked = jobs.try_for_each(|index| self.look_at(index, &mut lookout, is_timely));
            lookout.breach = lookout.breach.or(checked.err());
            self.lookout = Some(lookout);
        }
    }

    fn look_at(&self, index: usize, lookout: &mut Lookout, is_timely: bool) -> Result<(), Breach> {
        let (known, now) = (&self.jobs[index], self.simulation.now());
        let filter = RunFilter {
            job: Some(known.name.clone()),
            ..RunFilter::default()
        };
        let read = (self.simulation.store())
            .read(|db| Ok::<_, Error>((db.job(&known.name)?, db.runs(&filter, usize::MAX)?)));
        let (stored, runs) = read.expect("the store works");
        let usual = stored.and_then(|it| it.state.usual_duration(&known.job));
        let unfinished = runs.iter().filter(|it| !it.state().is_finished()).count();
        let was_alone = lookout.alone.remove(&index);
        for run in runs {
            let before = lookout.seen.get(&(index, run.id.number));
            let detail = || format!("at {now}: {before:#?} became {run:#?}");
            let rule = known.job.deadline.as_ref().expect("a deadline");
            let at = rule.of(run.scheduled_at);
            let is_overdue = at <= now && !has_succeeded_by(&run, at);
            let was_missed = before.is_some_and(|it| it.missed_deadline);
            if is_owed(&run) {
                require(run.deadline_at == Some(at), "a deadline was wrong", detail)?;
                require(
                    run.missed_deadline || !(is_overdue || was_missed),
                    "a miss was not found",
                    detail,
                )?;
            }
            if run.missed_deadline && !was_missed {
                require(is_overdue && is_owed(&run), "a miss was made up", detail)?;
                let is_late = is_timely && before.is_some() && at < now;
                require(!is_late, "a miss was found late", detail)?;
            }

            let earlier = before.and_then(|it| it.at_risk.as_ref());
            let is_warned_now = run.at_risk.is_some() && earlier.is_none();
            require(
                earlier.is_none_or(|it| Some(it) == run.at_risk.as_ref()),
                "a warning came twice",
                detail,
            )?;
            require(
                !is_warned_now || (now < at && usual.is_some()),
                "a warning was made up",
                detail,
            )?;
            let is_alone = unfinished == 1 && !run.state().is_finished() && is_owed(&run);
            if let Some(usual) = usual.filter(|_| is_alone && lookout.has_true_clock && now < at) {
                let start = match run.progress {
                    Progress::Running => run.attempts.last().expect("an attempt").started_at,
                    Progress::Retrying { retry_at } => retry_at.max(now),
                    _ => now,
                };
                let (end, standing) = (later(start, usual), (run.id.number, run.progress, usual));
                require(
                    run.at_risk.is_some() || end <= at,
                    "a warning did not come",
                    detail,
                )?;
                require(!is_warned_now || end >= at, "a warning was made up", detail)?;
                let is_late = is_warned_now && is_timely && was_alone == Some(standing) && end > at;
                require(
                    !is_late || run.progress != Progress::Queued,
                    "a warning came late",
                    detail,
                )?;
                lookout.alone.insert(index, standing);
            }
            lookout.seen.insert((index, run.id.number), run);
        }
        Ok(())
    }

    /// Compares the alerts, with all that flood control holds back, with the records.
    fn count_alerts(&self, lookout: &Lookout) -> Result<(), Breach> {
        let (store, now) = (self.simulation.store(), self.simulation.now());
        let held = store.write(|db| db.release_alerts(later(now, Duration::from_hours(24)), 1000));
        let sent = store.read(|db| db.deliveries(None, None, usize::MAX));
        let mut alerts = held.expect("the store works");
        alerts.extend(
            sent.expect("the store works")
                .into_iter()
                .map(|it| it.alert),
        );
        let told = |kind| {
            alerts
                .iter()
                .filter(|it| it.kind == kind)
                .map(|it| it.count)
                .sum::<u64>()
        };

        let (mut least, mut perhaps) = (0, 0);
        for (&(index, _), run) in &lookout.seen {
            let job = &self.jobs[index].job;
            let last = (job.deadline.as_ref().expect("a deadline")).of(run.last_scheduled_at());
            match run.progress {
                Progress::Skipped(skip) if is_owed(run) && last <= now => least += skip.count,
                Progress::Skipped(skip) if is_owed(run) => perhaps += skip.count,
                _ if run.missed_deadline => least += 1,
                // These may have been overdue in a backlog, before the job was paused.
                Progress::Skipped(skip) if matches!(job.catch_up, CatchUp::All { .. }) => {
                    perhaps += skip.count;
                }
                _ => {}
            }
        }
        let misses = told(AlertKind::Deadline);
        require(
            (least..=least + perhaps).contains(&misses),
            "a miss was not told once",
            || format!("{misses} were told, of {least} and perhaps {perhaps} more"),
        )?;
        let warned = lookout
            .seen
            .values()
            .filter(|it| it.at_risk.is_some())
            .count() as u64;
        let warnings = told(AlertKind::DeadlineAtRisk);
        require(warnings == warned, "a warning was not told once", || {
            format!("{warnings} of {warned}")
        })
    }

    fn breach_of_deadlines(&mut self) -> Result<(), Breach> {
        (self.lookout.as_mut().and_then(|it| it.breach.take())).map_or(Ok(()), Err)
    }
}

/// Gives the numbers of records that missed their deadlines, and of those that were warned of.
fn live(seed: u64, sabotage: Sabotage) -> Result<(usize, usize), Breach> {
    // Shown only if the test fails.
    println!("seed {seed}");
    let mut random = Rng::with_seed(seed);
    let mut site = Installation::new(random.fork());
    let has_true_clock = !seed.is_multiple_of(3);
    for known in &mut site.jobs {
        known.job.deadline = deadline(pick(&mut random, &["2m", "6m", "25m", "07:30"]));
        // Alerts can be counted only against records that were all seen.
        if has_true_clock {
            known.job.keep.runs = 1000;
        }
    }
    site.load();
    site.lookout = Some(Lookout {
        has_true_clock,
        seen: BTreeMap::new(),
        alone: BTreeMap::new(),
        breach: None,
    });
    for done in 0..OPERATIONS {
        site.let_time_pass();
        site.check()?;
        site.operate();
        if done == OPERATIONS / 2 {
            sabotage(&mut site);
        }
        site.check()?;
        site.breach_of_deadlines()?;
    }
    site.come_to_rest()?;
    site.check_accounts()?;
    site.breach_of_deadlines()?;
    let lookout = site.lookout.take().expect("the lookout");
    if has_true_clock {
        site.count_alerts(&lookout)?;
    }
    let count = |has: fn(&&Run) -> bool| lookout.seen.values().filter(has).count();
    Ok((
        count(|it| it.missed_deadline),
        count(|it| it.at_risk.is_some()),
    ))
}

#[test]
fn each_miss_and_each_warning_comes_at_its_time_and_once() {
    let (mut missed, mut warned) = (0, 0);
    for seed in 0..histories() / 8 {
        let found = live(seed, |_| {}).unwrap_or_else(|breach| panic!("seed {seed}: {breach:?}"));
        (missed, warned) = (missed + found.0, warned + found.1);
    }
    assert!(
        missed > 50 && warned > 10,
        "{missed} misses and {warned} warnings"
    );
}

#[test]
fn the_checks_fail_when_a_deadline_is_dropped_or_its_alert_is_swallowed() {
    let sabotages: [(&str, Sabotage); 2] = [
        ("a miss was not found", |site| {
            let deadlines = Vec::from_iter(site.jobs.iter().map(|it| it.job.deadline.clone()));
            let lookout = site.lookout.take();
            site.jobs.iter_mut().for_each(|it| it.job.deadline = None);
            site.load();
            (site.jobs.iter_mut().zip(deadlines)).for_each(|(it, own)| it.job.deadline = own);
            site.load();
            site.lookout = lookout;
        }),
        ("a miss was not told once", |site| {
            for known in &site.jobs {
                let forgotten = site
                    .simulation
                    .store()
                    .write(|db| db.forget_troubles(&known.name));
                forgotten.expect("the store works");
            }
        }),
    ];
    for (promise, sabotage) in sabotages {
        let mut breaches = (0..50).filter_map(|seed| live(seed, sabotage).err());
        assert!(
            breaches.any(|breach| breach.promise == promise),
            "{promise}"
        );
    }
}
