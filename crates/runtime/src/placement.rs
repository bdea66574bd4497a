//! Giving ready attempts a place: pools, priorities and the server's own limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use jiff::Timestamp;
use tocsin_engine::{JobName, Machine};
use tocsin_store::{Error, Node};

use crate::Pass;

/// The greatest is first in line: highest priority, then longest wait.
type Turn = (i32, Reverse<Timestamp>, Reverse<JobName>);

fn turn(name: &JobName, machine: &Machine) -> Option<Turn> {
    Some((
        machine.job().priority,
        Reverse(machine.ready_since()?),
        Reverse(name.clone()),
    ))
}

impl Pass<'_, '_> {
    /// Starts up to `room` attempts on `node`.
    pub(crate) fn place(&mut self, node: &Node, mut room: usize) -> Result<(), Error> {
        let mut pools = self.db.free_places()?;
        self.claim_waiting(None, room)?;
        for (pool, &free) in &pools {
            self.claim_waiting(Some(pool), free.min(room))?;
        }

        let mut line: BinaryHeap<Turn> = self
            .jobs
            .iter()
            .filter_map(|(name, claimed)| turn(name, &claimed.machine))
            .collect();
        while room > 0
            && let Some((_, _, Reverse(name))) = line.pop()
            && let Some(claimed) = self.jobs.get_mut(&name)
        {
            let job = claimed.machine.job().clone();
            let free = job.pool.as_ref().and_then(|pool| pools.get_mut(pool));
            if free.as_deref() == Some(&0) {
                continue;
            }
            let Some(launch) = claimed.machine.start_next(&node.name) else {
                continue;
            };
            if let Some(free) = free {
                *free -= 1;
            }
            room -= 1;
            self.db
                .take_place(&launch.id, node.id, job.pool.as_deref())?;
            self.report.launches.push(launch);
            line.extend(turn(&name, &claimed.machine));
        }
        Ok(())
    }

    /// Claims the first `wanted` jobs that earlier passes left waiting in a pool.
    fn claim_waiting(&mut self, pool: Option<&str>, wanted: usize) -> Result<(), Error> {
        if wanted == 0 {
            return Ok(());
        }
        // The rows of jobs that are already claimed are out of date, so look past them.
        let mut names = self
            .db
            .ready_jobs(pool, wanted.saturating_add(self.jobs.len()))?;
        names.retain(|name| !self.jobs.contains_key(name));
        for name in names.iter().take(wanted) {
            if let Some(machine) = self.claim_readable(name)? {
                machine.tick();
            }
        }
        Ok(())
    }
}
