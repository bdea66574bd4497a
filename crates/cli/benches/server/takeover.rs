//! How soon a killed server's attempt runs again, and how late other jobs start meanwhile.
//!
//! The commands write down the time themselves. The floor is the same cluster before the kill.
//! Each round has a cluster of its own, and the rounds run side by side.

use std::fs;
use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use tocsin_testing::Database;

use crate::server::{Server, folder};
use crate::table::Row;
use crate::turns::{Percentiles, Start};
use crate::{Result, lateness, scaled};

const LEASE: Duration = Duration::from_secs(15);
const ROUNDS: u32 = 5;
const CALM: Duration = Duration::from_secs(6);

const HELD: &str = "[jobs.held]\nschedule = 'every 1d'\nfirst_run = 'now'\non_lost = 'rerun'\n\
                    command = 'date +%s%N >> held; exec sleep 600'\n";

struct Samples {
    after_kill: SignedDuration,
    after_lease: SignedDuration,
    late_before: Vec<SignedDuration>,
    late_meanwhile: Vec<SignedDuration>,
}

pub(crate) fn run() -> Result<()> {
    for others in [0, scaled(20)] {
        let start = |round| Cluster::start(round, others);
        let mut clusters = (0..ROUNDS).map(start).collect::<Result<Vec<_>>>()?;
        let samples = std::thread::scope(|scope| {
            let rounds: Vec<_> = (clusters.iter_mut())
                .map(|cluster| scope.spawn(|| cluster.measure()))
                .collect();
            (rounds.into_iter())
                .map(|round| round.join().map_err(|_| "a round panicked")?)
                .collect::<Result<Vec<_>>>()
        })?;

        let after_kill = Percentiles::of(samples.iter().map(|it| it.after_kill));
        let after_lease = Percentiles::of(samples.iter().map(|it| it.after_lease));
        for (since, times) in [("the kill", after_kill), ("the lease's end", after_lease)] {
            let work = format!("Takeover beside {others} jobs, from {since}");
            Row::new(format!("{work}, median"), times.median, "ms").print();
            Row::new(format!("{work}, slowest"), times.p99, "ms").print();
        }
        if others > 0 {
            let before = Percentiles::of(samples.iter().flat_map(|it| it.late_before.clone()));
            let ours = Percentiles::of(samples.into_iter().flat_map(|it| it.late_meanwhile));
            let work = format!("{others} jobs during a takeover");
            lateness::print(&work, ours, "before the kill", before, None);
        }
    }
    Ok(())
}

/// Three servers, of which the victim runs the held job.
struct Cluster {
    victim: Option<Server>,
    survivors: [Server; 2],
    folder: TempDir,
    _database: Database,
    round: u32,
    others: usize,
    /// The other jobs are due at whole seconds from this.
    origin: Timestamp,
}

impl Cluster {
    fn start(round: u32, others: usize) -> Result<Self> {
        let (database, folder) = (Database::fresh(), folder()?);
        // Each cluster has its own part of the second.
        let part = Duration::from_secs(1) * round / ROUNDS;
        let origin = Timestamp::from_second(Timestamp::now().as_second() + 2)? + part;
        let tick = |n| {
            format!(
                "[jobs.tick-{n}]\nschedule = 'every 1s'\nstart = '{origin}'\noverlap = 'allow'\ncatch_up = 'all'\n\
                 command = 'echo $TOCSIN_SCHEDULED_AT $(date +%s%N) >> ticks'\n"
            )
        };
        let ticks: String = (0..others).map(tick).collect();
        fs::write(folder.path().join("jobs.toml"), ticks + HELD)?;
        let (url, lease) = (database.url(), format!("{}s", LEASE.as_secs()));
        let serve = |name| {
            Server::with(
                &folder,
                name,
                &["jobs.toml", "--db", &url, "--lease", &lease],
            )
        };
        let victim = Some(serve("victim")?);
        start_of_held(&folder, 0)?;
        Ok(Self {
            victim,
            survivors: [serve("b")?, serve("c")?],
            folder,
            _database: database,
            round,
            others,
            origin,
        })
    }

    fn measure(&mut self) -> Result<Samples> {
        let joined_at = Timestamp::now();
        // The kills fall at different points between two renewals.
        sleep(CALM + Duration::from_millis(1130) * self.round);
        self.victim = None;
        let killed_at = Timestamp::now();
        let nodes = self.survivors[0].items("/nodes")?;
        let node = nodes.iter().find(|node| node["name"] == "victim");
        let lease_end: Timestamp =
            serde_json::from_value(node.ok_or("no lease")?["lease_until"].clone())?;
        let again = start_of_held(&self.folder, 1)?;

        let second = |time| self.origin.duration_until(time).as_secs();
        let due = self.others * usize::try_from(second(again) - second(killed_at))?;
        let deadline = Timestamp::now() + LEASE * 4;
        let mut late_meanwhile = self.lateness(killed_at..again)?;
        while late_meanwhile.len() < due && Timestamp::now() < deadline {
            sleep(Duration::from_millis(200));
            late_meanwhile = self.lateness(killed_at..again)?;
        }
        if late_meanwhile.len() != due {
            return Err(format!("{} runs of {due} occurrences", late_meanwhile.len()).into());
        }
        Ok(Samples {
            after_kill: killed_at.duration_until(again),
            after_lease: lease_end.duration_until(again),
            late_before: self.lateness(joined_at..killed_at)?,
            late_meanwhile,
        })
    }

    /// Of the other jobs' runs so far that were due in `period`.
    fn lateness(&self, period: Range<Timestamp>) -> Result<Vec<SignedDuration>> {
        let mut samples = Vec::new();
        for line in lines(&self.folder, "ticks") {
            let (due, printed) = line.split_once(' ').ok_or("no time")?;
            let start = Start::new(due.parse()?, printed)?;
            if period.contains(&start.due) {
                samples.push(start.late);
            }
        }
        Ok(samples)
    }
}

/// The file is missing until a command has written to it.
fn lines(folder: &TempDir, name: &str) -> Vec<String> {
    let text = fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    text.lines().map(Into::into).collect()
}

fn start_of_held(folder: &TempDir, index: usize) -> Result<Timestamp> {
    let deadline = Timestamp::now() + LEASE * 4;
    while Timestamp::now() < deadline {
        if let Some(line) = lines(folder, "held").get(index) {
            return Ok(Timestamp::from_nanosecond(line.parse()?)?);
        }
        sleep(Duration::from_millis(50));
    }
    Err("the job did not start".into())
}
