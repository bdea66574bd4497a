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
use tocsin_schedule::{Cursor, Holidays, Occurrence, Schedule};

use crate::failure::Outcome;
use crate::input::{self, GivenSchedule, HolidayArgs, ScheduleArgs};
use crate::output::{self, human};

/// Under holidays, runs are counted one by one.
const MAX_HOLIDAY_RUNS: usize = 1_000_000;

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

    #[command(flatten)]
    holidays: HolidayArgs,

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

        let holidays = self.holidays.resolve()?;
        if self.ics {
            output::verbatim(&ics::file(
                schedule,
                period.runs(schedule, holidays.as_ref()),
                now,
            )?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let days = match &holidays {
            Some(holidays) => tally(period.runs(schedule, Some(holidays)), schedule.zone())?,
            None => period.run_days(schedule),
        };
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

    fn runs<'a>(
        &'a self,
        schedule: &'a Schedule,
        holidays: Option<&'a Holidays>,
    ) -> impl Iterator<Item = Occurrence> + 'a {
        let mut cursor = self.cursor(schedule);
        let mut moved = holidays.map(|holidays| holidays.starting(schedule, self.from));
        let next = move || match &mut moved {
            Some(moved) => moved.next().map(|placed| placed.due),
            None => schedule.advance(&mut cursor),
        };
        std::iter::from_fn(next).take_while(|run| run.start < self.until)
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

fn tally(
    runs: impl Iterator<Item = Occurrence>,
    zone: &TimeZone,
) -> Result<Vec<RunDay>, Diagnostic> {
    let mut days: Vec<RunDay> = Vec::new();
    for (index, Occurrence { start, .. }) in runs.enumerate() {
        if index == MAX_HOLIDAY_RUNS {
            let message =
                format!("expected at most {MAX_HOLIDAY_RUNS} runs with holidays, found more");
            return Err(Diagnostic::error(message).with_help("give fewer `--months`"));
        }
        let date = zone.to_datetime(start).date();
        match days.last_mut().filter(|day| day.date == date) {
            Some(day) => (day.runs, day.last) = (day.runs + 1, start),
            None => days.push(RunDay {
                date,
                runs: 1,
                first: start,
                last: start,
            }),
        }
    }
    Ok(days)
}

fn start_of(date: Date, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    zone.to_timestamp(date.to_datetime(Time::midnight()))
}

fn just_before(at: Timestamp) -> Timestamp {
    at.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(at)
}
