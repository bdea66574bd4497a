//! A simulated installation, and the things that happen to it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::rc::Rc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tocsin_config::JobsFile;
use tocsin_engine::{
    Arrival, Assignment, Content, FileStamp, FileVersion, FolderId, Machine, Overlap, Run, RunState,
};
use tocsin_runtime::{Behaviour, Error, Pass, Settings, Simulation};
use tocsin_worker::watch::Departure;

use super::checks::Breach;
use super::jobs::{FOLDER, Kind, Known, POOL, daily, frequent, pick};
use super::verdict::Judge;
use crate::alerts::notifier;
use crate::world::{at, name, span};

/// Longer than anything waits for, once nothing more goes wrong.
const REST: i64 = 45 * 60;

/// One attempt, as whatever carried it out saw it. Its times are true ones.
pub(super) struct Start {
    /// The index of its job.
    pub(super) job: usize,
    pub(super) assignment: Assignment,
    pub(super) began: Timestamp,
    /// What the clock showed then.
    pub(super) clock: Timestamp,
    pub(super) ends: Timestamp,
    pub(super) succeeds: bool,
    /// Whether the clock had jumped ahead.
    pub(super) is_ahead: bool,
}

/// What the attempts share with the installation.
pub(super) struct Outside {
    pub(super) starts: Vec<Start>,
    /// How far the clock is ahead of the true time.
    error: SignedDuration,
    is_resting: bool,
}

type Behave = Box<dyn FnMut(&Assignment, Timestamp) -> Behaviour>;

pub(super) struct Installation {
    pub(super) simulation: Simulation<Behave>,
    pub(super) outside: Rc<RefCell<Outside>>,
    pub(super) jobs: Vec<Known>,
    /// The files in the watched folder, by name.
    pub(super) folder: BTreeMap<&'static str, Arrival>,
    /// Every record that has been seen, by its job's index and its number, so that pruning hides none.
    pub(super) records: BTreeMap<(usize, i64), Run>,
    /// The starts before this index have been checked.
    pub(super) checked: usize,
    /// Set if the verdict is checked after every step.
    pub(super) judge: Option<Judge>,
    /// Set if deadlines are.
    pub(super) lookout: Option<super::deadlines::Lookout>,
    /// Set if one job waits for another.
    pub(super) pipeline: Option<super::after::Pipeline>,

    random: Rng,
    pool_size: NonZeroU32,
    /// The furthest that the clock has been, other than in a jump.
    latest: Timestamp,
    /// Set while the clock is ahead: what it showed before the jump, and by how much it jumped.
    jump: Option<(Timestamp, i64)>,
    counter: u64,
}

impl Installation {
    pub(super) fn new(mut random: Rng) -> Self {
        let now = at("06:00");
        let outside = Rc::new(RefCell::new(Outside {
            starts: Vec::new(),
            error: SignedDuration::ZERO,
            is_resting: false,
        }));
        let (shared, mut luck) = (outside.clone(), random.fork());
        let behave: Behave = Box::new(move |assignment, now| {
            let mut outside = shared.borrow_mut();
            let mut behaviour = Behaviour::default();
            if !outside.is_resting {
                behaviour.takes = span(pick(&mut luck, &["0s", "1m", "3m", "7m"]));
                behaviour.fails = luck.u8(..4) == 0;
            }
            let began = now - outside.error;
            let is_ahead = outside.error > SignedDuration::from_hours(1);
            outside.starts.push(Start {
                is_ahead,
                job: assignment.job().expect("its job").tags[0]
                    .parse()
                    .expect("an index"),
                assignment: assignment.clone(),
                began,
                clock: now,
                ends: began + behaviour.takes,
                succeeds: !behaviour.fails,
            });
            behaviour
        });
        let kinds = [Kind::Frequent, Kind::Frequent, Kind::Daily, Kind::Files]
            .into_iter()
            .enumerate();
        let mut site = Self {
            simulation: Simulation::new(now, Settings::new("here", random.u64(..)), behave)
                .expect("a store"),
            outside,
            jobs: kinds
                .map(|(index, kind)| Known::new(index, kind, now, &mut random))
                .collect(),
            folder: BTreeMap::new(),
            records: BTreeMap::new(),
            checked: 0,
            judge: None,
            lookout: None,
            pipeline: None,

            random,
            pool_size: NonZeroU32::new(2).expect("not zero"),
            latest: now,
            jump: None,
            counter: 0,
        };
        site.load();
        site
    }

    pub(super) fn act<T>(&mut self, work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error>) -> T {
        let value = self
            .simulation
            .act(work)
            .expect("the request is carried out");
        self.judge_step();
        self.watch_deadlines(false);
        value
    }

    pub(super) fn pass(&mut self, seconds: i64) {
        let end = self.simulation.now() + SignedDuration::from_secs(seconds);
        while self.simulation.step_until(end).expect("the store works") {
            self.judge_step();
            self.watch_deadlines(true);
        }
        if self.jump.is_none() {
            self.latest = self.latest.max(end);
        }
    }

    pub(super) fn let_time_pass(&mut self) {
        let seconds = self.random.i64(0..900);
        self.pass(seconds);
    }

    pub(super) fn operate(&mut self) {
        let index = self.random.usize(..self.jobs.len());
        let is_absent = self.jobs[index].is_absent;
        let operation = self.random.u8(..16);
        println!(
            "{}: operation {operation} on job {index}",
            self.simulation.now()
        );
        match operation {
            _ if is_absent && self.random.bool() => self.set_absent(index, false),
            _ if self.jump.is_some() && self.random.bool() => self.end_jump(),
            10 | 12 if self.lookout.as_ref().is_some_and(|it| it.has_true_clock) => self.upload(),
            0 => self.set_absent(index, true),
            1 => self.empty_the_file_for_a_moment(),
            2 | 3 if !is_absent => self.edit(index),
            4 if !is_absent => self.rename(index),
            5 | 6 if !is_absent => self.toggle_pause(index),
            7 if !is_absent => self.trigger(index),
            8 => self.kill_and_restart(),
            9 => self.outage(),
            10 if self.jump.is_none() => {
                let by = pick(&mut self.random, &[3, 50, 365 * 24]) * 3600;
                self.jump = Some((self.simulation.now(), by));
                self.set_clock_by(by);
            }
            11 => self.change_zone_rules(),
            12 if self.jump.is_none() => {
                let by = self.random.i64(-900..0);
                self.set_clock_by(by);
            }
            13 => self.simulation.prune().expect("the store works"),
            _ => self.upload(),
        }
        if self.judge.is_some() && self.random.u8(..6) == 0 {
            self.acknowledge(index);
        }
        self.scan();
    }

    /// Ends every trouble, and lets all that waits be done.
    pub(super) fn come_to_rest(&mut self) -> Result<(), Breach> {
        self.outside.borrow_mut().is_resting = true;
        self.end_jump();
        self.check()?;
        for index in 0..self.jobs.len() {
            self.set_absent(index, false);
            self.check()?;
            if self.jobs[index].is_paused {
                self.toggle_pause(index);
            }
        }
        self.scan();
        let end = self.latest.max(at("09:30")) + SignedDuration::from_secs(REST);
        while self.simulation.now() < end {
            self.pass(REST);
            self.check()?;
        }
        Ok(())
    }

    fn load_jobs(&mut self, has: impl Fn(&Known) -> bool) {
        self.name_upstreams();
        let jobs = self.jobs.iter().filter(|known| has(known));
        let file = JobsFile {
            jobs: jobs
                .map(|known| (known.name.clone(), known.definition()))
                .collect(),
            pools: [(POOL.into(), self.pool_size)].into(),
            notifiers: [("ops".into(), notifier())].into(),
            notify: ["ops".into()].into(),
            ..JobsFile::default()
        };
        self.act(|pass| pass.load_file(&Default::default(), file));
    }

    pub(super) fn load(&mut self) {
        self.load_jobs(|known| !known.is_absent);
    }

    fn set_absent(&mut self, index: usize, is_absent: bool) {
        self.jobs[index].is_absent = is_absent;
        self.load();
    }

    fn empty_the_file_for_a_moment(&mut self) {
        self.load_jobs(|_| false);
        self.pass(3);
        self.load();
    }

    fn edit(&mut self, index: usize) {
        let (now, known) = (self.simulation.now(), &mut self.jobs[index]);
        known.job.priority += 1;
        if known.kind == Kind::Frequent {
            known.job.schedule = frequent(&mut self.random);
            // Under a clock that is ahead, an edit has no place in the true time until that returns.
            let (end, start) = self
                .jump
                .map_or((now, self.latest), |(before, _)| (before, Timestamp::MAX));
            if let Some((_, _, until)) = known.schedules.last_mut() {
                *until = end;
            }
            known.schedules.push((
                known.job.schedule.clone().expect("a schedule"),
                start,
                Timestamp::MAX,
            ));
        }
        self.load();
    }

    fn rename(&mut self, index: usize) {
        self.counter += 1;
        let known = &mut self.jobs[index];
        let old = std::mem::replace(&mut known.name, name(&format!("name{}", self.counter)));
        if self.random.bool() {
            known.job.renamed_from = Some(old);
            return self.edit(index);
        }
        self.load();
    }

    fn toggle_pause(&mut self, index: usize) {
        let known = &mut self.jobs[index];
        known.is_paused = !known.is_paused;
        let (name, act) = (
            known.name.clone(),
            if known.is_paused {
                Machine::pause
            } else {
                Machine::resume
            },
        );
        self.act(|pass| pass.defined_job(&name).map(act));
    }

    fn trigger(&mut self, index: usize) {
        // A time that someone names is kept, even by a clock that is wrong.
        let delay = self
            .jump
            .is_none()
            .then(|| SignedDuration::from_mins(self.random.i64(0..40)));
        let (name, at) = (
            self.jobs[index].name.clone(),
            delay.map(|it| self.simulation.now() + it),
        );
        let priority = [0, 1, -1][self.jobs[index].triggered.len() % 3];
        let id = self.act(|pass| {
            let job = pass.defined_job(&name)?;
            let id = job.trigger(at, None);
            job.give_priority(&id, priority);
            Ok(id)
        });
        self.jobs[index].triggered.push(id.number);
    }

    fn kill(&mut self) {
        self.simulation.crash();
        let mut outside = self.outside.borrow_mut();
        let now = self.simulation.now() - outside.error;
        for start in outside.starts.iter_mut().filter(|start| start.ends > now) {
            (start.ends, start.succeeds) = (now, false);
        }
    }

    fn kill_and_restart(&mut self) {
        self.kill();
        let seconds = self.random.i64(0..1500);
        self.pass(seconds);
        let index = self.random.usize(..self.jobs.len());
        match self.random.u8(..3) {
            0 => self.empty_the_file_for_a_moment(),
            1 if !self.jobs[index].is_absent => self.edit(index),
            _ => self.load(),
        }
    }

    fn outage(&mut self) {
        self.simulation.begin_outage();
        self.let_time_pass();
        let is_killed = self.random.bool();
        if is_killed {
            self.kill();
        }
        self.simulation.end_outage().expect("the store works");
        if !is_killed {
            self.judge_step();
            self.watch_deadlines(false);
        }
        self.load();
    }

    pub(super) fn set_clock_by(&mut self, seconds: i64) {
        let step = SignedDuration::from_secs(seconds);
        self.outside.borrow_mut().error += step;
        self.simulation.set_clock(self.simulation.now() + step);
        self.load();
    }

    fn end_jump(&mut self) {
        let Some((_, by)) = self.jump.take() else {
            return;
        };
        self.set_clock_by(-by);
        self.latest = self.latest.max(self.simulation.now());
        for known in &mut self.jobs {
            if let Some((_, from, _)) = known.schedules.last_mut()
                && *from == Timestamp::MAX
            {
                *from = self.latest;
                known.was_edited_ahead = true;
            }
        }
    }

    /// The server restarts, and finds the same definition to mean other instants.
    fn change_zone_rules(&mut self) {
        let is_daily = |known: &Known| known.kind == Kind::Daily && !known.is_absent;
        let Some(index) = self.jobs.iter().position(is_daily) else {
            return;
        };
        self.kill();
        let known = &mut self.jobs[index];
        known.job.schedule = daily(self.random.u8(1..=2));
        let (name, definition) = (known.name.clone(), known.definition());
        self.simulation
            .store()
            .write(|db| db.define(&name, &definition))
            .expect("the store works");
        self.act(|pass| pass.job(&name).map(drop));
    }

    /// Every upload has the same size and time, so that only its content tells it from the last.
    fn upload(&mut self) {
        self.counter += 1;
        let (file, now) = (
            pick(&mut self.random, &["a", "b", "c"]),
            self.simulation.now(),
        );
        let arrival = Arrival {
            path: format!("{FOLDER}/{file}").into(),
            version: FileVersion {
                stamp: FileStamp {
                    size: 1,
                    modified: 1,
                    changed: Some(0),
                },
                content: Content::Digest(self.counter.to_string()),
            },
            folder: Some(FolderId {
                device: 1,
                inode: 1,
                born: None,
            }),
            changed: now..=now,
            written: now,
        };
        self.folder.insert(file, arrival);
    }

    pub(super) fn watcher(&self) -> &Known {
        self.jobs
            .iter()
            .find(|known| known.kind == Kind::Files)
            .expect("a job that watches")
    }

    /// Hands over every file, as a watcher that has just started would after a `chmod`.
    fn scan(&mut self) {
        self.counter += 1;
        for file in self.folder.values_mut() {
            file.version.stamp.changed = Some(self.counter.cast_signed());
        }
        let (name, files) = (
            self.watcher().name.clone(),
            Vec::from_iter(self.folder.values().cloned()),
        );
        if !self.watcher().is_absent && !files.is_empty() {
            self.act(|pass| pass.files_arrived(&name, &files));
        }
    }
}

/// The ways to break a promise, which show that the checks can fail.
impl Installation {
    pub(super) fn ask_all(&mut self, request: fn(&mut Machine)) {
        let names: Vec<_> = self.jobs.iter().map(|known| known.name.clone()).collect();
        self.act(|pass| {
            names
                .iter()
                .try_for_each(|name| pass.job(name).map(request))
        });
    }

    pub(super) fn drop_schedules_unnoticed(&mut self) {
        self.jobs[0].job.schedule = None;
        self.load();
    }

    pub(super) fn forget_files_unnoticed(&mut self) {
        let left = self
            .folder
            .values()
            .map(|file| (file.path.as_path().to_owned(), Departure::Gone));
        let (name, left) = (self.watcher().name.clone(), Vec::from_iter(left));
        self.act(|pass| pass.files_left(&name, &left));
    }

    pub(super) fn upload_unnoticed(&mut self) {
        // The job ignores a file that is said to be the one that it has had.
        if let Some(file) = self.folder.values().next().cloned() {
            self.folder.insert(
                "z",
                Arrival {
                    version: FileVersion {
                        content: Content::Unknown,
                        ..file.version
                    },
                    ..file
                },
            );
        }
    }

    pub(super) fn cancel_queued_unnoticed(&mut self) {
        let queued = self
            .simulation
            .store()
            .read(|db| db.oldest_runs(RunState::Queued, 9));
        for run in queued.expect("the store works") {
            self.act(|pass| pass.cancel(&run.id));
        }
    }

    pub(super) fn pause_in_the_accounts_alone(&mut self) {
        self.jobs[0].is_absent = true;
    }

    pub(super) fn kill_unnoticed(&mut self) {
        self.simulation.crash();
        self.load();
    }

    pub(super) fn lift_limits_unnoticed(&mut self) {
        self.pool_size = NonZeroU32::MAX;
        for known in &mut self.jobs {
            (known.job.overlap, known.job.pool) = (Overlap::Allow, Some(POOL.into()));
            known.job.max_running = None;
        }
        self.load();
    }
}
