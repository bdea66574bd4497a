//! What a scheduler does only when it shares its database.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{Assignment, AttemptId, later};
use tocsin_store::{Error, Signal};
use tocsin_worker::RunPermit;

use super::Scheduler;
use crate::lease::{Lease, Permit};
use crate::{Clock, Report, SystemClock};

/// The other servers find anything later than this by polling.
const SOON: Duration = Duration::from_millis(1500);

impl Scheduler {
    /// The clock to schedule by: PostgreSQL's, which all its servers share, or else the machine's.
    pub fn clock(&self) -> Arc<dyn Clock> {
        self.lease()
            .map_or_else(|| Arc::new(SystemClock) as _, |lease| lease.clock())
    }

    pub(crate) fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref().map(|holder| &holder.0)
    }

    /// A running attempt's right to go on. On SQLite it needs none.
    pub(crate) fn run_permit(&self, id: &AttemptId) -> Option<RunPermit> {
        self.permits.get(id).map(|permit| permit.run.clone())
    }

    /// See [`Lease::permit`].
    pub(super) fn permit(
        &self,
        assignments: &[Assignment],
        now: Timestamp,
    ) -> Vec<(AttemptId, Arc<Permit>)> {
        let Some(lease) = self.lease() else {
            return Vec::new();
        };
        let permit = |it: &Assignment| (it.id.clone(), lease.permit(it.expiry, now));
        assignments.iter().map(permit).collect()
    }

    /// Fails while the lease has run out. Attempts go on, and results wait, until it is renewed.
    pub(super) fn ensure_lease(&mut self, now: Timestamp) -> Result<(), Error> {
        let Some(lease) = self.lease().cloned() else {
            return Ok(());
        };
        if self.draining {
            lease.mark_draining();
        }
        self.doubts_store |= lease.take_doubt();
        if !lease.holds() {
            return Err(Error::LeaseEnded);
        }
        if lease.take_lapse() {
            self.missed(now);
        }
        Ok(())
    }

    /// Since when a heartbeat would have been stored, here or by another server.
    pub(super) fn heard_since(&self) -> Timestamp {
        let shared = self.lease().and_then(|lease| lease.listening_since());
        shared.map_or(self.listening_since, |at| at.min(self.listening_since))
    }

    /// Signals what the other servers should not have to poll for.
    ///
    /// A pass that only looked at waiting jobs has no `news`, or servers that can start none of them
    /// would wake each other for ever.
    pub(super) fn announce(&mut self, report: &Report, news: bool) {
        let before = std::mem::replace(&mut self.wake_at, report.wake_at);
        let Some(lease) = self.lease() else { return };
        if report.stops.iter().any(|id| !self.running.contains(id)) {
            lease.send(Signal::Slots);
        }
        let is_sooner = (report.wake_at)
            .is_some_and(|at| at < later(report.at, SOON) && before.is_none_or(|was| at < was));
        if news && (is_sooner || report.left_waiting || report.has_freed_worker || self.draining) {
            lease.send(Signal::Work);
        }
    }
}
