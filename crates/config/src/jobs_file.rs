//! The jobs file, or a folder of them.

mod advice;
mod calendars;
mod findings;
pub(crate) mod inheritance;
mod loader;
mod maintenance;
mod notifiers;
mod sections;
mod single;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tocsin_engine::{Definition, JobName, MaintenanceTerms, Notifier, WorkingDays};

use self::calendars::CalendarSpec;
pub use self::findings::MAX_DIAGNOSTICS;
use self::inheritance::{Directions, layer_schema};
use self::loader::Loader;
use self::maintenance::MaintenanceSpec;
pub use self::single::{JobText, Place, job_as_toml};
use crate::disk::{self, Pipes};
use crate::fault::Faults;
use crate::job::{NotifierSpec, Text};
use crate::shape::{Field, Shape, expected, table};
use crate::{Diagnostic, Host, Source, job_schema};

/// All that a jobs file, or a folder of them, defines.
#[derive(Clone, Debug, Default)]
pub struct JobsFile {
    /// The jobs.
    pub jobs: BTreeMap<JobName, Definition>,
    /// Each pool's limit on running attempts.
    pub pools: BTreeMap<String, NonZeroU32>,
    /// The holiday calendars.
    pub calendars: BTreeMap<String, Arc<WorkingDays>>,
    /// The maintenances that recur.
    pub maintenance: BTreeMap<String, MaintenanceTerms>,
    /// The notifiers.
    pub notifiers: BTreeMap<String, Notifier>,
    /// Those that hear of whatever names none.
    pub notify: BTreeSet<String>,
    /// What is valid, and probably not what its writer meant.
    pub warnings: Vec<Diagnostic>,
}

/// What [`Definition::inherited`] starts with where the file names no zone. The host's zone is left
/// out, so that a change there moves no job.
const HOST_ZONE: &str = "host";

/// The zone of a job's file, given its [`Definition::inherited`].
pub fn inherited_zone(inherited: &str) -> Option<TimeZone> {
    let (name, _) = inherited
        .split_once(' ')
        .filter(|(name, _)| *name != HOST_ZONE)?;
    tocsin_schedule::find_zone(name).ok()
}

/// What a path leaves unsaid about how to read it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Whether a crontab has a user column.
    pub system: bool,
    /// The machine that will run the jobs.
    pub host: Option<&'static dyn Host>,
    /// Whether to warn of the programs and users that `host` lacks, and refuse scripts that it cannot compile.
    pub inspects_host: bool,
    /// Whether workers run even the jobs that name no `nodes`, so that `host` need have nothing for them.
    pub runs_elsewhere: bool,
    /// Whether to warn of the classic mistakes in schedules.
    pub advises: bool,
    /// Whether the zone that is given for the host's was chosen, and so is that of each file that names none.
    pub is_zone_stated: bool,
    /// What to do if the path is a pipe. One in a folder is always refused.
    pub pipes: Pipes,
}

impl JobsFile {
    /// The file at `path`, or the folder's `*.toml` files that are not hidden, in order.
    ///
    /// # Errors
    /// If there is nothing at `path`, or the folder cannot be listed.
    pub fn files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
        let unreadable =
            |error| Diagnostic::error(format!("cannot read `{}`: {error}", path.display()));
        if !disk::metadata(path).map_err(unreadable)?.is_dir() {
            return Ok(vec![path.into()]);
        }
        let mut files = disk::list(path).map_err(unreadable)?;
        files.sort();
        let mut has_given_up = false;
        files.retain(|file| {
            let name = file.file_name().unwrap_or_default().as_encoded_bytes();
            if !name.ends_with(b".toml") || name.starts_with(b".") {
                return false;
            }
            // Whatever cannot be looked at stays, so that reading it tells why.
            has_given_up || {
                let found = disk::metadata(file);
                has_given_up = found.is_err() && disk::is_silent(file);
                !found.is_ok_and(|it| it.is_dir())
            }
        });
        Ok(files)
    }

    /// Reads a file or a folder, and checks its schedules as of `now`.
    ///
    /// # Errors
    /// Every error and warning, up to [`MAX_DIAGNOSTICS`] of each, in the order of the text.
    pub fn load(
        path: &Path,
        host_zone: &TimeZone,
        now: Timestamp,
    ) -> Result<Self, Vec<Diagnostic>> {
        Self::load_with(path, host_zone, now, LoadOptions::default())
    }

    /// As [`load`](Self::load), with options. Either takes a crontab in place of a jobs file.
    ///
    /// # Errors
    /// Those of [`load`](Self::load).
    pub fn load_with(
        path: &Path,
        host_zone: &TimeZone,
        now: Timestamp,
        options: LoadOptions,
    ) -> Result<Self, Vec<Diagnostic>> {
        Self::load_noting(path, host_zone, now, options, &mut Vec::new())
    }

    /// Does [`load_with`](Self::load_with), and puts the files that calendars name in `named`, even if it fails.
    ///
    /// # Errors
    /// Those of [`load`](Self::load).
    pub fn load_noting(
        path: &Path,
        host_zone: &TimeZone,
        now: Timestamp,
        options: LoadOptions,
        named: &mut Vec<PathBuf>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let paths = Self::files(path).map_err(|error| vec![error])?;
        let mut loader = Loader::new(options);
        let mut files = Vec::new();
        for file in &paths {
            let pipes = if file == path {
                options.pipes
            } else {
                Pipes::Refuse
            };
            match loader.open(file, pipes, host_zone, now) {
                Some(file) => files.push(file),
                None if disk::is_silent(file) => break,
                None => {}
            }
        }
        *named = std::mem::take(&mut loader.calendars.files);
        loader.read_jobs(&files)
    }

    /// Reads TOML texts as if they were the files of the folder `base_dir`.
    ///
    /// # Errors
    /// Those of [`load`](Self::load).
    pub fn from_texts(
        texts: Vec<Source>,
        base_dir: &Path,
        host_zone: &TimeZone,
        now: Timestamp,
        is_zone_stated: bool,
    ) -> Result<Self, Vec<Diagnostic>> {
        let mut loader = Loader::new(LoadOptions {
            is_zone_stated,
            ..LoadOptions::default()
        });
        let begin = |text| loader.begin(text, false, base_dir.into(), host_zone, now);
        let files: Vec<_> = texts.into_iter().map(begin).collect();
        loader.read_jobs(&files)
    }
}

/// The JSON Schema of a jobs file, for editors.
pub fn jobs_file_schema() -> Value {
    let mut schema = FileSpec::schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Tocsin jobs file".into();
    schema
}

table! {
    #[expect(dead_code, reason = "each job is read from its own part of the file")]
    FileSpec, "a jobs file" {
        /// The IANA zone of this file's jobs. The default is the host's.
        timezone: TimeZone,
        /// Each pool's limit on running attempts.
        pools: BTreeMap<String, Field<NonZeroU32>>,
        /// The notifiers that get the alerts of the server, and of each job without `notify`.
        notify: Vec<Text>,
        /// Where alerts can go, by name.
        notifiers: BTreeMap<String, Field<NotifierSpec>>,
        /// Holiday calendars, by name.
        calendars: BTreeMap<String, Field<CalendarSpec>>,
        /// Recurring windows in which some jobs start nothing, by name.
        maintenance: BTreeMap<String, Field<MaintenanceSpec>>,
        /// Keys for every job of this file that can take them.
        defaults: Defaults,
        /// Keys for the jobs that name them in `extends`, by name.
        templates: Templates,
        /// The jobs, by name.
        jobs: Jobs,
    }
}

/// The table of jobs, whose entries are read one at a time.
pub(crate) struct Jobs;

impl Shape for Jobs {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value {
            Value::Object(_) => Some(Self),
            _ => expected("a table for each job, headed `[jobs.NAME]`", value, faults),
        }
    }

    fn schema() -> Value {
        let mut job = job_schema();
        Directions::describe(&mut job);
        json!({ "type": "object", "additionalProperties": job })
    }
}

/// `[defaults]`, which is read once all files are open.
pub(crate) struct Defaults;

impl Shape for Defaults {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value {
            Value::Object(_) => Some(Self),
            _ => expected(
                "a table of a job's keys, headed `[defaults]`",
                value,
                faults,
            ),
        }
    }

    fn schema() -> Value {
        layer_schema(&["extends", "unset", "renamed_from"])
    }
}

/// The table of templates, likewise.
pub(crate) struct Templates;

impl Shape for Templates {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value {
            Value::Object(_) => Some(Self),
            _ => expected(
                "a table for each template, headed `[templates.NAME]`",
                value,
                faults,
            ),
        }
    }

    fn schema() -> Value {
        json!({ "type": "object", "additionalProperties": layer_schema(&["renamed_from"]) })
    }
}
