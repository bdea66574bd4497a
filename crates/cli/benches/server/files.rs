//! How the cost of a watched folder grows with its files.

use std::fs;
use std::time::{Duration, Instant};

use crate::server::{Server, folder};
use crate::table::{Row, grouped};
use crate::{Result, scaled};

const JOBS: &str = "jobs.load = { schedule = 'on new file arrives', watch = 'in/*.edi', settle = '0s', noop = true }";

pub(crate) fn run() -> Result<()> {
    for count in [10_000, 100_000].map(scaled) {
        let folder = folder()?;
        let (ready, inbox) = (folder.path().join("ready"), folder.path().join("in"));
        fs::create_dir(&ready)?;
        for n in 0..count {
            fs::write(ready.join(format!("{n}.edi")), "")?;
        }
        let start = Instant::now();
        for entry in fs::read_dir(&ready)? {
            entry?.metadata()?;
        }
        let floor = start.elapsed();

        let mut server = Server::start(&folder, JOBS)?;
        let start = Instant::now();
        fs::rename(ready, inbox)?;
        server.wait_until(Duration::from_millis(50), |server| {
            Ok(server.text(&format!("/api/v1/runs/load-{count}")).is_ok())
        })?;
        let (took, work) = (start.elapsed(), format!("{} new files", grouped(count)));
        Row::new(
            format!("{work}, all runs stored"),
            took.as_secs_f64() * 1000.0,
            "ms",
        )
        .beside("a listing with `stat`", floor.as_secs_f64() * 1000.0)
        .print();
        Row::new(work + ", peak memory", server.process.peak()?, "MiB").print();
    }
    Ok(())
}
