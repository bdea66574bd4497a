//! When the next pass is due, and making it a moment early.
//!
//! An attempt is synced to disk before it starts. Doing that just before its time, and starting it
//! exactly then, takes the disk out of its lateness.

use std::time::Duration;

use jiff::Timestamp;

use crate::Clock;
use crate::clock::between;

/// Long enough for a pass and its sync. Requests and endings may wait this long.
const HEAD_START: Duration = Duration::from_millis(10);

/// The deadline that the last pass left.
#[derive(Default)]
pub(crate) struct Alarm {
    at: Option<Timestamp>,
    /// The one chance of a head start has been offered.
    has_warned: bool,
}

impl Alarm {
    pub(crate) fn set(at: Option<Timestamp>) -> Self {
        Self {
            at,
            has_warned: false,
        }
    }

    pub(crate) fn is_due(&self, now: Timestamp) -> bool {
        self.at.is_some_and(|at| at <= now)
    }

    /// How long there is nothing to do.
    pub(crate) fn quiet(&self, clock: &dyn Clock) -> Option<Duration> {
        let at = self.at?;
        Some(match clock.time_until(at) {
            Some(left) if self.has_warned => left,
            Some(left) => left.saturating_sub(HEAD_START),
            None => between(clock.now(), at),
        })
    }

    /// The deadline, the first time that it is near enough for a head start.
    pub(crate) fn warn(&mut self, clock: &dyn Clock) -> Option<Timestamp> {
        let at = self.at.filter(|_| !self.has_warned)?;
        self.has_warned = clock.time_until(at)? <= HEAD_START;
        self.has_warned.then_some(at)
    }
}

/// Waits out what is left of a head start. A clock that has been set back since is not waited for.
pub(crate) fn wait_for(at: Timestamp, clock: &dyn Clock) {
    let is_near = |left: &Duration| !left.is_zero() && *left <= HEAD_START * 2;
    while let Some(left) = clock.time_until(at).filter(is_near) {
        std::thread::sleep(left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stands at this many milliseconds before [`DUE`], and may claim to keep real time.
    struct Before(i64, bool);

    const DUE: Timestamp = Timestamp::UNIX_EPOCH;

    impl Clock for Before {
        fn now(&self) -> Timestamp {
            Timestamp::from_millisecond(-self.0).unwrap()
        }

        fn time_until(&self, at: Timestamp) -> Option<Duration> {
            self.1.then(|| between(self.now(), at))
        }
    }

    fn quiet(alarm: &Alarm, clock: &Before) -> u128 {
        alarm.quiet(clock).unwrap().as_millis()
    }

    #[test]
    fn a_head_start_is_offered_once_and_only_when_near() {
        let mut alarm = Alarm::set(Some(DUE));
        assert_eq!(quiet(&alarm, &Before(500, true)), 490);
        assert_eq!(alarm.warn(&Before(11, true)), None);
        assert_eq!(alarm.warn(&Before(9, true)), Some(DUE));
        assert_eq!(alarm.warn(&Before(8, true)), None);
        assert_eq!(quiet(&alarm, &Before(8, true)), 8);
    }

    #[test]
    fn a_clock_that_keeps_no_real_time_gets_no_head_start() {
        let mut alarm = Alarm::set(Some(DUE));
        assert_eq!(alarm.warn(&Before(1, false)), None);
        assert_eq!(quiet(&alarm, &Before(1, false)), 1);
    }
}
