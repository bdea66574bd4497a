//! How the cost of a workflow grows with the items of a fan-out.

use std::time::{Duration, Instant};

use crate::Result;
use crate::server::{Server, folder};

pub(crate) fn run() -> Result<()> {
    for action in ["noop = true", "command = ['true']"] {
        for count in [1000, 10_000] {
            let jobs = format!(
                "pools.eight = 8
                [jobs.wide]
                schedule = '@reboot'
                pool = 'eight'
                steps.list.javascript.source = 'export default [...Array({count}).keys()]'
                steps.each = {{ for_each = 'list', {action} }}"
            );
            let folder = folder()?;
            let server = Server::start(&folder, &jobs)?;
            let start = Instant::now();
            while server.items("/api/v1/runs?state=succeeded")?.is_empty() {
                std::thread::sleep(Duration::from_millis(20));
            }
            let (took, peak) = (start.elapsed(), server.memory("VmHWM")?);
            println!("{count} items with {action}: {took:.2?}, {peak:.0} MiB at the peak");
        }
    }
    Ok(())
}
