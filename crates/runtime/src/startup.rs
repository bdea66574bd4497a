//! What a server does before anything runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use tocsin_config::Diagnostic;
use tocsin_engine::{Definition, Job, JobName, Machine, Origin};
use tocsin_store::{LoadState, Node};

use crate::file::{FileFate, JobOwners, Turns, refused};
use crate::{Clock, Error, JobsSource, Pass, Program, Report, Scheduler};

/// How many `@reboot` jobs one pass queues.
const JOBS_A_SLICE: usize = 128;

/// Why a server could not start.
#[derive(Debug)]
pub enum StartError {
    /// Its jobs have these errors, and perhaps warnings.
    Invalid(Vec<Diagnostic>),
    /// The database failed.
    Store(tocsin_store::Error),
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => Self::Store(error),
            error => Self::Invalid(vec![Diagnostic::error(error.to_string())]),
        }
    }
}

/// Decides between a start and a wish to stop, so that a process never leaves attempts behind that it has just stored.
#[derive(Clone, Debug, Default)]
pub struct StartGate {
    is_open: Arc<OnceLock<bool>>,
}

impl StartGate {
    /// Keeps the start from scheduling anything. Returns `false` if it is too late for that.
    pub fn close(&self) -> bool {
        !self.is_open.get_or_init(|| false)
    }

    fn is_closed(&self) -> bool {
        self.is_open.get() == Some(&false)
    }

    fn enter(&self) -> Result<(), Error> {
        match self.is_open.get_or_init(|| true) {
            true => Ok(()),
            false => Err(Error::Unavailable("the start was called off".into())),
        }
    }
}

impl Scheduler {
    /// Puts the jobs in force before anything runs, so that no catch-up uses a definition that has been edited since.
    pub fn first_pass(
        &mut self,
        clock: &dyn Clock,
        program: Option<&Program>,
        source: Option<&mut JobsSource>,
        gate: &StartGate,
    ) -> Result<Report, StartError> {
        let (node, mut report) = (self.node().name.clone(), Report::default());
        let Some(source) = source else {
            self.start(clock, program, gate, &mut report, |turns| match program {
                Some(_) => Ok(()),
                None => turns.pass(move |pass| pass.accept_file(&node, &BTreeMap::new())),
            })?;
            return Ok(report);
        };
        source.reading.id = Some(self.node().id);
        source.is_resuming = self.has_unfinished_load()?;
        let loaded = (source.read(clock.now()).map_err(StartError::Invalid)).and_then(|file| {
            Ok(self.start(clock, program, gate, &mut report, |turns| {
                let fate = turns.load_at_start(&source.reading, file)?;
                // If no job goes on from before, none is held up, and the first request finds them all.
                let is_all_new = matches!(fate, FileFate::Loaded(it) if it.unchanged + it.changed + it.renamed == 0);
                if is_all_new || turns.read(|db| db.load())?.state != LoadState::Applying {
                    turns.complete_load()?;
                }
                Ok(fate)
            })?)
        });
        match loaded {
            Ok(fate) => source.settle(fate),
            // After a reboot, a slip in the file must not stop the jobs that were running before it.
            Err(StartError::Invalid(found))
                if !gate.is_closed() && self.store().read(|db| source.has_last_good(db))? =>
            {
                let alert = refused(&found, &node, clock.now());
                self.start(clock, program, gate, &mut report, |turns| {
                    turns.pass(move |pass| pass.refuse_file(&node, alert))
                })?;
            }
            Err(error) => return Err(error),
        }
        if !self.has_unfinished_load()? {
            source.tell_of_load();
        }
        Ok(report)
    }

    fn has_unfinished_load(&self) -> Result<bool, Error> {
        Ok(self.store().read(|db| db.load())?.state == LoadState::Applying)
    }

    /// A first pass that defines one job, and triggers it if it has no schedule.
    pub fn first_pass_of_job(
        &mut self,
        name: &JobName,
        job: Job,
        now: Timestamp,
    ) -> Result<Report, Error> {
        let definition = Definition {
            origin: Origin::File,
            spec: "{}".into(),
            inherited: String::new(),
            job: job.into(),
        };
        let ((), report) = self.pass(now, |pass| {
            pass.define(name, &definition)?;
            if definition.job.schedule.is_none() {
                pass.job(name)?.trigger(None, None);
            }
            Ok::<_, Error>(())
        })?;
        Ok(report)
    }

    /// Loads the program's jobs, does `work`, queues the `@reboot` jobs, and only then schedules.
    ///
    /// Where other servers may be scheduling meanwhile, or a load is unfinished, it goes in slices.
    fn start<T>(
        &mut self,
        clock: &dyn Clock,
        program: Option<&Program>,
        gate: &StartGate,
        report: &mut Report,
        work: impl FnOnce(&mut Turns<'_, '_, '_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let node = self.node().clone();
        let prepare = |turns: &mut Turns<'_, '_, '_>| {
            program.map_or(Ok(()), |it| it.offer_at_start(turns))?;
            let value = work(turns)?;
            turns.edit_reboot_jobs()?;
            queue_own_reboot_jobs(turns, &node, program)?;
            gate.enter().map(|()| value)
        };
        let (value, last) = if self.store().is_shared() || self.has_unfinished_load()? {
            let value = prepare(&mut Turns::Starting(self, clock, report))?;
            self.pass(clock.now(), |_| Ok::<_, Error>(value))?
        } else {
            self.pass(clock.now(), |pass| prepare(&mut Turns::Within(pass)))?
        };
        report.append(last);
        Ok(value)
    }
}

/// Queues the `@reboot` jobs for which the start of `node` counts.
fn queue_own_reboot_jobs(
    turns: &mut Turns<'_, '_, '_>,
    node: &Node,
    program: Option<&Program>,
) -> Result<(), Error> {
    let names = turns.read(|db| db.jobs_at_start())?;
    if names.is_empty() {
        return Ok(());
    }
    let (owners, of_api) = turns.read(|db| {
        let of_api = match program.is_some_and(|it| it.has_api || !db.is_shared()) {
            true => BTreeSet::from_iter(db.job_names(Origin::Api)?),
            false => BTreeSet::new(),
        };
        Ok((JobOwners::read(db)?, of_api))
    })?;
    let (node, own) = (node.clone(), program.map(|it| it.name().to_owned()));
    let fits = Arc::new(move |name: &JobName, machine: &Machine| {
        let job = machine.job();
        let is_own = match owners.of(name).program() {
            Some(owner) => Some(owner) == own.as_deref(),
            // A job of the servers can ask for a program's start by a label or a handler.
            None => own.is_none() || of_api.contains(name) || !job.labels().is_empty(),
        };
        is_own && node.fits(job)
    });
    for slice in names.chunks(JOBS_A_SLICE) {
        let (slice, fits) = (slice.to_vec(), fits.clone());
        turns.pass(move |pass| Ok(pass.queue_reboot_jobs(&slice, &*fits)?))?;
    }
    Ok(())
}

impl Pass<'_, '_> {
    /// Queues a run of every `@reboot` job.
    pub fn server_started(&mut self) -> Result<(), Error> {
        let names = self.db.jobs_at_start()?;
        Ok(self.queue_reboot_jobs(&names, |_, _| true)?)
    }

    pub(crate) fn queue_reboot_jobs(
        &mut self,
        names: &[JobName],
        fits: impl Fn(&JobName, &Machine) -> bool,
    ) -> Result<(), tocsin_store::Error> {
        self.claim_all(names)?;
        for name in names {
            // One that is unreadable has been reported, and one that this pass removed must not run.
            if let Some(claimed) = self.jobs.get_mut(name)
                && claimed.machine.state().is_defined()
                && fits(name, &claimed.machine)
            {
                claimed.machine.server_started();
            }
        }
        Ok(())
    }
}
