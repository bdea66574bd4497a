//! What jobs cost while none is due.

use std::collections::HashMap;
use std::time::Duration;

use crate::Result;
use crate::server::{Server, folder};

pub(crate) fn run() -> Result<()> {
    let (empty, full) = (folder()?, folder()?);
    let job = |n: usize| {
        let (minute, hour) = (n % 60, n / 60 % 24);
        format!(
            "[jobs.job-{n}]\nschedule = '{minute} {hour} 29 2 *'\ncommand = ['./report.sh', '--number', '{n}']\n"
        )
    };
    let servers = [
        ("no jobs", Server::start(&empty, "")?),
        (
            "10,000 idle jobs",
            Server::start(&full, &(0..10_000).map(job).collect::<String>())?,
        ),
    ];
    std::thread::sleep(Duration::from_secs(2));
    let before = servers
        .iter()
        .map(|(_, server)| server.thread_times())
        .collect::<Result<Vec<_>>>()?;
    std::thread::sleep(Duration::from_secs(60));

    for ((name, server), before) in servers.iter().zip(before) {
        let before: HashMap<_, _> = before.into_iter().collect();
        let since = |(thread, time): (String, Duration)| {
            time - before.get(&thread).copied().unwrap_or_default()
        };
        let used: Duration = server.thread_times()?.into_iter().map(since).sum();
        let (resident, peak) = (server.memory("VmRSS")?, server.memory("VmHWM")?);
        println!(
            "{name}: {resident:.1} MiB resident ({peak:.1} at the peak), {used:.1?} of CPU a minute"
        );
    }
    Ok(())
}
