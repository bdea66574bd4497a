//! How the cost of a watched folder grows with its files.

use std::fs;
use std::time::{Duration, Instant};

use crate::Result;
use crate::server::{Server, folder};

const JOBS: &str = "jobs.load = { schedule = 'on new file arrives', watch = 'in/*.edi', settle = '0s', noop = true }";

pub(crate) fn run() -> Result<()> {
    for count in [10_000, 100_000] {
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

        let server = Server::start(&folder, JOBS)?;
        let start = Instant::now();
        fs::rename(ready, inbox)?;
        while server.text(&format!("/api/v1/runs/load-{count}")).is_err() {
            std::thread::sleep(Duration::from_millis(50));
        }
        let (took, peak) = (start.elapsed(), server.memory("VmHWM")?);
        println!(
            "{count} files: all runs stored in {took:.2?}, {peak:.0} MiB at the peak; a bare listing takes {floor:.0?}"
        );
    }
    Ok(())
}
