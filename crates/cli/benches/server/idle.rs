//! What jobs cost while none is due, beside APScheduler.

use crate::peer::Peer;
use crate::process::cpu_a_minute;
use crate::server::{Server, folder};
use crate::table::{Row, Target, grouped};
use crate::{Result, scaled};

const PEER: &str = "APScheduler in memory";

pub(crate) fn run() -> Result<()> {
    let (folder, count) = (folder()?, scaled(10_000));
    let mut peer = Peer::start(None)?;
    peer.add_idle_jobs(count)?;
    let server = Server::start(&folder, &jobs(count))?;
    let (ours, theirs) = (&server.process, &peer.process);
    let [our_cpu, their_cpu] = cpu_a_minute([ours, theirs], scaled(60))?;

    let row = |what, figure, unit| {
        Row::new(
            format!("{} idle jobs, {what}", grouped(count)),
            figure,
            unit,
        )
    };
    // The watchdog is the same program, so its shared pages are in the server's figure.
    let both = ours.resident()? + ours.memory_of_children("Private_")?;
    row("memory with the watchdog", both, "MiB")
        .beside(PEER, theirs.resident()?)
        .target(Target::AtMost(20.0))
        .print();
    row("server resident", ours.resident()?, "MiB").print();
    row("watchdog resident", ours.memory_of_children("Rss:")?, "MiB").print();
    row("peak while loading", ours.peak()?, "MiB")
        .beside(PEER, theirs.peak()?)
        .print();
    row("CPU a minute", our_cpu, "ms")
        .beside(PEER, their_cpu)
        .target(Target::AtMost(10.0))
        .print();
    Ok(())
}

/// A jobs file in which nothing is due before the next leap day.
pub(crate) fn jobs(count: usize) -> String {
    let job = |n: usize| {
        let (minute, hour) = (n % 60, n / 60 % 24);
        format!(
            "[jobs.job-{n}]\nschedule = '{minute} {hour} 29 2 *'\ncommand = ['./report.sh', '--number', '{n}']\n"
        )
    };
    (0..count).map(job).collect()
}
