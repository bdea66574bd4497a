//! The `@reboot` jobs for which a worker's start counts.

use tocsin_engine::{Job, JobName, MAX_UNFINISHED_SCHEDULED};
use tocsin_store::{Abilities, Error, Reader};

use crate::Pass;
use crate::file::JobOwners;

/// A job that names no label or handler has its run at a server's start.
fn asks_for(worker: &Abilities, name: &JobName, job: &Job) -> bool {
    !job.labels().is_empty() && worker.fits(name, job)
}

/// Finds them without a pass, so that the jobs of other machines cost that nothing.
pub(crate) fn reboot_jobs(db: &mut Reader<'_>, worker: &Abilities) -> Result<Vec<JobName>, Error> {
    let names = db.jobs_at_start()?;
    if names.is_empty() {
        return Ok(names);
    }
    let (owners, mut jobs) = (JobOwners::read(db)?, db.readable_jobs(&names)?);
    // A program's jobs follow only its own starts.
    jobs.retain(|it| {
        owners.of(&it.name).program().is_none() && asks_for(worker, &it.name, &it.definition.job)
    });
    Ok(jobs.into_iter().map(|it| it.name).collect())
}

impl Pass<'_, '_> {
    /// Queues a run of each of these [`reboot_jobs`].
    pub(crate) fn worker_started(
        &mut self,
        worker: &Abilities,
        names: &[JobName],
    ) -> Result<(), Error> {
        self.queue_reboot_jobs(names, |name, machine| {
            // A worker that dies at each start would queue runs without end.
            asks_for(worker, name, machine.job())
                && machine.state().unfinished() < MAX_UNFINISHED_SCHEDULED
        })
    }
}
