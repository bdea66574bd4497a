//! How late commands start, beside a bare timer and spawn, and beside APScheduler.

use std::time::Duration;

use tempfile::TempDir;

use crate::peer::Peer;
use crate::server::{Server, database_size, folder};
use crate::table::{Row, Target, grouped};
use crate::turns::{Load, Percentiles};
use crate::{Result, scaled};

const FLOOR: &str = "timer and spawn";
const PEERS: [&str; 2] = ["APScheduler in memory", "APScheduler on SQLite"];

pub(crate) fn run() -> Result<()> {
    beside_peers("1 command", Load::ONE, Target::Within(2.0))?;
    beside_peers("200 commands", Load::CROWD, Target::RatioAtMost(1.3))
}

fn beside_peers(work: &str, load: Load, target: Target) -> Result<()> {
    let folder = folder()?;
    let mut server = Server::start(&folder, "")?;
    let file = folder.path().join("apscheduler.db");
    let mut peers = [Peer::start(None)?, Peer::start(Some(&file))?];
    let [ours, bare, theirs @ ..] = load.turns(|[ours, _, in_memory, on_sqlite]| {
        ours.enter(&server)?;
        peers[0].enter(in_memory)?;
        peers[1].enter(on_sqlite)
    })?;
    let floor = bare.judge(FLOOR, bare.take_bare()?)?;
    ours.sit_out();

    let ours = ours.judge("Tocsin", ours.starts_of(&mut server)?)?;
    print(work, ours, FLOOR, floor, Some(target));
    for ((peer, turns), name) in peers.iter_mut().zip(&theirs).zip(PEERS) {
        let peer = turns.judge(name, peer.starts(turns)?)?;
        print(work, ours, name, peer, None);
    }
    Ok(())
}

pub(crate) fn run_with_history() -> Result<()> {
    let (folder, jobs, runs) = (folder()?, 1000, scaled(1000));
    fill_history(&folder, jobs, runs)?;
    let work = format!(
        "200 commands after {} runs ({:.0} MiB)",
        grouped(jobs * runs),
        database_size(&folder)?
    );
    let mut server = Server::start(&folder, "")?;
    let [ours, bare] = Load::CROWD.turns(|[ours, _]| ours.enter(&server))?;
    let floor = bare.judge(FLOOR, bare.take_bare()?)?;
    let ours = ours.judge("Tocsin", ours.starts_of(&mut server)?)?;
    print(&work, ours, FLOOR, floor, None);
    Ok(())
}

/// The target is for the 99th percentile.
pub(crate) fn print(
    work: &str,
    ours: Percentiles,
    name: &str,
    other: Percentiles,
    target: Option<Target>,
) {
    let row = |part, ours, other| {
        Row::new(format!("Lateness of {work}, {part}"), ours, "ms").beside(name, other)
    };
    row("p99", ours.p99, other.p99).target(target).print();
    row("median", ours.median, other.median).print();
}

/// Makes `jobs` jobs with `runs` finished runs each, by running them.
pub(crate) fn fill_history(folder: &TempDir, jobs: usize, runs: usize) -> Result<()> {
    let job = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = 'every 1ms'\nnoop = true\nrepeat = {runs}\ncatch_up = 'all'\ncatch_up_limit = 1000000000\n"
        )
    };
    let mut server = Server::start(folder, &(0..jobs).map(job).collect::<String>())?;
    let database = rusqlite::Connection::open(folder.path().join("tocsin.db"))?;
    let count = |sql| database.query_row(sql, [], |row| row.get::<_, i64>(0));
    server.wait_until(Duration::from_millis(500), |_| {
        Ok(count("SELECT count(*) FROM job_states WHERE next_run IS NOT NULL")? == 0)
    })?;
    assert_eq!(
        count("SELECT count(*) FROM runs")?,
        i64::try_from(jobs * runs)?
    );
    Ok(())
}
