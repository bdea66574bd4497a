//! A run's date, and the occurrence before it.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Kind, Schedule};

use crate::{Action, Job, JobState, Run, Timetable};

/// The dates that a run is for, in its job's zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Dates {
    /// The date of its scheduled time.
    #[schemars(with = "String", extend("format" = "date"))]
    pub date: Date,
    /// The occurrence before its scheduled time, if there is one.
    #[schemars(with = "Option<crate::DateTime>")]
    pub previous_at: Option<Timestamp>,
    /// The date of that occurrence.
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    pub previous_date: Option<Date>,
}

impl Dates {
    pub(crate) fn new(job: &Job, at: Timestamp, previous_at: Option<Timestamp>) -> Self {
        let date = |at| job.zone().to_datetime(at).date();
        Self {
            date: date(at),
            previous_at,
            previous_date: previous_at.map(date),
        }
    }
}

impl Job {
    /// The zone of its wall times and dates.
    pub fn zone(&self) -> &TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        let of_schedule = self.schedule.as_ref().map(Schedule::zone);
        of_schedule.or(self.timezone.as_ref()).unwrap_or(&UTC)
    }

    /// Whether it runs something that could ask for a run's dates.
    fn takes_dates(&self) -> bool {
        !matches!(self.action, Action::Noop | Action::Heartbeat(_))
    }
}

impl Run {
    /// Its dates under `job`, unless they have been fixed.
    pub(crate) fn dates_under(&self, job: &Job, state: &JobState) -> Dates {
        if let Some(fixed) = &self.dates {
            return **fixed;
        }
        let at = self.scheduled_at;
        let previous = job.takes_dates().then(|| {
            // A fixed interval first fires one interval after its anchor.
            let anchor = || {
                let is_interval = job.schedule.as_ref()?.kind() == Kind::Interval;
                Some(state.anchor(job)).filter(|&anchor| is_interval && anchor < at)
            };
            let timetable = Timetable::of(job, state)?.unbounded();
            timetable.previous(at).or_else(anchor)
        });
        Dates::new(job, at, previous.flatten())
    }

    /// Stores its dates, so that a later attempt has the same ones after any edit.
    ///
    /// Most runs succeed at once, and so store none.
    pub(crate) fn fix_dates(&mut self, job: &Job, state: &JobState) {
        if self.dates.is_none() && job.takes_dates() {
            self.dates = Some(Box::new(self.dates_under(job, state)));
        }
    }
}

/// A zone as a name, an offset or a POSIX rule.
pub(crate) mod stored_zone {
    use jiff::fmt::temporal::DateTimeParser;
    use jiff::tz::TimeZone;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer};

    pub(crate) use jiff::fmt::serde::tz::optional::serialize;

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<TimeZone>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let parsed = DateTimeParser::new().parse_time_zone(&text);
        let zone = parsed.or_else(|_| tocsin_schedule::find_zone(&text));
        zone.map(Some).map_err(D::Error::custom)
    }
}
