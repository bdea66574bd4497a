//! The holiday calendars of all the files, and the jobs that name them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::{Date, Weekday};
use serde_json::{Value, json};
use tocsin_engine::Job;
use tocsin_schedule::WorkingDays;

use super::FileSpec;
use super::findings::Findings;
use crate::calendar::parse_date;
use crate::fault::Faults;
use crate::job::{Name, Text};
use crate::shape::{Shape, Strings, did_you_mean, expected, table};
use crate::{HolidayList, Severity, parse_weekday};

table! {
    CalendarSpec, "a calendar" {
        /// Holidays, such as 2030-12-25.
        dates: Vec<Date>,
        /// An iCalendar file whose events are holidays.
        ics: Text,
        /// Only the file's events that match one of these count.
        r#match: Strings,
        /// The days of the week that are never working days. The default is Saturday and Sunday.
        weekend: Vec<Weekday>,
    }
}

impl Shape for Date {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value.as_str() {
            Some(text) => faults.checked(parse_date(text)),
            None => expected("a date such as 2030-12-25", value, faults),
        }
    }

    fn schema() -> Value {
        json!({ "type": "string", "format": "date" })
    }
}

impl Shape for Weekday {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let name = String::read(value, faults)?;
        faults.checked(parse_weekday(&name))
    }

    fn schema() -> Value {
        json!({ "type": "string", "examples": ["sat", "sunday"] })
    }
}

struct Calendar {
    /// `None` where it is faulty.
    days: Option<Arc<WorkingDays>>,
    file: String,
}

#[derive(Default)]
pub(super) struct Calendars {
    defined: BTreeMap<String, Calendar>,
    /// Every file that a calendar names, even if it could not be read.
    pub(super) files: Vec<PathBuf>,
    /// The last of them did not answer. The load has failed, and waits for no other.
    has_given_up: bool,
}

impl Calendars {
    /// Takes what one file defines.
    pub(super) fn add(
        &mut self,
        spec: &FileSpec,
        (file, base_dir): (&str, &Path),
        now: Timestamp,
        findings: &mut Findings,
        faults: &mut Faults,
    ) {
        for (name, table) in spec.calendars.get().into_iter().flatten() {
            faults.at("calendars", |faults| {
                Name::check_key(name, faults);
                let days = faults.at(name, |at| self.read(table.get()?, base_dir, findings, at));
                if let Some(last) = days.as_ref().and_then(|days| days.runs_out(now)) {
                    let message = format!("calendar `{name}` has no holidays after {last}");
                    (faults.warning_at(name, message).blame_key())
                        .help("add the coming ones: until then, only weekends count as days off");
                }
                let calendar = Calendar {
                    days: days.map(Arc::new),
                    file: file.into(),
                };
                if let Some(other) = self.defined.insert(name.clone(), calendar) {
                    let message = format!("calendar `{name}` is also defined in `{}`", other.file);
                    faults.error_at(name, message).blame_key();
                }
            });
        }
    }

    fn read(
        &mut self,
        spec: &CalendarSpec,
        base_dir: &Path,
        findings: &mut Findings,
        faults: &mut Faults,
    ) -> Option<WorkingDays> {
        let mut list = HolidayList::default();
        (spec.dates.get().into_iter().flatten()).for_each(|&day| list.add(day));
        if spec.r#match.is_written() && !spec.ics.is_written() {
            faults
                .error_at("match", "`match` applies only with `ics`")
                .blame_key();
        }
        if let Some(path) = spec.ics.get().map(|path| base_dir.join(&path.0)) {
            if self.has_given_up {
                return None;
            }
            let matching = (spec.r#match.get())
                .and_then(|texts| texts.each(faults, |text, _| Some(text.to_owned())));
            let read = list.read(&path, &matching.unwrap_or_default());
            self.has_given_up = read.is_err() && crate::disk::is_silent(&path);
            let name = self.files.push_mut(path).display().to_string();
            match read {
                Ok(warnings) => (warnings.into_iter())
                    .for_each(|warning| findings.add(&name, Severity::Warning, || warning)),
                Err(error) if error.span().is_none() => {
                    return faults.at("ics", |at| at.checked(Err(error)));
                }
                Err(error) => {
                    findings.add(&name, Severity::Error, || error);
                    return None;
                }
            }
        }
        faults.at("weekend", |at| {
            at.checked(list.working_days(spec.weekend.value()))
        })
    }

    /// Reports a job's calendar, if no file defines it.
    pub(super) fn check(&self, spec: &Value, with_help: bool, faults: &mut Faults) {
        let name = spec["holidays"]["calendar"].as_str();
        let Some(name) = name.filter(|&name| !self.defined.contains_key(name)) else {
            return;
        };
        faults.at("holidays", |faults| {
            let fault = faults.error_at("calendar", format!("unknown calendar `{name}`"));
            if with_help {
                let near = did_you_mean(name, self.defined.keys().map(String::as_str));
                fault.help(near.unwrap_or_else(|| format!("define it under `[calendars.{name}]`")));
            }
        });
    }

    /// Gives a job the days of its calendar.
    pub(super) fn bind(&self, mut job: Job) -> Job {
        if let Some(holidays) = &mut job.holidays {
            let calendar = self.defined.get(&holidays.calendar);
            holidays.days = calendar.and_then(|calendar| calendar.days.clone());
        }
        job
    }

    pub(super) fn sound(&self) -> BTreeMap<String, Arc<WorkingDays>> {
        let all = self.defined.iter();
        all.filter_map(|(name, calendar)| Some((name.clone(), calendar.days.clone()?)))
            .collect()
    }
}
