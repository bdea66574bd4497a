//! The jobs that run when a server starts.

use crate::{Error, Pass};

impl Pass<'_, '_> {
    /// Queues a run of every `@reboot` job. A server calls it once, after loading its jobs.
    pub fn server_started(&mut self) -> Result<(), Error> {
        let names = self.db.jobs_mentioning_reboot()?;
        self.claim_all(&names)?;
        for name in names {
            // One that is unreadable has been reported, and one that this pass removed must not run.
            if let Some(claimed) = self.jobs.get_mut(&name)
                && !claimed.machine.state().is_removed()
            {
                claimed.machine.server_started();
            }
        }
        Ok(())
    }
}
