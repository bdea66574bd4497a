//! `tocsin convert`: the same schedule in another language.

use std::process::ExitCode;

use clap::Args;
use serde::Serialize;
use tocsin_config::Diagnostic;
use tocsin_schedule::{Dialect, Warning};

use crate::failure::Outcome;
use crate::input::{self, GivenSchedule, ScheduleArgs};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  tocsin convert '0 9 * * 1-5' --to systemd
  tocsin convert '0 15 10 ? * 6L' --dialect quartz --to rrule
  tocsin convert 'at 06:00,18:30' --to crontab --json

Exit status: 1, with the reason, if the schedule has no exact form in that language.";

/// Write a schedule in another language, exactly or not at all
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Convert {
    /// The language to write
    #[arg(long, value_name = "DIALECT", value_parser = input::dialects())]
    to: Dialect,

    #[command(flatten)]
    schedule: ScheduleArgs,

    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    dialect: Dialect,
    expressions: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

impl Convert {
    pub(crate) fn run(self) -> Outcome {
        let reading = self.schedule.reading.resolve()?;
        let given = GivenSchedule::parse(self.schedule.source()?, &reading.parser)?;
        // `--tz` may stand in for a host's zone that cannot be read.
        let host_zone = input::host_zone().unwrap_or(reading.zone);
        let converted = given.schedule.convert(self.to, input::now(), &host_zone);
        let mut report = Report {
            ok: converted.is_ok(),
            dialect: self.to,
            expressions: Vec::new(),
            diagnostics: given.warnings,
        };
        // These concern the whole schedule, so there is nothing to underline.
        match converted {
            Ok(conversion) => {
                report
                    .diagnostics
                    .extend(conversion.warnings.iter().map(unlocated));
                report.expressions = conversion.expressions;
            }
            Err(error) => report.diagnostics.push(Diagnostic::error(error.message())),
        }

        if self.json {
            output::json(&report)?;
        } else {
            let mut lines = report.expressions.iter();
            output::text(|out| lines.try_for_each(|line| writeln!(out, "{line}")))?;
            output::diagnostics(&report.diagnostics);
        }
        Ok(ExitCode::from(u8::from(!report.ok)))
    }
}

fn unlocated(warning: &Warning) -> Diagnostic {
    let diagnostic = Diagnostic::warning(warning.message());
    warning
        .help()
        .into_iter()
        .fold(diagnostic, Diagnostic::with_help)
}
