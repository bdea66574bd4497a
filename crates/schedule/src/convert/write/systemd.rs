//! systemd's calendar events.

use super::fields::{monday_first, progression, weekday};
use super::{Lines, Target};
use crate::calendar::members;
use crate::convert::Reason;
use crate::convert::cover::{ALL_WEEKDAYS, Kind, Vocabulary};
use crate::convert::pattern::Pattern;
use crate::describe::items;

const DAYS: Vocabulary = Vocabulary {
    kinds: &[
        Kind::Weekly,
        Kind::Numbered,
        Kind::FromEnd,
        Kind::NumberedOn,
        Kind::FromEndOn,
    ],
    counts_far_back: false,
    summary: "weekdays, day numbers and `~`",
};
const LAST_YEAR: i16 = 2199;

pub(super) fn write(
    pattern: &Pattern,
    target: &Target<'_>,
    lines: &mut Lines,
) -> Result<(), Reason> {
    let years = target.years(pattern, LAST_YEAR)?;
    let year = years.map_or_else(|| "*".into(), |years| numbers(&years, u32::MAX));
    let zone = target
        .zone_name()
        .map_or_else(String::new, |name| format!(" {name}"));
    let clocks = pattern.clocks();
    for clause in DAYS.cover(pattern.days)? {
        let weekdays = match clause.weekdays {
            ALL_WEEKDAYS => String::new(),
            set => items(monday_first(set), "..", |day| weekday(day, 3)).join(",") + " ",
        };
        let day = match clause.kind {
            Kind::Weekly => "-*".into(),
            Kind::FromEnd | Kind::FromEndOn => format!("~{}", plain(members(clause.numbers << 1))),
            _ => format!("-{}", field(clause.numbers.into(), 1, 31)),
        };
        let month = field(clause.months.into(), 1, 12);
        for clock in &clocks {
            let hour = field(clock.hours.into(), 0, 23);
            let (minute, second) = (field(clock.minutes, 0, 59), field(clock.seconds, 0, 59));
            lines.push(format!(
                "{weekdays}{year}-{month}{day} {hour}:{minute}:{second}{zone}"
            ))?;
        }
    }
    Ok(())
}

fn field(set: u64, min: u32, max: u32) -> String {
    if set.count_ones() == max - min + 1 {
        return "*".into();
    }
    numbers(&members(set).collect::<Vec<_>>(), max)
}

fn numbers(values: &[u32], max: u32) -> String {
    match progression(values) {
        Some((first, last, step)) if last + step > max => format!("{first:02}/{step}"),
        Some((first, last, step)) => format!("{first:02}..{last:02}/{step}"),
        None => plain(values.iter().copied()),
    }
}

fn plain(values: impl Iterator<Item = u32>) -> String {
    items(values, "..", |value| format!("{value:02}")).join(",")
}
