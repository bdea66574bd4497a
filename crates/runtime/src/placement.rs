//! Giving ready attempts a slot, on the server or on a worker: pools, priorities, labels and limits.
//!
//! All jobs stand in one line, so a pool's slot goes to the job that is first wherever that runs.

mod crowds;
mod local;
mod turns;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tocsin_engine::{AttemptId, Job, JobName, LostAfter, Machine, Overlap};
use tocsin_store::{Error, NodeId, ReadyQueue, Room, Slot};

pub(crate) use self::local::{FreeSlots, Local};
use self::turns::{Lineup, Turn};
use crate::Pass;
use crate::workers::{Candidates, WorkerPass};

/// The next pass follows at once, and gives a job that has fallen due meanwhile its turn.
const STARTS_A_PASS: usize = 256;

/// The free slots of each pool.
type Pools = BTreeMap<String, usize>;

/// How many more attempts `pool` allows.
fn room_in(pools: &Pools, pool: Option<&String>) -> usize {
    (pool.and_then(|pool| pools.get(pool).copied())).unwrap_or(usize::MAX)
}

/// Whether a job has started all that was loaded of its runs, and the rest could start beside them.
fn may_have_more(machine: &Machine) -> bool {
    machine.job().overlap == Overlap::Allow
        && machine.ready_since().is_none()
        && machine.room() != Some(0)
        && machine.needs_another_look()
}

/// Whoever could be given an attempt in this pass.
struct Takers<'a> {
    local: Local<'a>,
    workers: Candidates<'a>,
}

impl Takers<'_> {
    fn free(&self) -> usize {
        self.local.free.count + self.workers.free()
    }

    /// Whether any of them takes some of the jobs in `queue`.
    fn take(&self, queue: &ReadyQueue) -> bool {
        self.local.takes(queue) || (self.workers.groups()).any(|(it, _)| it.takes(&queue.labels))
    }

    /// The job's turn, if it has an attempt for any of them.
    fn turn(&self, name: &JobName, machine: &Machine, held: usize) -> Option<Turn> {
        let (since, job) = (machine.ready_since()?, machine.next_job());
        (self.local.fits(job) || self.workers.any_fits(name, job))
            .then(|| Turn::new(name.clone(), machine.job().priority, held, since))
    }
}

/// An attempt that has been given a slot.
struct Taken {
    id: AttemptId,
    node: NodeId,
    /// The definition that names its pool.
    job: Arc<Job>,
    expiry: LostAfter,
}

impl Pass<'_, '_> {
    /// Starts attempts on the server, and on the workers whose polls wait there.
    pub(crate) fn start_attempts(
        &mut self,
        local: Local<'_>,
        workers: &mut WorkerPass,
    ) -> Result<(), Error> {
        // A job that has just given up a slot is at hand. Left waiting, it would take two steps for each run.
        let starts = STARTS_A_PASS + self.jobs_with_endings();
        let has_freed = self.free_slots()?;
        let mut queues = self.db.ready_queues()?;
        // A pool's slot that has come free may be of use only to another server.
        self.report.left_waiting |= has_freed
            && (queues.iter())
                .any(|it| it.pool.is_some() && (local.free.unreserved() == 0 || !local.takes(it)));
        let wanted = match workers.has_polls() {
            true => self.labels_wanted(&queues),
            false => BTreeSet::new(),
        };
        let workers = workers.candidates(self.db, &wanted, local.node.lacks)?;
        let mut takers = Takers { local, workers };
        if takers.free() > 0 {
            queues.retain(|queue| takers.take(queue));
            let mut pools = self.reserve_pools(&queues, &takers)?;
            self.claim_for_server(&mut takers.local, &queues, &pools, starts)?;
            self.claim_for_workers(&takers.workers, &queues, &pools)?;
            let taken = self.give_slots(&mut takers, &mut pools, starts)?;
            let is_spent = taken.len() >= starts || takers.workers.is_spent();
            self.has_more_to_start = (is_spent && takers.free() > 0)
                || (takers.local).may_start_more(!taken.is_empty(), self.has_all_due);
            self.store_slots(taken)?;
        }
        self.is_contended |= takers.workers.is_contended;
        Ok(())
    }

    /// Each set of labels that some ready attempt needs.
    fn labels_wanted(&self, queues: &[ReadyQueue]) -> BTreeSet<BTreeSet<String>> {
        let machines = self.jobs.values().map(|claimed| &claimed.machine);
        let ready = machines.filter(|it| it.ready_since().is_some());
        let claimed = ready.map(|it| it.next_job().labels().into_owned());
        claimed
            .chain(queues.iter().map(|it| it.labels.clone()))
            .collect()
    }

    /// Starts the claimed jobs' attempts in their turns, for as long as there are slots.
    fn give_slots(
        &mut self,
        takers: &mut Takers<'_>,
        pools: &mut Pools,
        starts: usize,
    ) -> Result<Vec<Taken>, Error> {
        let (mut turns, mut taken) = (Lineup::new(self.pool_holders(pools)?), Vec::new());
        for (name, claimed) in &self.jobs {
            let held = takers.local.running.of(name) + takers.workers.held_by(name);
            if let Some(turn) = takers.turn(name, &claimed.machine, held) {
                turns.push(turn, claimed.machine.job().pool.as_deref());
            }
        }
        while takers.free() > 0
            && taken.len() < starts + takers.local.extra_starts()
            && let Some(turn) = turns.pop()
            && let Some(claimed) = self.jobs.get_mut(turn.name())
        {
            let (name, job) = (turn.name(), claimed.machine.job().clone());
            let room = job.pool.as_ref().and_then(|pool| pools.get_mut(pool));
            if room.as_deref() == Some(&0) {
                claimed.waits_for_pool = true;
                continue;
            }
            let Some((started, free)) = self.start_one(takers, &turn, taken.len() >= starts)?
            else {
                continue;
            };
            taken.push(started);
            if let Some(room) = room {
                *room -= 1;
            }
            self.refill(name, free)?;
            if turns.has_priority_below(job.priority)
                && (self.jobs.get(name)).is_some_and(|it| may_have_more(&it.machine))
            {
                self.claim_again(name)?;
            }
            if let Some(claimed) = self.jobs.get(name)
                && let Some(next) = takers.turn(name, &claimed.machine, turn.held() + 1)
            {
                turns.push(next, claimed.machine.job().pool.as_deref());
            }
        }
        Ok(taken)
    }

    /// Starts the attempt of `turn` on a worker, or else on the server. Only that makes an `is_extra` start.
    ///
    /// Also returns how many slots are left there.
    fn start_one(
        &mut self,
        Takers { local, workers }: &mut Takers<'_>,
        turn: &Turn,
        is_extra: bool,
    ) -> Result<Option<(Taken, usize)>, Error> {
        let Some(machine) = self.jobs.get_mut(turn.name()).map(|it| &mut it.machine) else {
            return Ok(None);
        };
        let worker = match is_extra || workers.is_spent() {
            true => None,
            false => workers.choose(self.db, turn.name(), machine.next_job())?,
        };
        let name = match &worker {
            Some(worker) => &worker.name,
            None if local.fits(machine.next_job()) && local.admits(turn, is_extra) => {
                &local.node.name
            }
            None => return Ok(None),
        };
        let Some(mut assignment) = machine.start_next(name) else {
            return Ok(None);
        };
        let mut taken = Taken {
            id: assignment.id.clone(),
            node: local.node.id,
            job: machine.job().clone(),
            expiry: assignment.expiry,
        };
        let is_on_worker = worker.is_some();
        match worker {
            Some(worker) if workers.is_left_to_server(&worker, &assignment) => {
                machine.move_attempt(&assignment.id, &local.node.name);
                self.report.assignments.push(assignment);
            }
            Some(worker) => {
                taken.node = worker.id;
                self.report.given_to_workers.push(assignment.due_at);
                workers.give(self.db, &worker, assignment)?;
            }
            None => {
                assignment.is_in_crowd = local.take(turn);
                self.report.assignments.push(assignment);
            }
        }
        let free = if is_on_worker {
            workers.free()
        } else {
            local.free.count
        };
        Ok(Some((taken, free)))
    }

    fn store_slots(&mut self, mut taken: Vec<Taken>) -> Result<(), Error> {
        taken.sort_by_key(|it| it.node);
        for on_node in taken.chunk_by(|a, b| a.node == b.node) {
            let slots = on_node.iter().map(|it| Slot {
                attempt: &it.id,
                pool: it.job.pool.as_deref(),
                expiry: it.expiry,
            });
            self.db
                .take_slots(on_node[0].node, self.moment.now, slots)?;
        }
        Ok(())
    }

    /// The free slots of each pool in which this pass could start something.
    fn reserve_pools(
        &mut self,
        queues: &[ReadyQueue],
        takers: &Takers<'_>,
    ) -> Result<Pools, Error> {
        let claimed = (self.jobs.iter())
            .filter(|(_, it)| it.machine.job().pool.is_some())
            .filter(|(name, it)| takers.turn(name, &it.machine, 0).is_some())
            .map(|(_, it)| &it.machine.job().pool);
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
    fn pool_holders(&mut self, pools: &Pools) -> Result<BTreeSet<JobName>, Error> {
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
}
