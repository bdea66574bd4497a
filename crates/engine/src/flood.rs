//! Flood control: which of the alerts about one trouble are sent, and when.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Alert, later};

/// The quiet after each alert about a trouble that goes on. The last one repeats.
const QUIETS: [Duration; 4] = [
    Duration::from_mins(15),
    Duration::from_hours(1),
    Duration::from_hours(4),
    Duration::from_hours(12),
];

/// After this many relapses in a row, the end of a trouble is told only once it has lasted.
const FLAPPING_FROM: u32 = 2;

/// How long that is.
const LASTING: Duration = Duration::from_mins(15);

/// What has been said about one trouble of one job. Its JSON is what the store keeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FloodGate {
    quiet_until: Option<Timestamp>,
    /// Which of `QUIETS` applies.
    level: usize,
    /// Whether the last alert sent reported trouble, and not its end.
    is_open: bool,
    /// How often the trouble has come back soon after its end was told.
    relapses: u32,
    /// The newest alert that was held back, with the count of them all.
    held: Option<Alert>,
}

impl FloodGate {
    /// Takes an alert, and gives what is to be sent now.
    ///
    /// A relapse is never held back, since the last word would then be that all is well.
    pub fn offer(&mut self, mut alert: Alert, now: Timestamp) -> Option<Alert> {
        let is_end = alert.kind.ends().is_some();
        if is_end && !self.is_troubled() {
            return None;
        }
        alert.count += self.held.take().map_or(0, |held| held.count);
        if is_end && self.relapses < FLAPPING_FROM {
            self.is_open = false;
            return Some(alert);
        }
        if !is_end && !self.is_open {
            self.relapses = if self.goes_on(now) {
                self.relapses.saturating_add(1)
            } else {
                0
            };
            self.begin_quiet(now);
            return Some(alert);
        }
        self.held = Some(alert);
        self.release(now)
    }

    /// Whether the last alert that was offered reported trouble, and not its end.
    pub fn is_troubled(&self) -> bool {
        (self.held.as_ref()).map_or(self.is_open, |held| held.kind.ends().is_none())
    }

    /// Takes word that all has been said to be well, so that the next alert must not be held back.
    pub fn calm(&mut self) {
        self.is_open &= self.held_end().is_some();
    }

    /// Drops a report of trouble that is held back and no longer true. The trouble does not count as over.
    pub fn withdraw(&mut self) {
        self.held.take_if(|held| held.kind.ends().is_none());
    }

    /// The end of the trouble, if that is held back. To change its `at` puts it off.
    pub fn held_end(&mut self) -> Option<&mut Alert> {
        self.held.as_mut().filter(|held| held.kind.ends().is_some())
    }

    /// When [`release`](Self::release) will have something to give.
    pub fn release_at(&self) -> Option<Timestamp> {
        let held = self.held.as_ref()?;
        match held.kind.ends() {
            Some(_) => Some(later(held.at, LASTING)),
            None => self.quiet_until,
        }
    }

    /// Gives the alert that was held back, once its time has come.
    pub fn release(&mut self, now: Timestamp) -> Option<Alert> {
        // A wait that ends further off than its own length began before the clock was set back.
        let longest = later(now, self.quiet().max(LASTING));
        if self
            .release_at()
            .is_some_and(|at| now < at && at <= longest)
        {
            return None;
        }
        let alert = self.held.take()?;
        match alert.kind.ends() {
            Some(_) => self.is_open = false,
            None => self.begin_quiet(now),
        }
        Some(alert)
    }

    fn goes_on(&self, now: Timestamp) -> bool {
        self.quiet_until
            .is_some_and(|until| now < later(until, self.quiet()))
    }

    /// Notes that trouble has been told.
    fn begin_quiet(&mut self, now: Timestamp) {
        self.level = if self.goes_on(now) {
            QUIETS.len().min(self.level + 2) - 1
        } else {
            0
        };
        self.is_open = true;
        self.quiet_until = Some(later(now, self.quiet()));
    }

    fn quiet(&self) -> Duration {
        QUIETS[self.level.min(QUIETS.len() - 1)]
    }
}
