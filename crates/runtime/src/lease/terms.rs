//! The times that follow from a lease's length.

use std::time::Duration;

use tocsin_worker::source::Allowance;
use tocsin_worker::{Deadlines, Uptime, Worker};

/// Each renewal leads to a pass, so this is also the longest that a lost signal delays anything.
const LONGEST_PERIOD: Duration = Duration::from_secs(1);

/// Ample for KILL to take effect.
const WIDEST_MARGIN: Duration = Duration::from_secs(2);

/// Ample for every server to reconnect after an outage, and to store its results.
const LONGEST_SETTLING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) length: Duration,
}

impl Terms {
    pub(super) fn new(length: Duration) -> Self {
        Self { length }
    }

    /// The time between renewals.
    pub(super) fn period(self) -> Duration {
        (self.length / 10).min(LONGEST_PERIOD)
    }

    /// How long to wait for an answer. A connection that hangs must leave time to try another.
    pub(super) fn patience(self) -> Duration {
        (self.length / 3).clamp(Duration::from_secs(1), Duration::from_secs(10))
    }

    /// How long a server must have been in contact before it gives up on another.
    pub(super) fn settling(self) -> Duration {
        self.length.min(LONGEST_SETTLING)
    }

    /// For a lease that was asked for at `asked`. The database starts counting later, which is safe.
    pub(super) fn deadlines(self, asked: Uptime) -> Deadlines {
        let times = times_within(self.length);
        Deadlines {
            stop: asked + times.stop,
            kill: asked + times.kill,
        }
    }
}

/// When an attempt is stopped and killed, if others may give it up after `length`.
pub(crate) fn times_within(length: Duration) -> Allowance {
    let tenth = length / 10;
    let kill = length - tenth.min(WIDEST_MARGIN);
    let stop = kill - tenth.min(Worker::KILL_AFTER);
    Allowance { stop, kill }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_are_stopped_and_then_killed_before_the_lease_ends() {
        for (lease, stop, kill) in [
            (1_000, 800, 900),
            (15_000, 12_000, 13_500),
            (600_000, 588_000, 598_000),
        ] {
            let asked = Uptime::now();
            let deadlines = Terms::new(Duration::from_millis(lease)).deadlines(asked);
            assert_eq!(deadlines.stop.since(asked).as_millis(), stop);
            assert_eq!(deadlines.kill.since(asked).as_millis(), kill);
        }
    }
}
