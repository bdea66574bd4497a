//! `holidays`: which calendar a job follows, and how.

use tocsin_engine::JobHolidays;
use tocsin_schedule::HolidayRule;

use super::spec::{JobSpec, Text, refuse_without};
use crate::fault::Faults;
use crate::shape::{table, words};

table! {
    HolidaysSpec, "`holidays`" {
        /// The name of a calendar under `[calendars]`.
        calendar: Text,
        /// What becomes of an occurrence on a day off. The default is `skip`.
        rule: HolidayRule,
    }
}

words!(HolidayRule { "skip" => Skip, "next" => Next, "previous" => Previous });

pub(super) fn resolve(spec: &JobSpec, faults: &mut Faults) -> Option<JobHolidays> {
    let holidays = spec.holidays.get()?;
    if !spec.schedule.is_written() {
        refuse_without("`schedule`", &[("holidays", true)], faults);
    }
    if !holidays.calendar.is_written() {
        faults
            .error_at("holidays", "`holidays` needs `calendar`")
            .help("name one, as in `holidays = { calendar = \"bank\", rule = \"next\" }`");
    }
    let rule = holidays.rule.value().unwrap_or_default();
    Some(JobHolidays::new(holidays.calendar.get()?.0.clone(), rule))
}
