//! `tocsin check`: whether a schedule is fit to run.

use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use tocsin_config::{Diagnostic, Severity, printable};

use crate::failure::Outcome;
use crate::input::{self, GivenSchedule, ScheduleArgs};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  tocsin check '0 9 * * 1-5'
  tocsin check 'on 2030/01/01 @08:00' --tz America/Chicago
  tocsin check --file manifest.json5 --json

Exits with status 1 if the schedule is malformed, never fires, or lies in the past. Warnings alone \
leave the status 0.";

/// Report a schedule's errors and warnings
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Check {
    #[command(flatten)]
    schedule: ScheduleArgs,

    /// Print a JSON object with `ok` and `diagnostics`
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(crate) fn run(self) -> Outcome {
        let parser = self.schedule.reading.resolve()?.parser;
        match GivenSchedule::parse(self.schedule.source()?, &parser) {
            Ok(given) => {
                let error = given.check(input::now()).err();
                let found: Vec<_> = given.warnings.into_iter().chain(error).collect();
                self.report(&found, &given.schedule.describe())
            }
            Err(error) => self.report(&[error], ""),
        }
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
