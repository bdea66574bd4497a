//! How late commands start, beside a bare timer and spawn.
//!
//! Each command prints the time. The server and the floor take turns, so both meet the same machine.

use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use crate::Result;
use crate::server::{Server, folder};

const STAMP: [&str; 2] = ["date", "+%s%N"];

pub(crate) fn run() -> Result<()> {
    compare(&folder()?, "one command", 1, 30)?;
    compare(&folder()?, "200 commands due together", 200, 15)
}

pub(crate) fn run_with_history() -> Result<()> {
    let folder = folder()?;
    fill_history(&folder, 1000, 1000)?;
    let size = folder.path().join("tocsin.db").metadata()?.len() >> 20;
    compare(
        &folder,
        &format!("200 commands, after a million runs ({size} MiB)"),
        200,
        15,
    )
}

/// Makes `jobs` jobs with `runs` finished runs each, by running them.
pub(crate) fn fill_history(folder: &TempDir, jobs: usize, runs: usize) -> Result<()> {
    let job = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = 'every 1ms'\nnoop = true\nrepeat = {runs}\ncatch_up = 'all'\ncatch_up_limit = 1000000000\n"
        )
    };
    let _server = Server::start(folder, &(0..jobs).map(job).collect::<String>())?;
    let database = rusqlite::Connection::open(folder.path().join("tocsin.db"))?;
    let count = |sql| database.query_row(sql, [], |row| row.get::<_, i64>(0));
    while count("SELECT count(*) FROM job_states WHERE next_run IS NOT NULL")? > 0 {
        std::thread::sleep(Duration::from_secs(2));
    }
    assert_eq!(
        count("SELECT count(*) FROM runs")?,
        i64::try_from(jobs * runs)?
    );
    Ok(())
}

fn compare(folder: &TempDir, name: &str, commands: usize, rounds: usize) -> Result<()> {
    let job = |n| format!("[jobs.job-{n}]\nschedule = '*/2 * * * * *'\ncommand = {STAMP:?}\n");
    let server = Server::start(folder, &(0..commands).map(job).collect::<String>())?;
    // The server has the even seconds, and the floor the odd ones.
    let first = Timestamp::now().as_second() / 2 * 2 + 4;
    let mut floor = Vec::new();
    for round in 0..rounds {
        floor.extend(bare_round(
            Timestamp::from_second(first + 2 * round as i64 + 1)?,
            commands,
        )?);
    }

    let measured = first..first + 2 * rounds as i64;
    let mut ours = Vec::new();
    for n in 0..commands {
        for run in server.items(&format!("/runs?job=job-{n}&limit=100"))? {
            let due: Timestamp = serde_json::from_value(run["scheduled_at"].clone())?;
            if measured.contains(&due.as_second()) {
                let log = server.text(&format!(
                    "/api/v1/runs/{}/log",
                    run["id"].as_str().unwrap_or_default()
                ))?;
                ours.push(lateness(due, &log)?);
            }
        }
    }
    assert_eq!(ours.len(), floor.len(), "every occurrence ran");

    let [ours_50, ours_99] = percentiles(ours);
    let [floor_50, floor_99] = percentiles(floor);
    println!(
        "{name}: median {ours_50:.1} ms (floor {floor_50:.1}), 99th percentile {ours_99:.1} ms (floor {floor_99:.1}), {:.2} times the floor",
        ours_99 / floor_99
    );
    Ok(())
}

fn bare_round(due: Timestamp, commands: usize) -> Result<Vec<SignedDuration>> {
    std::thread::sleep(Timestamp::now().duration_until(due).try_into()?);
    let spawn = |_| {
        Command::new(STAMP[0])
            .arg(STAMP[1])
            .stdout(Stdio::piped())
            .spawn()
    };
    let children = (0..commands)
        .map(spawn)
        .collect::<std::io::Result<Vec<_>>>()?;
    children
        .into_iter()
        .map(|child| lateness(due, &String::from_utf8(child.wait_with_output()?.stdout)?))
        .collect()
}

pub(crate) fn lateness(due: Timestamp, printed: &str) -> Result<SignedDuration> {
    Ok(due.duration_until(Timestamp::from_nanosecond(printed.trim().parse()?)?))
}

/// The median and the 99th percentile, in milliseconds.
pub(crate) fn percentiles(mut samples: Vec<SignedDuration>) -> [f64; 2] {
    samples.sort();
    [50, 99].map(|percent| samples[(samples.len() * percent).div_ceil(100) - 1].as_millis_f64())
}
