//! `tocsin check`: whether a schedule or a jobs file is fit to run.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, Args};
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};
use tocsin_config::{
    Diagnostic, JobsFile, Severity, inherited_zone, job_as_toml, nearest, printable,
};
use tocsin_engine::{JobName, read_json};

use crate::failure::Outcome;
use crate::input::{self, CrontabArg, GivenSchedule, ScheduleArgs};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  tocsin check '0 9 * * 1-5'
  tocsin check 'on 2030/01/01 @08:00' --tz America/Chicago
  tocsin check --file manifest.json5 --json
  tocsin check --jobs jobs.toml
  tocsin check --jobs jobs.toml --show report

Exits with status 1 if the schedule is malformed, never fires, or lies in the past, or if the \
jobs file has an error. Warnings alone leave the status 0.";

/// Report the errors and warnings of a schedule or a jobs file
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_args = schedule_unless_jobs)]
pub(crate) struct Check {
    #[command(flatten)]
    schedule: ScheduleArgs,

    /// Check a jobs file, a folder of them, or a crontab, in place of a schedule
    #[arg(long, value_name = "PATH")]
    #[arg(conflicts_with_all = ["schedule", "file", "dialect", "name", "dst_gap", "dst_fold"])]
    jobs: Option<PathBuf>,

    /// With --jobs: print this job with all that it inherits
    #[arg(long, value_name = "JOB", requires = "jobs", conflicts_with_all = ["schedule", "file"])]
    show: Option<String>,

    /// With --jobs: look for no job's programs, users or files here, since workers run them all
    #[arg(long, requires = "jobs", conflicts_with_all = ["schedule", "file"])]
    on_workers: bool,

    #[command(flatten)]
    crontab: CrontabArg,

    /// Print a JSON object with `ok` and `diagnostics`
    #[arg(long)]
    json: bool,
}

fn schedule_unless_jobs(arg: Arg) -> Arg {
    if arg.get_id() == "schedule" {
        arg.required_unless_present("jobs")
    } else if arg.get_id() == "system" {
        arg.requires("jobs")
            .conflicts_with_all(["schedule", "file"])
    } else {
        arg
    }
}

fn no_jobs(path: &Path) -> Diagnostic {
    Diagnostic::warning(format!("`{}` has no jobs", path.display())).with_help(if path.is_dir() {
        "a folder stands for its `*.toml` files; give a crontab by its own path"
    } else {
        "a job is a table headed `[jobs.NAME]`, or a line of a crontab"
    })
}

impl Check {
    pub(crate) fn run(self) -> Outcome {
        let reading = self.schedule.reading.resolve()?;
        if let Some(path) = &self.jobs {
            return self.check_jobs(path, &reading.zone);
        }
        match GivenSchedule::examine(self.schedule.source()?, &reading.parser) {
            Ok(given) => {
                let now = input::now();
                let given = given.with_advice(now);
                let error = given.check(now).err();
                let found: Vec<_> = given.warnings.into_iter().chain(error).collect();
                self.report(&found, &given.schedule.describe())
            }
            Err((first, others)) => self.report(&[vec![first], others].concat(), ""),
        }
    }

    fn check_jobs(&self, path: &Path, zone: &TimeZone) -> Outcome {
        // A path that leads nowhere is bad usage, and no verdict on a file.
        JobsFile::files(path)?;
        let mut options = self.crontab.load_options();
        options.inspects_host = true;
        options.runs_elsewhere = self.on_workers;
        options.advises = true;
        match JobsFile::load_with(path, zone, input::now(), options) {
            Ok(file) if let Some(name) = &self.show => self.show_job(&file, name),
            Ok(file) => match file.jobs.len() {
                0 => self.report(&[file.warnings, vec![no_jobs(path)]].concat(), "0 jobs"),
                1 => self.report(&file.warnings, "1 job"),
                count => self.report(&file.warnings, &format!("{count} jobs")),
            },
            Err(found) => self.report(&found, ""),
        }
    }

    fn show_job(&self, file: &JobsFile, name: &str) -> Outcome {
        let found = name.parse::<JobName>().ok();
        let definition = found.and_then(|name| file.jobs.get(&name)).ok_or_else(|| {
            let error = Diagnostic::error(format!("unknown job `{name}` in `--show`"));
            match nearest(name, file.jobs.keys().map(JobName::as_str)) {
                Some(near) => error.with_help(format!("did you mean `{near}`?")),
                None => error,
            }
        })?;
        let mut table: Map<String, Value> = read_json(&definition.spec)
            .map_err(|error| Diagnostic::error(format!("job `{name}` cannot be shown: {error}")))?;
        if let Some(zone) = inherited_zone(&definition.inherited) {
            table.entry("timezone").or_insert(zone.iana_name().into());
        }
        if self.json {
            output::json(&json!({ "ok": true, "diagnostics": file.warnings, "job": table }))?;
        } else {
            output::diagnostics(&file.warnings);
            output::verbatim(&job_as_toml(name, &table))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Prints what was found, and `summary` if none of it is an error.
    fn report(&self, found: &[Diagnostic], summary: &str) -> Outcome {
        let ok = found.iter().all(|each| each.severity() != Severity::Error);
        if self.json {
            output::json(&json!({ "ok": ok, "diagnostics": found }))?;
        } else {
            output::diagnostics(found);
            if ok {
                output::text(|out| writeln!(out, "ok: {}", printable(summary)))?;
            }
        }
        Ok(if ok {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
