//! Giving ready attempts a slot: pools, priorities, labels and the server's own limit.

mod crowds;
mod turns;

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use jiff::Timestamp;
use tocsin_engine::{JobName, Machine, Overlap};
use tocsin_store::{Claims, Error, Holders, Node, ReadyQueue, Room, Seeker, Slot, WaitingJob};

use self::crowds::Crowds;
use self::turns::{Lineup, Turn};
use crate::Pass;
use crate::scheduler::{Frequent, Running};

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
            reserved: Self::reserve_of(max_running),
        }
    }

    pub(crate) fn reserve_of(max_running: usize) -> usize {
        max_running / 10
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

/// How many more attempts `pool` allows.
fn room_in(pools: &BTreeMap<String, usize>, pool: Option<&String>) -> usize {
    (pool.and_then(|pool| pools.get(pool).copied())).unwrap_or(usize::MAX)
}

/// `None` unless the job has an attempt for `node`.
fn ready_since(machine: &Machine, node: &Node) -> Option<Timestamp> {
    (machine.ready_since()).filter(|_| node.fits(machine.next_job()))
}

/// Whether a job has started all that was loaded of its runs, and the rest could start beside them.
fn may_have_more(machine: &Machine) -> bool {
    machine.job().overlap == Overlap::Allow
        && machine.room() != Some(0)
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
        frequent: &Frequent,
        mut free: FreeSlots,
    ) -> Result<(), Error> {
        // A job that has just given up a slot is at hand. Left waiting, it would take two steps for each run.
        let starts = STARTS_A_PASS + self.jobs_with_endings();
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
        let mut crowds = Crowds::new(running, frequent, free.reserved);
        // A frequent job keeps a slot between its runs.
        let mut kept = frequent.names().filter(|it| running.of(it) == 0).count();
        let fronts = self.fronts(&queues, &pools, node, free, starts)?;
        let waiting = self.count_waiting(&fronts, &pools, node, frequent);
        // A crowd gets the reserve only if nothing is then left waiting.
        let all_fit = self.has_all_due && waiting + kept <= free.count;
        let mut has_left_holders = false;
        for (queue, front) in queues.iter().zip(&fronts) {
            let mut wanted = room_in(&pools, queue.pool.as_ref()).min(most);
            if !all_fit && !front.is_empty() {
                // Claiming more of a crowd than can start would cost each pass the size of the reserve.
                let last_other = front
                    .iter()
                    .rposition(|it| !crowds.include(&it.name, it.since));
                wanted = wanted.min(free.unreserved().max(last_other.unwrap_or(0) + 1));
            }
            has_left_holders |= self.claim_fairly(queue, node, running, wanted, free)?;
        }

        let (mut turns, mut taken) = (Lineup::new(self.pool_holders(&pools)?), Vec::new());
        let (mut has_held_back, mut has_met_crowd) = (false, false);
        for (name, claimed) in &self.jobs {
            line_up(&mut turns, name, &claimed.machine, node, running.of(name));
        }
        // What a crowd kept out of this pass would have to queue behind all of it.
        while free.count > 0
            && taken.len() < starts + if has_met_crowd { free.reserved } else { 0 }
            && let Some(turn) = turns.pop()
            && let Some(claimed) = self.jobs.get_mut(turn.name())
        {
            let job = claimed.machine.job().clone();
            let room = job.pool.as_ref().and_then(|pool| pools.get_mut(pool));
            if room.as_deref() == Some(&0) {
                claimed.waits_for_pool = true;
                continue;
            }
            let is_in_crowd = crowds.include(turn.name(), turn.since());
            has_met_crowd |= is_in_crowd;
            let holds_many = turn.held() > free.reserved / FREE_FOR_EACH_HELD;
            if taken.len() >= starts && (is_in_crowd || holds_many) {
                continue;
            }
            let has_kept_slot = turn.held() == 0 && frequent.contains(turn.name());
            if !free.admits(turn.held())
                || (is_in_crowd && !all_fit && free.unreserved() == 0)
                || (free.count <= kept && !has_kept_slot)
            {
                has_held_back = true;
                continue;
            }
            let Some(mut assignment) = claimed.machine.start_next(&node.name) else {
                continue;
            };
            if let Some(room) = room {
                *room -= 1;
            }
            free.count -= 1;
            kept -= usize::from(has_kept_slot);
            if turn.held() == 0 {
                crowds.add(turn.since());
            }
            assignment.is_in_crowd = is_in_crowd;
            taken.push((assignment.id.clone(), job, assignment.expiry));
            self.report.assignments.push(assignment);
            let (name, priority) = (turn.name(), claimed.machine.job().priority);
            self.refill(name, free.count)?;
            if turns.has_priority_below(priority)
                && (self.jobs.get(name)).is_some_and(|it| may_have_more(&it.machine))
            {
                self.claim_again(name)?;
            }
            if let Some(claimed) = self.jobs.get(name) {
                line_up(&mut turns, name, &claimed.machine, node, turn.held() + 1);
            }
        }
        // Jobs that these starts have put out of the running may have been claimed in place of others.
        let may_have_hidden = has_held_back && has_left_holders && !taken.is_empty();
        // Only a pass that has all the due jobs can tell that a crowd fits.
        let may_yet_fit = has_held_back && has_met_crowd && !self.has_all_due;
        self.has_more_to_start =
            (taken.len() >= starts || may_have_hidden || may_yet_fit) && free.count > 0;
        let slots = taken.iter().map(|(attempt, job, expiry)| Slot {
            attempt,
            pool: job.pool.as_deref(),
            expiry: *expiry,
        });
        self.db.take_slots(node.id, self.moment.now, slots)
    }

    /// The unclaimed jobs at the front of each queue: enough to show whether they outnumber the free slots.
    ///
    /// It looks only if this pass could get as far as the reserve.
    fn fronts(
        &mut self,
        queues: &[ReadyQueue],
        pools: &BTreeMap<String, usize>,
        node: &Node,
        free: FreeSlots,
        starts: usize,
    ) -> Result<Vec<Vec<WaitingJob>>, Error> {
        let is_near = free.reserved > 0 && free.unreserved() < starts;
        let front = |queue: &ReadyQueue| {
            let limit = room_in(pools, queue.pool.as_ref()).min(free.count + 1);
            if !is_near || limit == 0 {
                return Ok(Vec::new());
            }
            let mut jobs = self.db.first_waiting(queue, node.lacks, limit)?;
            jobs.retain(|it| !self.jobs.contains_key(&it.name));
            Ok(jobs)
        };
        queues.iter().map(front).collect()
    }

    /// How many jobs could use a slot here, of those claimed and in `fronts`, but for the frequent ones.
    fn count_waiting(
        &self,
        fronts: &[Vec<WaitingJob>],
        pools: &BTreeMap<String, usize>,
        node: &Node,
        frequent: &Frequent,
    ) -> usize {
        let claimed = self.jobs.iter().filter(|(_, it)| {
            ready_since(&it.machine, node).is_some()
                && room_in(pools, it.machine.job().pool.as_ref()) > 0
        });
        let queued = fronts.iter().flatten().map(|it| &it.name);
        let names = claimed.map(|(name, _)| name).chain(queued);
        names.filter(|it| !frequent.contains(it)).count()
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
            allow: None,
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
            // It leaves its queue, and may have been claimed in place of a job that could start.
            self.goes_on |= machine.is_under_maintenance() && machine.ready_since().is_none();
            Some(machine.job().priority)
        };
        Ok(names.iter().filter_map(tick).collect())
    }
}
