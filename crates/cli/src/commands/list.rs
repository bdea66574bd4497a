//! `tocsin next` and `tocsin prev`: a schedule's occurrences, forwards and backwards.

use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_config::Diagnostic;
use tocsin_schedule::{Occurrence, Schedule};

use crate::failure::Outcome;
use crate::input::{self, GivenSchedule, HolidayArgs, ScheduleArgs};
use crate::output::{self, DIM, Table, human};

const NEXT_EXAMPLES: &str = "\
Examples:
  tocsin next '0 9 * * 1-5'
  tocsin next 'on Mo-Fr @17:00' --tz Asia/Tokyo -n 10
  tocsin next '30 2 * * *' --tz America/New_York --after 2030-03-09
  tocsin next '0 9 1 * *' --holidays bank.ics --holiday-rule next
  tocsin next --file schedule.xml --json";

const PREV_EXAMPLES: &str = "\
Examples:
  tocsin prev '0 0 L * *'
  tocsin prev 'at 06:00,18:00' --before '2030-03-01 12:00' -n 1 --json";

/// List the next times at which a schedule falls due
#[derive(Args)]
#[command(after_help = NEXT_EXAMPLES)]
pub(crate) struct Next {
    /// List what ends after this instant, date or wall time, so that an open window comes first
    #[arg(long, value_name = "T", default_value = "now")]
    after: String,

    #[command(flatten)]
    list: ListArgs,

    #[command(flatten)]
    holidays: HolidayArgs,
}

/// List the last times at which a schedule fell due, latest first
#[derive(Args)]
#[command(after_help = PREV_EXAMPLES)]
pub(crate) struct Prev {
    /// List what starts before this instant, date or wall time
    #[arg(long, value_name = "T", default_value = "now")]
    before: String,

    #[command(flatten)]
    list: ListArgs,
}

#[derive(Args)]
struct ListArgs {
    /// How many occurrences to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 5)]
    count: usize,

    #[command(flatten)]
    schedule: ScheduleArgs,

    /// Print a JSON list of `start` and `end`, in UTC
    #[arg(long)]
    json: bool,
}

impl Next {
    pub(crate) fn run(self) -> Outcome {
        let listing = self.list.read("--after", &self.after)?;
        let (schedule, from) = (&listing.given.schedule, listing.from);
        match self.holidays.resolve()? {
            Some(holidays) => listing.print(
                holidays
                    .after(schedule, from)
                    .map(|it| (it.due, it.nominal)),
                "later",
            ),
            None => listing.print(schedule.after(from).map(unmoved), "later"),
        }
    }
}

impl Prev {
    pub(crate) fn run(self) -> Outcome {
        let listing = self.list.read("--before", &self.before)?;
        let earlier = listing.given.schedule.before(listing.from);
        listing.print(
            earlier
                .map_err(|error| listing.given.locate(&error))?
                .map(unmoved),
            "earlier",
        )
    }
}

/// An occurrence as it falls due, and as its schedule gave it.
type Listed = (Occurrence, Occurrence);

fn unmoved(occurrence: Occurrence) -> Listed {
    (occurrence, occurrence)
}

impl ListArgs {
    fn read(&self, flag: &str, instant: &str) -> Result<Listing, Diagnostic> {
        let reading = self.schedule.reading.resolve()?;
        let given = GivenSchedule::parse(self.schedule.source()?, &reading.parser)?;
        output::diagnostics(&given.warnings);
        let now = input::now();
        Ok(Listing {
            from: input::instant(flag, instant, &reading.zone, now)?,
            given,
            user_zone: reading.zone,
            now,
            count: self.count,
            json: self.json,
        })
    }
}

struct Listing {
    given: GivenSchedule,
    user_zone: TimeZone,
    from: Timestamp,
    now: Timestamp,
    count: usize,
    json: bool,
}

impl Listing {
    fn print(&self, occurrences: impl Iterator<Item = Listed>, direction: &str) -> Outcome {
        let mut occurrences = occurrences.fuse();
        let shown = occurrences.by_ref().take(self.count);
        if self.json {
            output::json_list(shown.map(|(due, _)| due))?;
            return Ok(ExitCode::SUCCESS);
        }

        let mark = AnsiColor::Yellow.on_default();
        let table = Table::new([Style::new(), Style::new(), DIM, DIM, mark]);
        let mut listed = 0;
        let rows = shown.inspect(|_| listed += 1).map(|each| self.row(each));
        output::text(|out| table.write(out, rows))?;

        if !self.given.schedule.events().is_empty() {
            output::message("no occurrences: this schedule waits for events");
        } else if self.given.schedule.at_start() {
            output::message("no occurrences: this schedule runs when a server starts");
        } else if listed < self.count && occurrences.next().is_none() {
            output::message(format_args!("no {direction} occurrences"));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn row(&self, (occurrence, nominal): Listed) -> [String; 5] {
        let schedule = &self.given.schedule;
        let (start, zone) = (occurrence.start, schedule.zone());
        let end = match occurrence.end {
            _ if occurrence.is_point() => String::new(),
            Some(end) => format!("until {}", human::instant(end, zone)),
            None => "with no end".into(),
        };
        let for_user = if zone.to_offset(start) == self.user_zone.to_offset(start) {
            String::new()
        } else {
            format!("({})", human::instant(start, &self.user_zone))
        };
        let distance = human::distance(occurrence, self.now);
        let mark = if nominal == occurrence {
            clock_change_mark(schedule, occurrence)
        } else {
            format!("* moved from {}", human::instant(nominal.start, zone))
        };
        [human::instant(start, zone), end, for_user, distance, mark]
    }
}

fn clock_change_mark(schedule: &Schedule, occurrence: Occurrence) -> String {
    match schedule.clock_change_at(occurrence) {
        Some(change) => format!("* {change}"),
        None => String::new(),
    }
}
