//! Handing an event from another system to the jobs that wait for it.

use tocsin_engine::{Event, Run};
use tocsin_schedule::EventKind;

use crate::{Error, Pass};

impl Pass<'_, '_> {
    /// Queues a run of every job that `event` is for, and returns those runs by job name.
    ///
    /// It reaches all of them or none, so a sender that is refused can safely send it again.
    pub fn announce(&mut self, event: &Event) -> Result<Vec<Run>, Error> {
        if self.load.is_some() {
            // Edits that are still staged may change who waits for it.
            return Err(Error::Unavailable("jobs are being loaded".into()));
        }
        let names = self.db.jobs_awaiting(event)?;
        self.claim_all(&names)?;
        for name in &names {
            if !self.jobs.contains_key(name) {
                return Err(Error::Unavailable(format!(
                    "job {name} waits for this event, and its stored state cannot be read"
                )));
            }
        }
        let mut runs = Vec::new();
        for name in &names {
            // A job that this pass has removed stays in the index until the pass is saved.
            let Ok(machine) = self.job(name) else {
                continue;
            };
            let id = match event.kind {
                EventKind::FileArrives => self.file_posted(name, event)?,
                _ => Some(machine.event(event.clone())),
            };
            if let Some(id) = id {
                runs.extend(self.job(name)?.run(id.number).cloned());
            }
        }
        Ok(runs)
    }
}
