//! How soon a killed server's attempt runs again, and how late other jobs start meanwhile.
//!
//! The commands write down the time themselves. The floor is the same cluster before the kill.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use tocsin_testing::Database;

use crate::Result;
use crate::lateness::{lateness, percentiles};
use crate::server::{Server, folder};

const LEASE: Duration = Duration::from_secs(15);
const ROUNDS: u32 = 5;
const CALM: Duration = Duration::from_secs(6);

const HELD: &str = "[jobs.held]\nschedule = 'every 1d'\nfirst_run = 'now'\non_lost = 'rerun'\n\
                    command = 'date +%s%N >> held; exec sleep 600'\n";

#[derive(Default)]
struct Samples {
    after_kill: Vec<SignedDuration>,
    after_lease: Vec<SignedDuration>,
    late_before: Vec<SignedDuration>,
    late_meanwhile: Vec<SignedDuration>,
}

pub(crate) fn run() -> Result<()> {
    for others in [0, 20] {
        let mut samples = Samples::default();
        for round in 0..ROUNDS {
            // The kills fall at different points between two renewals.
            measure(
                others,
                CALM + Duration::from_millis(1130) * round,
                &mut samples,
            )?;
        }
        let [kill_median, kill_slowest] = percentiles(samples.after_kill);
        let [lease_median, lease_slowest] = percentiles(samples.after_lease);
        println!(
            "takeover beside {others} jobs a second, lease {LEASE:?}: after the kill, median {kill_median:.0} ms, slowest {kill_slowest:.0} ms; after the lease's end, median {lease_median:.0} ms, slowest {lease_slowest:.0} ms"
        );
        if others > 0 {
            let [floor_50, floor_99] = percentiles(samples.late_before);
            let [ours_50, ours_99] = percentiles(samples.late_meanwhile);
            println!(
                "  their lateness meanwhile: median {ours_50:.1} ms (before the kill {floor_50:.1}), 99th percentile {ours_99:.1} ms (before {floor_99:.1})"
            );
        }
    }
    Ok(())
}

fn measure(others: usize, calm: Duration, samples: &mut Samples) -> Result<()> {
    let (database, folder) = (Database::fresh(), folder()?);
    let tick = |n| {
        format!(
            "[jobs.tick-{n}]\nschedule = '* * * * * *'\noverlap = 'allow'\n\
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
    let victim = serve("victim")?;
    start_of_held(&folder, 0)?;
    let survivors = [serve("b")?, serve("c")?];

    let joined_at = Timestamp::now();
    sleep(calm);
    let killed_at = Timestamp::now();
    drop(victim);
    let nodes = survivors[0].items("/nodes")?;
    let node = nodes.iter().find(|node| node["name"] == "victim");
    let lease_end: Timestamp =
        serde_json::from_value(node.ok_or("no lease")?["lease_until"].clone())?;
    let again = start_of_held(&folder, 1)?;
    samples.after_kill.push(killed_at.duration_until(again));
    samples.after_lease.push(lease_end.duration_until(again));

    sleep(Duration::from_secs(2));
    drop(survivors);
    let mut meanwhile = 0;
    for line in lines(&folder, "ticks") {
        let (due, printed) = line.split_once(' ').ok_or("no time")?;
        let due: Timestamp = due.parse()?;
        if (joined_at..killed_at).contains(&due) {
            samples.late_before.push(lateness(due, printed)?);
        } else if (killed_at..again).contains(&due) {
            samples.late_meanwhile.push(lateness(due, printed)?);
            meanwhile += 1;
        }
    }
    let seconds = usize::try_from(again.as_second() - killed_at.as_second())?;
    assert_eq!(meanwhile, others * seconds, "every occurrence ran");
    Ok(())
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
