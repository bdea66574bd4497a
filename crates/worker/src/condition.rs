//! Evaluating a step's `when`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tocsin_condition::Variables;
use tocsin_engine::{Assignment, Ending, JobName, Scope};
use tokio::sync::oneshot;

use crate::Context;
use crate::logs::OpenLog;

/// The limits on iterations and memory end nearly every evaluation long before this.
const LONGEST: Duration = Duration::from_secs(30);

type Turn = tokio::sync::Mutex<()>;

/// Each evaluation has a thread of its own, and a job has one at a time.
#[derive(Default)]
pub(crate) struct Conditions(Mutex<HashMap<JobName, Weak<Turn>>>);

/// Stops an evaluation when it is dropped.
#[derive(Default)]
struct Interest(Arc<AtomicBool>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// What the `when` of an assignment comes to, given its inputs. It blocks, until soon after `stop` is set.
pub fn verdict(assignment: &Assignment, stop: Arc<AtomicBool>) -> Result<bool, String> {
    let condition = assignment.condition().zip(assignment.task.as_ref());
    let (expression, task) = condition.ok_or("the attempt has no `when`")?;
    let Scope { mut run, params } = assignment.scope();
    run["steps"] = task.steps_value();
    let inputs = task.inputs.iter();
    let variables = Variables {
        inputs: Vec::from_iter(inputs.map(|(step, input)| (step.as_str(), input.value()))),
        params: &params,
        run: &run,
    };
    tocsin_condition::evaluate(expression, &variables, stop)
}

impl Conditions {
    pub(crate) async fn run(&self, mut context: Context<'_>) -> Ending {
        let assignment = context.assignment;
        // A virtual clock would not wait for another thread.
        if context.stored.is_some_and(OpenLog::is_stored_at_once) {
            return Ending::of_verdict(verdict(assignment, Arc::default()));
        }
        tokio::select! {
            biased;
            ending = context.stop.stopped() => ending,
            verdict = self.evaluate(assignment.clone()) => Ending::of_verdict(verdict),
        }
    }

    async fn evaluate(&self, assignment: Arc<Assignment>) -> Result<bool, String> {
        let turn = self.turn_of(&assignment.id.run.job).lock_owned().await;
        let (interest, (reply, answer)) = (Interest::default(), oneshot::channel());
        let stop = interest.0.clone();
        let evaluate = move || {
            let _turn = turn;
            drop(reply.send(verdict(&assignment, stop)));
        };
        let thread = std::thread::Builder::new().name("condition".into());
        (thread.spawn(evaluate)).map_err(|error| format!("cannot start a thread: {error}"))?;
        match tokio::time::timeout(LONGEST, answer).await {
            Ok(answer) => answer.map_err(|_| "its thread ended abruptly")?,
            Err(_) => Err(format!(
                "it took longer than the limit of {} s",
                LONGEST.as_secs()
            )),
        }
    }

    fn turn_of(&self, job: &JobName) -> Arc<Turn> {
        let mut turns = self.0.lock();
        if let Some(turn) = turns.get(job).and_then(Weak::upgrade) {
            return turn;
        }
        // Only when the table would grow, so that the cost for each entry stays constant.
        if turns.len() == turns.capacity() {
            turns.retain(|_, turn| turn.strong_count() > 0);
        }
        let turn = Arc::default();
        turns.insert(job.clone(), Arc::downgrade(&turn));
        turn
    }
}
