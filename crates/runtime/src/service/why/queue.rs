//! What a job's queue, and a retry that is due, wait for.

use jiff::Timestamp;
use tocsin_engine::{Lane, Progress, RunId};

use super::Case;
use crate::service::Result;

/// A longer queue is not counted to its end.
const MOST_COUNTED: usize = 100_000;

impl Case<'_> {
    /// A sentence on the runs that are queued, unless none is due or the only one is among those `told` of.
    pub(super) fn queue(&self, told: &[Option<&RunId>]) -> Result<String> {
        let (name, state) = (&self.stored.name, &self.stored.state);
        if state.unfinished() == 0 || self.stored.damage.is_some() {
            return Ok(String::new());
        }
        let (count, runs) = self.read(|db| {
            let count = db.count_queued(name, Lane::Active, MOST_COUNTED)?;
            match db.unfinished_runs(name, state) {
                // One damaged record must not hide the rest of the answer.
                Err(tocsin_store::Error::Unreadable(_)) => Ok((count, Vec::new())),
                runs => Ok((count, runs?)),
            }
        })?;
        let due =
            (runs.iter()).filter(|it| it.progress == Progress::Queued && it.due() <= self.now);
        let Some(run) = due.min_by_key(|it| (it.due(), it.id.number)) else {
            return Ok(String::new());
        };
        let (id, reason) = (&run.id, self.queue_reason(run)?);
        Ok(match count {
            ..=1 if told.contains(&Some(id)) => String::new(),
            ..=1 => format!("{id} is queued, {reason}. "),
            MOST_COUNTED => format!("At least {count} runs wait: {id} is queued, {reason}. "),
            _ => format!("{count} runs wait: {id} is queued, {reason}. "),
        })
    }

    /// The rest of a sentence whose subject is an attempt that falls due at `at`.
    pub(super) fn retry_due(&self, at: Timestamp) -> String {
        let time = self.time(at);
        match &self.standstill {
            _ if at > self.now => format!("is due at {time}"),
            Some(reason) => format!("has been due since {time}, but {reason}"),
            None => format!("has been due since {time}"),
        }
    }
}
