//! The order in which jobs get slots.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use jiff::Timestamp;
use tocsin_engine::JobName;

/// A job's claim to the next slot. The greatest is first: highest priority, fewest slots held, longest wait.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    priority: i32,
    held: Reverse<usize>,
    since: Reverse<Timestamp>,
    name: Reverse<JobName>,
}

impl Turn {
    pub(super) fn new(name: JobName, priority: i32, held: usize, since: Timestamp) -> Self {
        Self {
            priority,
            held: Reverse(held),
            since: Reverse(since),
            name: Reverse(name),
        }
    }

    pub(super) fn name(&self) -> &JobName {
        &self.name.0
    }

    /// When its attempt fell due.
    pub(super) fn since(&self) -> Timestamp {
        self.since.0
    }

    /// How many of this server's slots the job holds.
    pub(super) fn held(&self) -> usize {
        self.held.0
    }
}

/// Among a pool's jobs the order is: highest priority, holding no slot, longest wait.
type TurnInPool = (i32, bool, Reverse<Timestamp>, Reverse<JobName>, usize);

/// The jobs that could start an attempt. Of each pool's, only the first competes with the rest.
#[derive(Default)]
pub(super) struct Lineup {
    first: BinaryHeap<(Turn, Option<String>)>,
    in_pools: BTreeMap<String, BinaryHeap<TurnInPool>>,
    /// The pools that have no job in `first`.
    unrepresented: Vec<String>,
    lowest_priority: Option<i32>,
    /// Jobs that hold a slot of their pool, perhaps on another server.
    pool_holders: BTreeSet<JobName>,
}

impl Lineup {
    pub(super) fn new(pool_holders: BTreeSet<JobName>) -> Self {
        Self {
            pool_holders,
            ..Self::default()
        }
    }

    /// Adds a job before the first [`pop`](Self::pop), or puts back the one that was popped last.
    pub(super) fn push(&mut self, turn: Turn, pool: Option<&str>) {
        if !self.has_priority_below(turn.priority) {
            self.lowest_priority = Some(turn.priority);
        }
        let Some(pool) = pool else {
            return self.first.push((turn, None));
        };
        let holds_none = turn.held() == 0 && !self.pool_holders.contains(turn.name());
        let turn = (
            turn.priority,
            holds_none,
            turn.since,
            turn.name,
            turn.held.0,
        );
        match self.in_pools.get_mut(pool) {
            Some(turns) => turns.push(turn),
            None => {
                self.in_pools.insert(pool.into(), [turn].into());
                self.unrepresented.push(pool.into());
            }
        }
    }

    /// Whether any job that has been added had a lower priority.
    pub(super) fn has_priority_below(&self, priority: i32) -> bool {
        self.lowest_priority.is_some_and(|lowest| lowest < priority)
    }

    pub(super) fn pop(&mut self) -> Option<Turn> {
        for pool in self.unrepresented.drain(..) {
            if let Some((priority, _, since, name, held)) =
                self.in_pools.get_mut(&pool).and_then(BinaryHeap::pop)
            {
                self.first
                    .push((Turn::new(name.0, priority, held, since.0), Some(pool)));
            }
        }
        let (turn, pool) = self.first.pop()?;
        self.unrepresented.extend(pool);
        Some(turn)
    }
}
