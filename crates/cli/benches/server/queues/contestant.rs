//! Timing one queue, and checking that it ran each task once.
//!
//! A program gets an address, its settings, and the numbers of tasks and of samples. It then:
//!
//! 1. queues the tasks, numbered from 0 and a thousand at a time;
//! 2. prints `working` and starts a worker, prints `handled` once all have started, and reads a line;
//! 3. for each sample, idles for 20 ms and queues one more task;
//! 4. prints `[numbers, waits]`: the tasks that started, and each sample's milliseconds until its start;
//! 5. ends when its input does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Result;
use crate::floor::Database;
use crate::process::Process;

const PAUSE: Duration = Duration::from_millis(2);

pub(super) struct Contest {
    pub(super) url: String,
    pub(super) tasks: usize,
    pub(super) samples: usize,
    /// Counts the tasks that are not stored as done.
    pub(super) unfinished: &'static str,
    /// Counts those that are, if the queue remembers them.
    pub(super) succeeded: Option<&'static str>,
}

pub(super) struct Figures {
    /// Tasks a second.
    pub(super) rate: f64,
    /// In milliseconds, the shortest first.
    waits: Vec<f64>,
}

impl Figures {
    /// The wait that this `share` of the samples did not exceed.
    pub(super) fn wait(&self, share: f64) -> Option<f64> {
        let rank = (self.waits.len() as f64 * share).ceil() as usize;
        self.waits.get(rank.checked_sub(1)?).copied()
    }
}

impl Contest {
    /// Runs a program that has its address and its settings.
    pub(super) fn of_program(&self, mut command: Command) -> Result<Figures> {
        let database = Database::postgres(&self.url)?;
        command.args([self.tasks, self.samples].map(|count| count.to_string()));
        let mut program = Process(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?,
        );
        let mut lines = BufReader::new(program.0.stdout.take().ok_or("no pipe")?).lines();
        let mut line = || -> Result<String> {
            let ended =
                || format!("{command:?} has ended, or is not installed; bench/run installs it");
            Ok(lines.next().ok_or_else(ended)??)
        };
        assert_eq!(line()?, "working");
        let began = Instant::now();
        assert_eq!(line()?, "handled");
        let took = self.stored(&database)? - began;
        writeln!(program.0.stdin.as_mut().ok_or("no pipe")?)?;
        let (started, waits) = serde_json::from_str(&line()?)?;
        self.figures(&database, took, started, waits)
    }

    /// Waits until every task is stored as done, and gives that time.
    pub(super) fn stored(&self, database: &Database) -> Result<Instant> {
        while database.value::<i64>(self.unfinished)? > 0 {
            std::thread::sleep(PAUSE);
        }
        Ok(Instant::now())
    }

    pub(super) fn figures(
        &self,
        database: &Database,
        took: Duration,
        mut started: Vec<usize>,
        mut waits: Vec<f64>,
    ) -> Result<Figures> {
        let all = self.tasks + self.samples;
        started.sort_unstable();
        if !started.into_iter().eq(0..all) {
            return Err(format!("{}: some task did not run exactly once", self.url).into());
        }
        self.stored(database)?;
        if let Some(sql) = self.succeeded {
            assert_eq!(database.value::<i64>(sql)?, i64::try_from(all)?, "{sql}");
        }
        waits.sort_by(f64::total_cmp);
        let rate = self.tasks as f64 / took.as_secs_f64();
        Ok(Figures { rate, waits })
    }
}
