//! APScheduler, driven through `bench/python/peer.py`.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::process::{Process, tethered};
use crate::turns::{STAMP, Start, Turns};
use crate::{ROOT, Result};

pub(crate) struct Peer {
    pub(crate) process: Process,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Starts one that keeps its jobs in memory, or in the SQLite file `database`.
    pub(crate) fn start(database: Option<&std::path::Path>) -> Result<Self> {
        let mut child = tethered(&format!("{ROOT}/target/python/bin/python"))
            .arg(format!("{ROOT}/bench/python/peer.py"))
            .args(database)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or("no pipe")?);
        let mut peer = Self {
            process: Process(child),
            answers,
        };
        peer.answer()?;
        Ok(peer)
    }

    pub(crate) fn add_idle_jobs(&mut self, count: usize) -> Result<()> {
        let held = self.ask("add_idle_jobs", json!({ "count": count }))?;
        assert_eq!(held, count, "APScheduler holds every job");
        Ok(())
    }

    pub(crate) fn enter(&mut self, turns: &Turns) -> Result<()> {
        let arguments = json!({
            "count": turns.commands,
            "command": STAMP,
            "first_ms": turns.first.as_millisecond(),
            "period_ms": turns.period.as_millis(),
            "rounds": turns.rounds,
        });
        self.ask("add_commands", arguments).map(drop)
    }

    pub(crate) fn starts(&mut self, turns: &Turns) -> Result<Vec<Start>> {
        let answer = self.ask("outputs", json!({ "count": turns.starts() }))?;
        let outputs: Vec<(i64, String)> = serde_json::from_value(answer)?;
        let start =
            |(due, printed): (i64, String)| Start::new(Timestamp::from_millisecond(due)?, &printed);
        outputs.into_iter().map(start).collect()
    }

    fn ask(&mut self, method: &str, arguments: Value) -> Result<Value> {
        let requests = self.process.0.stdin.as_mut().ok_or("no pipe")?;
        writeln!(requests, "{}", json!([method, arguments]))?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Value> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err("APScheduler has ended, or is not installed; bench/run installs it".into());
        }
        Ok(serde_json::from_str(&line)?)
    }
}
