//! How late commands start, beside a bare timer and spawn, and beside APScheduler.

use std::time::Duration;

use tempfile::TempDir;

use crate::peer::Peer;
use crate::server::{Server, database_size, folder};
use crate::table::{Row, Target, grouped};
use crate::turns::{Load, Percentiles, Start, Turns};
use crate::{Result, scaled};

const FLOOR: &str = "timer and spawn";
const PEERS: [&str; 2] = ["APScheduler in memory", "APScheduler on SQLite"];

const ONE_TARGET: Target = Target::Within(0.5);
const CROWD_TARGET: Target = Target::RatioAtMost(1.15);

pub(crate) fn run() -> Result<()> {
    beside_peers("1 command", Load::ONE)?;
    beside_peers("200 commands", Load::CROWD)
}

fn beside_peers(work: &str, load: Load) -> Result<()> {
    let folder = folder()?;
    let mut server = Server::start(&folder, "")?;
    let file = folder.path().join("apscheduler.db");
    let mut peers = [Peer::start(None)?, Peer::start(Some(&file))?];
    let [ours, bare, theirs @ ..] = load.turns(|[ours, _, in_memory, on_sqlite]| {
        ours.enter(&server)?;
        peers[0].enter(in_memory)?;
        peers[1].enter(on_sqlite)
    })?;
    let floor = bare.take_bare()?;
    ours.sit_out();

    let starts = ours.starts_of(&mut server)?;
    let ours = beside_floor(work, (&ours, starts), (&bare, floor))?;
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
    let floor = bare.take_bare()?;
    let starts = ours.starts_of(&mut server)?;
    beside_floor(&work, (&ours, starts), (&bare, floor)).map(drop)
}

/// A crowd's target is for the median of its rounds, each beside the floor's round that followed it.
fn beside_floor(
    work: &str,
    (turns, starts): (&Turns, Vec<Start>),
    (bare, bare_starts): (&Turns, Vec<Start>),
) -> Result<Percentiles> {
    let ours = turns.judge("Tocsin", starts.clone())?;
    let floor = bare.judge(FLOOR, bare_starts.clone())?;
    if turns.commands == 1 {
        print(work, ours, FLOOR, floor, Some(ONE_TARGET));
        return Ok(ours);
    }
    let pairs = std::iter::zip(turns.p99_by_round(&starts), bare.p99_by_round(&bare_starts));
    let mut rounds: Vec<_> = pairs
        .map(|(ours, floor)| (ours / floor, ours, floor))
        .collect();
    let ratios: Vec<_> = rounds.iter().map(|it| format!("{:.2}", it.0)).collect();
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (_, middle, its_floor) = rounds[rounds.len() / 2];
    let name = format!(
        "Lateness of {work}, p99 of the median round ({})",
        ratios.join(", ")
    );
    let row = Row::new(name, middle, "ms").beside(FLOOR, its_floor);
    row.target(CROWD_TARGET).print();
    print(work, ours, FLOOR, floor, None);
    Ok(ours)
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
