//! Trees of windows whose leaves are points.
//!
//! A child's window must start inside its parent's, and is not cut short. So nesting is an
//! intersection of days only where a child cannot straddle an edge of its parent.

use jiff::ToSpan;
use jiff::civil::{Date, date};

use crate::calendar::Dates;
use crate::convert::Reason;
use crate::convert::caveats::{self, Caveat};
use crate::convert::cover::{ALL_WEEKDAYS, Clause, Kind};
use crate::convert::pattern::{DaySet, Pattern};
use crate::windows::model::{Cycle, DAY, Day, Millis, MonthDay, Node, Times, Until, YearDay};

const HAS_LENGTH: &str = "its occurrences are windows with a length, which only `oddjob` can say";
const NOT_PLAIN: &str = "it is more than a pattern of days and times";

/// Where the parent's windows begin and end, from the widest to the narrowest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Edges {
    None,
    Years,
    Months,
    Days,
    OneDay,
}

#[derive(Clone)]
struct Scope {
    years: Option<Vec<i16>>,
    days: DaySet,
    edges: Edges,
}

struct Reader<'a> {
    today: Date,
    caveats: &'a mut Vec<Caveat>,
    patterns: Vec<Pattern>,
}

pub(super) fn patterns(
    root: &Node,
    today: Date,
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<Pattern>, Reason> {
    let mut reader = Reader {
        today,
        caveats,
        patterns: Vec::new(),
    };
    reader.read(
        root,
        &Scope {
            years: None,
            days: DaySet::all(),
            edges: Edges::None,
        },
    )?;
    Ok(reader.patterns)
}

impl Reader<'_> {
    fn read(&mut self, node: &Node, scope: &Scope) -> Result<(), &'static str> {
        match node {
            Node::List(members) => members
                .iter()
                .try_for_each(|member| self.read(member, scope)),
            Node::Recurring(Cycle::Daily { from, to }, None) if from == to => {
                self.point(*from, scope)
            }
            Node::Once(
                Times {
                    from: Some(from),
                    to: Until::Time(to),
                },
                None,
            ) if from == to => {
                (scope.edges == Edges::OneDay)
                    .then_some(())
                    .ok_or(NOT_PLAIN)?;
                self.point(*from, scope)
            }
            Node::Recurring(_, None)
            | Node::Once(_, None)
            | Node::Dates {
                refinement: None, ..
            }
            | Node::Interval(_) => Err(HAS_LENGTH),
            Node::Recurring(Cycle::Daily { .. }, Some(child))
                if matches!(**child, Node::Interval(_)) =>
            {
                Err(HAS_LENGTH)
            }
            Node::Recurring(cycle, Some(child)) => {
                let (days, edges) = days_of(*cycle, scope.edges).ok_or(NOT_PLAIN)?;
                let (years, days) = (scope.years.clone(), scope.days & days);
                self.read(child, &Scope { years, days, edges })
            }
            Node::Dates {
                from,
                to,
                refinement: Some(child),
            } if scope.edges == Edges::None => {
                let inner = self.dates(from.and_then(date_of), to.and_then(date_of))?;
                self.read(child, &inner)
            }
            _ => Err(NOT_PLAIN),
        }
    }

    fn point(&mut self, at: Millis, scope: &Scope) -> Result<(), &'static str> {
        if at % 1000 != 0 {
            return Err("it has a time with a fraction of a second");
        }
        (at < DAY).then_some(()).ok_or(NOT_PLAIN)?;
        self.patterns.push(Pattern {
            years: scope.years.clone(),
            days: scope.days,
            times: vec![(at / 1000) as u32],
        });
        Ok(())
    }

    fn dates(&mut self, from: Option<Date>, to: Option<Date>) -> Result<Scope, &'static str> {
        /// Each point holds a copy of its years.
        const MAX_YEARS: i16 = 400;
        let (years, edges) = match (from, to) {
            (Some(from), Some(to))
                if from == from.first_of_year()
                    && to == to.last_of_year()
                    && to.year() - from.year() < MAX_YEARS =>
            {
                (Some((from.year()..=to.year()).collect()), Edges::Years)
            }
            (Some(from), None) if from <= self.today => {
                self.caveats.push(caveats::dropped_start(from));
                (None, Edges::Days)
            }
            _ => return Err(caveats::BOUNDED),
        };
        Ok(Scope {
            years,
            days: DaySet::all(),
            edges,
        })
    }
}

fn date_of(day: Day) -> Option<Date> {
    date(1970, 1, 1)
        .checked_add(i32::try_from(day).ok()?.days())
        .ok()
}

/// The days of a cycle's windows, unless one could straddle an edge or spill out of its month.
fn days_of(cycle: Cycle, parent: Edges) -> Option<(DaySet, Edges)> {
    let clause = |kind, numbers, weekdays| {
        Clause {
            kind,
            numbers,
            weekdays,
            months: Dates::ALL_MONTHS,
        }
        .days()
    };
    let bit = |weekday: u8| 1 << ((weekday + 1) % 7);
    match cycle {
        Cycle::Weekly { from, to } if from == to || parent == Edges::None => {
            let weekdays = (from..=from + (to + 7 - from) % 7).fold(0, |set, day| set | bit(day));
            let edges = if from == to {
                Edges::OneDay
            } else {
                Edges::Days
            };
            Some((clause(Kind::Weekly, 1, weekdays), edges))
        }
        Cycle::Monthly { from, to } if from == to => {
            let days = match from {
                MonthDay::Number(day @ 1..=28) => clause(Kind::Numbered, 1 << day, ALL_WEEKDAYS),
                MonthDay::Number(day @ -27..=0) => clause(Kind::FromEnd, 1 << -day, ALL_WEEKDAYS),
                MonthDay::Weekday {
                    week: week @ 1..=5,
                    weekday,
                } => clause(Kind::Nth, 1 << week, bit(weekday)),
                MonthDay::Weekday {
                    week: week @ -4..=-1,
                    weekday,
                } => clause(Kind::FromEndOn, 0x7f << (7 * (-1 - week)), bit(weekday)),
                _ => return None,
            };
            Some((days, Edges::OneDay))
        }
        Cycle::Monthly {
            from: MonthDay::Number(from @ 1..=28),
            to: MonthDay::Number(to @ 0..=28),
        } if parent <= Edges::Months && (to == 0 || from < to) => {
            let numbers = (from..=if to == 0 { 31 } else { to }).fold(0, |set, day| set | 1 << day);
            Some((clause(Kind::Numbered, numbers, ALL_WEEKDAYS), Edges::Days))
        }
        Cycle::Yearly { from, to } if from == to => {
            // A common year, since 29 February would spill.
            Date::new(2001, from.month, from.day).ok()?;
            let days = clause(Kind::Numbered, 1 << from.day, ALL_WEEKDAYS);
            Some((days.in_months(1 << from.month), Edges::OneDay))
        }
        Cycle::Yearly {
            from: YearDay {
                month: from,
                day: 1,
            },
            to: YearDay { month: to, day: 0 },
        } if parent == Edges::None || (parent == Edges::Years && from <= to) => {
            let months = (from..=from + (to + 12 - from) % 12)
                .fold(0, |set, month| set | 1 << ((month - 1) % 12 + 1));
            Some((DaySet::all().in_months(months), Edges::Months))
        }
        _ => None,
    }
}
