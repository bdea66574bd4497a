//! The one thing that a worker may still do once its token is revoked: leave.

use tocsin_engine::{Ending, Outcome, RunId};
use tocsin_store::{ClaimState, Error, NodeId, WorkerClaim, Writer};

use super::Key;
use crate::Pass;

/// Why the attempts of such a worker are lost.
pub(super) const CAUSE: &str = "its worker's token was revoked";

/// A worker that leaves without a token, as it is under its lock.
pub(super) struct Leaver {
    id: NodeId,
    running: Vec<WorkerClaim>,
}

impl Leaver {
    pub(super) fn read(db: &mut Writer<'_>, key: &Key) -> Result<Option<Self>, Error> {
        let Some((id, _)) = db.last_contact(&key.0.0, &key.0.1)? else {
            return Ok(None);
        };
        let mut running = db.worker_claims(id)?;
        running.retain(|claim| !claim.is_lost());
        Ok(Some(Self { id, running }))
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = RunId> {
        self.running.iter().map(|it| it.attempt.run.clone())
    }

    /// Ends its attempts. Their claims stay, since its spool may yet bring their logs.
    pub(super) fn leave(
        mut self,
        pass: &mut Pass<'_, '_>,
        received: Option<u64>,
    ) -> Result<(), Error> {
        for claim in &mut self.running {
            let ending = match received.is_some_and(|last| claim.number > last) {
                true => Ending::undelivered(),
                false => Ending::because(Outcome::Lost, CAUSE),
            };
            pass.end_attempt(&claim.attempt, &ending)?;
            claim.state = ClaimState::Lost {
                at: pass.now(),
                is_told: true,
            };
        }
        (pass.db).save_worker_claims(self.running.iter().map(|claim| (self.id, claim)))
    }
}
