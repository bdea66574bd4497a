//! How the cost of a workflow grows with the items of a fan-out.

use std::time::{Duration, Instant};

use crate::server::{Server, folder};
use crate::table::{Row, grouped};
use crate::{Result, scaled};

pub(crate) fn run() -> Result<()> {
    for action in ["noop = true", "command = ['true']"] {
        for count in [1000, 10_000].map(scaled) {
            let jobs = format!(
                "pools.eight = 8
                [jobs.wide]
                schedule = '@reboot'
                pool = 'eight'
                steps.list.javascript.source = 'export default [...Array({count}).keys()]'
                steps.each = {{ for_each = 'list', {action} }}"
            );
            let folder = folder()?;
            let mut server = Server::start(&folder, &jobs)?;
            let start = Instant::now();
            server.wait_until(Duration::from_millis(20), |server| {
                Ok(!server.items("/runs?state=succeeded")?.is_empty())
            })?;
            let work = format!("Fan-out of {} items with `{action}`", grouped(count));
            Row::new(&work, start.elapsed().as_secs_f64(), "s").print();
            Row::new(work + ", peak memory", server.process.peak()?, "MiB").print();
        }
    }
    Ok(())
}
