//! From a launch to its ending.

use std::time::Duration;

use tocsin_engine::{Action, Ending, Launch, Outcome};

use crate::{StopSignal, command};

/// Carries out attempts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Executor {
    /// How long a command has between TERM and KILL.
    pub kill_after: Duration,
}

impl Executor {
    /// The default of `kill_after`.
    pub const KILL_AFTER: Duration = Duration::from_secs(10);

    /// Carries out one attempt. When this returns, none of the attempt's process group is left.
    pub async fn execute(&self, launch: &Launch, stop: StopSignal) -> Ending {
        match &launch.job.action {
            Action::Command(action) => command::run(self, action, launch, stop).await,
            Action::Noop => Ending::new(Outcome::Succeeded),
        }
    }
}

impl Default for Executor {
    fn default() -> Self {
        Self {
            kill_after: Self::KILL_AFTER,
        }
    }
}
