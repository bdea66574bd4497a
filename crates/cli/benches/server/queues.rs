//! Tasks that do nothing, on one PostgreSQL: the Node client beside graphile-worker, and embedded
//! handlers beside apalis.

mod contestant;
mod embedded;

use tocsin_testing::Postgres;

use self::contestant::{Contest, Figures};
use crate::process::tethered;
use crate::server::{Server, TOKEN, folder};
use crate::table::{Row, Target};
use crate::{ROOT, Result, scaled};

const OURS_KEEPS: &str = "keeping the last 1,000 runs and their attempts";
const OURS_UNFINISHED: &str = "SELECT count(*) FROM runs WHERE lane IS NOT NULL";
/// A job counts its failures only since its last success, but each stays open.
const OURS_SUCCEEDED: &str =
    "SELECT finished - opened_failures FROM job_states WHERE name = 'task'";

pub(crate) fn run() -> Result<()> {
    let arena = Arena(Postgres::durable());
    let (few, many) = (scaled(2000), scaled(20_000));

    let peer = "graphile-worker, deleting each finished job";
    let (ours, theirs) = (
        arena.node("default", many / 2)?,
        arena.graphile("default", few * 2)?,
    );
    let by_default = format!("{peer}, by default 1 at once");
    compare(
        "Node client, by default 10 at once",
        &ours,
        &by_default,
        &theirs,
        true,
    );
    compare(
        "Node client, 1 at once",
        &arena.node("1", few)?,
        &by_default,
        &theirs,
        false,
    );
    let (ours, theirs) = (arena.node("24", many)?, arena.graphile("fast", many)?);
    let fast = format!("{peer}, 24 at once with its batching");
    compare("Node client, 24 at once", &ours, &fast, &theirs, false);

    let peer = "apalis, keeping a row for each task";
    let (ours, theirs) = (
        arena.embedded(1000, many)?,
        arena.apalis("default", many / 2)?,
    );
    let by_default = format!("{peer}, by default 10 a fetch");
    compare(
        "Embedded, by default 900 at once",
        &ours,
        &by_default,
        &theirs,
        true,
    );
    let (ours, theirs) = (arena.embedded(100, many)?, arena.apalis("fast", many)?);
    let fast = format!("{peer}, 100 a fetch with `NOTIFY`");
    compare("Embedded, 100 at once", &ours, &fast, &theirs, false);
    Ok(())
}

fn compare(name: &str, ours: &Figures, peer: &str, theirs: &Figures, has_targets: bool) {
    Row::new(
        format!("{name}, {OURS_KEEPS}: tasks"),
        ours.rate,
        "a second",
    )
    .beside(peer, theirs.rate)
    .target(has_targets.then_some(Target::RatioAtLeast(1.0)))
    .print();
    let median = has_targets.then_some(Target::AtMost(10.0));
    for (what, share, target) in [("median", 0.5, median), ("p99", 0.99, None)] {
        let work = format!("The same, from trigger to start, {what}");
        let row = Row::new(work, ours.wait(share).unwrap_or(f64::NAN), "ms").target(target);
        match theirs.wait(share) {
            Some(wait) => row.beside("the same peer", wait).print(),
            None => row.print(),
        }
    }
}

/// The one PostgreSQL, in which each contestant gets a new database.
struct Arena(Postgres);

impl Arena {
    fn contest(&self, name: &str, tasks: usize) -> Contest {
        self.0.sql(&format!("CREATE DATABASE {name}"));
        // So that nobody pays for what the last one wrote.
        self.0.sql("CHECKPOINT");
        Contest {
            url: format!("postgres://tocsin@127.0.0.1:{}/{name}", self.0.port()),
            tasks,
            samples: scaled(200),
            unfinished: OURS_UNFINISHED,
            succeeded: Some(OURS_SUCCEEDED),
        }
    }

    fn node(&self, settings: &str, tasks: usize) -> Result<Figures> {
        let (contest, folder) = (self.contest(&format!("node_{settings}"), tasks), folder()?);
        let jobs = "[jobs.task]\nhandler = 'task'\nmax_running = 1000\n";
        std::fs::write(folder.path().join("jobs.toml"), jobs)?;
        let server = Server::with(&folder, "only", &["jobs.toml", "--db", &contest.url])?;
        let mut command = tethered("node");
        command
            .args([
                &format!("{ROOT}/bench/node/tocsin.js"),
                &server.url,
                settings,
            ])
            .env("TOCSIN_TOKEN", TOKEN)
            .env("WORKER_TOKEN", server.worker_token()?);
        contest.of_program(command)
    }

    fn graphile(&self, settings: &str, tasks: usize) -> Result<Figures> {
        let contest = Contest {
            unfinished: "SELECT count(*) FROM graphile_worker.jobs",
            succeeded: None,
            ..self.contest(&format!("graphile_{settings}"), tasks)
        };
        let mut command = tethered("node");
        command.args([
            &format!("{ROOT}/bench/node/graphile.js"),
            &contest.url,
            settings,
        ]);
        contest.of_program(command)
    }

    fn embedded(&self, max_running: u32, tasks: usize) -> Result<Figures> {
        let contest = self.contest(&format!("embedded_{max_running}"), tasks);
        embedded::run(&contest, max_running)
    }

    fn apalis(&self, settings: &str, tasks: usize) -> Result<Figures> {
        let mut contest = Contest {
            unfinished: "SELECT count(*) FROM apalis.jobs WHERE status <> 'Done'",
            succeeded: Some("SELECT count(*) FROM apalis.jobs WHERE status = 'Done'"),
            ..self.contest(&format!("apalis_{settings}"), tasks)
        };
        // An idle worker with the default settings looks only at its heartbeat, every 30 s.
        if settings == "default" {
            contest.samples = 0;
        }
        let built = format!("{ROOT}/bench/apalis/target/release/apalis-peer");
        let mut command = tethered(&std::env::var("TOCSIN_BENCH_APALIS").unwrap_or(built));
        command.args([&contest.url, settings]);
        contest.of_program(command)
    }
}
