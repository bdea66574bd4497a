//! The connections of one store.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::{Postgres, PostgresOptions};
use crate::driver::{Access, Driver};
use crate::store::Precedence;
use crate::{Error, Result};

const LANE_WIDTH: usize = 4;

/// Readers and writers have connections of their own, so neither waits for the other's.
pub(crate) struct Pool {
    pub(crate) options: Arc<PostgresOptions>,
    readers: Lane,
    writers: Lane,
}

#[derive(Default)]
struct Lane {
    state: Mutex<LaneState>,
    freed: Condvar,
}

#[derive(Default)]
struct LaneState {
    /// The last one used is on top, since its statements are prepared.
    idle: Vec<Postgres>,
    lent: usize,
}

/// Frees a place in a lane even after a panic, which drops the connection and so rolls back.
struct Loan<'a>(&'a Lane);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.state.lock().lent -= 1;
        // Not every waiter may take the last place.
        self.0.freed.notify_all();
    }
}

impl Pool {
    pub(crate) fn new(mut options: PostgresOptions) -> Self {
        options.mark = (RandomState::new().hash_one(()) >> 1).cast_signed();
        Self {
            options: Arc::new(options),
            readers: Lane::default(),
            writers: Lane::default(),
        }
    }

    /// Lends `work` a session for one transaction.
    pub(crate) fn lend<T>(
        &self,
        access: Access,
        precedence: Precedence,
        work: impl FnOnce(&mut dyn Driver) -> T,
    ) -> Result<T> {
        let lane = match access {
            Access::Read => &self.readers,
            Access::Exclusive | Access::Shared => &self.writers,
        };
        let width = LANE_WIDTH - usize::from(precedence == Precedence::GivesWay);
        let bound = self.options.answer_bound();
        let deadline = Instant::now() + bound;
        let mut state = lane.state.lock();
        while state.lent >= width {
            if lane.freed.wait_until(&mut state, deadline).timed_out() {
                let cause = format!("no connection came free within {} s", bound.as_secs());
                return Err(Error::Database(cause.into()));
            }
        }
        state.lent += 1;
        let idle = state.idle.pop();
        drop(state);
        let _loan = Loan(lane);
        let mut session = idle.unwrap_or_else(|| Postgres::unconnected(self.options.clone()));
        let result = work(&mut session);
        lane.state.lock().idle.push(session);
        Ok(result)
    }
}
