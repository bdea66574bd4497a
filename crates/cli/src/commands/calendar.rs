//! `tocsin calendar`: the days on which a schedule falls due, drawn as months or written as a file.

mod grid;
mod ics;

use std::process::ExitCode;

use clap::Args;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::Serialize;
use tocsin_config::Diagnostic;
use tocsin_schedule::{Cursor, Schedule};

use crate::failure::Outcome;
use crate::input::{self, GivenSchedule, ScheduleArgs};
use crate::output::{self, human};

const EXAMPLES: &str = "\
Examples:
  tocsin calendar '0 18 * * 5L'
  tocsin calendar 'on MoWe-Fr @17:00' --from 2030-01-01 --months 12
  tocsin calendar '0 9 1,15 * *' --months 12 --ics > runs.ics";

/// Draw months with a schedule's run days marked, or write a calendar file
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Calendar {
    /// Begin at this instant, date or wall time [default: the start of this month]
    #[arg(long, value_name = "T")]
    from: Option<String>,

    /// How many months to show, up to 120
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=120))]
    months: u8,

    #[command(flatten)]
    schedule: ScheduleArgs,

    /// Print a JSON object with the run days
    #[arg(long)]
    json: bool,

    /// Print an iCalendar file with an event for each run
    #[arg(long, conflicts_with = "json")]
    ics: bool,
}

/// From an instant to the end of a month, in the schedule's zone.
struct Period {
    from: Timestamp,
    /// Excluded.
    until: Timestamp,
    /// The first day of each month.
    months: Vec<Date>,
}

/// A day on which at least one occurrence starts.
#[derive(Serialize)]
struct RunDay {
    date: Date,
    runs: u64,
    first: Timestamp,
    last: Timestamp,
}

#[derive(Serialize)]
struct Report<'a> {
    timezone: String,
    from: Timestamp,
    until: Timestamp,
    days: &'a [RunDay],
}

impl Calendar {
    pub(crate) fn run(self) -> Outcome {
        let reading = self.schedule.reading.resolve()?;
        let given = GivenSchedule::parse(self.schedule.source()?, &reading.parser)?;
        output::diagnostics(&given.warnings);
        let (schedule, now) = (&given.schedule, input::now());
        let from = self.from.as_deref();
        let from = from.map(|text| input::instant("--from", text, &reading.zone, now));
        let period =
            Period::new(from.transpose()?, now, self.months, schedule.zone()).map_err(|_| {
                Diagnostic::error("expected months that end before December 9999")
                    .with_help("give an earlier `--from`, or fewer `--months`")
            })?;

        if self.ics {
            output::verbatim(&ics::file(schedule, &period, now)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let days = period.run_days(schedule);
        if self.json {
            output::json(&Report {
                timezone: human::zone(schedule.zone()),
                from: period.from,
                until: period.until,
                days: &days,
            })?;
        } else {
            output::text(|out| grid::write(out, schedule, &period.months, &days))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Period {
    fn new(
        from: Option<Timestamp>,
        now: Timestamp,
        months: u8,
        zone: &TimeZone,
    ) -> Result<Self, jiff::Error> {
        let first = zone.to_datetime(from.unwrap_or(now)).date();
        let first = first.first_of_month();
        let end = first.checked_add(i32::from(months).months())?;
        Ok(Self {
            from: from.map_or_else(|| start_of(first, zone), Ok)?,
            until: start_of(end, zone)?,
            months: first.series(1.month()).take(months.into()).collect(),
        })
    }

    /// Stands before the period's first run. A window that is already open is not one of them.
    fn cursor(&self, schedule: &Schedule) -> Cursor {
        let mut cursor = schedule.cursor_from(self.from);
        schedule.skip(&mut cursor, just_before(self.from), u64::MAX);
        cursor
    }

    fn run_days(&self, schedule: &Schedule) -> Vec<RunDay> {
        let zone = schedule.zone();
        let mut cursor = self.cursor(schedule);
        let mut days = Vec::new();
        while let Some(first) = schedule.advance(&mut cursor)
            && first.start < self.until
        {
            let date = zone.to_datetime(first.start).date();
            let end = date.tomorrow().and_then(|next| start_of(next, zone));
            let end = just_before(end.unwrap_or(self.until));
            let rest = schedule.skip(&mut cursor, end, u64::MAX);
            days.push(RunDay {
                date,
                runs: 1 + rest.map_or(0, |rest| rest.count),
                first: first.start,
                last: rest.map_or(first, |rest| rest.last).start,
            });
        }
        days
    }
}

fn start_of(date: Date, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    zone.to_timestamp(date.to_datetime(Time::midnight()))
}

fn just_before(at: Timestamp) -> Timestamp {
    at.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(at)
}
