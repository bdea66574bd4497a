//! A holiday calendar on the command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use tocsin_config::{Diagnostic, HolidayList, parse_weekday};
use tocsin_schedule::{HolidayRule, Holidays};

use crate::output;

#[derive(Args)]
#[command(group(ArgGroup::new("days_off").args(["holidays", "weekend"]).multiple(true)))]
pub(crate) struct HolidayArgs {
    /// Days off: an .ics file, or a list with a date on each line
    #[arg(long, value_name = "FILE")]
    holidays: Option<PathBuf>,

    /// What becomes of an occurrence on a day off [default: skip]
    #[arg(long, value_name = "RULE", requires = "days_off")]
    holiday_rule: Option<Rule>,

    /// Count only the .ics file's events that match this; may be repeated
    #[arg(long, value_name = "TEXT", requires = "holidays")]
    holiday_match: Vec<String>,

    /// The days that are never working days, or `none` [default with --holidays: sat,sun]
    #[arg(long, value_name = "DAYS")]
    weekend: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rule {
    Skip,
    Next,
    Previous,
}

impl HolidayArgs {
    /// `None` if no day is off. Prints the file's warnings.
    pub(crate) fn resolve(&self) -> Result<Option<Holidays>, Diagnostic> {
        let weekend = match self.weekend.as_deref() {
            None if self.holidays.is_none() => return Ok(None),
            None => None,
            Some("none" | "") => Some(Vec::new()),
            Some(days) => Some(
                days.split(',')
                    .map(parse_weekday)
                    .collect::<Result<_, _>>()?,
            ),
        };
        let mut list = HolidayList::default();
        if let Some(path) = &self.holidays {
            output::diagnostics(&list.read(path, &self.holiday_match)?);
        }
        let rule = match self.holiday_rule {
            None | Some(Rule::Skip) => HolidayRule::Skip,
            Some(Rule::Next) => HolidayRule::Next,
            Some(Rule::Previous) => HolidayRule::Previous,
        };
        Ok(Some(Holidays::new(list.working_days(weekend)?, rule)))
    }
}
