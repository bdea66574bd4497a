//! What a program says before its scheduler starts.

mod start;
#[cfg(feature = "web")]
mod web;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use tocsin_config::Source;
use tocsin_runtime::{Clock, Settings};

use crate::handler::Handlers;
use crate::internal::Server;
use crate::{Error, Handler, Job};

/// Sets up a [`Scheduler`](crate::Scheduler). Mistakes are reported by [`start`](Self::start).
///
/// # Jobs across releases
///
/// The jobs in a program's code are stored under their names, and keep their state and history from
/// one start to the next. One that leaves the code becomes absent: it does not run, and carries on
/// if it comes back. Jobs of other [programs](Self::program), and of `tocsin serve`, are left alone.
///
/// On PostgreSQL, a new release's jobs are in force from its first start. An older process that
/// restarts does not undo that. The older jobs return once no newer process is left.
///
/// ```
/// use std::time::Duration;
/// use tocsin::{BoxError, Job, Scheduler};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), tocsin::Error> {
/// let scheduler = Scheduler::builder()
///     .database(":memory:")
///     .handler("sync", |_| async { Ok::<_, BoxError>(()) })
///     .define(Job::new("sync").schedule("*/5 * * * *").retry(3, Duration::from_secs(10)))
///     .toml(r#"
///         [pools]
///         network = 1
///
///         [jobs.full-sync]
///         schedule = "0 3 * * SUN"
///         handler = "sync"
///         pool = "network"
///     "#)
///     .start()
///     .await?;
/// scheduler.shutdown().await
/// # }
/// ```
#[must_use]
pub struct Builder {
    database: Option<PathBuf>,
    state_folder: Option<PathBuf>,
    program: Option<String>,
    node: Option<String>,
    settings: Settings,
    grace: Duration,
    zone: Option<TimeZone>,
    handlers: Handlers,
    texts: Vec<Source>,
    jobs_file: Option<PathBuf>,
    /// The first mistake.
    fault: Option<Error>,
    pub(crate) has_commands: bool,
    #[cfg(feature = "web")]
    web: web::Web,
    /// A test's, in place of the machine's or the database's.
    clock: Option<Arc<dyn Clock>>,
    /// Set for `tocsin serve`.
    pub(crate) server: Option<Server>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            database: None,
            state_folder: None,
            program: None,
            node: None,
            settings: Settings::new("", fastrand::u64(..)),
            grace: tocsin_worker::Worker::KILL_AFTER,
            zone: None,
            handlers: Handlers::default(),
            texts: Vec::new(),
            jobs_file: None,
            fault: None,
            has_commands: false,
            #[cfg(feature = "web")]
            web: web::Web::default(),
            clock: None,
            server: None,
        }
    }

    /// An SQLite file, a `postgres://` address, or `:memory:` to keep nothing. It must be given.
    ///
    /// An SQLite file is made if it is missing, and has one process at a time.
    pub fn database(mut self, database: impl Into<PathBuf>) -> Self {
        self.database = Some(database.into());
        self
    }

    /// Where results wait while PostgreSQL is out of reach. SQLite's wait beside its file.
    ///
    /// The default is `$XDG_STATE_HOME/tocsin`, or else `~/.local/state/tocsin`.
    pub fn state_folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.state_folder = Some(path.into());
        self
    }

    /// Adds a job that calls `handler` on a `schedule` in any [language](crate::schedule).
    ///
    /// The handler gets the job's name.
    pub fn job<F>(
        self,
        name: impl Into<String>,
        schedule: impl Into<String>,
        handler: impl Handler<F>,
    ) -> Self {
        let name = name.into();
        self.handler(&name, handler)
            .define(Job::new(name).schedule(schedule))
    }

    /// Adds a function that any job or step in the database can call with `handler = "NAME"`.
    ///
    /// Such a job runs only in a process that has the handler, and waits while there is none. On
    /// SQLite there is no other process, so `start` refuses a job in the code that lacks its handler.
    pub fn handler<F>(mut self, name: impl Into<String>, handler: impl Handler<F>) -> Self {
        let name = name.into();
        match self.handlers.insert(&name, handler) {
            true => self,
            false => self.refuse(Error::invalid(format!("there are two handlers `{name}`"))),
        }
    }

    /// Adds a job with options.
    pub fn define(mut self, job: Job) -> Self {
        match job.into_source() {
            Ok(text) => self.texts.push(text),
            Err(error) => return self.refuse(error),
        }
        self
    }

    /// Adds the text of a jobs file: jobs, workflows, pools, calendars and notifiers.
    ///
    /// Other texts and [`Job`]s can name what it defines. Its paths start at the working folder.
    #[track_caller]
    pub fn toml(mut self, text: impl Into<String>) -> Self {
        let call = std::panic::Location::caller();
        let name = format!("the TOML given at {}:{}", call.file(), call.line());
        self.texts.push(Source::embedded(name, text));
        self
    }

    /// Reads a jobs file, a folder of them or a crontab, and again whenever it changes.
    ///
    /// While it has an error, the last good one stays in force.
    pub fn jobs_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.jobs_file = Some(path.into());
        self
    }

    /// The name under which the database knows this program's jobs. The default is the executable's.
    ///
    /// Processes of one name are taken for releases of one program. So on PostgreSQL, give a name if
    /// the executable's changes, or if one executable defines different jobs in different roles.
    pub fn program(mut self, name: impl Into<String>) -> Self {
        self.program = Some(name.into());
        self
    }

    /// The name that this process's attempts carry. The default is `PROGRAM@HOST`.
    pub fn node(mut self, name: impl Into<String>) -> Self {
        self.node = Some(name.into());
        self
    }

    /// Gives this process a label, for jobs whose `nodes` ask for it.
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        match tocsin_config::parse_own_label(label.as_ref()) {
            Ok(label) => drop(self.settings.labels.insert(label)),
            Err(error) => return self.refuse(Error::invalid(error)),
        }
        self
    }

    /// On PostgreSQL, how long after its last sign of life this process counts as lost: from 1 s to
    /// 24 h. The default is 15 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How long a handler or a command has to end once it is told to stop: up to 24 h. The default
    /// is 10 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        match grace > Duration::from_hours(24) {
            true => self.refuse(Error::invalid("expected a `grace` of at most 24h")),
            false => self,
        }
    }

    /// The most attempts to run at once. The last tenth is for jobs that have few running. The default is 1,000.
    ///
    /// With 0 it schedules, alerts and serves, and leaves every attempt to workers and other processes.
    pub fn max_running(mut self, most: usize) -> Self {
        self.settings.max_running = most;
        self
    }

    /// The IANA zone of jobs that name none. The default is the host's.
    pub fn timezone(mut self, name: impl AsRef<str>) -> Self {
        match crate::host::named_zone("timezone", name.as_ref()) {
            Ok(zone) => self.zone = Some(zone),
            Err(error) => return self.refuse(Error::of_input(error)),
        }
        self
    }

    /// Lets this process run commands. Without it, jobs that have one are left to other processes.
    #[cfg(feature = "commands")]
    pub fn commands(mut self, _: crate::Commands) -> Self {
        self.has_commands = true;
        self
    }

    /// The same jobs and handlers, apart from the program's data and alike on every machine.
    pub(crate) fn for_test(mut self, clock: Arc<dyn Clock>) -> Self {
        self.clock = Some(clock);
        self.settings.seed = 0;
        self.zone.get_or_insert(TimeZone::UTC);
        self.database(":memory:")
    }

    fn refuse(mut self, error: Error) -> Self {
        self.fault.get_or_insert(error);
        self
    }
}

/// It leaves out the database and the definitions, which may hold secrets.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}
