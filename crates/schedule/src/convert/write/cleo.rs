//! Cleo's weekly, monthly and one-time parts.

use super::fields::{join, weekday};
use super::{Lines, Target};
use crate::calendar::{Dates, members};
use crate::convert::cover::{ALL_WEEKDAYS, Clause, Kind, Vocabulary};
use crate::convert::pattern::Pattern;
use crate::convert::{MAX_LISTED, Reason};
use crate::describe::{MONTHS, items, time_of_day};
use crate::{Dialect, Parser};

const DAYS: Vocabulary = Vocabulary {
    kinds: &[
        Kind::Weekly,
        Kind::Numbered,
        Kind::LastDay,
        Kind::Nth,
        Kind::Last,
    ],
    counts_far_back: false,
    summary: "weekdays, day numbers, `first` to `fourth`, and `last`",
};
const ORDINALS: [&str; 5] = ["last", "first", "second", "third", "fourth"];

pub(super) fn write(patterns: &[&Pattern], target: &Target<'_>) -> Result<Vec<String>, Reason> {
    let mut lines = Lines::default();
    let (dated, recurring): (Vec<&Pattern>, Vec<_>) =
        patterns.iter().partition(|it| it.years.is_some());
    let reader = Parser::new().dialect(Dialect::Cleo);
    for pattern in recurring {
        let times = times(&pattern.times);
        for days in DAYS.cover(pattern.days)?.into_iter().flat_map(days) {
            let part = format!("{days} @{times}");
            // The parser knows best which parts may share a line.
            let fits = |line: &&mut String| reader.parse(&format!("{line}+{part}")).is_ok();
            match lines.0.iter_mut().find(fits) {
                Some(line) => line.extend(["+", &part]),
                None => lines.push(part)?,
            }
        }
    }

    let walls = dated
        .iter()
        .flat_map(|pattern| pattern.walls_after(target.wall_now()));
    let mut walls: Vec<_> = walls.take(MAX_LISTED + 1).collect();
    if walls.len() > MAX_LISTED {
        return Err(format!(
            "it runs only in certain years, which would take more than {MAX_LISTED} one-time dates"
        ));
    }
    walls.sort_unstable();
    walls.dedup();
    if !walls.is_empty() {
        let parts = walls.iter().map(|wall| {
            let form = if wall.second() == 0 {
                "on %Y/%m/%d @%H:%M"
            } else {
                "on %Y/%m/%d @%H:%M:%S"
            };
            wall.strftime(form).to_string()
        });
        lines.push(join(parts, "+"))?;
    }
    let zone = target
        .zone_name()
        .map_or_else(String::new, |name| format!("for {name} "));
    Ok(lines.0.iter().map(|line| format!("{zone}{line}")).collect())
}

fn days(clause: Clause) -> Vec<String> {
    let month = |month: u32| MONTHS[month as usize - 1][..3].to_owned();
    let months = items(members(clause.months), "-", month).concat();
    let name = |day| weekday(day, usize::MAX).to_lowercase();
    let days = match clause.kind {
        Kind::Weekly if clause.months == Dates::ALL_MONTHS => {
            return vec![format!(
                "on {}",
                items(members(clause.weekdays), "-", |day| weekday(day, 2)).concat()
            )];
        }
        Kind::Weekly if clause.weekdays == ALL_WEEKDAYS => vec!["every day".into()],
        Kind::Weekly => members(clause.weekdays)
            .map(|day| format!("every {}", name(day)))
            .collect(),
        Kind::Numbered => vec![format!(
            "on day {}",
            items(members(clause.numbers), "-", |day| day.to_string()).join(",")
        )],
        Kind::LastDay => vec!["on the last day".into()],
        _ => clause
            .pairs()
            .map(|(n, day)| format!("on the {} {}", ORDINALS[n as usize], name(day)))
            .collect(),
    };
    days.iter()
        .map(|days| format!("in {months} {days}"))
        .collect()
}

/// Four or more evenly spaced times make a range.
fn times(mut times: &[u32]) -> String {
    let mut slots = Vec::new();
    while let [first, rest @ ..] = times {
        let step = rest.first().map_or(0, |second| second - first);
        let steps = times
            .array_windows()
            .take_while(|[a, b]| b - a == step)
            .count();
        if steps < 3 {
            slots.push(time_of_day(*first));
            times = rest;
        } else {
            let [start, step, stop] = [*first, step, times[steps]].map(time_of_day);
            slots.push(format!("{start}/{step}-{stop}"));
            times = &times[steps + 1..];
        }
    }
    slots.join(",")
}
