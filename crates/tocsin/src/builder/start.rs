//! From a builder to a scheduler that runs.

use std::path::Path;
use std::sync::mpsc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_config::JobsFile;
use tocsin_engine::{Notice, Runners};
use tocsin_runtime::service::{Config, Service};
use tocsin_runtime::{JobsSource, Program, Report, Runtime, SystemClock};
use tocsin_worker::{Output, Worker};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::database::Database;
use crate::{Builder, Error, Scheduler, host, journal};

/// Each runner, whether this build has it, and what a program must do to get it.
const RUNNERS: [(Runners, bool, &str); 4] = [
    (
        Runners::COMMANDS,
        false,
        "`commands`, and call `Builder::commands`",
    ),
    (
        Runners::CONDITIONS,
        cfg!(feature = "conditions"),
        "`conditions`",
    ),
    (Runners::HTTP, cfg!(feature = "http"), "`http`"),
    (
        Runners::JAVASCRIPT,
        cfg!(feature = "javascript"),
        "`javascript`",
    ),
];

impl Builder {
    /// Opens the database, stores the jobs, and starts scheduling. Handlers run on this Tokio runtime.
    ///
    /// # Errors
    /// If a setting or a job is wrong, a name belongs to another program, or the database cannot be
    /// used, as when another process has the SQLite file.
    pub async fn start(self) -> Result<Scheduler, Error> {
        // If the caller stops waiting, the scheduler is dropped, which stops it.
        let started = tokio::task::spawn_blocking(|| self.start_blocking()).await;
        started.map_err(Error::unavailable)?
    }

    fn start_blocking(mut self) -> Result<Scheduler, Error> {
        self.fault.take().map_or(Ok(()), Err)?;
        let lease = host::check_lease(self.settings.lease).map_err(Error::invalid)?;
        #[cfg(feature = "web")]
        let tls = self.web.read_tls()?;
        let is_zone_stated = self.zone.is_some();
        let zone = (self.zone.take().map_or_else(host::zone, Ok)).map_err(Error::of_input)?;
        let base_dir = std::env::current_dir().map_err(Error::unavailable)?;
        let now = self.clock.as_deref().unwrap_or(&SystemClock).now();
        let is_test = self.clock.is_some();
        let gate = (self.server.as_ref().map(|it| it.gate.clone())).unwrap_or_default();
        let (database, program, options, output) = match self.server.take() {
            Some(server) => (server.database, None, server.options, server.output),
            None => {
                let jobs = self.read_code(&base_dir, &zone, now, is_zone_stated)?;
                let database = self.open_database()?;
                let program = self.name_program(jobs, database.store.is_shared())?;
                let output = if is_test {
                    Output::StoredAtOnce
                } else {
                    Output::Stored
                };
                let mut options = host::load_options();
                options.is_zone_stated = is_zone_stated;
                (database, Some(program), options, output)
            }
        };
        let node = host::check_name(&self.node.take().unwrap_or_else(host::name));
        let node = node.map_err(|error| Error::invalid(format!("node: {error}")))?;
        self.settings.node.clone_from(&node);
        self.settings.lacks = self.lacking().fold(Runners::NONE, |all, it| all | it.0);
        self.settings.labels.extend(self.handlers.labels());
        self.settings
            .labels
            .extend(program.iter().flat_map(Program::labels));

        let joined = tocsin_runtime::Scheduler::join(database.store, &self.settings, now);
        let mut core = joined.map_err(Error::unavailable)?;
        let worker = self.open_spool(&mut core, database.file.as_deref(), Worker::new(output));
        let mut worker = worker.map_err(Error::unavailable)?.with(self.handlers);
        worker.kill_after = self.grace;
        let clock = self.clock.unwrap_or_else(|| core.clock());
        let mut source = (self.jobs_file).map(|path| {
            JobsSource::new(path, zone.clone(), options, node.clone(), program.as_ref())
        });
        let first = core.first_pass(&*clock, program.as_ref(), source.as_mut(), &gate);
        let (bell, run_ended) = watch::channel(());
        let observe = move |report: Report| {
            journal::record(&report);
            let ends = |it: &Notice| matches!(it, Notice::RunEnded { .. } | Notice::Skipped { .. });
            if report.notices.iter().any(ends) {
                bell.send_replace(());
            }
        };
        let handle = Runtime::start(
            core,
            first.map_err(Error::of_start)?,
            worker,
            clock,
            observe,
        );
        let handle = handle.map_err(Error::unavailable)?;

        #[cfg(feature = "web")]
        let (base_url, admin_token) = (
            self.web.base_url().unwrap_or_default(),
            self.web.listener.as_ref().map(|it| it.1.clone()),
        );
        #[cfg(not(feature = "web"))]
        let (base_url, admin_token) = (String::new(), None);
        let config = Config {
            host_zone: zone,
            base_dir,
            admin_token,
        };
        let service = Service::new(handle.clone(), config);
        let mut duties = JoinSet::new();
        // Nobody may get alerts from a test, and hourly upkeep would take most of its time.
        if !is_test {
            duties.spawn(tocsin_runtime::prune_idle_jobs(handle.clone()));
            duties.spawn(tocsin_runtime::watch_calendars(handle.clone()));
            duties.spawn(tocsin_runtime::watch_servers(handle.clone(), lease));
            duties.spawn(tocsin_runtime::deliver_alerts(
                handle.clone(),
                base_url,
                node,
                program.as_ref().map(|it| it.name().to_owned()),
            ));
        }
        if let Some(program) = program.filter(|_| handle.is_shared()) {
            duties.spawn(program.keep_loaded(handle.clone()));
        }
        #[cfg(feature = "web")]
        let web = self.web.listener.map(|(listener, _)| {
            let ending = handle.clone();
            let stopped = async move { ending.stopped().await };
            let url = self.web.public_url;
            tokio::spawn(tocsin_server::serve(
                listener,
                tls,
                service.clone(),
                url,
                stopped,
            ))
        });
        #[cfg(not(feature = "web"))]
        let web = None;
        let (reload, reloads) = mpsc::sync_channel(1);
        let scheduler = Scheduler::new(handle.clone(), service, reload, run_ended, duties, web);
        if let Some(source) = source {
            let tokio = tokio::runtime::Handle::current();
            let watch = move || source.watch(&handle, &reloads, &tokio);
            let thread = std::thread::Builder::new().name("jobs file".into());
            thread.spawn(watch).map_err(Error::unavailable)?;
        }
        Ok(scheduler)
    }

    fn read_code(
        &mut self,
        base_dir: &Path,
        zone: &TimeZone,
        now: Timestamp,
        is_zone_stated: bool,
    ) -> Result<JobsFile, Error> {
        let jobs = JobsFile::from_texts(
            std::mem::take(&mut self.texts),
            base_dir,
            zone,
            now,
            is_zone_stated,
        );
        let jobs = jobs.map_err(Error::located)?;
        for warning in &jobs.warnings {
            tracing::warn!("{}", warning.discreet().render(false));
        }
        Ok(jobs)
    }

    fn open_database(&self) -> Result<Database, Error> {
        let given = self.database.as_deref().ok_or_else(|| {
            Error::invalid("the scheduler has no database")
                .with_help("call `database` with an SQLite file, a postgres:// address or :memory:")
        })?;
        Database::open(Some(given), self.settings.lease)
    }

    /// Also names the node after it, unless that has a name.
    fn name_program(&mut self, jobs: JobsFile, is_shared: bool) -> Result<Program, Error> {
        // No other process could run such a job.
        if !is_shared {
            self.handlers.check(&jobs)?;
        }
        for (name, definition) in jobs.jobs.iter().filter(|_| !is_shared) {
            let action = &definition.job.action;
            if let Some((_, remedy)) = self.lacking().find(|it| it.0.are_needed_by(action)) {
                let message =
                    format!("job {name} has an action that this program cannot carry out");
                return Err(Error::invalid(message)
                    .with_help(format!("turn on the Cargo feature {remedy}")));
            }
        }
        self.handlers.follow_renames(&jobs);
        let name = self
            .program
            .take()
            .or_else(host::executable)
            .unwrap_or_default();
        let name =
            host::check_name(&name).map_err(|error| Error::invalid(format!("program: {error}")))?;
        self.node
            .get_or_insert_with(|| format!("{name}@{}", host::name()));
        let mut program = Program::new(name, jobs, self.jobs_file.is_some());
        program.has_api = self.has_api();
        Ok(program)
    }

    fn has_api(&self) -> bool {
        #[cfg(feature = "web")]
        return self.web.listener.is_some();
        #[cfg(not(feature = "web"))]
        false
    }

    fn lacking(&self) -> impl Iterator<Item = (Runners, &'static str)> {
        RUNNERS
            .into_iter()
            .filter_map(|(runner, is_built, remedy)| {
                let has = is_built || (runner == Runners::COMMANDS && self.has_commands);
                (!has).then_some((runner, remedy))
            })
    }

    /// Gives `core` its spool, and `worker` its commands, once those of earlier processes are gone.
    fn open_spool(
        &self,
        core: &mut tocsin_runtime::Scheduler,
        file: Option<&Path>,
        worker: Worker,
    ) -> std::io::Result<Worker> {
        let state = self.state_folder.clone().or(host::state_folder().ok());
        let mut open = || core.open_spool(file, state.as_deref());
        #[cfg(feature = "commands")]
        if self.has_commands {
            use tocsin_worker::{Commands, Watchdog};
            let watchdog = match file {
                Some(file) => Watchdog::for_database(file).inspect(|_| drop(open())),
                None => open()
                    .as_deref()
                    .map_or_else(Watchdog::start, Watchdog::for_file),
            };
            return Ok(worker.with(Commands::new(Some(watchdog?))));
        }
        open();
        Ok(worker)
    }
}
