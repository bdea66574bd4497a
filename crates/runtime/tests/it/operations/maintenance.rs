//! The same histories, with maintenance that is started, ended, timed and recurring.

use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tocsin_config::JobsFile;
use tocsin_engine::{Covered, MaintenanceRule, Recurrence};
use tocsin_runtime::End;
use tocsin_store::Owner;

use super::checks::{Breach, require};
use super::installation::Installation;
use super::jobs::pick;
use super::{OPERATIONS, histories};
use crate::maintenance::terms;

const PROMISE: &str = "something started under maintenance";

/// A maintenance, as the one who started it knows it.
struct Started {
    id: String,
    /// The index of its only job.
    job: Option<usize>,
    /// The starts that were made between its start and its end.
    starts: std::ops::Range<usize>,
    until: Option<Timestamp>,
}

struct Operator {
    site: Installation,
    random: Rng,
    started: Vec<Started>,
    /// The index of the job that has a window from :20 to :30 of each hour of this morning.
    recurs_for: usize,
}

fn any_rule(random: &mut Rng) -> MaintenanceRule {
    pick(random, MaintenanceRule::ALL)
}

fn by_tag(index: usize) -> Covered {
    let (tags, jobs) = ([index.to_string()].into(), [].into());
    Covered::Some { tags, jobs }
}

impl Operator {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut site = Installation::new(random.fork());
        let recurs_for = random.usize(..site.jobs.len());
        let mut hourly = terms(by_tag(recurs_for), any_rule(&mut random));
        hourly.recurrence = Some(Recurrence {
            name: "hourly".into(),
            schedule: "20 6-8 2 3 *".parse().expect("a schedule"),
            duration: Duration::from_mins(10),
        });
        let file = JobsFile {
            maintenance: [("hourly".into(), hourly)].into(),
            ..JobsFile::default()
        };
        site.act(|pass| pass.load_file(&Owner::File("windows".into()), file));
        Self {
            site,
            random,
            started: Vec::new(),
            recurs_for,
        }
    }

    fn starts(&self) -> usize {
        self.site.outside.borrow().starts.len()
    }

    fn start(&mut self) {
        let index = self.random.usize(..self.site.jobs.len());
        let known = &self.site.jobs[index];
        let (job, covered) = match self.random.u8(..3) {
            0 => (None, Covered::All),
            1 if !known.is_absent => (Some(index), crate::maintenance::named(known.name.as_str())),
            _ => (Some(index), by_tag(index)),
        };
        let length = SignedDuration::from_secs(self.random.i64(1..2400));
        let until = self
            .random
            .bool()
            .then(|| self.site.simulation.now() + length);
        let (terms, first) = (terms(covered, any_rule(&mut self.random)), self.starts());
        let end = until.map_or(End::OnRequest, End::At);
        let (maintenance, is_new) = self
            .site
            .act(|pass| pass.start_maintenance(terms, end, "ops"));
        println!("maintenance: {maintenance:?}");
        self.started.extend(is_new.then(|| Started {
            id: maintenance.id(),
            job,
            starts: first..usize::MAX,
            until,
        }));
    }

    fn end(&mut self, index: usize) {
        let made = self.starts();
        let started = &mut self.started[index];
        started.starts.end = started.starts.end.min(made);
        println!(
            "{}: the end of maintenance {}",
            self.site.simulation.now(),
            started.id
        );
        self.site.act(|pass| pass.end_maintenance(&started.id));
    }

    fn operate(&mut self) {
        match self.random.u8(..4) {
            0 => self.start(),
            1 if !self.started.is_empty() => {
                let index = self.random.usize(..self.started.len());
                self.end(index);
            }
            2 => self.force(),
            _ => {}
        }
    }

    fn force(&mut self) {
        let known = &self.site.jobs[self.random.usize(..self.site.jobs.len())];
        if let Some(name) = (!known.is_absent).then(|| known.name.clone()) {
            self.site.act(|pass| {
                let job = pass.defined_job(&name)?;
                let id = job.trigger(None, Some("forced".into()));
                job.force(&id);
                Ok(())
            });
        }
    }

    fn check_starts(&self) -> Result<(), Breach> {
        let outside = self.site.outside.borrow();
        let starts = outside.starts.iter().enumerate();
        let mut unforced = starts.filter(|(_, start)| start.assignment.payload.is_none());
        unforced.try_for_each(|(index, start)| {
            let (id, at) = (&start.assignment.id, start.clock);
            let holds = |it: &Started| {
                it.starts.contains(&index)
                    && it.job.is_none_or(|job| job == start.job)
                    && it.until.is_none_or(|until| at < until)
            };
            let minute = at.strftime("%m-%d %H:%M").to_string();
            let is_open = |hour| minute.starts_with(&format!("03-02 0{hour}:2"));
            let recurs = start.job == self.recurs_for && (6..=8).any(is_open);
            let is_held = recurs || self.started.iter().any(holds);
            require(!is_held, PROMISE, || format!("{id:?} at {at}"))
        })
    }
}

fn live(seed: u64, sabotage: fn(&mut Operator)) -> Result<(), Breach> {
    println!("seed {seed}");
    let mut operator = Operator::new(seed);
    for done in 0..OPERATIONS {
        operator.site.let_time_pass();
        operator.site.check()?;
        operator.operate();
        // An attempt that takes no time reports before the server can be killed.
        operator.site.pass(0);
        operator.site.check()?;
        operator.site.operate();
        if done == OPERATIONS / 2 {
            sabotage(&mut operator);
        }
        operator.site.check()?;
    }
    (0..operator.started.len()).for_each(|index| operator.end(index));
    operator.site.check()?;
    operator.site.come_to_rest()?;
    operator.check_starts()?;
    operator.site.check_accounts()
}

#[test]
fn nothing_starts_under_maintenance_and_nothing_is_lost_or_repeated() {
    for seed in 0..histories() / 2 {
        live(seed, |_| {}).unwrap_or_else(|breach| panic!("seed {seed}: {breach:?}"));
    }
}

#[test]
fn the_check_fails_when_a_maintenance_ends_unnoticed() {
    let sabotage = |it: &mut Operator| {
        for started in &it.started {
            it.site.act(|pass| pass.end_maintenance(&started.id));
        }
    };
    let mut breaches = (0..200).filter_map(|seed| live(seed, sabotage).err());
    assert!(breaches.any(|breach| breach.promise == PROMISE));
}
