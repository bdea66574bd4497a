//! Jobs that wait for jobs: how soon they start, and what they cost while they wait and when they are released.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::growth::{self, Cost};
use crate::process::cpu_a_minute;
use crate::server::Server;
use crate::site::{Backend, Site};
use crate::table::{Row, Target, grouped};
use crate::{Result, idle, scaled};

/// When the last upstream of each pipeline ends, in seconds after its start. Each makes a round a second.
const ENDS: [f64; 4] = [0.2, 0.4, 0.6, 0.8];

const PAUSE: Duration = Duration::from_millis(200);

pub(crate) fn run() -> Result<()> {
    for (backend, nodes, place) in [
        (Backend::Sqlite, &["only"][..], "SQLite"),
        (Backend::Postgres, &["only"], "PostgreSQL"),
        (
            Backend::Postgres,
            &["first", "second"],
            "PostgreSQL with two servers",
        ),
    ] {
        let delays = handovers(backend, nodes)?;
        let figures = [("median", delays.len() / 2), ("worst", delays.len() - 1)];
        for (which, index) in figures {
            let work = format!(
                "From the last upstream's end to a waiting run's start on {place}, {which} of {}",
                delays.len()
            );
            Row::new(work, delays[index], "ms")
                .target(Target::AtMost(50.0))
                .print();
        }
    }
    idle_cost()?;
    growth::compare("dependents that are released", 1000, release)
}

/// The milliseconds of each round, in order of size. The commands themselves read the clock.
fn handovers(backend: Backend, nodes: &[&str]) -> Result<Vec<f64>> {
    let note = |file| format!("echo \"$TOCSIN_SCHEDULED_AT $(date +%s%N)\" >> {file}");
    let pipeline = |(n, end)| {
        let (ended, started) = (note(format!("ended-{n}")), note(format!("started-{n}")));
        format!(
            "[jobs.quick-{n}]\nschedule = '* * * * * *'\nnoop = true\n\
             [jobs.slow-{n}]\nschedule = '* * * * * *'\noverlap = 'allow'\ncommand = 'sleep {end}; {ended}'\n\
             [jobs.report-{n}]\nschedule = '* * * * * *'\noverlap = 'allow'\ncommand = '{started}'\n\
             after = [{{ job = 'quick-{n}', wait = '1m' }}, {{ job = 'slow-{n}', wait = '1m' }}]\n"
        )
    };
    let site = Site::new(backend)?;
    site.deploy(
        &ENDS
            .into_iter()
            .enumerate()
            .map(pipeline)
            .collect::<String>(),
    )?;
    let mut servers = (nodes.iter().map(|node| site.serve(node))).collect::<Result<Vec<_>>>()?;
    // What follows a start is no ordinary round.
    let since = Timestamp::now() + SignedDuration::from_secs(1);
    let mut delays = Vec::new();
    servers[0].wait_until(Duration::from_secs(1), |_| {
        delays.clear();
        for n in 0..ENDS.len() {
            let started = noted(&site, &format!("started-{n}"))?;
            let ended = noted(&site, &format!("ended-{n}"))?;
            for (occurrence, start) in started.into_iter().filter(|(at, _)| *at > since) {
                let end = ended.get(&occurrence).filter(|&&end| end <= start);
                let end = end.ok_or("a run started before its upstream had ended")?;
                delays.push(end.duration_until(start).as_millis_f64());
            }
        }
        Ok(delays.len() >= scaled(60))
    })?;
    delays.sort_by(f64::total_cmp);
    Ok(delays)
}

/// The instant that a job's command has noted for each occurrence.
fn noted(site: &Site, file: &str) -> Result<HashMap<Timestamp, Timestamp>> {
    let text = fs::read_to_string(site.folder.path().join(file)).unwrap_or_default();
    let read = |line: &str| -> Result<_> {
        let (occurrence, nanoseconds) = line.split_once(' ').ok_or("a line is cut short")?;
        Ok((
            occurrence.parse()?,
            Timestamp::from_nanosecond(nanoseconds.parse()?)?,
        ))
    };
    text.lines().map(read).collect()
}

/// A server on which `count` runs, each with a deadline, wait for one that waits for approval.
fn waiting(site: &Site, count: usize) -> Result<Server> {
    let now = Timestamp::now();
    let schedule = (now - SignedDuration::from_mins(2))
        .strftime("%-M %-H * * *")
        .to_string();
    let dependent = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = '{schedule}'\nafter = ['load']\ndeadline = '12h'\nnoop = true\n"
        )
    };
    let jobs = format!(
        "timezone = 'UTC'\n[jobs.load]\nschedule = '{schedule}'\nsteps.review.approval = true\n{}",
        (0..count).map(dependent).collect::<String>()
    );
    site.deploy_in_the_past(&jobs, now - SignedDuration::from_hours(1))?;
    let mut server = site.serve("only")?;
    await_runs(site, &mut server, "waiting", count + 1)?;
    Ok(server)
}

/// Asking the server would add to its cost.
fn await_runs(site: &Site, server: &mut Server, state: &str, count: usize) -> Result<()> {
    let (database, count) = (site.database()?, i64::try_from(count)?);
    let sql = format!("SELECT count(*) FROM runs WHERE state = '{state}'");
    server.wait_until(PAUSE, |_| Ok(database.value::<i64>(&sql)? >= count))
}

fn idle_cost() -> Result<()> {
    let count = scaled(10_000);
    let sites = [Site::new(Backend::Sqlite)?, Site::new(Backend::Sqlite)?];
    let ours = waiting(&sites[0], count)?;
    sites[1].deploy(&idle::jobs(count))?;
    let theirs = sites[1].serve("only")?;
    let [waiting, idle] = cpu_a_minute([&ours.process, &theirs.process], scaled(60))?;
    let count = grouped(count);
    // Two servers that do the same differ by about this much.
    Row::new(format!("{count} waiting runs, CPU a minute"), waiting, "ms")
        .beside(&format!("{count} idle jobs"), idle)
        .target(Target::Within(1.0))
        .print();
    Ok(())
}

/// The cost from the upstream's end until `count` dependents have succeeded.
fn release(count: usize) -> Result<Cost> {
    let site = Site::new(Backend::Sqlite)?;
    let mut server = waiting(&site, count)?;
    let before = growth::cost(&server.process)?;
    server.post("/runs/load-1/approve", &json!({}))?;
    await_runs(&site, &mut server, "succeeded", count + 1)?;
    let after = growth::cost(&server.process)?;
    Ok([0, 1].map(|part| after[part] - before[part]))
}
