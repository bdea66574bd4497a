//! Passing files of inputs on from task to task.
//!
//! A fan-out's tasks differ only in their items. To write the rest for each would cost the square
//! of their number, so there are only as many copies as tasks that run at once.

use std::collections::HashMap;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tocsin_engine::{Assignment, Input, RunId, StepName};

use super::inputs::Spare;
use crate::blocking::Share;

/// Up to this size, to write the shared part costs less than to pass it on.
const SMALL: u64 = 4096;

/// A worker is not told that a step was stopped, or ended elsewhere. So it looks this often for idle files.
const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// A temporary folder that hangs holds up a shutdown for this long.
const REMOVED_WITHIN: Duration = Duration::from_secs(2);

type Steps = Mutex<HashMap<Key, Step>>;

/// Tasks that agree in this can use each other's files.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    run: RunId,
    step: StepName,
    earlier_attempts: usize,
    user: Option<String>,
    shared: Arc<[Input]>,
}

#[derive(Default)]
struct Step {
    spares: Vec<Spare>,
    /// Its tasks on this worker.
    members: usize,
    /// Those of them that have yet to take a file.
    starting: usize,
    /// The number of the latest attempt, and whether that left no task waiting.
    latest: (u32, bool),
    /// Whether a task has come or gone since the last sweep.
    is_active: bool,
}

/// One worker's files that wait for a task. They go when this is dropped.
#[derive(Default)]
pub(crate) struct Spares(Arc<Steps>);

impl std::fmt::Debug for Spares {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Spares").finish_non_exhaustive()
    }
}

impl Spares {
    /// Announces a task. `None` unless it is one of a fan-out with large inputs.
    pub(crate) fn join(&self, assignment: &Assignment, user: Option<&str>) -> Option<Member> {
        let task = assignment.task.as_ref()?;
        let shared = || task.wants.iter().filter(|input| input.item.is_none());
        if task.item.is_none()
            || !task.not_kept.is_empty()
            || shared().map(|input| input.bytes).sum::<u64>() <= SMALL
        {
            return None;
        }
        let key = Key {
            run: assignment.id.run.clone(),
            step: task.step.clone(),
            earlier_attempts: task.earlier_attempts,
            user: user.map(Into::into),
            shared: shared().cloned().collect(),
        };
        let mut steps = self.0.lock();
        let step = steps.entry(key.clone()).or_insert_with(|| {
            tokio::spawn(sweep(Arc::downgrade(&self.0), key.clone()));
            Step::default()
        });
        step.members += 1;
        step.starting += 1;
        step.latest = step.latest.max((assignment.id.number, task.is_last));
        Some(Member {
            steps: Arc::downgrade(&self.0),
            key,
            is_starting: true,
        })
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        let mut steps = std::mem::take(&mut *self.0.lock());
        steps.retain(|_, step| !step.spares.is_empty());
        if !steps.is_empty() {
            let (done, removed) = mpsc::channel::<()>();
            Share::of("spare inputs", ()).detach(|| drop((steps, done)));
            let _ = removed.recv_timeout(REMOVED_WITHIN);
        }
    }
}

/// Removes a step's files while it has no use for them, and at last forgets it.
async fn sweep(steps: Weak<Steps>, key: Key) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(steps) = steps.upgrade() else { return };
        let mut steps = steps.lock();
        let Some(step) = steps.get_mut(&key) else {
            return;
        };
        if std::mem::take(&mut step.is_active) || step.starting > 0 {
            continue;
        }
        let idle = std::mem::take(&mut step.spares);
        if !idle.is_empty() {
            key.share().detach(|| drop(idle));
        }
        if step.members == 0 {
            steps.remove(&key);
            return;
        }
    }
}

impl Key {
    fn share(&self) -> Share {
        Share::of("spare inputs", &self.run.job)
    }
}

/// A task that can take a file and give one back.
pub(crate) struct Member {
    steps: Weak<Steps>,
    key: Key,
    is_starting: bool,
}

impl Member {
    /// Where to give a file back. In the job's own share, that would wait behind the starts that want it.
    pub(crate) fn share(&self) -> Share {
        self.key.share()
    }

    pub(super) fn take(&mut self) -> Option<Spare> {
        let was_starting = std::mem::take(&mut self.is_starting);
        self.with_step(|step| {
            step.starting -= usize::from(was_starting);
            step.spares.pop()
        })?
    }

    /// Adds the task's file if it is `spare`, and removes the step's files if no task is to come. This blocks.
    pub(super) fn give_back(&self, mut spare: Option<Spare>) {
        let _removed_without_the_lock = self.with_step(|step| {
            step.spares.extend(spare.take());
            (step.latest.1 && step.starting == 0).then(|| std::mem::take(&mut step.spares))
        });
    }

    fn with_step<T>(&self, work: impl FnOnce(&mut Step) -> T) -> Option<T> {
        let steps = self.steps.upgrade()?;
        let mut steps = steps.lock();
        let step = steps.get_mut(&self.key)?;
        step.is_active = true;
        Some(work(step))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.with_step(|step| {
            step.members -= 1;
            step.starting -= usize::from(self.is_starting);
        });
    }
}
