//! What a scheduler does only when it shares its database.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::later;
use tocsin_store::{Error, Signal};

use super::Scheduler;
use crate::lease::{Admission, Lease};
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

    /// Whether endings wait for a database that may yet take them.
    pub(crate) fn owes_endings(&self) -> bool {
        !self.endings.is_empty() && self.lease().is_some_and(|lease| lease.holds())
    }

    /// Joins as a new node if the lease has lapsed. What the old one had yet to store is dropped.
    pub(super) fn ensure_lease(&mut self, now: Timestamp) -> Result<(), Error> {
        let Some(lease) = self.lease().cloned() else {
            return Ok(());
        };
        self.doubts_store |= lease.take_doubt();
        if lease.holds() {
            return Ok(());
        }
        // Leaving frees its places, so it waits until the old attempts are gone.
        if self.draining || !self.running.is_empty() {
            return Err(Error::LeaseEnded);
        }
        let admitted = self.store.write(|db| {
            if let Some(outdated) = db.outdated()? {
                return Ok(Err(outdated));
            }
            db.leave(self.node.id)?;
            Admission::ask(db, &self.applicant, now).map(Ok)
        })?;
        let admission = admitted.inspect_err(|&outdated| {
            (self.outdated, self.draining) = (Some(outdated), true);
        })?;
        lease.begin_again(&admission);
        tracing::warn!(
            dropped_endings = self.endings.len(),
            "the lease had ended, and its attempts are lost; this server has joined again as a new node"
        );
        self.endings.clear();
        self.unconfirmed.clear();
        self.doubts_store = true;
        self.listening_since = admission.node.started_at;
        self.node = admission.node;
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
            lease.send(Signal::Places);
        }
        let is_sooner = (report.wake_at)
            .is_some_and(|at| at < later(report.at, SOON) && before.is_none_or(|was| at < was));
        if news && (is_sooner || report.left_waiting || self.draining) {
            lease.send(Signal::Work);
        }
    }
}
