//! An English sentence for a tree: the finest element first, then each window around it.

use std::time::Duration;

use super::model::{Cycle, DAY, Day, Millis, MonthDay, Node, Times, Until, YearDay};
use super::wall::date_of;
use crate::describe::{self, MONTHS, WEEKDAYS, every, ordinal, time_of_day};

/// A longer list ends with the number of members left out.
const MEMBERS_NAMED: usize = 12;

/// `inside` says that an enclosing window's phrase will follow this one.
pub(super) fn phrase(node: &Node, inside: bool) -> String {
    let refined = |refinement: &Option<Box<Node>>, own: String| match refinement {
        Some(refinement) => format!("{}, {own}", phrase(refinement, true)),
        None => own,
    };
    match node {
        Node::Recurring(cycle, refinement) => refined(refinement, recurring(*cycle)),
        Node::Dates {
            from,
            to,
            refinement,
        } => refined(refinement, dates(*from, *to)),
        Node::Once(times, refinement) => refined(refinement, once(*times, inside)),
        Node::Interval(length) => every(Duration::from_millis(length.unsigned_abs())),
        Node::Now => "at once".into(),
        Node::Count { limit, of, .. } => {
            let times = match limit {
                1 => "once".into(),
                2 => "twice".into(),
                _ => format!("{limit} times"),
            };
            format!("{}, at most {times}", phrase(of, inside))
        }
        Node::List(members) => list(members, inside),
        Node::Broken {
            schedule,
            breaks,
            alternative,
        } => {
            let instead = alternative.as_ref().map_or_else(String::new, |it| {
                format!(" (instead: {})", phrase(it, true))
            });
            let (schedule, breaks) = (phrase(schedule, inside), phrase(breaks, false));
            format!("{schedule}, except {breaks}{instead}")
        }
        Node::After(of, refinement) => refined(
            refinement,
            format!("after each of ({})", phrase(of, inside)),
        ),
        Node::EndOf(of) => format!("at the end of each of ({})", phrase(of, inside)),
        Node::Last(of) => format!("the last of ({})", phrase(of, inside)),
        Node::Nth(nth, of) => format!("the {} of ({})", ordinal(*nth), phrase(of, inside)),
        Node::DayAfter(refinement) => refined(refinement, "on the day after".into()),
        Node::DayBefore(refinement) => refined(refinement, "on the day before".into()),
        Node::DayLater(of) => format!("a day after each of ({})", phrase(of, inside)),
    }
}

fn list(members: &[Node], inside: bool) -> String {
    let named = members.iter().take(MEMBERS_NAMED);
    let mut phrases: Vec<_> = named.map(|member| phrase(member, inside)).collect();
    if members.len() > MEMBERS_NAMED {
        phrases.push(format!("{} more", members.len() - MEMBERS_NAMED));
    }
    match &phrases[..] {
        [] => "never".into(),
        _ if phrases.iter().any(|phrase| phrase.contains(',')) => phrases.join("; and "),
        _ => describe::list(phrases, "and"),
    }
}

fn recurring(cycle: Cycle) -> String {
    match cycle {
        Cycle::Daily { from: 0, to: DAY } => "every day".into(),
        Cycle::Daily { from, to } => format!("{} every day", between(from, to)),
        Cycle::Weekly { from: 0, to: 6 } => "every week".into(),
        Cycle::Weekly { from, to } if from == to => format!("on {}s", weekday(from)),
        Cycle::Weekly { from, to } => format!("from {} to {}", weekday(from), weekday(to)),
        Cycle::Monthly {
            from: MonthDay::Number(1),
            to: MonthDay::Number(0),
        } => "every month".into(),
        Cycle::Monthly { from, to } => {
            let days = match (from == to, to) {
                (true, MonthDay::Week(_)) => format!("in the week from {}", month_day(from)),
                (true, _) => format!("on {}", month_day(from)),
                (false, MonthDay::Week(_)) => {
                    format!(
                        "from {} until the start of {}",
                        month_day(from),
                        month_day(to)
                    )
                }
                (false, _) => format!("from {} to {}", month_day(from), month_day(to)),
            };
            format!("{days} of the month")
        }
        Cycle::Yearly { from, to } => match (from.day, to.day) {
            (1, 0) if (from.month, to.month) == (1, 12) => "every year".into(),
            (1, 0) if from.month == to.month => format!("in {}", month(from.month)),
            (1, 0) => format!("from {} to {}", month(from.month), month(to.month)),
            _ if from == to => format!("on {}", year_day(from)),
            _ => format!("from {} to {}", year_day(from), year_day(to)),
        },
    }
}

fn dates(from: Option<Day>, to: Option<Day>) -> String {
    match (from.map(date_of), to.map(date_of)) {
        (Some(from), Some(to)) if from == to => format!("on {from}"),
        (Some(from), Some(to)) => format!("from {from} to {to}"),
        (Some(from), None) => format!("from {from} onwards"),
        (None, Some(to)) => format!("until the end of {to}"),
        (None, None) => "on any date".into(),
    }
}

fn once(times: Times, inside: bool) -> String {
    let start = times
        .from
        .map_or_else(String::new, |from| format!("from {} ", time(from)));
    let window = match (times.from, times.to) {
        (Some(from), Until::Time(to)) => between(from, to),
        (None, Until::Time(to)) => format!("until {}", time(to)),
        (_, Until::TimeOnLastDay(to)) => format!("{start}until {} on the last day", time(to)),
        (Some(_), Until::ParentEnds) => format!("{start}onwards"),
        (None, Until::ParentEnds) => "at any time".into(),
    };
    if inside {
        window
    } else {
        format!("{window} on the first day only")
    }
}

fn between(from: Millis, to: Millis) -> String {
    if from == to {
        format!("at {}", time(from))
    } else {
        format!("from {} to {}", time(from), time(to))
    }
}

fn time(of_day: Millis) -> String {
    let whole = time_of_day((of_day / 1000) as u32);
    match (of_day / 1000 % 60, of_day % 1000) {
        (_, 0) => whole,
        (0, fraction) => format!("{whole}:00.{fraction:03}"),
        (_, fraction) => format!("{whole}.{fraction:03}"),
    }
}

fn month_day(day: MonthDay) -> String {
    let counted = |nth: i8| match nth {
        -1 => "last".into(),
        ..0 => format!("{} to last", ordinal(nth.unsigned_abs().into())),
        _ => ordinal(nth.unsigned_abs().into()),
    };
    match day {
        MonthDay::Number(day) if day > 0 => format!("the {}", counted(day)),
        MonthDay::Number(day) => format!("the {} day", counted(day - 1)),
        MonthDay::Weekday { week, weekday: day } => {
            format!("the {} {}", counted(week), weekday(day))
        }
        MonthDay::Week(week) => format!("the {} Monday", counted(week)),
    }
}

fn year_day(day: YearDay) -> String {
    match day.day {
        0 => format!("the end of {}", month(day.month)),
        number => format!("{number} {}", month(day.month)),
    }
}

fn weekday(from_monday: u8) -> &'static str {
    WEEKDAYS[usize::from(from_monday + 1) % 7]
}

fn month(number: i8) -> &'static str {
    MONTHS[usize::from(number.unsigned_abs()) - 1]
}
