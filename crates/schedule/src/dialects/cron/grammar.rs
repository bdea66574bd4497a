//! The tables in which the members of the cron family differ.

use crate::calendar::Clock;
use crate::describe::{MONTHS, WEEKDAYS};
use crate::{Dialect, DstFold, DstGap};

/// One member of the family.
pub(crate) struct Grammar {
    pub(super) dialect: Dialect,
    pub(super) seconds: Seconds,
    /// The optional seventh field.
    pub(super) year: Option<Field>,
    pub(super) weekday: Field,
    pub(super) day_rule: DayRule,
    pub(super) special_days: SpecialDays,
    /// Whether `22-2` wraps around, and `/15` means `*/15`.
    pub(super) loose_ranges: bool,
    pub(super) clock_rule: ClockRule,
    /// Names without their `@`, and the six fields for which each stands.
    pub(super) macros: &'static [(&'static str, &'static str)],
}

/// Whether an expression starts with a field of seconds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seconds {
    Never,
    Optional,
    Required,
}

/// How the two day fields combine.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DayRule {
    /// Either may match, unless one is exactly `*` or `?`.
    EitherUnlessOpen,
    /// Either may match, unless one starts with `*` or `?`.
    EitherUnlessStarred,
    Both,
    /// Exactly one is `?`.
    OnlyOne,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SpecialDays {
    None,
    /// `L`, `5L` and `2#1`.
    Placed,
    /// Those, and `L-3`, `15W`, `LW` and a lone weekday `L`.
    All,
}

/// What clock changes do at the dialect's home.
#[derive(Clone, Copy)]
pub(super) enum ClockRule {
    /// Skipped times shift; repeated ones fire twice only if every hour is selected.
    Shift,
    /// Fixed times fire exactly once; a starred minute or hour follows the clock.
    FixedOrStarred,
    /// Skipped times are lost, and repeated ones fire the second time.
    SkipAndLast,
}

impl ClockRule {
    /// `is_starred` says whether the minute or the hour starts with `*`.
    pub(super) fn for_times(self, clock: Clock, is_starred: bool) -> (DstGap, DstFold) {
        match self {
            Self::Shift if clock.hours == Clock::ALL_HOURS => (DstGap::Shift, DstFold::Both),
            Self::Shift => (DstGap::Shift, DstFold::First),
            Self::FixedOrStarred if is_starred => (DstGap::Skip, DstFold::Both),
            Self::FixedOrStarred => (DstGap::Jump, DstFold::First),
            Self::SkipAndLast => (DstGap::Skip, DstFold::Last),
        }
    }
}

/// The values of one field.
#[derive(Clone, Copy)]
pub(super) struct Field {
    /// With its article, for messages.
    pub(super) what: &'static str,
    pub(super) min: u32,
    pub(super) max: u32,
    /// The names of the values from `min` on. The first three letters of each will also do.
    pub(super) names: &'static [&'static str],
    pub(super) other_names: &'static [(&'static str, u32)],
    /// Whether `max` means the same as `min`.
    pub(super) ends_meet: bool,
    /// Whether a range may end on `min`, meaning `max`: `FRI-SUN`.
    pub(super) may_end_on_min: bool,
    /// Whether a reversed range goes on from `min`.
    pub(super) wraps: bool,
    /// Whether `/15` means `*/15`.
    pub(super) bare_step: bool,
    /// Whether `?` may stand for `*`.
    pub(super) question_mark: bool,
}

impl Grammar {
    /// One of the shared fields, under this member's rules for ranges.
    pub(super) fn field(&self, field: Field) -> Field {
        Field {
            wraps: self.loose_ranges,
            bare_step: self.loose_ranges,
            ..field
        }
    }
}

impl Field {
    const fn numbers(what: &'static str, min: u32, max: u32) -> Self {
        Self {
            what,
            min,
            max,
            names: &[],
            other_names: &[],
            ends_meet: false,
            may_end_on_min: false,
            wraps: false,
            bare_step: false,
            question_mark: false,
        }
    }
}

pub(super) const SECOND: Field = Field::numbers("a second", 0, 59);
pub(super) const MINUTE: Field = Field::numbers("a minute", 0, 59);
pub(super) const HOUR: Field = Field::numbers("an hour", 0, 23);
pub(super) const DAY: Field = Field {
    question_mark: true,
    ..Field::numbers("a day of the month", 1, 31)
};
pub(super) const MONTH: Field = Field {
    names: &MONTHS,
    ..Field::numbers("a month", 1, 12)
};
const SUNDAY_IS_ONE: Field = Field {
    names: &WEEKDAYS,
    question_mark: true,
    ..Field::numbers("a weekday", 1, 7)
};

const MACROS: [(&str, &str); 11] = [
    ("yearly", "0 0 0 1 1 *"),
    ("monthly", "0 0 0 1 * *"),
    ("weekly", "0 0 0 * * SUN"),
    ("daily", "0 0 0 * * *"),
    ("hourly", "0 0 * * * *"),
    ("annually", "0 0 0 1 1 *"),
    ("midnight", "0 0 0 * * *"),
    ("minutely", "0 * * * * *"),
    ("secondly", "* * * * * *"),
    ("weekdays", "0 0 0 * * MON-FRI"),
    ("weekends", "0 0 0 * * SAT,SUN"),
];
/// Cassiopeia knows this many, from the top.
const CASSIOPEIA_MACROS: usize = 5;
/// Debian's cron knows this many, beside `@reboot`.
const DEBIAN_MACROS: usize = 7;

pub(crate) const CRON: Grammar = Grammar {
    dialect: Dialect::Cron,
    seconds: Seconds::Optional,
    year: None,
    weekday: Field {
        min: 0,
        ends_meet: true,
        may_end_on_min: true,
        ..SUNDAY_IS_ONE
    },
    day_rule: DayRule::EitherUnlessOpen,
    special_days: SpecialDays::Placed,
    loose_ranges: false,
    clock_rule: ClockRule::Shift,
    macros: &MACROS,
};

pub(crate) const CASSIOPEIA: Grammar = Grammar {
    dialect: Dialect::Cassiopeia,
    seconds: Seconds::Required,
    year: Some(Field::numbers("a year", 1970, 2100)),
    weekday: Field {
        other_names: &[("Tues", 3), ("Thurs", 5)],
        ..SUNDAY_IS_ONE
    },
    day_rule: DayRule::Both,
    special_days: SpecialDays::None,
    loose_ranges: false,
    clock_rule: ClockRule::Shift,
    macros: MACROS.split_at(CASSIOPEIA_MACROS).0,
};

pub(crate) const CRONTAB: Grammar = Grammar {
    dialect: Dialect::Crontab,
    seconds: Seconds::Never,
    year: None,
    weekday: Field {
        min: 0,
        ends_meet: true,
        ..SUNDAY_IS_ONE
    },
    day_rule: DayRule::EitherUnlessStarred,
    special_days: SpecialDays::None,
    loose_ranges: false,
    clock_rule: ClockRule::FixedOrStarred,
    macros: MACROS.split_at(DEBIAN_MACROS).0,
};

pub(crate) const QUARTZ: Grammar = Grammar {
    dialect: Dialect::Quartz,
    seconds: Seconds::Required,
    year: Some(Field {
        bare_step: true,
        ..Field::numbers("a year", 1970, 9999)
    }),
    weekday: SUNDAY_IS_ONE,
    day_rule: DayRule::OnlyOne,
    special_days: SpecialDays::All,
    loose_ranges: true,
    clock_rule: ClockRule::SkipAndLast,
    macros: &[],
};
