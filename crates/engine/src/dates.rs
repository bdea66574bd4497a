//! A run's date, and the occurrence before it.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Budget, Holidays, Kind, Occurrence, Schedule};

use crate::{Action, Job, JobState, Run, earlier, later};

const INSTANT: Duration = Duration::from_nanos(1);

/// How many steps of schedule evaluation the search for one occurrence may take.
const MOST_STEPS: u64 = 50_000;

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
            state.previous_occurrence(job, at).or_else(anchor)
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

impl JobState {
    /// The nominal time of the last occurrence of `job` before `at` that its holidays do not drop.
    ///
    /// It may lie before the job existed. `None` too if it is not found within a bound on the work.
    pub fn previous_occurrence(&self, job: &Job, at: Timestamp) -> Option<Timestamp> {
        let past = Past {
            schedule: job.schedule.as_ref()?,
            anchor: self.anchor(job),
            includes_anchor: job.start == Some(self.anchor(job)),
            budget: Budget::of(MOST_STEPS),
        };
        let mut found = past.last_before(at)?;
        let Some(holidays) = job.holiday_rules() else {
            return Some(found.start);
        };
        let zone = past.schedule.zone();
        while !past.budget.is_spent() {
            let placed = holidays.place(found, zone);
            found = past.last_before(if placed.is_dropped {
                let day = zone.to_datetime(found.start).date();
                zone.to_timestamp(day.into()).ok()?.min(found.start)
            } else if placed.is_moved() && past.is_displaced(found, placed.due, &holidays) {
                found.start
            } else {
                return Some(found.start);
            })?;
        }
        None
    }
}

/// A schedule, read backwards.
struct Past<'a> {
    schedule: &'a Schedule,
    anchor: Timestamp,
    includes_anchor: bool,
    budget: Budget,
}

impl Past<'_> {
    fn last_before(&self, at: Timestamp) -> Option<Occurrence> {
        let schedule = self.schedule;
        Budget::charge(1);
        if schedule.kind().is_reversible() {
            return schedule.before(at).ok()?.next();
        }
        // It can be read only forwards, so look from ever further back.
        let mut reach = match schedule.kind() {
            Kind::Counting => Duration::MAX,
            _ => (schedule.interval()).map_or(Duration::from_secs(1), |it| it.saturating_mul(2)),
        };
        loop {
            let mut cursor = match self.includes_anchor {
                true => schedule.cursor_from(self.anchor),
                false => schedule.cursor(self.anchor),
            };
            let from = earlier(at, reach);
            cursor.move_up_to(from);
            let passed =
                schedule.skip_within(&mut cursor, earlier(at, INSTANT), u64::MAX, self.budget);
            if self.budget.is_spent() {
                return None;
            } else if passed.is_some() || from < self.anchor || from == Timestamp::MIN {
                return passed.map(|passed| passed.last);
            }
            reach = reach.saturating_mul(4);
        }
    }

    /// Whether another has the instant to which an occurrence moves: that day's own, or an earlier one.
    fn is_displaced(&self, nominal: Occurrence, due: Occurrence, holidays: &Holidays) -> bool {
        let occurs = |at| (self.last_before(later(at, INSTANT))).is_some_and(|it| it.start == at);
        let origins = || holidays.origins(due.start, self.schedule.zone());
        occurs(due.start) || (origins().into_iter()).any(|at| at < nominal.start && occurs(at))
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
