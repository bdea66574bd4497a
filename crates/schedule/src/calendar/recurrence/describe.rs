//! A recurrence set in English.

use std::collections::BTreeSet;

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};

use super::series::CLOCK_FIELDS;
use super::{DAY, DayFilter, End, Frequency, Moments, Pattern, Recurrence};
use crate::describe::{MONTHS, WEEKDAYS, list, ordinal, spans, time_of_day, weekdays};

/// Longer lists of times are summed up.
const MOST_LISTED: usize = 6;

impl Recurrence {
    pub(crate) fn describe(&self, zone: &TimeZone) -> String {
        let mut parts: Vec<_> = self
            .series
            .iter()
            .map(|each| rule(&each.pattern, zone))
            .collect();
        parts.extend(some_of(moments(&self.added, zone)).map(|added| format!("on {added}")));
        let mut excluded = moments(&self.excluded, zone);
        excluded.extend(self.excluded_days.iter().map(|day| date(day * DAY)));
        let except = some_of(excluded).map(|excluded| format!("; except on {excluded}"));
        parts.join("; and ") + &except.unwrap_or_default()
    }
}

fn rule(pattern: &Pattern, zone: &TimeZone) -> String {
    let unit = match pattern.frequency {
        Frequency::Secondly => "second",
        Frequency::Minutely => "minute",
        Frequency::Hourly => "hour",
        Frequency::Daily => "day",
        Frequency::Weekly => "week",
        Frequency::Monthly => "month",
        Frequency::Yearly => "year",
    };
    let mut words = vec![match pattern.interval {
        1 => format!("every {unit}"),
        interval => format!("every {interval} {unit}s"),
    }];
    words.extend(days(&pattern.days));
    words.extend(times(pattern));
    let mut clauses = vec![words.join(" ")];
    if !pattern.positions.is_empty() {
        let kept = places(&pattern.positions);
        clauses.push(format!("keeping the {kept} of those in each {unit}"));
    }
    if pattern.frequency == Frequency::Weekly && pattern.days.week_start != 1 {
        let first = WEEKDAYS[pattern.days.week_start as usize];
        clauses.push(format!("with weeks that start on {first}"));
    }
    clauses.push(format!("from {}", moment(pattern.start)));
    clauses.extend(match pattern.end {
        End::Never => None,
        End::Count(1) => Some("once".into()),
        End::Count(count) => Some(format!("{count} times")),
        End::Wall(wall) => Some(format!("until {}", moment(wall))),
        End::Instant(instant) => Some(format!("until {}", moment(wall_of(instant, zone)))),
    });
    clauses.join(", ")
}

fn days(filter: &DayFilter) -> Vec<String> {
    let scope = if filter.ordinals_in_year {
        "year"
    } else {
        "month"
    };
    let plain = filter.weekdays.iter().filter(|(place, _)| *place == 0);
    let plain = plain.fold(0, |set, (_, day)| set | 1 << day);
    let mut named: Vec<_> = (plain != 0).then(|| weekdays(plain)).into_iter().collect();
    let placed = filter.weekdays.iter().filter(|(place, _)| *place != 0);
    named.extend(placed.map(|(at, day)| {
        format!(
            "the {} {} of the {scope}",
            place(*at),
            WEEKDAYS[*day as usize]
        )
    }));
    let mut conditions = Vec::new();
    for (set, scope) in [(&filter.month_days, "month"), (&filter.year_days, "year")] {
        if !set.is_empty() {
            conditions.push(format!("the {} day of the {scope}", places(set)));
        }
    }
    conditions.extend((!named.is_empty()).then(|| list(named, "and")));
    let mut words = Vec::new();
    if !conditions.is_empty() {
        words.push(format!("on {}", conditions.join(" if it is among ")));
    }
    if !filter.weeks.is_empty() {
        words.push(format!("in the {} week", places(&filter.weeks)));
    }
    if !filter.months.is_empty() {
        let name = |month: u32| MONTHS[month as usize - 1].into();
        words.push(format!(
            "in {}",
            list(spans(unsigned(&filter.months), name), "and")
        ));
    }
    words
}

fn times(pattern: &Pattern) -> Vec<String> {
    let combinations: usize = pattern.clock.iter().map(BTreeSet::len).product();
    if (1..=MOST_LISTED).contains(&combinations) {
        let times = pattern.times(|_| true).into_iter().map(time_of_day);
        return vec![format!("at {}", list(times, "and"))];
    }
    let names = ["in hour", "at minute", "at second"];
    let fields = pattern.clock.iter().zip(names).zip(CLOCK_FIELDS);
    let said = fields.filter(|((set, _), (length, _))| {
        let on_the_minute = *length == 1 && pattern.frequency > Frequency::Secondly;
        !(set.is_empty() || on_the_minute && set.iter().eq(&[0]))
    });
    said.map(|((set, name), _)| {
        let plural = if set.len() > 1 { "s" } else { "" };
        let values = spans(unsigned(set), |value| value.to_string());
        format!("{name}{plural} {}", list(values, "and"))
    })
    .collect()
}

fn unsigned(set: &BTreeSet<i32>) -> impl Iterator<Item = u32> {
    set.iter().map(|value| value.unsigned_abs())
}

/// `1st, 15th and last`.
fn places(set: &BTreeSet<i32>) -> String {
    let mut names = spans(set.range(1..).map(|at| at.unsigned_abs()), ordinal);
    names.extend(set.range(..0).map(|at| place(*at)));
    list(names, "and")
}

fn place(at: i32) -> String {
    match at {
        -1 => "last".into(),
        ..0 => format!("{} to last", ordinal(at.unsigned_abs())),
        _ => ordinal(at.unsigned_abs()),
    }
}

fn moments(moments: &Moments, zone: &TimeZone) -> Vec<String> {
    let mut walls = moments.walls.clone();
    walls.extend(moments.instants.iter().map(|at| wall_of(*at, zone)));
    walls.into_iter().map(moment).collect()
}

fn some_of(mut dates: Vec<String>) -> Option<String> {
    if dates.len() > MOST_LISTED {
        let more = dates.split_off(MOST_LISTED / 2).len();
        dates.push(format!("{more} more dates"));
    }
    (!dates.is_empty()).then(|| list(dates, "and"))
}

fn wall_of(instant: i64, zone: &TimeZone) -> i64 {
    let offset = Timestamp::from_second(instant).map_or(Offset::UTC, |at| zone.to_offset(at));
    instant + i64::from(offset.seconds())
}

fn moment(wall: i64) -> String {
    format!(
        "{} at {}",
        date(wall),
        time_of_day(wall.rem_euclid(DAY) as u32)
    )
}

fn date(wall: i64) -> String {
    let epoch = civil::date(1970, 1, 1).at(0, 0, 0, 0);
    let at = epoch.saturating_add(SignedDuration::from_secs(wall));
    at.strftime("%-d %B %Y").to_string()
}
