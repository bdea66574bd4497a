//! Giving ready attempts a slot: pools, priorities, labels and the server's own limit.

mod turns;

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use jiff::Timestamp;
use tocsin_engine::{JobName, Machine, Overlap};
use tocsin_store::{Claims, Error, Node, ReadyQueue, Room, Seeker, Slot};

use self::turns::{Turn, Turns};
use crate::Pass;
use crate::scheduler::Running;

/// The next pass follows at once, and gives a job that has fallen due meanwhile its turn.
const STARTS_A_PASS: usize = 256;

/// The slots that a server has left.
#[derive(Clone, Copy)]
pub(crate) struct FreeSlots {
    count: usize,
    /// The last so many go only to jobs that hold none, so no few jobs can keep the rest from starting.
    reserved: usize,
}

impl FreeSlots {
    pub(crate) fn new(max_running: usize, running: usize) -> Self {
        Self {
            count: max_running.saturating_sub(running),
            reserved: max_running / 10,
        }
    }

    /// How many of them any job may take.
    fn unreserved(self) -> usize {
        self.count.saturating_sub(self.reserved)
    }
}

/// `None` unless the job has an attempt for `node`.
fn ready_since(machine: &Machine, node: &Node) -> Option<Timestamp> {
    (machine.ready_since()).filter(|_| node.fits(machine.next_job()))
}

/// Whether a job has started all that was loaded of its runs, and the rest could start beside them.
fn may_have_more(machine: &Machine) -> bool {
    machine.job().overlap == Overlap::Allow
        && machine.ready_since().is_none()
        && machine.needs_another_look()
}

fn line_up(turns: &mut Turns, name: &JobName, machine: &Machine, node: &Node, held: usize) {
    if let Some(since) = ready_since(machine, node) {
        let job = machine.job();
        turns.push(
            Turn::new(name.clone(), job.priority, held, since),
            job.pool.as_deref(),
        );
    }
}

impl Pass<'_, '_> {
    /// Starts attempts on `node`, beside those that are `running` there.
    pub(crate) fn start_attempts(
        &mut self,
        node: &Node,
        running: &Running,
        mut free: FreeSlots,
    ) -> Result<(), Error> {
        let has_freed = self.free_slots()?;
        let mut queues = self.db.ready_queues()?;
        let is_own = |queue: &ReadyQueue| queue.labels.is_subset(&node.labels);
        // A pool's slot that has come free may be of use only to another server.
        self.report.left_waiting |= has_freed
            && (queues.iter())
                .any(|it| it.pool.is_some() && (free.unreserved() == 0 || !is_own(it)));
        if free.count == 0 {
            return Ok(());
        }
        queues.retain(is_own);

        let mut pools = self.reserve_pools(&queues, node)?;
        let most = free.count.min(STARTS_A_PASS);
        for queue in &queues {
            match queue.pool.as_ref().and_then(|pool| pools.get(pool)) {
                Some(&room) => self.claim_in_pool(queue, node, room.min(most), free)?,
                None => self.claim_fairly(queue, node, running, most, free)?,
            }
        }

        let (mut turns, mut taken) = (Turns::default(), Vec::new());
        for (name, claimed) in &self.jobs {
            line_up(&mut turns, name, &claimed.machine, node, running.of(name));
        }
        while taken.len() < most
            && let Some(turn) = turns.pop()
            && let Some(claimed) = self.jobs.get_mut(turn.name())
        {
            let job = claimed.machine.job().clone();
            let room = job.pool.as_ref().and_then(|pool| pools.get_mut(pool));
            if room.as_deref() == Some(&0) {
                claimed.waits_for_pool = true;
                continue;
            }
            if turn.held() > 0 && free.unreserved() == 0 {
                continue;
            }
            let Some(assignment) = claimed.machine.start_next(&node.name) else {
                continue;
            };
            if let Some(room) = room {
                *room -= 1;
            }
            free.count -= 1;
            taken.push((assignment.id.clone(), job, assignment.expiry));
            self.report.assignments.push(assignment);
            let (name, machine) = (turn.name(), &claimed.machine);
            if turns.has_priority_below(machine.job().priority) && may_have_more(machine) {
                self.claim_again(name)?;
            }
            if let Some(claimed) = self.jobs.get(name) {
                line_up(&mut turns, name, &claimed.machine, node, turn.held() + 1);
            }
        }
        self.has_more_to_start = taken.len() == STARTS_A_PASS && free.count > 0;
        let slots = taken.iter().map(|(attempt, job, expiry)| Slot {
            attempt,
            pool: job.pool.as_deref(),
            expiry: *expiry,
        });
        self.db.take_slots(node.id, self.moment.now, slots)
    }

    /// The free slots of each pool in which this server could start something.
    fn reserve_pools(
        &mut self,
        queues: &[ReadyQueue],
        node: &Node,
    ) -> Result<BTreeMap<String, usize>, Error> {
        let machines = self.jobs.values().map(|claimed| &claimed.machine);
        let claimed = machines
            .filter(|it| it.job().pool.is_some() && ready_since(it, node).is_some())
            .map(|it| &it.job().pool);
        let wanted = claimed.chain(queues.iter().map(|queue| &queue.pool));
        let wanted: BTreeSet<String> = wanted.flatten().cloned().collect();
        let pools = (self.db).reserve_pools(&wanted.iter().map(String::as_str).collect())?;
        self.is_contended |= pools.values().any(|&room| room == Room::Reserved);
        let free = |room| match room {
            Room::For(free) => free,
            Room::Reserved => 0,
        };
        Ok(pools
            .into_iter()
            .map(|(pool, room)| (pool, free(room)))
            .collect())
    }

    /// Claims the jobs that earlier passes left waiting for a pool, and that could get its next `wanted` slots.
    fn claim_in_pool(
        &mut self,
        queue: &ReadyQueue,
        node: &Node,
        wanted: usize,
        free: FreeSlots,
    ) -> Result<(), Error> {
        self.claim_first(queue, node, false, wanted.min(free.unreserved()))?;
        // Other jobs may take the unreserved slots first.
        if free.unreserved() < STARTS_A_PASS && free.reserved > 0 {
            self.claim_first(queue, node, true, wanted)?;
        }
        Ok(())
    }

    /// Does [`claim_in_pool`](Self::claim_in_pool) for jobs without a pool, of which those that hold fewest go first.
    fn claim_fairly(
        &mut self,
        queue: &ReadyQueue,
        node: &Node,
        running: &Running,
        wanted: usize,
        free: FreeSlots,
    ) -> Result<(), Error> {
        let is_in_use = running.len() > 0;
        let priorities = self.claim_first(queue, node, is_in_use, wanted)?;
        let mut left = wanted.min(free.unreserved());
        if !is_in_use || left == 0 {
            return Ok(());
        }
        // Once there are enough that hold nothing, only a higher priority could pass them.
        let above = (priorities.iter().min()).filter(|_| priorities.len() == wanted);
        let holders = (self.db).waiting_holders(queue, node.lacks, node.id, above.copied())?;
        let mut turns: BinaryHeap<_> = (holders.into_iter())
            .filter(|it| !self.jobs.contains_key(&it.name))
            .map(|it| Turn::new(it.name.clone(), it.priority, running.of(&it.name), it.since))
            .collect();
        while left > 0 && !turns.is_empty() {
            let first = Vec::from_iter(std::iter::from_fn(|| turns.pop()).take(left));
            let claims = self.db.claim_if_free(first.iter().map(Turn::name))?;
            left -= self.admit_waiting(claims)?.len();
        }
        Ok(())
    }

    /// Claims the first `wanted` jobs in a queue, or of those that hold no slot here. Returns their priorities.
    fn claim_first(
        &mut self,
        queue: &ReadyQueue,
        node: &Node,
        holding_none: bool,
        wanted: usize,
    ) -> Result<Vec<i32>, Error> {
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let seeker = Seeker {
            lacks: node.lacks,
            holders_on: holding_none.then_some(node.id),
        };
        let claims = (self.db).claim_waiting(queue, seeker, wanted, &self.jobs.keys().collect())?;
        self.admit_waiting(claims)
    }

    /// Loads a job's next runs now. By the next pass, a lower priority would have their slots.
    fn claim_again(&mut self, name: &JobName) -> Result<(), Error> {
        self.put_away(name)?;
        let claims = self.db.claim_if_free([name])?;
        self.admit_waiting(claims).map(drop)
    }

    /// Returns the priority of each job that could be read.
    fn admit_waiting(&mut self, claims: Claims) -> Result<Vec<i32>, Error> {
        let names: Vec<_> = claims.keys().cloned().collect();
        self.admit_readable(claims)?;
        let tick = |name| {
            let machine = &mut self.jobs.get_mut(name)?.machine;
            self.effort.tick(machine);
            Some(machine.job().priority)
        };
        Ok(names.iter().filter_map(tick).collect())
    }
}
