//! A job's definition: when it runs, what it does, and its policies.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{HolidayRule, Holidays, Schedule, WorkingDays};

use crate::{Action, EnvFiles, Retry, Watch};

const THIRTY_DAYS: Duration = Duration::from_hours(30 * 24);

/// A job's definition, with every default, zone and path resolved.
///
/// Its JSON is what the store keeps, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Job {
    /// With none, the job runs only when triggered.
    pub schedule: Option<Schedule>,
    /// The jobs whose occurrences its runs wait for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<crate::After>,
    /// Set while its schedule, calendar and bounds are those of its [leader](Self::leader).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_bounds: Option<Box<crate::OwnBounds>>,
    /// The calendar that drops or moves its occurrences.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holidays: Option<JobHolidays>,
    /// What each attempt does.
    pub action: Action,
    /// The values that whoever asks for a run may choose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<crate::Param>,
    /// Its zone, if it has no schedule to say so and that is not UTC: see [`Job::zone`].
    #[serde(
        skip_serializing_if = "Option::is_none",
        with = "crate::dates::stored_zone"
    )]
    pub timezone: Option<jiff::tz::TimeZone>,
    /// Variables for the action and for its `${NAME}` references, read at each attempt.
    pub env_file: EnvFiles,
    /// How its paths were written, for workers. If unset, they get them as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Box<crate::WrittenPaths>>,
    /// The variables that it, or one of its steps, declares to be secret.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
    /// See [`Job::holds_secret`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) holds_secret: bool,
    /// The files that it polls for, or whose arrival it waits for.
    pub watch: Option<Watch>,
    /// The only sender whose events it takes.
    pub source: Option<String>,
    /// How long one attempt may take.
    pub timeout: Option<Duration>,
    /// By when each occurrence must have succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<crate::Deadline>,
    /// The longest delay added to a scheduled run.
    pub jitter: Duration,
    /// When a failed attempt is followed by another.
    pub retry: Option<Retry>,
    /// What follows an attempt whose server died.
    pub on_lost: OnLost,
    /// How long an attempt may go on without contact with the database: see [`Job::expiry`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_after: Option<Duration>,
    /// What becomes of an occurrence while the job is busy.
    pub overlap: Overlap,
    /// How many of its runs may go at once, under [`Overlap::Allow`]. The rest are queued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_running: Option<NonZeroU32>,
    /// What becomes of missed occurrences.
    pub catch_up: CatchUp,
    /// What follows a run that failed for good.
    pub on_failure: OnFailure,
    /// Whether a new job runs at once.
    pub first_run: FirstRun,
    /// How many scheduled runs there may be. Retries and skips do not count.
    pub repeat: Option<NonZeroU64>,
    /// No scheduled run starts before this.
    pub start: Option<Timestamp>,
    /// No scheduled run starts after this.
    pub until: Option<Timestamp>,
    /// The pool that limits this job's running attempts.
    pub pool: Option<String>,
    /// Where attempts compete for a slot, the highest starts first.
    pub priority: i32,
    /// The labels that it asks of a server. [`Job::labels`] adds those of its handlers.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub nodes: BTreeSet<String>,
    /// Labels for finding the job.
    pub tags: Vec<String>,
    /// The notifiers that get its alerts; the default ones if unset.
    pub notify: Option<Vec<String>>,
    /// Whether they also get the output of each run that succeeds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub notify_output: bool,
    /// A disabled job starts nothing by itself.
    pub enabled: bool,
    /// How much history is kept.
    pub keep: Keep,
    /// The job whose state and history it takes over when it is first defined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<crate::JobName>,
}

impl Job {
    /// A job without a schedule, with the default policies.
    pub fn new(action: Action) -> Self {
        Self {
            schedule: None,
            after: Vec::new(),
            own_bounds: None,
            holidays: None,
            action,
            params: Vec::new(),
            timezone: None,
            env_file: EnvFiles::default(),
            paths: None,
            secrets: BTreeSet::new(),
            holds_secret: false,
            watch: None,
            source: None,
            timeout: None,
            deadline: None,
            jitter: Duration::ZERO,
            retry: None,
            on_lost: OnLost::default(),
            lost_after: None,
            overlap: Overlap::default(),
            max_running: None,
            catch_up: CatchUp::default(),
            on_failure: OnFailure::default(),
            first_run: FirstRun::default(),
            repeat: None,
            start: None,
            until: None,
            pool: None,
            priority: 0,
            nodes: BTreeSet::new(),
            tags: Vec::new(),
            notify: None,
            notify_output: false,
            enabled: true,
            keep: Keep::default(),
            renamed_from: None,
        }
    }

    /// Whether a run can start while another is running.
    pub fn runs_side_by_side(&self) -> bool {
        self.overlap == Overlap::Allow && self.max_running != Some(NonZeroU32::MIN)
    }

    /// Its calendar's working days with its rule, if it has a calendar.
    pub fn holiday_rules(&self) -> Option<Holidays> {
        let holidays = self.holidays.as_ref()?;
        Some(Holidays::new(holidays.days.clone()?, holidays.rule))
    }
}

/// The calendar that a job follows, and how.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobHolidays {
    /// The calendar's name.
    pub calendar: String,
    /// What becomes of an occurrence on a day off.
    pub rule: HolidayRule,
    /// The calendar's days, once the name has been looked up.
    pub days: Option<Arc<WorkingDays>>,
}

impl JobHolidays {
    /// Names a calendar that is still to be looked up.
    pub fn new(calendar: String, rule: HolidayRule) -> Self {
        Self {
            calendar,
            rule,
            days: None,
        }
    }
}

impl Default for Job {
    fn default() -> Self {
        Self::new(Action::Noop)
    }
}

/// What becomes of an occurrence while a run is active or waiting to retry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// It is skipped.
    #[default]
    Skip,
    /// One waits, and further ones are skipped.
    Queue,
    /// It runs alongside.
    Allow,
    /// The active run is cancelled, and the new one starts when that has ended.
    Replace,
}

/// What becomes of occurrences that passed while nothing was scheduling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CatchUp {
    /// The newest runs.
    #[default]
    Latest,
    /// Each runs, in order, one after another.
    All {
        /// Older ones are skipped.
        window: Duration,
        /// Only this many of the newest run.
        limit: NonZeroU64,
    },
    /// The newest runs only if its window is open or it is under a minute late.
    None,
}

impl CatchUp {
    /// The default `window` of [`CatchUp::All`].
    pub const WINDOW: Duration = THIRTY_DAYS;
    /// The default `limit` of [`CatchUp::All`].
    pub const LIMIT: NonZeroU64 = NonZeroU64::new(1000).expect("not zero");
    /// [`CatchUp::All`] with its default bounds.
    pub const ALL: Self = Self::All {
        window: Self::WINDOW,
        limit: Self::LIMIT,
    };
}

/// What follows a run that failed for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// The schedule goes on.
    #[default]
    Continue,
    /// The job is paused until someone resumes it.
    Pause,
}

/// What follows an attempt whose server died.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnLost {
    /// It counts as a failed attempt, and is tried again if the retry policy allows.
    #[default]
    Fail,
    /// It is tried again at once, and does not count.
    Rerun,
}

/// When a new job first runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FirstRun {
    /// When it is due, which is at once if a window is open.
    #[default]
    Wait,
    /// At once, without jitter.
    Now,
}

/// How much of a job's history is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Keep {
    /// Runs past this many are pruned.
    pub runs: u32,
    /// Runs older than this are pruned.
    pub age: Duration,
    /// Bytes of log kept for each attempt: half from its head, half from its tail.
    pub log_bytes: u64,
}

impl Default for Keep {
    fn default() -> Self {
        Self {
            runs: 1000,
            age: THIRTY_DAYS,
            log_bytes: 1 << 20,
        }
    }
}
