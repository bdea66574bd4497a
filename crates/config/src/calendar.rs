//! Holiday calendars, from dates and from files.

use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;

use jiff::civil::{Date, Weekday};
use tocsin_schedule::WorkingDays;

use crate::disk::Pipes;
use crate::{Diagnostic, Source};

const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// Holidays, gathered from any number of places.
#[derive(Debug, Default)]
pub struct HolidayList {
    days: Vec<Date>,
    periods: Vec<Range<Timestamp>>,
    last: Option<Date>,
    recurs: bool,
}

impl HolidayList {
    /// Adds the days of an iCalendar file, or of a list with a date on each line, and gives its
    /// warnings. `matching` chooses among an iCalendar file's events.
    ///
    /// # Errors
    /// If the file cannot be read as either.
    pub fn read(
        &mut self,
        path: &Path,
        matching: &[String],
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let source = Source::read_promptly(path, Pipes::Refuse, crate::ics::close_characters)?;
        let start = source.text.trim_start().get(..6);
        if start.is_some_and(|start| start.eq_ignore_ascii_case("BEGIN:"))
            || path
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("ics"))
        {
            return self.read_ics(&source, matching);
        }
        if !matching.is_empty() {
            return Err(Diagnostic::error(format!(
                "expected an iCalendar file to choose events from, found a list of dates in `{}`",
                source.name
            )));
        }
        self.read_dates(&source).map(|()| Vec::new())
    }

    fn read_ics(
        &mut self,
        source: &Source,
        matching: &[String],
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let found = crate::ics::read(source, matching)?;
        self.recurs |= found.covers_until.is_none();
        self.last = self.last.max(found.covers_until);
        self.days.extend(found.days);
        self.periods.extend(found.periods);
        Ok(found.warnings)
    }

    fn read_dates(&mut self, source: &Source) -> Result<(), Diagnostic> {
        let (mut offset, before) = (0, self.days.len());
        for line in source.text.split_inclusive(['\n', '\r']) {
            let written = line.split('#').next().unwrap_or_default();
            let (start, text) = (written.len() - written.trim_start().len(), written.trim());
            if !text.is_empty() {
                let span = offset + start..offset + start + text.len();
                source.intact(span.clone())?;
                self.add(parse_date(text).map_err(|error| {
                    let help = "write one date on each line, and start a remark with `#`";
                    error.at(source, span).with_help(help)
                })?);
            }
            offset += line.len();
        }
        if self.days.len() == before {
            let message = format!("expected dates in `{}`, found none", source.name);
            return Err(Diagnostic::error(message));
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, day: Date) {
        self.days.push(day);
        self.last = self.last.max(Some(day));
    }

    /// The days that these holidays and `weekend` leave. The default is Saturday and Sunday.
    ///
    /// # Errors
    /// If the weekend is the whole week.
    pub fn working_days(self, weekend: Option<Vec<Weekday>>) -> Result<WorkingDays, Diagnostic> {
        let weekend = weekend.unwrap_or_else(|| vec![Weekday::Saturday, Weekday::Sunday]);
        let mut week = Weekday::Monday.cycle_forward().take(7);
        if week.all(|day| weekend.contains(&day)) {
            return Err(Diagnostic::error(
                "expected a weekend that leaves a working day, found all seven days",
            ));
        }
        let days = WorkingDays::new(self.days, weekend).without_periods(self.periods);
        Ok(days.known_until(self.last.filter(|_| !self.recurs)))
    }
}

/// A date with a time is refused, since its day would depend on a zone.
pub(crate) fn parse_date(text: &str) -> Result<Date, Diagnostic> {
    let date = text
        .parse()
        .ok()
        .filter(|_| text.len() <= "2030-12-25".len());
    date.ok_or_else(|| {
        Diagnostic::error(format!(
            "expected a date such as 2030-12-25, found `{text}`"
        ))
    })
}

/// Reads a day's English name, or its first three letters or more, in any case.
///
/// # Errors
/// If it names no day.
pub fn parse_weekday(text: &str) -> Result<Weekday, Diagnostic> {
    let lower = text.trim().to_ascii_lowercase();
    let mut week = Weekday::Monday.cycle_forward().zip(WEEKDAYS);
    let found = week.find(|(_, name)| lower.len() >= 3 && name.starts_with(&lower));
    found.map(|(day, _)| day).ok_or_else(|| {
        Diagnostic::error(format!(
            "expected a day of the week such as `sat` or `sunday`, found `{text}`"
        ))
    })
}
