//! Claiming the jobs that earlier passes have left waiting, as far as they could get a slot.

use std::collections::BinaryHeap;

use tocsin_engine::{Job, JobName, matches_glob};
use tocsin_store::{Claims, Error, Holders, ReadyQueue, Seeker, WaitingJob, Watcher};

use super::local::{FreeSlots, Local};
use super::turns::Turn;
use super::{Pools, STARTS_A_PASS, room_in};
use crate::Pass;
use crate::workers::Candidates;

/// A look for workers passes over at most this many jobs that turn out not to suit them.
const UNSUITED_A_LOOK: usize = 1024;

impl Pass<'_, '_> {
    /// Claims what could get the server's own slots.
    pub(super) fn claim_for_server(
        &mut self,
        local: &mut Local<'_>,
        queues: &[ReadyQueue],
        pools: &Pools,
        starts: usize,
    ) -> Result<(), Error> {
        if local.free.count == 0 {
            return Ok(());
        }
        let queues: Vec<_> = queues.iter().filter(|it| local.takes(it)).collect();
        let (free, running) = (local.free, local.running);
        let fronts = self.fronts(&queues, pools, local, starts)?;
        let waiting = self.count_waiting(&fronts, pools, local);
        local.all_fit = self.has_all_due && waiting + local.kept <= free.count;
        for (queue, front) in queues.into_iter().zip(&fronts) {
            let mut wanted = room_in(pools, queue.pool.as_ref()).min(free.count.min(STARTS_A_PASS));
            if !local.all_fit && !front.is_empty() {
                // Claiming more of a crowd than can start would cost each pass the size of the reserve.
                let last_other =
                    (front.iter()).rposition(|it| !local.crowds.include(&it.name, it.since));
                wanted = wanted.min(free.unreserved().max(last_other.unwrap_or(0) + 1));
            }
            let seeker = Seeker {
                lacks: local.node.lacks,
                but_for: match queue.pool {
                    Some(_) => Some(Holders::Anywhere),
                    None => (running.len() > 0).then_some(Holders::On(local.node.id)),
                },
                allow: None,
            };
            let look = Look {
                queue,
                seeker,
                wanted,
                free,
                held: &|name| running.of(name),
                suits: None,
            };
            local.has_left_holders |= self.claim_fairly(&look)?;
        }
        Ok(())
    }

    /// Claims what could get the slots of the workers that wait.
    pub(super) fn claim_for_workers(
        &mut self,
        workers: &Candidates<'_>,
        queues: &[ReadyQueue],
        pools: &Pools,
    ) -> Result<(), Error> {
        for (abilities, free) in workers.groups() {
            for queue in queues.iter().filter(|it| abilities.takes(&it.labels)) {
                self.claim_fairly(&Look {
                    queue,
                    seeker: Seeker {
                        lacks: abilities.lacks,
                        but_for: Some(Holders::Anywhere),
                        allow: abilities.allow.as_deref(),
                    },
                    wanted: room_in(pools, queue.pool.as_ref()).min(free.min(STARTS_A_PASS)),
                    free: FreeSlots::without_reserve(free),
                    held: &|name| workers.held_by(name),
                    suits: Some(&|name, job, watcher| {
                        workers.suits(abilities, name, job) && workers.may_run(abilities, watcher)
                    }),
                })?;
            }
        }
        Ok(())
    }

    /// The unclaimed jobs at the front of each queue: enough to show whether they outnumber the free slots.
    ///
    /// It looks only if this pass could get as far as the reserve.
    fn fronts(
        &mut self,
        queues: &[&ReadyQueue],
        pools: &Pools,
        &Local { node, free, .. }: &Local<'_>,
        starts: usize,
    ) -> Result<Vec<Vec<WaitingJob>>, Error> {
        let is_near = free.reserved > 0 && free.unreserved() < starts;
        let front = |queue: &&ReadyQueue| {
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
    fn count_waiting(&self, fronts: &[Vec<WaitingJob>], pools: &Pools, local: &Local<'_>) -> usize {
        let claimed = self.jobs.iter().filter(|(_, it)| {
            it.machine.ready_since().is_some()
                && local.fits(it.machine.next_job())
                && room_in(pools, it.machine.job().pool.as_ref()) > 0
        });
        let queued = fronts.iter().flatten().map(|it| &it.name);
        let names = claimed.map(|(name, _)| name).chain(queued);
        names.filter(|it| !local.frequent.contains(it)).count()
    }

    /// Claims the jobs in a queue that could get its next slots.
    ///
    /// Returns whether it left out any that hold slots and could have taken another.
    fn claim_fairly(&mut self, look: &Look<'_>) -> Result<bool, Error> {
        let &Look {
            queue,
            seeker,
            wanted,
            free,
            held,
            ..
        } = look;
        if wanted == 0 {
            return Ok(false);
        }
        let priorities = self.claim_first(look)?;
        let Some(holders) = (seeker.but_for).filter(|_| queue.pool.is_some() || free.admits(1))
        else {
            return Ok(false);
        };
        // Once there are enough that hold nothing, only a higher priority could pass them.
        let above = (priorities.iter().min()).filter(|_| priorities.len() == wanted);
        let holders = (self.db).waiting_holders(queue, seeker.lacks, holders, above.copied())?;
        let is_allowed = |name: &JobName| {
            (seeker.allow)
                .is_none_or(|globs| globs.iter().any(|it| matches_glob(it, name.as_str())))
        };
        let mut turns: BinaryHeap<_> = (holders.into_iter())
            .filter(|it| !self.jobs.contains_key(&it.name) && free.admits(held(&it.name)))
            .filter(|it| is_allowed(&it.name))
            .map(|it| {
                // In a pool it does not count how many they hold.
                let held = queue.pool.as_ref().map_or_else(|| held(&it.name), |_| 1);
                Turn::new(it.name, it.priority, held, it.since)
            })
            .collect();
        let mut left = wanted;
        while left > 0 && !turns.is_empty() {
            let first = Vec::from_iter(std::iter::from_fn(|| turns.pop()).take(left));
            let claims = self.db.claim_if_free(first.iter().map(Turn::name))?;
            left -= self.admit_waiting(claims, look.suits)?.priorities.len();
        }
        Ok(!turns.is_empty())
    }

    /// Claims the first jobs in a queue that suit a look. Returns their priorities.
    fn claim_first(&mut self, look: &Look<'_>) -> Result<Vec<i32>, Error> {
        let (mut priorities, mut unsuited) = (Vec::new(), 0);
        loop {
            // It grows, so that a long row of unsuited jobs takes few statements.
            let limit = look.wanted - priorities.len() + unsuited;
            let claims = (self.db).claim_waiting(look.queue, look.seeker, limit, &self.jobs)?;
            let mut found = self.admit_waiting(claims, look.suits)?;
            priorities.append(&mut found.priorities);
            unsuited += found.unsuited;
            if found.unsuited == 0 || priorities.len() >= look.wanted || unsuited >= UNSUITED_A_LOOK
            {
                return Ok(priorities);
            }
        }
    }

    /// Loads a job's next runs now. By the next pass, a lower priority would have their slots.
    pub(super) fn claim_again(&mut self, name: &JobName) -> Result<(), Error> {
        self.save_unreported([name])?;
        let claims = self.db.claim_if_free([name])?;
        self.admit_waiting(claims, None).map(drop)
    }

    fn admit_waiting(&mut self, claims: Claims, suits: Suits<'_>) -> Result<Admitted, Error> {
        let names: Vec<_> = claims.keys().cloned().collect();
        self.admit_readable(claims)?;
        let mut admitted = Admitted::default();
        for name in &names {
            let Some(machine) = self.jobs.get_mut(name).map(|it| &mut it.machine) else {
                continue;
            };
            self.effort.tick(machine);
            // It leaves its queue, and may have been claimed in place of a job that could start.
            self.goes_on |= machine.is_under_maintenance() && machine.ready_since().is_none();
            let next = machine.next_job();
            let is_suited = match suits {
                Some(suits) => suits(name, next, self.db.watcher_of(name, next)?),
                None => true,
            };
            match is_suited {
                true => admitted.priorities.push(machine.job().priority),
                false => admitted.unsuited += 1,
            }
        }
        Ok(admitted)
    }
}

/// Judges for workers what only a job's definition and its watcher show.
type Suits<'a> = Option<&'a dyn Fn(&JobName, &Job, Option<Watcher>) -> bool>;

/// One look at a queue, for a server or for a group of workers.
struct Look<'a> {
    queue: &'a ReadyQueue,
    seeker: Seeker<'a>,
    /// How many of its jobs could start.
    wanted: usize,
    free: FreeSlots,
    /// How many of their slots a job holds.
    held: &'a dyn Fn(&JobName) -> usize,
    suits: Suits<'a>,
}

/// The claimed jobs that could be read.
#[derive(Default)]
struct Admitted {
    /// That of each one that suits.
    priorities: Vec<i32>,
    unsuited: usize,
}
