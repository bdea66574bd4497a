//! What only the `tocsin` command needs. Any release may change it.

use tocsin_config::{Diagnostic, LoadOptions};
use tocsin_runtime::Handle;
use tocsin_worker::Output;

pub use crate::database::{Database, location, make_folder_for};
pub use crate::host::{
    check_lease, check_name, load_options, name as host_name, named_zone, state_folder, zone,
};
use crate::{Builder, Error, Scheduler};

/// How `tocsin serve` differs from a program.
pub struct Server {
    /// Lets a signal call the start off.
    pub gate: tocsin_runtime::StartGate,
    /// It is opened first, so that a second server is told of the first.
    pub database: Database,
    /// How its jobs file is read.
    pub options: LoadOptions,
    /// Where its jobs' output goes.
    pub output: Output,
}

impl Server {
    /// A builder with commands, whose jobs file is the one that all servers share.
    pub fn builder(self) -> Builder {
        let mut builder = Builder::new();
        (builder.server, builder.has_commands) = (Some(self), true);
        builder
    }
}

/// A scheduler's runtime.
pub fn handle(scheduler: &Scheduler) -> &Handle {
    &scheduler.handle
}

/// The first stage of a shutdown: nothing new starts.
pub fn drain(scheduler: &Scheduler) {
    scheduler.drain();
}

/// The second: the attempts that still run are stopped.
pub fn give_up(scheduler: &Scheduler) {
    scheduler.give_up();
}

/// An error's diagnostics, which quote their sources.
pub fn diagnostics(error: Error) -> Vec<Diagnostic> {
    error.diagnostics
}

/// Starts one job on a store in memory, with its commands' output passing through.
#[cfg(feature = "commands")]
pub fn foreground(
    name: &crate::JobName,
    job: tocsin_engine::Job,
    now: jiff::Timestamp,
    observe: impl FnMut(tocsin_runtime::Report) + Send + 'static,
) -> Result<Handle, crate::BoxError> {
    use tocsin_runtime::{Runtime, Settings, SystemClock};
    use tocsin_worker::{Commands, Watchdog, Worker};

    let settings = Settings::new("foreground", fastrand::u64(..));
    let store = tocsin_store::Store::in_memory()?;
    let mut core = tocsin_runtime::Scheduler::join(store, &settings, now)?;
    let first = core.first_pass_of_job(name, job, now)?;
    let worker = Worker::new(Output::PassThrough).with(Commands::new(Some(Watchdog::start()?)));
    Ok(Runtime::start(
        core,
        first,
        worker,
        std::sync::Arc::new(SystemClock),
        observe,
    )?)
}
