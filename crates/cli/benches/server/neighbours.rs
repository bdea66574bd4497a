//! The worst lateness of a command that is due every second, beside a job, a load or a client that is in trouble.

mod cases;

use std::fs;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::Result;
use crate::server::Server;
use crate::site::{Backend, Site};
use crate::table::{Row, Target};

const TICK: &str = "[jobs.tick]\nschedule = '* * * * * *'\n\
    command = 'echo \"$TOCSIN_SCHEDULED_AT $(date +%s%N)\" >> ticks'\n";

const PAUSE: Duration = Duration::from_millis(200);

pub(crate) fn run() -> Result<()> {
    for (name, case) in cases::ALL {
        for backend in [Backend::Sqlite, Backend::Postgres] {
            let mut trial = Trial {
                site: Site::new(backend)?,
                servers: Vec::new(),
                backend,
                since: Timestamp::now(),
            };
            case(&mut trial).map_err(|error| format!("{name}, on {backend}: {error}"))?;
            let work = format!("Worst lateness beside {name}, on {backend}");
            Row::new(work, trial.worst_lateness()?.as_millis_f64(), "ms")
                .target(Target::AtMost(1000.0))
                .print();
        }
    }
    Ok(())
}

/// One case on one database.
struct Trial {
    /// First, so that they end before their database.
    servers: Vec<Server>,
    site: Site,
    backend: Backend,
    /// The seconds from here on count.
    since: Timestamp,
}

impl Trial {
    fn deploy(&self, jobs: &str) -> Result<()> {
        self.site.deploy(&format!("{TICK}{jobs}"))
    }

    /// Starts the servers on `jobs`. The seconds count once they have settled.
    fn serve(&mut self, jobs: &str) -> Result<()> {
        self.serve_with(jobs, Site::serve)
    }

    fn serve_with(
        &mut self,
        jobs: &str,
        start: impl Fn(&Site, &str) -> Result<Server>,
    ) -> Result<()> {
        self.deploy(jobs)?;
        self.start(start)?;
        self.since = Timestamp::now();
        self.await_ticks(2)?;
        self.since = Timestamp::now();
        Ok(())
    }

    /// Starts the servers on `jobs`, which were last served at `then`. The start itself counts.
    fn serve_after_outage(&mut self, jobs: &str, then: Timestamp) -> Result<()> {
        // Its own late run, made up for at the start, must not be in the way of the next.
        (self.site).deploy_in_the_past(&format!("{TICK}overlap = 'allow'\n{jobs}"), then)?;
        self.since = Timestamp::now();
        self.start(Site::serve)
    }

    fn start(&mut self, start: impl Fn(&Site, &str) -> Result<Server>) -> Result<()> {
        let nodes: &[_] = match self.backend {
            Backend::Sqlite => &["only"],
            Backend::Postgres => &["first", "second"],
        };
        for node in nodes {
            self.servers.push(start(&self.site, node)?);
        }
        Ok(())
    }

    fn server(&self) -> &Server {
        &self.servers[0]
    }

    /// Waits until the number that `sql` gives is at least `count`.
    fn await_count(&mut self, sql: &str, count: usize) -> Result<()> {
        let (database, count) = (self.site.database()?, i64::try_from(count)?);
        self.servers[0].wait_until(PAUSE, |_| Ok(database.value::<i64>(sql)? >= count))
    }

    /// Waits for the start that is due this many seconds from now, or for a later one.
    fn await_ticks(&mut self, seconds: i64) -> Result<()> {
        let (site, second) = (&self.site, Timestamp::now().as_second() + seconds);
        let is_late_enough = |tick: &Tick| tick.due.as_second() >= second;
        self.servers[0].wait_until(PAUSE, |_| Ok(ticks(site)?.iter().any(is_late_enough)))
    }

    /// A second that got no run counts as late until the next start.
    fn worst_lateness(mut self) -> Result<SignedDuration> {
        let last = Timestamp::now().as_second() + 2;
        self.await_ticks(2)?;
        let ticks = ticks(&self.site)?;
        let mut worst = SignedDuration::ZERO;
        for second in self.since.as_second() + 1..=last {
            let due = Timestamp::from_second(second)?;
            let starts = ticks.iter().filter(|it| it.due >= due).map(|it| it.started);
            worst = worst.max(due.duration_until(starts.min().ok_or("no start")?));
        }
        Ok(worst)
    }
}

struct Tick {
    due: Timestamp,
    started: Timestamp,
}

fn ticks(site: &Site) -> Result<Vec<Tick>> {
    let path = site.folder.path().join("ticks");
    if !path.exists() {
        return Ok(Vec::new());
    }
    let tick = |line: &str| {
        let (due, started) = line.split_once(' ').ok_or("a line has no times")?;
        Ok(Tick {
            due: due.parse()?,
            started: Timestamp::from_nanosecond(started.parse()?)?,
        })
    };
    fs::read_to_string(path)?.lines().map(tick).collect()
}
