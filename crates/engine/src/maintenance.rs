//! Periods in which some jobs start nothing.

mod coverage;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Cursor, Kind, Schedule};

pub use self::coverage::{Coverage, Maintenances, Stretch};
use crate::words::words;
use crate::{JobName, earlier, fold_tag, later};

words! {
    /// What becomes of the occurrences that fall in a maintenance.
    MaintenanceRule {
        /// They are skipped.
        Skip = "skip",
        /// They count as missed when it ends, so `catch_up` decides.
        Defer = "defer",
    }
}

/// The jobs that a maintenance is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Covered {
    /// Every job.
    All,
    /// Those that have one of the tags, or one of the names.
    Some {
        /// Each is [folded](fold_tag).
        tags: BTreeSet<String>,
        /// Their names.
        jobs: BTreeSet<JobName>,
    },
}

impl Covered {
    /// The most tags, and the most names, that one maintenance may list.
    pub const MAX_LISTED: usize = 1000;

    /// Whether a job is among them.
    pub fn includes(&self, name: &JobName, own_tags: &[String]) -> bool {
        match self {
            Self::All => true,
            Self::Some { tags, jobs } => {
                jobs.contains(name)
                    || (!tags.is_empty() && own_tags.iter().any(|it| tags.contains(&fold_tag(it))))
            }
        }
    }
}

/// When a maintenance of a jobs file comes round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recurrence {
    /// Its name in the file.
    pub name: String,
    /// When each window opens.
    pub schedule: Schedule,
    /// How long each stays open.
    pub duration: Duration,
}

/// What was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaintenanceTerms {
    /// Its jobs.
    pub covered: Covered,
    /// What becomes of their occurrences.
    pub rule: MaintenanceRule,
    /// What it is for.
    pub note: Option<String>,
    /// Without this it is one window.
    pub recurrence: Option<Recurrence>,
}

/// One window, or a series of them. Its JSON is what the store keeps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maintenance {
    /// Unique in one installation.
    pub number: i64,
    /// What was asked for.
    pub terms: MaintenanceTerms,
    /// Who started it, unless a file did.
    pub by: Option<String>,
    /// When it was started or loaded.
    pub since: Timestamp,
    /// When it ends or ended. Unset while that is not known.
    pub until: Option<Timestamp>,
    /// It was ended, and holds nothing again whatever the clock does.
    is_ended: bool,
    /// The instants at which someone closed a window of the series early, in order.
    closed_at: Vec<Timestamp>,
    /// The [version](Maintenances::version) in which it last let go of jobs before they expected it.
    released_in: i64,
}

/// A stretch of time in which a maintenance is in force.
#[derive(Clone, Copy, Debug)]
pub struct MaintenanceWindow<'a> {
    /// Whose it is.
    pub of: &'a Maintenance,
    /// Its first instant.
    pub start: Timestamp,
    /// The first instant after it, which is [`Timestamp::MAX`] if it has no end yet.
    pub end: Timestamp,
}

impl MaintenanceWindow<'_> {
    /// Its end, if it has one.
    pub fn until(&self) -> Option<Timestamp> {
        Some(self.end).filter(|&end| end < Timestamp::MAX)
    }
}

impl Maintenance {
    /// The longest note, of a maintenance or of a pause.
    pub const MAX_NOTE_BYTES: usize = 1000;

    /// The most that may be open at once by request, and the most that one owner's files may define.
    pub const MAX_IN_FORCE: usize = 100;

    /// How long it is remembered after its end.
    pub const KEPT: Duration = Duration::from_hours(400 * 24);

    /// One that is in force from `since`.
    pub fn new(number: i64, terms: MaintenanceTerms, since: Timestamp) -> Self {
        Self {
            number,
            terms,
            by: None,
            since,
            until: None,
            is_ended: false,
            closed_at: Vec::new(),
            released_in: 0,
        }
    }

    /// What people call it: its name if it recurs, and otherwise its number.
    pub fn id(&self) -> String {
        let name = self.terms.recurrence.as_ref().map(|it| it.name.clone());
        name.unwrap_or_else(|| self.number.to_string())
    }

    /// The instant after which it has no window.
    pub fn last_end(&self) -> Timestamp {
        self.until.unwrap_or(Timestamp::MAX)
    }

    /// Whether it has no window open at `now`, and none to come.
    pub fn is_over(&self, now: Timestamp) -> bool {
        self.is_ended || self.last_end() <= now
    }

    /// The window that is open at `at`, or else the next.
    pub fn window_from(&self, at: Timestamp) -> Option<MaintenanceWindow<'_>> {
        let (start, end) = match &self.terms.recurrence {
            Some(recurrence) => self.recurring_from(recurrence, at.max(self.since))?,
            None => (self.since, Timestamp::MAX),
        };
        let (start, end) = (start.max(self.since), end.min(self.last_end()));
        (start < end && at < end).then_some(MaintenanceWindow {
            of: self,
            start,
            end,
        })
    }

    /// The window that holds its jobs at `now`, even for a server whose clock has yet to reach `since`.
    pub fn open_window(&self, now: Timestamp) -> Option<MaintenanceWindow<'_>> {
        let window = (!self.is_ended).then(|| self.window_from(now))??;
        (window.start <= now.max(self.since)).then_some(window)
    }

    fn recurring_from(&self, series: &Recurrence, at: Timestamp) -> Option<(Timestamp, Timestamp)> {
        let window = |start| {
            let closed = self.closed_at.iter().copied().find(|&it| start <= it);
            let end = later(start, series.duration);
            (start, closed.map_or(end, |closed| closed.min(end)))
        };
        let schedule = &series.schedule;
        let mut cursor = self.cursor(schedule, earlier(at, series.duration));
        let latest = schedule.skip(&mut cursor, at, u64::MAX);
        let open = latest.map(|passed| window(passed.last.start));
        (open.filter(|&(_, end)| at < end))
            .or_else(|| schedule.advance(&mut cursor).map(|next| window(next.start)))
    }

    /// A cursor that has passed every point up to `past`. An interval counts from `since`.
    fn cursor(&self, schedule: &Schedule, past: Timestamp) -> Cursor {
        if schedule.kind().is_reversible() {
            return schedule.cursor(past);
        }
        let mut cursor = schedule.cursor(self.since);
        if schedule.kind() == Kind::Counting {
            schedule.skip(&mut cursor, past, u64::MAX);
        } else if self.since < past {
            cursor.move_up_to(past);
        }
        cursor
    }

    /// Ends it for good, in the change that makes `version`.
    pub fn end(&mut self, now: Timestamp, version: i64) {
        self.until = Some(self.last_end().min(now));
        self.since = self.since.min(now);
        (self.is_ended, self.released_in) = (true, version);
    }

    /// Closes the window that is open. A series goes on with its next.
    pub fn close_window(&mut self, now: Timestamp, version: i64) {
        if self.terms.recurrence.is_none() {
            return self.end(now, version);
        }
        let kept = earlier(now, Self::KEPT)..now;
        self.closed_at.retain(|at| kept.contains(at));
        self.closed_at.push(now.max(self.since));
        self.released_in = version;
    }

    /// Takes back what a clock that was ahead has put after `now`, and says whether there was any.
    pub fn set_clock_back(&mut self, now: Timestamp) -> bool {
        let before = self.clone();
        self.since = self.since.min(now);
        if self.is_ended {
            self.until = Some(self.last_end().min(now));
        }
        // A window that was closed stays so, and one that has yet to open is not closed.
        self.closed_at.iter_mut().for_each(|at| *at = now.min(*at));
        *self != before
    }

    /// Names `new` where it named `old`.
    pub fn follow_rename(&mut self, old: &JobName, new: &JobName) {
        if let Covered::Some { jobs, .. } = &mut self.terms.covered
            && jobs.remove(old)
        {
            jobs.insert(new.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        format!("2026-03-02T{time}Z").parse().unwrap()
    }

    fn series(schedule: &str, minutes: u64, since: &str) -> Maintenance {
        let terms = MaintenanceTerms {
            covered: Covered::All,
            rule: MaintenanceRule::Skip,
            note: None,
            recurrence: Some(Recurrence {
                name: "series".into(),
                schedule: schedule.parse().unwrap(),
                duration: Duration::from_mins(minutes),
            }),
        };
        Maintenance::new(1, terms, at(since))
    }

    fn window(of: &Maintenance, from: &str) -> Option<(Timestamp, Timestamp)> {
        of.window_from(at(from)).map(|it| (it.start, it.end))
    }

    #[test]
    fn a_window_has_its_start_and_not_its_end() {
        let hourly = series("0 * * * *", 20, "01:10");
        for (from, start, end) in [
            ("00:05", "01:10", "01:20"),
            ("01:20", "02:00", "02:20"),
            ("02:00", "02:00", "02:20"),
            ("02:19:59.999", "02:00", "02:20"),
        ] {
            assert_eq!(window(&hourly, from), Some((at(start), at(end))), "{from}");
        }
    }

    #[test]
    fn an_interval_counts_from_when_it_was_loaded() {
        let every = series("every 2h", 30, "01:10");
        assert_eq!(window(&every, "01:10"), Some((at("03:10"), at("03:40"))));
        assert_eq!(window(&every, "07:39"), Some((at("07:10"), at("07:40"))));
    }

    #[test]
    fn closing_a_window_closes_those_that_overlap_it_and_leaves_the_next() {
        let mut dense = series("0 * * * *", 150, "00:00");
        dense.close_window(at("03:30"), 2);
        assert_eq!(window(&dense, "03:10"), Some((at("03:00"), at("03:30"))));
        assert!(dense.open_window(at("03:30")).is_none());
        assert_eq!(window(&dense, "03:30"), Some((at("04:00"), at("06:30"))));
        dense.end(at("05:00"), 3);
        assert_eq!(window(&dense, "04:10"), Some((at("04:00"), at("05:00"))));
        assert!(window(&dense, "05:00").is_none() && dense.open_window(at("04:10")).is_none());
    }
}
