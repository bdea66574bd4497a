//! Giving ready attempts a slot: pools, priorities, labels and the server's own limit.

mod turns;

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use jiff::Timestamp;
use tocsin_engine::{JobName, Machine, Overlap};
use tocsin_store::{Claims, Error, Holders, Node, ReadyQueue, Room, Seeker, Slot};

use self::turns::{Lineup, Turn};
use crate::Pass;
use crate::scheduler::Running;

/// The next pass follows at once, and gives a job that has fallen due meanwhile its turn.
const STARTS_A_PASS: usize = 256;

/// A job may take a reserved slot if this many are free for each one that it holds.
const FREE_FOR_EACH_HELD: usize = 10;

/// The slots that a server has left.
#[derive(Clone, Copy)]
pub(crate) struct FreeSlots {
    count: usize,
    /// The last so many go only to jobs that hold few, so no few jobs can keep the rest from starting.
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

    /// Whether a job that holds `held` may take the next.
    fn admits(self, held: usize) -> bool {
        self.unreserved() > 0 || held <= self.count / FREE_FOR_EACH_HELD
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

fn line_up(turns: &mut Lineup, name: &JobName, machine: &Machine, node: &Node, held: usize) {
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
        let mut has_left_holders = false;
        for queue in &queues {
            let room = queue.pool.as_ref().and_then(|pool| pools.get(pool));
            let wanted = room.map_or(most, |&room| room.min(most));
            has_left_holders |= self.claim_fairly(queue, node, running, wanted, free)?;
        }

        let (mut turns, mut taken) = (Lineup::new(self.pool_holders(&pools)?), Vec::new());
        let mut has_held_back = false;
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
            if !free.admits(turn.held()) {
                has_held_back = true;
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
        // Jobs that these starts have put out of the running may have been claimed in place of others.
        let may_have_hidden = has_held_back && has_left_holders && !taken.is_empty();
        self.has_more_to_start =
            (taken.len() == STARTS_A_PASS || may_have_hidden) && free.count > 0;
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

    /// The jobs that hold a slot, on any server, of the pools for which several claimed jobs compete.
    fn pool_holders(
        &mut self,
        pools: &BTreeMap<String, usize>,
    ) -> Result<BTreeSet<JobName>, Error> {
        let mut holders = BTreeSet::new();
        let mut rivals = BTreeMap::<&str, usize>::new();
        for claimed in self.jobs.values() {
            if let Some(pool) = &claimed.machine.job().pool
                && pools.get(pool).is_some_and(|&room| room > 0)
                && claimed.machine.ready_since().is_some()
            {
                *rivals.entry(pool).or_default() += 1;
            }
        }
        for (pool, _) in rivals.into_iter().filter(|&(_, count)| count > 1) {
            holders.extend(self.db.pool_holders(pool)?);
        }
        Ok(holders)
    }

    /// Claims the jobs that earlier passes left in a queue, and that could get its next `wanted` slots.
    ///
    /// Returns whether it left out any that hold slots and could have taken another.
    fn claim_fairly(
        &mut self,
        queue: &ReadyQueue,
        node: &Node,
        running: &Running,
        wanted: usize,
        free: FreeSlots,
    ) -> Result<bool, Error> {
        if wanted == 0 {
            return Ok(false);
        }
        let holders = match queue.pool {
            Some(_) => Some(Holders::Anywhere),
            None => (running.len() > 0).then_some(Holders::On(node.id)),
        };
        let priorities = self.claim_first(queue, node, holders, wanted)?;
        let Some(holders) = holders.filter(|_| queue.pool.is_some() || free.admits(1)) else {
            return Ok(false);
        };
        // Once there are enough that hold nothing, only a higher priority could pass them.
        let above = (priorities.iter().min()).filter(|_| priorities.len() == wanted);
        let holders = (self.db).waiting_holders(queue, node.lacks, holders, above.copied())?;
        let mut turns: BinaryHeap<_> = (holders.into_iter())
            .filter(|it| !self.jobs.contains_key(&it.name) && free.admits(running.of(&it.name)))
            .map(|it| {
                // In a pool it does not count how many they hold.
                let held = queue
                    .pool
                    .as_ref()
                    .map_or_else(|| running.of(&it.name), |_| 1);
                Turn::new(it.name, it.priority, held, it.since)
            })
            .collect();
        let mut left = wanted;
        while left > 0 && !turns.is_empty() {
            let first = Vec::from_iter(std::iter::from_fn(|| turns.pop()).take(left));
            let claims = self.db.claim_if_free(first.iter().map(Turn::name))?;
            left -= self.admit_waiting(claims)?.len();
        }
        Ok(!turns.is_empty())
    }

    /// Claims the first `wanted` jobs in a queue, `but_for` some that hold slots. Returns their priorities.
    fn claim_first(
        &mut self,
        queue: &ReadyQueue,
        node: &Node,
        but_for: Option<Holders>,
        wanted: usize,
    ) -> Result<Vec<i32>, Error> {
        let seeker = Seeker {
            lacks: node.lacks,
            but_for,
        };
        let claims = (self.db).claim_waiting(queue, seeker, wanted, &self.jobs)?;
        self.admit_waiting(claims)
    }

    /// Loads a job's next runs now. By the next pass, a lower priority would have their slots.
    fn claim_again(&mut self, name: &JobName) -> Result<(), Error> {
        self.save_unreported([name])?;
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
