//! What a handler saves for its next attempt: one value for each run, or for each task of a workflow.

use serde_json::Value;
use tocsin_engine::{AttemptId, Task};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Error, JobChanges, Reader, Result, WorkerClaim, Writer};

/// The size of the largest checkpoint, as JSON.
pub const MAX_CHECKPOINT_BYTES: usize = tocsin_api::workers::Sizes::LIMITS.checkpoint;

/// A column for a query of `runs`, which is null unless the run has a checkpoint.
pub(crate) const ANY_CHECKPOINT: &str = "(SELECT item FROM checkpoints WHERE checkpoints.job = runs.job AND checkpoints.run = runs.number LIMIT 1)";

pub(crate) static DELETE_CHECKPOINTS: Batch<2> =
    Batch::delete("checkpoints", "job TEXT, run BIGINT");

/// The columns `step` and `item`.
fn key(task: Option<&Task>) -> (&str, u32) {
    task.map_or(("", 0), |task| {
        (
            task.step.as_str(),
            task.item.as_ref().map_or(0, |item| item.1),
        )
    })
}

impl Reader<'_> {
    /// The last checkpoint that any attempt saved for the run of `attempt`, or for that `task` of it.
    ///
    /// A step that has begun afresh may have other inputs, and so gets none from before.
    pub fn checkpoint(
        &mut self,
        attempt: &AttemptId,
        task: Option<&Task>,
    ) -> Result<Option<Value>> {
        let renamed = self.renamed_attempts()?;
        let (run, (step, item)) = (&renamed.present(attempt).run, key(task));
        let earlier = task.map_or(0, |task| task.earlier_attempts);
        let sql = "SELECT value FROM checkpoints \
            WHERE job = ?1 AND run = ?2 AND step = ?3 AND item = ?4 AND attempt > ?5";
        self.first(
            sql,
            params![&run.job, run.number, step, item, earlier],
            |row| row.json(0),
        )
    }
}

impl Writer<'_> {
    /// Replaces a checkpoint. Returns `false`, and saves nothing, unless `attempt` still holds its slot.
    ///
    /// It stays until its run or task succeeds, or the run is pruned. `attempt` is the id that it was started with.
    pub fn save_checkpoint(
        &mut self,
        attempt: &AttemptId,
        task: Option<&Task>,
        value: &Value,
    ) -> Result<bool> {
        let renamed = self.renamed_attempts()?;
        self.put_checkpoint(renamed.present(attempt), key(task), value.to_string())
    }

    /// Does [`save_checkpoint`](Self::save_checkpoint) for a worker's attempt.
    pub fn save_worker_checkpoint(&mut self, claim: &WorkerClaim, value: &Value) -> Result<bool> {
        let key = (claim.task.as_ref()).map_or(("", 0), |(step, item)| (step.as_str(), *item));
        self.put_checkpoint(&claim.attempt, key, value.to_string())
    }

    fn put_checkpoint(
        &mut self,
        AttemptId { run, number }: &AttemptId,
        (step, item): (&str, u32),
        json: String,
    ) -> Result<bool> {
        if json.len() > MAX_CHECKPOINT_BYTES {
            return Err(Error::CheckpointTooLarge(json.len()));
        }
        // The lock keeps the slot from being freed, and so the next attempt from starting, until this is committed.
        let lock = self.on_postgres("FOR KEY SHARE");
        let sql = format!(
            "INSERT INTO checkpoints (job, run, step, item, attempt, value) \
             SELECT job, run, ?4, ?5, attempt, ?6 FROM places WHERE job = ?1 AND run = ?2 AND attempt = ?3 {lock} \
             ON CONFLICT (job, run, step, item) DO UPDATE SET attempt = excluded.attempt, value = excluded.value"
        );
        let saved = self.execute(
            &sql,
            params![&run.job, run.number, *number, step, item, json],
        )?;
        Ok(saved > 0)
    }

    /// A task that has given its output may be run afresh, and must not resume then.
    pub(crate) fn drop_task_checkpoints(&mut self, jobs: &[JobChanges]) -> Result<()> {
        static DELETE: Batch<4> = Batch::delete(
            "checkpoints",
            "job TEXT, run BIGINT, step TEXT, item BIGINT",
        );
        let done = jobs.iter().flat_map(|job| {
            job.changes.outputs.iter().filter(|output| {
                let claimed = job.claim_version.unfinished.get(&output.run.number);
                claimed.is_none_or(|it| it.has_checkpoints)
            })
        });
        let rows = done.map(|it| row![&it.run.job, it.run.number, it.step.as_str(), it.item]);
        self.execute_batch(&DELETE, rows).map(drop)
    }
}
