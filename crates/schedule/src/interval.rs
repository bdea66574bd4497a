//! A grid of elapsed time.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Error, ErrorKind};

/// Fires at every whole multiple of its length after an anchor, but not at the anchor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval(Duration);

impl Interval {
    const SHORTEST: Duration = Duration::from_millis(1);

    pub(crate) fn new(length: Duration, span: Range<usize>) -> Result<Self, Error> {
        if length < Self::SHORTEST {
            let found = humantime::format_duration(length);
            let message = format!("expected an interval of at least 1ms, found {found}");
            return Err(Error::new(ErrorKind::OutOfRange, span, message));
        }
        Ok(Self(length))
    }

    pub(crate) fn length(self) -> Duration {
        self.0
    }

    pub(crate) fn next_after(self, anchor: Timestamp, after: Timestamp) -> Option<Timestamp> {
        self.tick(anchor, self.ticks_until(anchor, after) + 1)
    }

    /// Counts the first `limit` ticks in `(after, until]`, and gives the last of them.
    pub(crate) fn tally(
        self,
        anchor: Timestamp,
        after: Timestamp,
        until: Timestamp,
        limit: u64,
    ) -> Option<(u64, Timestamp)> {
        let passed = self.ticks_until(anchor, after);
        let count = self
            .ticks_until(anchor, until)
            .saturating_sub(passed)
            .min(limit.into());
        let last = self.tick(anchor, passed + count)?;
        (count > 0).then_some((count as u64, last))
    }

    fn ticks_until(self, anchor: Timestamp, until: Timestamp) -> u128 {
        let elapsed = until.as_nanosecond() - anchor.as_nanosecond();
        u128::try_from(elapsed).map_or(0, |elapsed| elapsed / self.0.as_nanos())
    }

    fn tick(self, anchor: Timestamp, number: u128) -> Option<Timestamp> {
        let at = anchor
            .as_nanosecond()
            .checked_add_unsigned(number * self.0.as_nanos())?;
        Timestamp::from_nanosecond(at).ok()
    }
}
