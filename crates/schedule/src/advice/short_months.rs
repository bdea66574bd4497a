//! Days that some of the chosen months lack.

use std::ops::Range;

use crate::calendar::{Calendar, Dates, members};
use crate::describe::{MONTHS, list, ordinal};
use crate::{Dialect, Warning};

const SHORTEST: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
/// More days than this are a range or a step, whose end nobody expects in every month.
const MOST_NAMED_DAYS: u32 = 3;

pub(super) fn find(
    dialect: Dialect,
    calendars: &[Calendar],
    span: &Range<usize>,
) -> Option<Warning> {
    let message = calendars
        .iter()
        .find_map(|calendar| lack(&calendar.dates))?;
    let last_day = match dialect {
        Dialect::Cron | Dialect::Quartz => "write `L`",
        Dialect::Crontab | Dialect::Cassiopeia => "write `L` in the `cron` dialect",
        Dialect::Cleo => "write `on the last day`",
        _ => "count from its end",
    };
    let help = format!("for the last day of the month, {last_day}; or choose a day up to the 28th");
    Some(Warning::new(span.clone(), message).with_help(help))
}

fn lack(dates: &Dates) -> Option<String> {
    let days = dates.month_days.numbered | dates.month_days.nearest_weekday;
    let covers_the_end = dates.month_days.from_end & 1 == 1 || days >> 28 & 0b11 == 0b11;
    if covers_the_end || days.count_ones() > MOST_NAMED_DAYS {
        return None;
    }
    let day = days.checked_ilog2()?;
    let name = |month: u32| match month {
        2 if day == 29 => "February outside leap years".into(),
        _ => MONTHS[month as usize - 1].to_owned(),
    };
    let lacking = members(dates.months).filter(|month| SHORTEST[*month as usize - 1] < day);
    let months = list(lacking.map(name), "or");
    (!months.is_empty()).then(|| {
        format!(
            "there is no {} in {months}, so that run is left out",
            ordinal(day)
        )
    })
}
