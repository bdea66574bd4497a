//! What operators are told.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::words;
use crate::{Attempt, DateTime, JobName, RunId};

words! {
    /// What an alert is about.
    #[non_exhaustive]
    AlertKind {
        /// A run failed for good.
        Failed = "failed",
        /// A run succeeded after a failure.
        Recovered = "recovered",
        /// An attempt's server stopped under it, and the run goes on.
        Lost = "lost",
        /// Occurrences passed while nothing was scheduling.
        Missed = "missed",
        /// An earlier run is still in the way.
        Overlap = "overlap",
        /// A run has held up others for an hour, or takes far longer than usual.
        Stuck = "stuck",
        /// No run of the job does any more.
        Unstuck = "unstuck",
        /// An occurrence had not succeeded by its deadline.
        Deadline = "deadline",
        /// A run is expected to end after its deadline.
        DeadlineAtRisk = "deadline_at_risk",
        /// A run waits for occurrences of another job that cannot come by themselves.
        Blocked = "blocked",
        /// No run of the job does any more.
        Unblocked = "unblocked",
        /// The clock was set back, and jobs wait for it.
        ClockBehind = "clock_behind",
        /// None does any more.
        ClockCaughtUp = "clock_caught_up",
        /// A server cannot use its database.
        DatabaseFailing = "database_failing",
        /// It can again.
        DatabaseRestored = "database_restored",
        /// A failure paused the job.
        Paused = "paused",
        /// A job has left its file, and has runs that wait for it.
        Absent = "absent",
        /// It is back.
        Returned = "returned",
        /// A workflow's step has begun to wait for approval.
        Approval = "approval",
        /// A run of a job with `notify_output` succeeded, and printed something.
        Output = "output",
        /// A job's files cannot be seen.
        WatchFault = "watch_fault",
        /// They can be again.
        WatchRestored = "watch_restored",
        /// The jobs file was refused.
        ReloadRefused = "reload_refused",
        /// It was accepted after a refusal.
        Reloaded = "reloaded",
        /// A holiday calendar runs out within 90 days.
        CalendarEnding = "calendar_ending",
        /// No active server or worker can take a job.
        Stranded = "stranded",
        /// The job no longer waits for one.
        Placeable = "placeable",
        /// A server's lease ran out.
        ServerLost = "server_lost",
        /// A server of that name has joined since.
        ServerBack = "server_back",
        /// A worker has fallen silent without leaving.
        WorkerLost = "worker_lost",
        /// It is heard again, or one of that name has started since.
        WorkerBack = "worker_back",
        /// Earlier alerts never reached the notifier that gets this one.
        Undelivered = "undelivered",
        /// Someone asked for it.
        Test = "test",
        /// Several alerts in one message.
        Digest = "digest",
    }
}

impl AlertKind {
    /// The trouble whose end this kind reports, if it reports one.
    pub fn ends(self) -> Option<Self> {
        match self {
            Self::Recovered => Some(Self::Failed),
            Self::WatchRestored => Some(Self::WatchFault),
            Self::Unstuck => Some(Self::Stuck),
            Self::Unblocked => Some(Self::Blocked),
            Self::ClockCaughtUp => Some(Self::ClockBehind),
            Self::DatabaseRestored => Some(Self::DatabaseFailing),
            Self::Reloaded => Some(Self::ReloadRefused),
            Self::Returned => Some(Self::Absent),
            Self::Placeable => Some(Self::Stranded),
            Self::ServerBack => Some(Self::ServerLost),
            Self::WorkerBack => Some(Self::WorkerLost),
            _ => None,
        }
    }
}

/// One piece of news. Its JSON is what webhooks and commands get.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Alert {
    /// The same in every try to deliver it. It is given when the alert is queued.
    pub id: String,
    /// What it is about.
    pub kind: AlertKind,
    /// When it happened.
    #[schemars(with = "DateTime")]
    pub at: Timestamp,
    /// One line for people.
    pub summary: String,
    /// How often the trouble has come up since the last alert about it.
    pub count: u64,
    /// The job that it concerns.
    pub job: Option<JobName>,
    /// What it concerns, if that is no job. Flood control tells subjects apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The run that it concerns.
    pub run: Option<RunId>,
    /// That run's latest attempt, or in a workflow the one that went wrong.
    pub attempt: Option<Attempt>,
    /// The end of that attempt's output, or other details.
    pub log: Option<String>,
    /// Whether `log` is the output of a failed run of a job with `notify_output`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_output: bool,
    /// The page that says more. It is given at delivery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub url: Option<String>,
    /// What a digest stands for, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub alerts: Vec<Self>,
}

impl Alert {
    /// A longer summary is cut, so that it fits a subject line and a variable.
    const SUMMARY_CHARS: usize = 300;

    /// A run's output, if its job asks for that, which no message may then leave out.
    pub fn output(&self) -> Option<&str> {
        self.log
            .as_deref()
            .filter(|_| self.kind == AlertKind::Output || self.has_output)
    }

    /// Tells a notifier that `count` of its alerts were dropped or given up.
    pub fn undelivered(count: u64, at: Timestamp) -> Self {
        let alerts = if count == 1 { "alert" } else { "alerts" };
        let summary = format!(
            "{count} earlier {alerts} could not be delivered to this notifier; `tocsin runs --state failed` lists the runs that failed"
        );
        Self {
            count,
            ..Self::new(AlertKind::Undelivered, at, &summary)
        }
    }

    /// An alert about the server as a whole. `summary` is made one short line.
    pub fn new(kind: AlertKind, at: Timestamp, summary: &str) -> Self {
        let spaced = summary
            .chars()
            .map(|c| if c.is_control() { ' ' } else { c });
        Self {
            id: String::new(),
            kind,
            at,
            summary: spaced.take(Self::SUMMARY_CHARS).collect(),
            count: u64::from(kind.ends().is_none()),
            job: None,
            subject: None,
            run: None,
            attempt: None,
            log: None,
            has_output: false,
            url: None,
            alerts: Vec::new(),
        }
    }
}
