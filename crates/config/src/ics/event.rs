//! When one event takes place, on the wall clock of its start.

use std::collections::HashSet;

use jiff::civil::{self, Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tocsin_schedule::{Dialect, Parser, Schedule};

use super::content::{Component, Line};
use super::time::{FORMAT, Time, duration};
use super::{Flaw, HORIZON};

/// No zone is further ahead of UTC.
const FURTHEST_AHEAD: SignedDuration = SignedDuration::from_hours(14);

pub(super) struct Event<'a> {
    component: &'a Component,
    start: Time,
    length: SignedDuration,
}

impl<'a> Event<'a> {
    pub(super) fn new(component: &'a Component) -> Result<Self, Flaw> {
        if let Some(line) = component.get("EXRULE") {
            return Err(line.flaw("`EXRULE` is not part of RFC 5545: list the days in `EXDATE`"));
        }
        let Some(line) = component.get("DTSTART") else {
            return Err(component
                .begin
                .flaw("expected a `DTSTART` in this event, found none"));
        };
        let start = Time::new(line, &line.value)?;
        let length = match (component.get("DTEND"), component.get("DURATION")) {
            (Some(end), _) => length_until(&start, end, &end.value)?,
            (None, Some(line)) => duration(line, &line.value)?,
            (None, None) => SignedDuration::ZERO,
        };
        Ok(Self {
            component,
            start,
            length,
        })
    }

    /// Visits the start and length of each occurrence, and tells whether more lie past the horizon.
    pub(super) fn each_occurrence(
        &self,
        mut visit: impl FnMut(DateTime, SignedDuration) -> Result<(), Flaw>,
    ) -> Result<bool, Flaw> {
        visit(self.start.wall, self.length)?;
        for line in self.component.all("RDATE") {
            for item in line.value.split(',') {
                let (start, end) = item.split_once('/').unwrap_or((item, ""));
                let start = Time::new(line, start)?;
                let length = match end {
                    "" => self.length,
                    _ if end.contains(['P', 'p']) => duration(line, end)?,
                    _ => length_until(&start, line, end)?,
                };
                let wall = if start.is_date {
                    start.wall.date().to_datetime(self.start.wall.time())
                } else {
                    start.wall_in(self.start.zone.as_ref())
                };
                visit(wall, length)?;
            }
        }
        let mut endless = false;
        for line in self
            .component
            .all("RRULE")
            .filter(|line| !line.value.is_empty())
        {
            for occurrence in self.schedule(line)?.after(Timestamp::MIN) {
                let wall = TimeZone::UTC.to_datetime(occurrence.start);
                if wall.date() > HORIZON {
                    endless = true;
                    break;
                }
                visit(wall, self.length)?;
            }
        }
        Ok(endless)
    }

    /// The rule as a schedule in UTC, whose instants stand for the event's wall times.
    fn schedule(&self, line: &Line) -> Result<Schedule, Flaw> {
        let rule = line.value.to_ascii_uppercase().replace(' ', "");
        let mut parts = Vec::new();
        for part in rule.split(';') {
            parts.push(match part.strip_prefix("UNTIL=") {
                Some(until) => format!(
                    "UNTIL={}",
                    self.until(&Time::new(line, until)?).strftime(FORMAT)
                ),
                None => part.into(),
            });
        }
        let text = format!(
            "DTSTART:{}\nRRULE:{}",
            self.start.wall.strftime(FORMAT),
            parts.join(";")
        );
        Parser::new()
            .dialect(Dialect::Rrule)
            .parse(&text)
            .map_err(|error| {
                let Flaw(diagnostic, span) = line.flaw(error.message());
                match error.help() {
                    Some(help) => Flaw(diagnostic.with_help(help), span),
                    None => Flaw(diagnostic, span),
                }
            })
    }

    fn until(&self, until: &Time) -> DateTime {
        let zone_is_unknown = self.start.zone.is_none()
            && self
                .component
                .get("DTSTART")
                .is_some_and(|line| line.parameter("TZID").is_some());
        if until.is_date {
            until.wall.date().to_datetime(civil::Time::MAX)
        } else if zone_is_unknown && until.zone.is_some() {
            // Outlook gives the last start in UTC, beside a zone name of its own.
            until.wall.saturating_add(FURTHEST_AHEAD)
        } else {
            until.wall_in(self.start.zone.as_ref())
        }
    }

    /// The first and last day of an occurrence. One written in UTC is seen from `home`.
    pub(super) fn days(
        &self,
        start: DateTime,
        length: SignedDuration,
        home: Option<&TimeZone>,
    ) -> (Date, Date) {
        let zone = self
            .start
            .zone
            .clone()
            .filter(|zone| *zone == TimeZone::UTC);
        let day = |wall| {
            Time {
                wall,
                is_date: false,
                zone: zone.clone(),
            }
            .wall_in(home)
            .date()
        };
        let last = start.saturating_add(length - SignedDuration::from_secs(1));
        (day(start), day(last.max(start)))
    }
}

fn length_until(start: &Time, line: &Line, end: &str) -> Result<SignedDuration, Flaw> {
    let length = Time::new(line, end)?
        .wall_in(start.zone.as_ref())
        .duration_since(start.wall);
    if length.is_negative() {
        return Err(line.flaw(format!(
            "expected an end after the event's start, found `{end}`"
        )));
    }
    Ok(length)
}

/// The occurrences of an event that were removed or replaced.
#[derive(Default)]
pub(super) struct Exceptions {
    days: HashSet<Date>,
    starts: HashSet<DateTime>,
}

impl Exceptions {
    pub(super) fn add(&mut self, time: &Time, event: &Event<'_>) {
        if time.is_date || event.start.is_date {
            self.days.insert(time.wall.date());
        } else {
            self.starts.insert(time.wall_in(event.start.zone.as_ref()));
        }
    }

    pub(super) fn contains(&self, start: DateTime) -> bool {
        self.days.contains(&start.date()) || self.starts.contains(&start)
    }
}
