//! Pauses that end by themselves.

use jiff::Timestamp;

use super::{INSTANT, Machine};
use crate::{SkipReason, earlier};

impl Machine {
    /// Does [`pause`](Self::pause), and resumes at `until`. It replaces the end and the note of an earlier pause.
    pub fn pause_until(&mut self, until: Option<Timestamp>, note: Option<String>) {
        self.pause();
        self.state.status.amend_pause(until, note);
    }

    /// When the pause ends by itself. An absent job's ends once it is back.
    pub(super) fn pause_deadline(&self) -> Option<Timestamp> {
        self.state
            .pause()?
            .until
            .filter(|_| self.state.is_defined())
    }

    /// Ends a pause whose time is up. What came after its end was not paused, however late this is.
    pub(super) fn follow_pause(&mut self) {
        let Some(until) = self.pause_deadline().filter(|&at| at <= self.moment.now) else {
            return;
        };
        self.skip_holidays();
        self.pass_gaps();
        while let due @ 1.. = self.count_due(earlier(until, INSTANT)) {
            self.skip(due, SkipReason::Paused);
            self.pass_gaps();
        }
        self.state.status.resume();
    }
}
