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

/// Someone who was told that all is well hears of a relapse within this time.
const LONGEST_FALSE_CALM: Duration = Duration::from_hours(1);

/// What has been said about one trouble of one job. Its JSON is what the store keeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FloodGate {
    quiet_until: Option<Timestamp>,
    /// Which of `QUIETS` applies.
    level: usize,
    /// Whether the last alert sent reported trouble, and not its end.
    is_open: bool,
    /// The newest alert that was held back, with the count of them all.
    held: Option<Alert>,
}

impl FloodGate {
    /// Takes an alert, and gives what is to be sent now.
    pub fn offer(&mut self, mut alert: Alert, now: Timestamp) -> Option<Alert> {
        let held = self.held.take();
        alert.count += held.as_ref().map_or(0, |held| held.count);
        if alert.kind.ends().is_some() {
            if std::mem::take(&mut self.is_open) {
                let soon = later(now, LONGEST_FALSE_CALM);
                self.quiet_until = self.quiet_until.map(|until| until.min(soon));
                return Some(alert);
            }
            held?;
        }
        self.held = Some(alert);
        self.release(now)
    }

    /// When [`release`](Self::release) will have something to give.
    pub fn release_at(&self) -> Option<Timestamp> {
        self.quiet_until.filter(|_| self.held.is_some())
    }

    /// Gives the alert that was held back, once the quiet is over.
    pub fn release(&mut self, now: Timestamp) -> Option<Alert> {
        // A quiet that ends further off than its own length began before the clock was set back.
        let longest = later(now, self.quiet());
        if self
            .quiet_until
            .is_some_and(|until| now < until && until <= longest)
        {
            return None;
        }
        let alert = self.held.take()?;
        let goes_on = self
            .quiet_until
            .is_some_and(|until| now < later(until, self.quiet()));
        self.level = if goes_on {
            QUIETS.len().min(self.level + 2) - 1
        } else {
            0
        };
        self.is_open = alert.kind.ends().is_none();
        let quiet = if self.is_open {
            self.quiet()
        } else {
            self.quiet().min(LONGEST_FALSE_CALM)
        };
        self.quiet_until = Some(later(now, quiet));
        Some(alert)
    }

    fn quiet(&self) -> Duration {
        QUIETS[self.level.min(QUIETS.len() - 1)]
    }
}
