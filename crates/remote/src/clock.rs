//! The servers' time, carried forward on this machine.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tocsin_engine::later;
use tocsin_worker::Uptime;

/// The servers' clock. This machine's time of day plays no part, so it may be wrong.
#[derive(Default)]
pub(crate) struct Clock(Mutex<Option<(Timestamp, Uptime)>>);

impl Clock {
    /// No attempt comes before the first answer, which sets it.
    pub(crate) fn now(&self) -> Timestamp {
        self.at(Uptime::now()).unwrap_or_default()
    }

    fn at(&self, present: Uptime) -> Option<Timestamp> {
        let (time, read) = (*self.0.lock())?;
        Some(later(time, present.since(read)))
    }

    /// Takes a time that a server has read no earlier than `since`.
    pub(crate) fn hear(&self, time: Timestamp, since: Uptime) {
        let present = Uptime::now();
        let best = corrected(self.at(present), time, present.since(since));
        *self.0.lock() = Some((best, present));
    }
}

/// Moves only as far as it must, so that a slow answer does not make an attempt seem shorter.
fn corrected(own: Option<Timestamp>, heard: Timestamp, age: Duration) -> Timestamp {
    own.map_or(heard, |own| own.clamp(heard, later(heard, age)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_a_step_of_the_servers_clock_and_not_a_slow_answer() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (heard, age, expected) in [(97, 5, 100), (160, 1, 160), (40, 1, 41)] {
            let now = corrected(Some(at(100)), at(heard), Duration::from_secs(age));
            assert_eq!(now, at(expected));
        }
    }
}
