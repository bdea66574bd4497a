//! Histories in which one job waits for another, checked after every step against the records alone.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use tocsin_engine::{After, Awaited, Match, Run, RunState, Trigger};
use tocsin_schedule::{Occurrence, Schedule};
use tocsin_store::{RunFilter, StoredJob};

use super::checks::{Breach, require};
use super::installation::Installation;
use super::jobs::pick;
use super::{OPERATIONS, Sabotage, histories};
use crate::world::{describe, span};

const UPSTREAM: usize = 0;
const DEPENDENT: usize = 1;

/// What someone who only looks at the records knows of the two jobs.
#[derive(Default)]
pub(super) struct Pipeline {
    /// The upstream's records, which outlast pruning here.
    records: BTreeMap<i64, Run>,
    /// For each of the dependent's runs that has yet to be let through, the occurrence before its own.
    held: BTreeMap<i64, Timestamp>,
    last_number: i64,
    /// The upstream's schedule at the last look, and at the look before each of its records appeared.
    schedule: Option<Schedule>,
    made_under: BTreeMap<i64, Option<Schedule>>,
    rule: Match,
    /// How many runs were released after a wait.
    released: usize,
    breach: Option<Breach>,
}

impl Installation {
    fn all_runs(&self, index: usize) -> Vec<Run> {
        let filter = RunFilter {
            job: Some(self.jobs[index].name.clone()),
            ..RunFilter::default()
        };
        let runs = (self.simulation.store()).read(|db| db.runs(&filter, usize::MAX));
        runs.expect("the store works")
    }

    fn upstream(&self) -> StoredJob {
        let stored = (self.simulation.store()).read(|db| db.job(&self.jobs[UPSTREAM].name));
        stored.expect("the store works").expect("the job")
    }

    fn schedule(&self, index: usize) -> &Schedule {
        self.jobs[index].job.schedule.as_ref().expect("a schedule")
    }

    /// Follows a rename of the upstream, as whoever edits the file must.
    pub(super) fn name_upstreams(&mut self) {
        let name = self.jobs[UPSTREAM].name.clone();
        (self.jobs[DEPENDENT].job.after.iter_mut()).for_each(|it| it.job = name.clone());
    }

    /// The nominal times that keep the dependent's run at `at` from starting.
    fn unsatisfied(
        &self,
        pipeline: &Pipeline,
        previous: Timestamp,
        at: Timestamp,
    ) -> Vec<Timestamp> {
        let state = self.upstream().state;
        let (schedule, instant) = (self.schedule(UPSTREAM), span("1ns"));
        let mut earlier = schedule
            .before(at + instant)
            .expect("a calendar")
            .map(|it| it.start);
        let previous = match pipeline.rule {
            Match::Latest => earlier.next().expect("an occurrence") - instant,
            _ => previous,
        };
        let previous = previous.max(state.created_at());
        let records = || {
            pipeline
                .records
                .values()
                .filter(|it| it.trigger != Trigger::Manual)
        };
        let listed = schedule
            .after(previous)
            .map(|it| it.start)
            .take_while(|&it| it <= at);
        // One that an edit has put in the past has no record, and never will.
        let listed = listed.filter(|&it| {
            it > state.last_handled()
                || records().any(|run| (run.scheduled_at..=run.last_scheduled_at()).contains(&it))
        });
        let made = records()
            .filter(|it| it.state() != RunState::Skipped)
            .map(|it| it.scheduled_at);
        let mut all = Vec::from_iter(listed.chain(made.filter(|&it| previous < it && it <= at)));
        // After the clock is set back, the schedule has yet to run one whose skip it took back.
        let counts = |run: &Run| {
            let is_own = |it: &Run| {
                it.trigger == Trigger::Schedule
                    && (it.scheduled_at..=it.last_scheduled_at()).contains(&run.scheduled_at)
            };
            run.scheduled_at <= state.last_handled() || records().any(is_own)
        };
        let successes =
            || records().filter(|run| run.state() == RunState::Succeeded && counts(run));
        all.retain(|&it| !successes().any(|run| run.scheduled_at == it));
        all
    }

    /// Checks the runs that the last step has let through.
    pub(super) fn check_releases(&mut self) {
        let Some(mut pipeline) = self.pipeline.take() else {
            return;
        };
        let present = self.all_runs(UPSTREAM);
        let pruned_until = self.upstream().pruned_until;
        // A skip that has gone, and was not pruned, has been taken back with the clock.
        pipeline.records.retain(|_, run| {
            run.state() != RunState::Skipped || Some(run.last_scheduled_at()) <= pruned_until
        });
        pipeline
            .records
            .extend(present.into_iter().map(|it| (it.id.number, it)));

        for &number in pipeline.records.keys() {
            (pipeline.made_under.entry(number)).or_insert_with(|| pipeline.schedule.clone());
        }
        pipeline.schedule = Some(self.schedule(UPSTREAM).clone());

        let mut runs = self.all_runs(DEPENDENT);
        runs.sort_by_key(|it| it.id.number);
        for run in runs.iter().filter(|it| it.trigger == Trigger::Schedule) {
            let (number, at) = (run.id.number, run.scheduled_at);
            let is_new = number > pipeline.last_number;
            if is_new {
                let mut earlier = self.schedule(DEPENDENT).before(at).expect("a calendar");
                pipeline
                    .held
                    .insert(number, earlier.next().expect("an occurrence").start);
                pipeline.last_number = number;
            }
            if run.state() == RunState::Skipped {
                pipeline.held.remove(&number);
            } else if !run.is_blocked()
                && !run.awaits_check()
                && let Some(previous) = pipeline.held.remove(&number)
            {
                pipeline.released += usize::from(!is_new);
                let unsatisfied = self.unsatisfied(&pipeline, previous, at);
                let detail = || format!("{} {unsatisfied:?}: {}", run.id, pipeline.history());
                let checked = require(
                    unsatisfied.is_empty(),
                    "a run started before its upstream",
                    detail,
                );
                pipeline.breach = pipeline.breach.or(checked.err());
            } else if pipeline.held.contains_key(&number) {
                let checked = require(
                    run.attempts.is_empty(),
                    "a run started before its upstream",
                    || format!("{run:?}"),
                );
                pipeline.breach = pipeline.breach.or(checked.err());
            }
        }
        self.pipeline = Some(pipeline);
    }

    /// Lets the passes that are due be made, and checks that whatever is still blocked has a reason.
    fn check_waits(&mut self) -> Result<(), Breach> {
        self.pass(0);
        let pipeline = self.pipeline.as_mut().expect("a pipeline");
        pipeline.breach.take().map_or(Ok(()), Err)?;
        let pipeline = self.pipeline.as_ref().expect("a pipeline");
        for run in self.all_runs(DEPENDENT) {
            if let Some(&previous) = pipeline.held.get(&run.id.number) {
                // No edit satisfies what was skipped before it.
                let was_skipped = |it: &Awaited| {
                    pipeline.records.values().any(|skip| {
                        skip.state() == RunState::Skipped
                            && (skip.scheduled_at..=skip.last_scheduled_at())
                                .contains(&it.scheduled_at)
                            && pipeline.made_under[&skip.id.number] != pipeline.schedule
                    })
                };
                let has_reason = run.waiting_for.iter().any(was_skipped)
                    || !self
                        .unsatisfied(pipeline, previous, run.scheduled_at)
                        .is_empty();
                let detail = || {
                    format!(
                        "{} {:?}: {}",
                        describe(&run),
                        run.waiting_for,
                        pipeline.history()
                    )
                };
                require(has_reason, "a run stayed blocked", detail)?;
            }
        }
        Ok(())
    }

    /// Does what the oldest blocked run says would mend it.
    fn mend_upstream(&mut self) {
        let blocked = self.all_runs(DEPENDENT).into_iter().rfind(Run::is_blocked);
        let awaited = blocked.into_iter().flat_map(|run| run.waiting_for);
        for awaited in awaited.filter(|it| it.mend.is_some()) {
            let times = self
                .schedule(UPSTREAM)
                .after(awaited.scheduled_at - span("1ns"));
            let times = times
                .take_while(|it| it.start <= awaited.last_scheduled_at)
                .take(20);
            let times: Vec<Occurrence> = times.collect();
            self.act(|pass| match &awaited.mend {
                Some(tocsin_engine::Mend::Retry { run, .. }) => pass.retry(run),
                Some(tocsin_engine::Mend::Backfill { .. }) => (times.into_iter())
                    .try_for_each(|it| pass.job(&awaited.job).map(|job| _ = job.backfill(it))),
                _ => Ok(()),
            });
        }
    }
}

impl Pipeline {
    fn history(&self) -> String {
        let records = self
            .records
            .values()
            .map(|run| format!("{} {}\n", run.id, describe(run)));
        records.collect()
    }
}

/// Returns how many runs were released after a wait.
fn live(seed: u64, sabotage: Sabotage) -> Result<usize, Breach> {
    println!("seed {seed}");
    let (mut site, mut random) = (
        Installation::new(Rng::with_seed(seed)),
        Rng::with_seed(!seed),
    );
    let mut after = After::new(site.jobs[UPSTREAM].name.clone());
    after.rule = pick(&mut random, &[Match::SincePrevious, Match::Latest]);
    after.wait = pick(&mut random, &[None, Some(span("40m"))]);
    site.pipeline = Some(Pipeline {
        rule: after.rule,
        ..Pipeline::default()
    });
    site.jobs[DEPENDENT].job.after = vec![after];
    site.load();
    // The other promises know nothing of an operator who runs things again.
    let mends = random.bool();
    let check = |site: &mut Installation| {
        site.check_waits()
            .and(if mends { Ok(()) } else { site.check() })
    };
    for done in 0..OPERATIONS {
        site.let_time_pass();
        check(&mut site)?;
        if mends && !site.jobs[UPSTREAM].is_absent {
            site.mend_upstream();
        }
        site.operate();
        if done == OPERATIONS / 2 {
            sabotage(&mut site);
        }
        check(&mut site)?;
    }
    Ok(site.pipeline.map_or(0, |it| it.released))
}

#[test]
fn no_run_starts_before_its_upstream_and_none_stays_blocked() {
    let (mut released, mut breaches) = (0, Vec::new());
    for seed in 0..histories() / 2 {
        match live(seed, |_| {}) {
            Ok(count) => released += count,
            Err(breach) => breaches.push((seed, breach)),
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
    assert!(released > 100, "{released}");
}

#[test]
fn each_check_fails_when_its_promise_is_broken() {
    let sabotages: [(&str, Sabotage); 2] = [
        ("a run started before its upstream", |site| {
            site.jobs[DEPENDENT].job.after.clear();
            site.load();
        }),
        ("a run stayed blocked", |site| {
            site.jobs[DEPENDENT].job.after[0].rule = Match::SameDate;
            site.load();
        }),
    ];
    for (promise, sabotage) in sabotages {
        let mut breaches = (0..200).filter_map(|seed| live(seed, sabotage).err());
        assert!(
            breaches.any(|breach| breach.promise == promise),
            "{promise}"
        );
    }
}
