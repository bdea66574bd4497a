//! RFC 5545's recurrence rules. `DTSTART` is always an occurrence, on which all readers agree.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::fields::{join, monday_first, weekday};
use super::{Lines, Target};
use crate::calendar::{Dates, members};
use crate::convert::Reason;
use crate::convert::caveats::is_same_zone;
use crate::convert::cover::{ALL_WEEKDAYS, Clause, Kind, Vocabulary};
use crate::convert::pattern::{Pattern, times_of};
use crate::describe::runs;

const DAYS: Vocabulary = Vocabulary {
    kinds: Kind::ALL_BUT_NEAREST,
    counts_far_back: true,
    summary: "`BYDAY` and `BYMONTHDAY`",
};
const WALL: &str = "%Y%m%dT%H%M%S";

pub(super) fn write(
    pattern: &Pattern,
    target: &Target<'_>,
    lines: &mut Lines,
) -> Result<(), Reason> {
    let spans: Vec<Option<Vec<i16>>> = match &pattern.years {
        None => vec![None],
        Some(years) => {
            let each = runs(years.iter().map(|year| *year as u32)).into_iter();
            each.map(|(first, last)| Some((first as i16..=last as i16).collect()))
                .collect()
        }
    };
    let clocks = pattern.clocks();
    for clause in DAYS.cover(pattern.days)? {
        for clock in &clocks {
            let rule = format!(
                "{};BYHOUR={};BYMINUTE={};BYSECOND={}",
                days(clause),
                numbers(clock.hours.into()),
                numbers(clock.minutes),
                numbers(clock.seconds)
            );
            let mut part = Pattern {
                years: None,
                days: clause.days(),
                times: times_of(*clock),
            };
            for years in &spans {
                part.years.clone_from(years);
                if let Some(first) = part.walls_after(earliest_wall(target)).next() {
                    let until = years
                        .as_ref()
                        .and_then(|years| until(*years.last()?, target.zone));
                    let (start, until) = (start(first, target.zone), until.unwrap_or_default());
                    lines.push(format!("{start} RRULE:{rule}{until}"))?;
                }
            }
        }
    }
    Ok(())
}

/// Around a clock change, a run still to come may have a wall time behind the present one.
fn earliest_wall(target: &Target<'_>) -> DateTime {
    const NEAR: Duration = Duration::from_secs(86_400);
    let around = [target.now.checked_sub(NEAR), target.now.checked_add(NEAR)];
    let offsets = around
        .into_iter()
        .flatten()
        .map(|at| target.zone.to_offset(at));
    offsets
        .map(|offset| offset.to_datetime(target.now))
        .fold(target.wall_now(), DateTime::min)
}

fn start(wall: DateTime, zone: &TimeZone) -> String {
    let wall = wall.strftime(WALL);
    match zone.iana_name() {
        _ if is_same_zone(zone, &TimeZone::UTC) => format!("DTSTART:{wall}Z"),
        Some(name) => format!("DTSTART;TZID={name}:{wall}"),
        None => format!("DTSTART:{wall}"),
    }
}

fn until(last_year: i16, zone: &TimeZone) -> Option<String> {
    let wall = Date::new(last_year, 12, 31).ok()?.at(23, 59, 59, 0);
    Some(match zone.iana_name() {
        Some(_) => format!(";UNTIL={}Z", zone.to_timestamp(wall).ok()?.strftime(WALL)),
        None => format!(";UNTIL={}", wall.strftime(WALL)),
    })
}

fn days(clause: Clause) -> String {
    let name = |day| weekday(day, 2).to_uppercase();
    let frequency = match (clause.kind, clause.weekdays) {
        (Kind::Weekly, ALL_WEEKDAYS) => "DAILY",
        (Kind::Weekly, _) => "WEEKLY",
        _ => "MONTHLY",
    };
    let mut rule = format!("FREQ={frequency}");
    if clause.months != Dates::ALL_MONTHS {
        rule += &format!(";BYMONTH={}", numbers(clause.months.into()));
    }
    match clause.kind {
        Kind::Numbered | Kind::NumberedOn => {
            rule += &format!(";BYMONTHDAY={}", numbers(clause.numbers.into()))
        }
        Kind::FromEnd | Kind::FromEndOn => {
            let back = members(clause.numbers).map(|back| format!("-{}", back + 1));
            rule += &format!(";BYMONTHDAY={}", join(back, ","));
        }
        _ => {}
    }
    let weekdays: Vec<_> = match clause.kind {
        Kind::Nth | Kind::Fifth => clause
            .pairs()
            .map(|(n, day)| format!("{n}{}", name(day)))
            .collect(),
        Kind::Last => monday_first(clause.weekdays)
            .map(|day| format!("-1{}", name(day)))
            .collect(),
        _ if clause.weekdays == ALL_WEEKDAYS => return rule,
        _ => monday_first(clause.weekdays).map(name).collect(),
    };
    format!("{rule};BYDAY={}", weekdays.join(","))
}

fn numbers(set: u64) -> String {
    join(members(set).map(|value| value.to_string()), ",")
}

/// In UTC, where wall time is elapsed time.
pub(super) fn interval(length: Duration, now: Timestamp) -> Result<String, Reason> {
    if length.subsec_nanos() != 0 {
        return Err("its interval is not whole seconds".into());
    }
    let first = now
        .checked_add(length)
        .map_err(|_| "it has no occurrences left")?;
    let seconds = length.as_secs();
    let units = [(86_400, "DAILY"), (3600, "HOURLY"), (60, "MINUTELY")];
    let fitting = units
        .into_iter()
        .find(|(unit, _)| seconds.is_multiple_of(*unit));
    let (unit, frequency) = fitting.unwrap_or((1, "SECONDLY"));
    Ok(format!(
        "DTSTART:{}Z RRULE:FREQ={frequency};INTERVAL={}",
        first.strftime(WALL),
        seconds / unit
    ))
}
