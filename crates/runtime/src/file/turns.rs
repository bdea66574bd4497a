//! The transactions in which long work is done, a slice at a time.

use tocsin_store::Reader;

use crate::{Clock, Error, Handle, Pass, Report, Scheduler};

/// Where a load gets its transactions. Every call blocks.
pub(crate) enum Turns<'t, 'p, 'db> {
    /// Passes of a runtime, which also do whatever else is due.
    Running(&'t Handle, &'t tokio::runtime::Handle),
    /// Passes of a server that schedules nothing yet, with what they have had to report.
    Starting(&'t mut Scheduler, &'t dyn Clock, &'t mut Report),
    /// One pass for everything, where nobody else could be waiting.
    Within(&'t mut Pass<'p, 'db>),
}

impl Turns<'_, '_, '_> {
    /// Does `work` on the caller's thread, and holds up no pass.
    pub(crate) fn read<T>(
        &mut self,
        work: impl FnOnce(&mut Reader<'_>) -> Result<T, tocsin_store::Error>,
    ) -> Result<T, Error> {
        match self {
            Self::Running(handle, _) => {
                (handle.store().read(work)).map_err(|error| Error::Unavailable(error.for_anyone()))
            }
            Self::Starting(scheduler, ..) => Ok(scheduler.store().read(work)?),
            Self::Within(pass) => Ok(work(pass.db)?),
        }
    }

    /// Does `work`, which must be short, while no other server changes anything.
    pub(crate) fn pass<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        match self {
            Self::Running(handle, tokio) => tokio.block_on(handle.act(work)),
            Self::Starting(scheduler, clock, earlier) => {
                let (value, mut report) = scheduler.prepare(clock.now(), work)?;
                // Watchers read their jobs when they start.
                report.jobs.clear();
                earlier.append(report);
                Ok(value)
            }
            Self::Within(pass) => work(pass),
        }
    }

    /// Returns once no load is left to apply.
    pub(crate) fn finish_load(&mut self) -> Result<(), Error> {
        while self.read(|db| db.load())?.state == tocsin_store::LoadState::Applying {
            match self {
                Self::Within(pass) => pass.apply_slice()?,
                // Every pass applies a slice.
                _ => self.pass(|_| Ok(()))?,
            }
        }
        Ok(())
    }

    /// The time of the next pass.
    pub(crate) fn now(&self) -> jiff::Timestamp {
        match self {
            Self::Running(handle, _) => handle.now(),
            Self::Starting(_, clock, _) => clock.now(),
            Self::Within(pass) => pass.now(),
        }
    }
}
