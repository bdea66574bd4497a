//! `tocsin explain`: what a schedule means.

use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::Style;
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use tocsin_config::{Diagnostic, printable};
use tocsin_schedule::{Dialect, Occurrence, Schedule};

use crate::failure::Outcome;
use crate::input::{self, GivenSchedule, ScheduleArgs};
use crate::output::{self, BOLD, DIM, Table, human};

const EXAMPLES: &str = "\
Examples:
  tocsin explain '0 0 9 * * 1-5'
  tocsin explain '0 0 9 * * 1-5' --dialect cassiopeia
  tocsin explain 'in Jan-Dec on the last friday @02:30' --tz Europe/Berlin --json";

/// Say in English what a schedule means, and what clock changes do to it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Explain {
    #[command(flatten)]
    schedule: ScheduleArgs,

    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explanation<'a> {
    schedule: &'a str,
    description: String,
    dialect: Dialect,
    timezone: String,
    clock_changes: String,
    next: Option<Occurrence>,
    warnings: &'a [Diagnostic],
}

impl Explain {
    pub(crate) fn run(self) -> Outcome {
        let parser = self.schedule.reading.resolve()?.parser;
        let given = GivenSchedule::parse(self.schedule.source()?, &parser)?;
        let now = input::now();
        let given = given.with_advice(now);
        let schedule = &given.schedule;
        let explanation = Explanation {
            schedule: schedule.text(),
            description: schedule.describe(),
            dialect: schedule.dialect(),
            timezone: human::zone(schedule.zone()),
            clock_changes: schedule.clock_changes(),
            next: schedule.next_after(now),
            warnings: &given.warnings,
        };
        if self.json {
            output::json(&explanation)?;
        } else {
            let next = next_in_words(schedule, explanation.next, now);
            output::text(|out| explanation.write(out, next))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Explanation<'_> {
    fn write(self, out: &mut dyn Write, next: String) -> io::Result<()> {
        writeln!(out, "{BOLD}{}.{BOLD:#}\n", printable(&self.description))?;
        let facts = [
            ("Dialect", self.dialect.to_string()),
            ("Zone", self.timezone),
            ("Clock changes", self.clock_changes),
            ("Next", next),
        ];
        let rows = facts.map(|(label, fact)| [label.into(), fact]);
        Table::new([DIM, Style::new()]).write(out, rows)?;
        for warning in self.warnings {
            writeln!(out, "\n{}", warning.render(true))?;
        }
        Ok(())
    }
}

fn next_in_words(schedule: &Schedule, next: Option<Occurrence>, now: Timestamp) -> String {
    match next {
        Some(next) => {
            let start = human::instant(next.start, schedule.zone());
            format!("{start}, {}", human::distance(next, now))
        }
        None if schedule.at_start() => "when a server starts".into(),
        None if schedule.events().is_empty() => "never".into(),
        None => "when an event comes".into(),
    }
}
