//! Asking an attempt to stop.

use std::future::pending;
use std::time::Duration;

use tocsin_engine::{Assignment, Ending, Outcome};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::{Deadlines, RunPermit, Uptime};

/// A request to stop an attempt, with the outcome to record for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stop {
    /// Give it time to clean up.
    Gently(Outcome),
    /// End it at once.
    Now(Outcome),
}

/// The end that asks.
#[derive(Debug)]
pub(crate) struct Stopper(watch::Sender<Option<Stop>>);

/// The end that an attempt listens to.
#[derive(Clone, Debug)]
pub struct StopSignal {
    asked: watch::Receiver<Option<Stop>>,
    pub(crate) permit: Option<RunPermit>,
}

impl Stopper {
    /// Both ends.
    pub(crate) fn new() -> (Self, StopSignal) {
        let (sender, asked) = watch::channel(None);
        let permit = None;
        (Self(sender), StopSignal { asked, permit })
    }

    /// Asks the attempt to stop. A gentle request never softens an earlier one.
    pub(crate) fn stop(&self, stop: Stop) {
        self.0.send_modify(|asked| {
            if asked.is_none() || matches!(stop, Stop::Now(_)) {
                *asked = Some(stop);
            }
        });
    }
}

/// The ending of an attempt whose permit has lapsed.
pub(crate) fn lapsed() -> Ending {
    Ending::because(Outcome::Lost, "its server could not renew its lease")
}

/// Says what an attempt was doing if it timed out, in words that can follow "while".
pub(crate) fn during(mut ending: Ending, stage: &str) -> Ending {
    if ending.outcome == Outcome::TimedOut {
        ending.error = Some(format!("it timed out while {stage}"));
    }
    ending
}

/// The ending of an attempt that was interrupted before it had its secrets.
pub(crate) fn reading_files(ending: Ending, assignment: &Assignment) -> Ending {
    match assignment.env_file().is_empty() {
        true => ending,
        false => during(ending, "reading its env_file"),
    }
}

async fn passed(permit: Option<RunPermit>, chosen: fn(&Deadlines) -> Uptime) {
    match permit {
        Some(permit) => permit.passed(chosen).await,
        None => pending().await,
    }
}

impl StopSignal {
    /// Waits until the attempt is asked to stop or its permit lapses, and says how to record that.
    pub async fn stopped(&mut self) -> Ending {
        self.interrupted(Instant::now(), None).await
    }

    /// Waits until the attempt is asked to stop or has run out of time, and says how to record that.
    pub async fn interrupted(&mut self, began: Instant, timeout: Option<Duration>) -> Ending {
        let expired = async {
            let Some(timeout) = timeout else {
                return pending().await;
            };
            sleep(timeout.saturating_sub(began.elapsed())).await;
            format!(
                "it ran for longer than its timeout of {}",
                humantime::format_duration(timeout)
            )
        };
        tokio::select! {
            biased;
            () = passed(self.permit.clone(), |deadlines| deadlines.stop) => lapsed(),
            outcome = self.wait(|_| true) => Ending::new(outcome),
            cause = expired => Ending::because(Outcome::TimedOut, cause),
        }
    }

    /// Waits until the attempt is asked to end at once.
    pub async fn forced(&mut self) {
        tokio::select! {
            () = passed(self.permit.clone(), |deadlines| deadlines.kill) => {}
            _ = self.wait(|stop| matches!(stop, Stop::Now(_))) => {}
        }
    }

    async fn wait(&mut self, wanted: fn(Stop) -> bool) -> Outcome {
        let asked = self
            .asked
            .wait_for(|asked| asked.is_some_and(wanted))
            .await
            .ok()
            .and_then(|asked| *asked);
        match asked {
            Some(Stop::Gently(outcome) | Stop::Now(outcome)) => outcome,
            None => pending().await,
        }
    }
}
