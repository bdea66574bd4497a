//! The tables in which the members of the cron family differ.

use crate::Dialect;
use crate::calendar::DayMatch;
use crate::describe::{MONTHS, WEEKDAYS};

/// One member of the family.
pub(crate) struct Grammar {
    pub(super) dialect: Dialect,
    /// Whether five fields are read as six with a second of 0.
    pub(super) optional_seconds: bool,
    /// The optional seventh field.
    pub(super) year: Option<Field>,
    pub(super) weekday: Field,
    /// How the day fields combine when neither is `*` or `?`.
    pub(super) day_match: DayMatch,
    /// Whether `L`, `5L` and `2#1` are understood.
    pub(super) special_days: bool,
    /// Names without their `@`, and the six fields for which each stands.
    pub(super) macros: &'static [(&'static str, &'static str)],
}

/// The values of one field.
pub(super) struct Field {
    /// With its article, for messages.
    pub(super) what: &'static str,
    pub(super) min: u32,
    pub(super) max: u32,
    /// The names of the values from `min` on. The first three letters of each will also do.
    pub(super) names: &'static [&'static str],
    pub(super) other_names: &'static [(&'static str, u32)],
    /// Whether `max` means the same as `min`, so that a range may end on either.
    pub(super) ends_meet: bool,
    /// Whether `?` may stand for `*`.
    pub(super) question_mark: bool,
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
pub(super) const SUNDAY_IS_ONE: Field = Field {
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
/// Every member of the family knows this many, from the top.
const COMMON_MACROS: usize = 5;

pub(crate) const CRON: Grammar = Grammar {
    dialect: Dialect::Cron,
    optional_seconds: true,
    year: None,
    weekday: Field {
        min: 0,
        ends_meet: true,
        ..SUNDAY_IS_ONE
    },
    day_match: DayMatch::Either,
    special_days: true,
    macros: &MACROS,
};

pub(crate) const CASSIOPEIA: Grammar = Grammar {
    dialect: Dialect::Cassiopeia,
    optional_seconds: false,
    year: Some(Field::numbers("a year", 1970, 2100)),
    weekday: Field {
        other_names: &[("Tues", 3), ("Thurs", 5)],
        ..SUNDAY_IS_ONE
    },
    day_match: DayMatch::Both,
    special_days: false,
    macros: MACROS.split_at(COMMON_MACROS).0,
};
