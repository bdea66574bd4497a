//! The tree that a window schedule is made of.

/// Milliseconds: since 1970 for an instant, since midnight for a time of day.
pub(crate) type Millis = i64;

pub(crate) const HOUR: Millis = 3_600_000;
pub(crate) const DAY: Millis = 24 * HOUR;

/// A local date, counted in days from 1970-01-01.
pub(crate) type Day = i64;

const YEAR_9999: Day = 2_932_532;

/// A schedule that is asked inside each window of another.
pub(crate) type Refinement = Option<Box<Node>>;

/// One element of a window schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// One window in every day, week, month or year.
    Recurring(Cycle, Refinement),
    /// One window of whole days. A missing end is unbounded.
    Dates {
        from: Option<Day>,
        to: Option<Day>,
        refinement: Refinement,
    },
    /// One window, on the day on which its parent starts.
    Once(Times, Refinement),
    /// Back-to-back slots of elapsed time.
    Interval(Millis),
    /// The instant of asking.
    Now,
    /// The first `limit` answers of `of`.
    Count {
        limit: u32,
        /// Elements with one number share their tally.
        counter: u32,
        /// Whether each parent window has a tally of its own.
        per_parent: bool,
        of: Box<Node>,
    },
    /// The earliest answer of any member.
    List(Vec<Node>),
    /// `schedule`, less whatever starts in a break.
    Broken {
        schedule: Box<Node>,
        breaks: Box<Node>,
        alternative: Option<Box<Node>>,
    },
    /// From the end of one answer to the end of the next.
    After(Box<Node>, Refinement),
    /// The point at which each answer ends.
    EndOf(Box<Node>),
    /// The final answer inside the parent.
    Last(Box<Node>),
    /// The nth answer inside the parent, counted from 1.
    Nth(u32, Box<Node>),
    /// The day that follows the parent.
    DayAfter(Refinement),
    /// The day that precedes the parent.
    DayBefore(Refinement),
    /// A day-long window that starts one day later than each answer.
    DayLater(Box<Node>),
}

/// Where a recurring window lies in its period. Days at the `to` end are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cycle {
    Daily {
        from: Millis,
        to: Millis,
    },
    /// Monday is 0.
    Weekly {
        from: u8,
        to: u8,
    },
    Monthly {
        from: MonthDay,
        to: MonthDay,
    },
    Yearly {
        from: YearDay,
        to: YearDay,
    },
}

/// A day of any month.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MonthDay {
    /// From 1 up; 0 is the last day, and -1 the one before it.
    Number(i8),
    /// The nth such weekday, with Monday as 0. Negative weeks count from the month's end.
    Weekday { week: i8, weekday: u8 },
    /// The midnight that starts the nth Monday, at either end of a window.
    Week(i8),
}

/// A day of any year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct YearDay {
    pub(crate) month: i8,
    /// As in [`MonthDay::Number`].
    pub(crate) day: i8,
}

/// The ends of a window that does not recur.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub(crate) from: Option<Millis>,
    pub(crate) to: Until,
}

/// Where a window that does not recur ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    /// At this time on the day it starts, or on the next if that is earlier than its start.
    Time(Millis),
    /// At this time on the parent's last day.
    TimeOnLastDay(Millis),
    /// With the parent's last day.
    ParentEnds,
}

impl Node {
    fn children(&self) -> Vec<&Node> {
        match self {
            Self::Interval(_) | Self::Now => Vec::new(),
            Self::Recurring(_, refinement)
            | Self::Dates { refinement, .. }
            | Self::Once(_, refinement)
            | Self::DayAfter(refinement)
            | Self::DayBefore(refinement) => refinement.as_deref().into_iter().collect(),
            Self::Count { of, .. }
            | Self::EndOf(of)
            | Self::Last(of)
            | Self::Nth(_, of)
            | Self::DayLater(of) => vec![of],
            Self::List(members) => members.iter().collect(),
            Self::After(of, refinement) => {
                [&**of].into_iter().chain(refinement.as_deref()).collect()
            }
            Self::Broken {
                schedule,
                breaks,
                alternative,
            } => [&**schedule, &**breaks]
                .into_iter()
                .chain(alternative.as_deref())
                .collect(),
        }
    }

    /// The latest date that the tree names. An end in the year 9999 is a way to name none.
    pub(super) fn last_named_day(&self) -> Option<Day> {
        let own = match self {
            Self::Dates { from, to, .. } => (*from).max(to.filter(|&day| day < YEAR_9999)),
            _ => None,
        };
        let children = self.children().into_iter();
        children.map(Self::last_named_day).fold(own, Option::max)
    }

    /// Whether any part depends on wall time.
    pub(super) fn reads_the_clock(&self) -> bool {
        let own = matches!(
            self,
            Self::Recurring(..)
                | Self::Dates { .. }
                | Self::Once(..)
                | Self::DayAfter(_)
                | Self::DayBefore(_)
                | Self::DayLater(_)
        );
        own || self.children().into_iter().any(Self::reads_the_clock)
    }

    /// Whether an answer depends on how often the tree was asked before.
    pub(super) fn counts(&self) -> bool {
        matches!(self, Self::Count { .. } | Self::Now)
            || self.children().into_iter().any(Self::counts)
    }

    /// Whether an answer that lies ahead, or the lack of one, is the same for every ask until then.
    pub(super) fn is_steady(&self, has_parent: bool) -> bool {
        let refines = |it: &Refinement| it.as_ref().is_none_or(|it| it.is_steady(true));
        match self {
            Self::Recurring(_, refinement) | Self::Dates { refinement, .. } => refines(refinement),
            Self::Once(_, refinement) => has_parent && refines(refinement),
            Self::Interval(_) => has_parent,
            Self::List(members) => members.iter().all(|it| it.is_steady(has_parent)),
            _ => false,
        }
    }

    /// Whether, with no parent, this takes its place from the instant of asking.
    pub(super) fn anchors(&self) -> bool {
        match self {
            Self::Recurring(..) | Self::Dates { .. } => false,
            Self::Once(..)
            | Self::Interval(_)
            | Self::Now
            | Self::Nth(..)
            | Self::DayAfter(_)
            | Self::DayBefore(_) => true,
            Self::List(members) => members.iter().any(Self::anchors),
            Self::Broken { schedule: of, .. }
            | Self::Count { of, .. }
            | Self::After(of, _)
            | Self::EndOf(of)
            | Self::Last(of)
            | Self::DayLater(of) => of.anchors(),
        }
    }
}
