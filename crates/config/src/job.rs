//! A job's table in, its definition out: the one validator for jobs files and the API.

mod action;
mod after;
mod bounds;
mod condition;
mod deadline;
mod env_file;
mod exit_codes;
mod heartbeat;
mod holidays;
mod http;
mod label;
mod limits;
mod notifier;
mod overlap;
mod params;
mod protocols;
mod references;
mod retry;
mod schedule;
mod script;
mod spec;
mod steps;
mod syntax;
mod template;
mod variables;
mod watch;

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tocsin_engine::{CatchUp, Job, Keep};

pub use self::after::{loop_of_jobs, upstream_pointer};
pub use self::label::{parse_handler_glob, parse_label, parse_own_label};
pub(crate) use self::notifier::NotifierSpec;
pub(crate) use self::schedule::{accept, check_fires};
use self::spec::{CatchUpRule, JobSpec, KeepSpec};
pub(crate) use self::spec::{Name, Text};
pub use self::steps::has_too_many_steps;
pub use self::syntax::script_errors;
pub(crate) use self::template::{Reference, literal};
use crate::Fault;
use crate::fault::Faults;
use crate::shape::{Field, Shape};

/// What a job's table leaves to its surroundings.
#[derive(Clone, Debug)]
pub struct JobContext {
    /// The job's name, from which a Jenkins schedule's `H` is chosen.
    pub name: String,
    /// Where relative paths start, and the default working folder. It must be absolute.
    pub base_dir: PathBuf,
    /// The zone of last resort.
    pub host_zone: TimeZone,
    /// The file's top-level `timezone`.
    pub zone: Option<TimeZone>,
    /// The time against which schedules are checked.
    pub now: Timestamp,
    /// Whether a schedule in the past is an error. Otherwise it is a warning.
    pub refuse_past: bool,
}

/// A job that is fit to run.
#[derive(Clone, Debug)]
pub struct ResolvedJob {
    /// Its definition, with every default, zone and path resolved.
    pub job: Job,
    /// Its table as it was written.
    pub spec: Value,
    /// What is valid, and probably not what its writer meant.
    pub warnings: Vec<Fault>,
}

/// Checks a job's table, which has no `name`. Whether its pool and notifiers exist is left to the caller.
///
/// # Errors
/// Every error in the table.
pub fn resolve_job(spec: Value, context: &JobContext) -> Result<ResolvedJob, Vec<Fault>> {
    let mut faults = Faults::default();
    match read_job(&spec, context, &mut faults) {
        Some(job) => Ok(ResolvedJob {
            job,
            spec,
            warnings: faults.warnings,
        }),
        None => Err(faults.errors),
    }
}

/// What can be made of a table that may have errors.
#[derive(Clone, Debug)]
pub struct DraftJob {
    /// The definition, with a default in place of each faulty value. It must not be run unless there are no errors.
    pub job: Job,
    /// Every error in the table.
    pub errors: Vec<Fault>,
    /// What is valid, and probably not what its writer meant.
    pub warnings: Vec<Fault>,
}

/// Does [`resolve_job`], and keeps what it could read of a faulty table.
pub fn draft_job(spec: &Value, context: &JobContext) -> DraftJob {
    let mut faults = Faults::default();
    DraftJob {
        job: read_leniently(spec, context, &mut faults).unwrap_or_default(),
        errors: faults.errors,
        warnings: faults.warnings,
    }
}

/// The JSON Schema of a job's table. It has no references.
pub fn job_schema() -> Value {
    JobSpec::schema()
}

/// Checks each key of a table by itself, for a table that is only part of a job.
pub(crate) fn check_keys(table: &Value, faults: &mut Faults) {
    template::Template::in_job(faults, |faults| JobSpec::read(table, faults));
}

/// The job, unless `faults` holds an error afterwards.
pub(crate) fn read_job(table: &Value, context: &JobContext, faults: &mut Faults) -> Option<Job> {
    read_leniently(table, context, faults).filter(|_| faults.errors.is_empty())
}

fn read_leniently(table: &Value, context: &JobContext, faults: &mut Faults) -> Option<Job> {
    let spec = template::Template::in_job(faults, |faults| JobSpec::read(table, faults))?;
    let mut job = Job::default();
    let zone = set_times(&mut job, &spec, context, faults);
    job.deadline = deadline::resolve(&spec, &zone);
    job.timezone = (*job.zone() != zone).then(|| zone.clone());
    job.params = params::resolve(&spec.params, table, faults);
    let retries = retry::Reader {
        parser: schedule::parser(&spec, context).zone(zone),
        regular: job.schedule.as_ref(),
        context,
    };
    job.retry = retries.read(&spec.retry, faults);
    if let Some(action) =
        action::resolve(&spec, &table["params"], &context.base_dir, &retries, faults)
    {
        job.action = action;
    }
    job.holidays = holidays::resolve(&spec, faults);
    after::set(&mut job, &spec, context, faults);
    watch::set(&mut job, &spec, &context.base_dir, faults);
    script::check_schedule(&spec, job.schedule.as_ref(), faults);

    job.env_file = spec.env_file.resolve(&context.base_dir);
    let of_steps = spec.steps.get().into_iter().flat_map(steps::Steps::secrets);
    job.secrets = variables::names(&spec.secrets).chain(of_steps).collect();
    job.prepare_for_workers(table);
    references::check(table, &job, faults);
    job.timeout = spec.timeout.get().map(|timeout| timeout.0);
    job.jitter = spec.jitter.value().unwrap_or_default();
    job.on_lost = spec.on_lost.value().unwrap_or_default();
    job.lost_after = spec.lost_after.get().map(|limit| limit.0);
    overlap::set(&mut job, &spec, faults);
    job.catch_up = catch_up(&spec, faults);
    job.on_failure = spec.on_failure.value().unwrap_or_default();
    job.first_run = spec.first_run.value().unwrap_or_default();
    job.repeat = spec.repeat.value();
    job.pool = spec.pool.get().map(|pool| pool.0.clone());
    job.priority = spec.priority.get().map_or(0, |priority| priority.0);
    let labels = spec.nodes.get().into_iter().flatten();
    job.nodes = labels.map(|label| label.0.clone()).collect();
    label::check_count(&job, faults);
    let tags = spec.tags.get().into_iter().flatten();
    job.tags = tags.map(|tag| tag.0.clone()).collect();
    job.notify = (spec.notify.get()).map(|names| names.iter().map(|name| name.0.clone()).collect());
    job.renamed_from = spec.renamed_from.value();
    job.enabled = spec.enabled.value().unwrap_or(true);
    job.keep = spec.keep.get().map(keep).unwrap_or_default();
    job.notify_output = spec.notify_output.value().unwrap_or_default();
    check_output(&job, faults);
    // People read it from the table itself.
    let _ = spec.description;
    Some(job)
}

/// Output is sent from the run's log, to the job's notifiers.
fn check_output(job: &Job, faults: &mut Faults) {
    if job.notify_output && job.keep.log_bytes == 0 {
        let message = "`notify_output` has nothing to send with `keep.log_bytes = 0`";
        faults.error_at("notify_output", message).inapplicable();
    }
    if job.notify_output && job.notify.as_ref().is_some_and(Vec::is_empty) {
        let message = "`notify_output` has no effect with `notify = []`";
        faults.warning_at("notify_output", message).inapplicable();
    }
}

/// Gives the zone of the job's wall times.
fn set_times(job: &mut Job, spec: &JobSpec, context: &JobContext, faults: &mut Faults) -> TimeZone {
    job.schedule = schedule::resolve(spec, context, faults);
    // A zone written inside the schedule governs the job's other wall times too.
    let zone = (job.schedule.as_ref().map(|schedule| schedule.zone()))
        .or(spec.timezone.get())
        .or(context.zone.as_ref())
        .unwrap_or(&context.host_zone)
        .clone();
    bounds::set(job, spec, &zone, context.now, faults);
    zone
}

fn catch_up(spec: &JobSpec, faults: &mut Faults) -> CatchUp {
    let rule = match spec.catch_up {
        Field::Absent | Field::Given(CatchUpRule::Latest) => CatchUp::Latest,
        Field::Given(CatchUpRule::None) => CatchUp::None,
        Field::Given(CatchUpRule::All) | Field::Faulty => {
            return CatchUp::All {
                window: (spec.catch_up_window.get()).map_or(CatchUp::WINDOW, |window| window.0),
                limit: spec.catch_up_limit.value().unwrap_or(CatchUp::LIMIT),
            };
        }
    };
    for (key, is_written) in [
        ("catch_up_window", spec.catch_up_window.is_written()),
        ("catch_up_limit", spec.catch_up_limit.is_written()),
    ] {
        if is_written {
            let message = format!("`{key}` has no effect without `catch_up = \"all\"`");
            faults.warning_at(key, message).inapplicable();
        }
    }
    rule
}

fn keep(spec: &KeepSpec) -> Keep {
    let default = Keep::default();
    Keep {
        runs: spec.runs.get().map_or(default.runs, |runs| runs.get()),
        age: spec.age.get().map_or(default.age, |age| age.0),
        log_bytes: spec
            .log_bytes
            .get()
            .map_or(default.log_bytes, |bytes| bytes.0),
    }
}
