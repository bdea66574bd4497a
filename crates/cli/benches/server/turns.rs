//! Contestants take turns at starting commands that print the time, so all meet the same machine.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::server::Server;
use crate::{Result, scaled};

pub(crate) const STAMP: [&str; 2] = ["date", "+%s%N"];

/// One command that ran.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    pub(crate) due: Timestamp,
    pub(crate) late: SignedDuration,
}

impl Start {
    pub(crate) fn new(due: Timestamp, printed: &str) -> Result<Self> {
        let late = due.duration_until(Timestamp::from_nanosecond(printed.trim().parse()?)?);
        Ok(Self { due, late })
    }
}

/// In milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Percentiles {
    pub(crate) median: f64,
    pub(crate) p99: f64,
}

impl Percentiles {
    pub(crate) fn of(samples: impl IntoIterator<Item = SignedDuration>) -> Self {
        let mut samples: Vec<_> = samples.into_iter().collect();
        samples.sort();
        let at = |percent: usize| samples[(samples.len() * percent).div_ceil(100) - 1];
        Self {
            median: at(50).as_millis_f64(),
            p99: at(99).as_millis_f64(),
        }
    }
}

/// How many commands are due together, how often, and how long each contestant has the machine.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    commands: usize,
    rounds: usize,
    turn_ms: i64,
}

// The turns are of odd lengths, so that they drift past whatever happens once a second.
impl Load {
    pub(crate) const ONE: Self = Self {
        commands: 1,
        rounds: 250,
        turn_ms: 53,
    };
    pub(crate) const CROWD: Self = Self {
        commands: 200,
        rounds: 5,
        turn_ms: 1013,
    };

    /// The turns of `N` contestants, whose jobs `enter` adds or replaces.
    pub(crate) fn turns<const N: usize>(
        self,
        mut enter: impl FnMut(&[Turns; N]) -> Result<()>,
    ) -> Result<[Turns; N]> {
        // A rehearsal, with turns that never come, shows how long entering takes.
        let began = Instant::now();
        enter(&self.turns_after(Duration::from_hours(24))?)?;
        let turns = self.turns_after(Duration::from_secs(2) + 3 * began.elapsed())?;
        enter(&turns)?;
        if Timestamp::now() >= turns[0].first {
            return Err("adding the jobs ran into the first turn; the machine is too busy".into());
        }
        Ok(turns)
    }

    fn turns_after<const N: usize>(self, delay: Duration) -> Result<[Turns; N]> {
        let turn = SignedDuration::from_millis(self.turn_ms);
        // An interval counts from its job's `start` only if that is yet to come.
        let first = Timestamp::now() + delay + turn * N as i32;
        let first = Timestamp::from_millisecond(first.as_millisecond())?;
        Ok(std::array::from_fn(|place| Turns {
            commands: self.commands,
            rounds: scaled(self.rounds),
            first: first + turn * place as i32,
            period: turn * N as i32,
            turn,
        }))
    }
}

/// When one contestant's commands are due.
pub(crate) struct Turns {
    pub(crate) commands: usize,
    pub(crate) rounds: usize,
    pub(crate) first: Timestamp,
    pub(crate) period: SignedDuration,
    turn: SignedDuration,
}

impl Turns {
    pub(crate) fn starts(&self) -> usize {
        self.commands * self.rounds
    }

    fn due(&self, round: usize) -> Timestamp {
        self.first + self.period * round as i32
    }

    /// Sleeps until the contestants that come after this one have had their last turn too.
    pub(crate) fn sit_out(&self) {
        sleep_until(self.due(self.rounds));
    }

    pub(crate) fn enter(&self, server: &Server) -> Result<()> {
        let job = json!({
            "schedule": format!("every {}ms", self.period.as_millis()),
            "start": self.first - self.period,
            // As late as can be, since a run that has not started by then is skipped.
            "until": self.due(self.rounds) - SignedDuration::from_millis(1),
            "command": STAMP,
            "overlap": "allow",
            "catch_up": "all",
        });
        (0..self.commands).try_for_each(|n| server.put(&format!("/jobs/job-{n}"), &job))
    }

    pub(crate) fn starts_of(&self, server: &mut Server) -> Result<Vec<Start>> {
        server.wait_until(Duration::from_millis(50), |server| {
            Ok(server.items("/runs?state=running&limit=1")?.is_empty())
        })?;
        let mut starts = Vec::new();
        for n in 0..self.commands {
            for run in server.items(&format!("/runs?job=job-{n}&limit={}", self.rounds))? {
                let id = run["id"].as_str().ok_or("no id")?;
                let due = serde_json::from_value(run["scheduled_at"].clone())?;
                let log = server.text(&format!("/api/v1/runs/{id}/log"))?;
                starts.push(Start::new(due, &log).map_err(|_| format!("no time from {run}"))?);
            }
        }
        Ok(starts)
    }

    /// Takes the turns with a bare timer and `posix_spawn`, which is what `Command` calls, on one
    /// thread for each core.
    pub(crate) fn take_bare(&self) -> Result<Vec<Start>> {
        let threads = std::thread::available_parallelism()?
            .get()
            .min(self.commands);
        let mut starts = Vec::new();
        for due in (0..self.rounds).map(|round| self.due(round)) {
            let taken = AtomicUsize::new(0);
            let spawn = || {
                let mut command = Command::new(STAMP[0]);
                command.arg(STAMP[1]).stdout(Stdio::piped());
                sleep_until(due);
                let is_left = || taken.fetch_add(1, Ordering::Relaxed) < self.commands;
                std::iter::from_fn(|| is_left().then(|| command.spawn())).collect::<Vec<_>>()
            };
            let spawned: Vec<_> = std::thread::scope(|scope| {
                let threads: Vec<_> = (0..threads).map(|_| scope.spawn(spawn)).collect();
                threads.into_iter().map(|thread| thread.join()).collect()
            });
            for children in spawned {
                for child in children.map_err(|_| "a thread of the floor has panicked")? {
                    let printed = child?.wait_with_output()?.stdout;
                    starts.push(Start::new(due, str::from_utf8(&printed)?)?);
                }
            }
        }
        Ok(starts)
    }

    /// The 99th percentile of each round, in milliseconds.
    pub(crate) fn p99_by_round(&self, starts: &[Start]) -> Vec<f64> {
        let p99 = |round| {
            let own = starts.iter().filter(|start| start.due == self.due(round));
            Percentiles::of(own.map(|start| start.late)).p99
        };
        (0..self.rounds).map(p99).collect()
    }

    /// Fails unless `name` ran every occurrence, once.
    pub(crate) fn judge(&self, name: &str, mut starts: Vec<Start>) -> Result<Percentiles> {
        starts.sort_by_key(|start| start.due);
        let expected = (0..self.starts()).map(|n| self.due(n / self.commands));
        if !starts.iter().map(|start| start.due).eq(expected) {
            let (ran, due) = (starts.len(), self.starts());
            return Err(format!("{name} did not run each of {due} occurrences: {ran} runs").into());
        }
        let overran = starts.iter().filter(|start| start.late > self.turn).count();
        if overran > 0 {
            eprintln!("warning: {name} started {overran} commands in another's turn");
        }
        Ok(Percentiles::of(starts.iter().map(|start| start.late)))
    }
}

fn sleep_until(time: Timestamp) {
    let left = Timestamp::now().duration_until(time);
    std::thread::sleep(left.try_into().unwrap_or_default());
}
