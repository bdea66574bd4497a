//! Recurrence rules that never end, and whose interval keeps step with the calendar.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::calendar::{self, DayFilter, End, Frequency, Recurrence, members};
use crate::convert::Reason;
use crate::convert::caveats::{self, Caveat};
use crate::convert::pattern::{DaySet, Pattern};

const DAY: i64 = calendar::DAY as i64;
const DRIFTS: &str = "its `INTERVAL` counts from `DTSTART`, and drifts against the calendar";

/// `now` is a wall time.
pub(super) fn patterns(
    set: &Recurrence,
    now: DateTime,
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<Pattern>, Reason> {
    // Wall times and instants lie less than two days apart.
    let past = Offset::UTC
        .to_timestamp(now)
        .map_or(i64::MAX, |at| at.as_second() - 2 * DAY);
    let moments = [&set.added, &set.excluded]
        .map(|each| each.walls.last().max(each.instants.last()).copied());
    let excluded_day = set.excluded_days.last().map(|day| (day + 1) * DAY);
    if moments
        .into_iter()
        .chain([excluded_day])
        .any(|last| last > Some(past))
    {
        return Err("it adds or leaves out single dates, with too many runs to list them".into());
    }
    let mut patterns = Vec::new();
    let mut first_day = None;
    for rule in set.series.iter().map(|series| &series.pattern) {
        let start = Timestamp::from_second(rule.start).map_err(|_| caveats::BOUNDED)?;
        let start = Offset::UTC.to_datetime(start);
        let pattern = pattern(rule, start)?;
        let runs_early = pattern
            .walls_after(now)
            .next()
            .is_some_and(|wall| wall < start);
        if runs_early || rule.end != End::Never {
            return Err(caveats::BOUNDED.into());
        }
        first_day = Some(start.date());
        patterns.push(pattern);
    }
    caveats.extend(first_day.map(caveats::dropped_start));
    Ok(patterns)
}

fn pattern(rule: &calendar::Pattern, start: DateTime) -> Result<Pattern, &'static str> {
    let filter = &rule.days;
    let counts_in_year =
        filter.ordinals_in_year && filter.weekdays.iter().any(|(nth, _)| *nth != 0);
    if counts_in_year || !filter.weeks.is_empty() || !filter.year_days.is_empty() {
        return Err("it counts days or weeks within the year");
    }
    let unit = rule.frequency.unit();
    let mut times = rule.times(|_| true);
    let (mut month_step, mut weekday) = (1, None);
    match (rule.frequency, rule.interval) {
        (_, 1) => {}
        (Frequency::Monthly, step) if 12 % step == 0 => month_step = step,
        (Frequency::Daily, 7) => weekday = Some(start.weekday().to_sunday_zero_offset() as u32),
        (short, step) if short < Frequency::Daily && DAY / unit % step == 0 => {
            times
                .retain(|time| (i64::from(*time) / unit - rule.start.div_euclid(unit)) % step == 0);
        }
        _ => return Err(DRIFTS),
    }
    if !rule.positions.is_empty() && (rule.frequency != Frequency::Monthly || times.len() != 1) {
        return Err("its `BYSETPOS` does more than choose days of the month");
    }
    let days = DaySet::from_fn(|month, length, first_weekday| {
        let in_step = (i64::from(month) - i64::from(start.month())) % month_step == 0;
        if !in_step || !admits(&filter.months, month - 1, 12) {
            return 0;
        }
        let chosen = in_month(filter, length, first_weekday);
        let kept = members(chosen).zip(0..).filter(|(day, index)| {
            admits(&rule.positions, *index, chosen.count_ones())
                && weekday.is_none_or(|weekday| (first_weekday + day - 1) % 7 == weekday)
        });
        kept.fold(0, |days, (day, _)| days | 1 << day)
    });
    let days = if times.is_empty() {
        DaySet::default()
    } else {
        days
    };
    Ok(Pattern {
        years: None,
        days,
        times,
    })
}

/// Bit 1 is the 1st.
fn in_month(filter: &DayFilter, length: u32, first_weekday: u32) -> u64 {
    let is_chosen = |&index: &u32| {
        let ordinals = [
            0,
            index as i32 / 7 + 1,
            -((length - 1 - index) as i32 / 7 + 1),
        ];
        let is_named = |nth| {
            filter
                .weekdays
                .contains(&(nth, (first_weekday + index) % 7))
        };
        admits(&filter.month_days, index, length)
            && (filter.weekdays.is_empty() || ordinals.into_iter().any(is_named))
    };
    (0..length)
        .filter(is_chosen)
        .fold(0, |days, index| days | 2 << index)
}

fn admits(set: &BTreeSet<i32>, index: u32, length: u32) -> bool {
    calendar::admits(set, index as i32, length as i32)
}
