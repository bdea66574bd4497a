//! Tocsin's job definitions and policies, as a state machine without I/O.
//! This crate is internal to Tocsin.
//!
//! A [`Machine`] holds one job at one instant. The job's stored state and the time go in; changed
//! runs, attempts to start or stop, and the next deadline come out. `tocsin run`, `tocsin serve`
//! and `tocsin simulate` all drive it, so each policy is written once.
//!
//! ```
//! use std::sync::Arc;
//! use tocsin_engine::{Action, Job, Machine, Moment};
//!
//! let mut job = Job::new(Action::Noop);
//! job.schedule = Some("0 9 * * *".parse()?);
//! let (name, job) = ("report".parse::<tocsin_engine::JobName>()?, Arc::new(job));
//!
//! let created = Moment { now: "2026-03-02T08:00:00Z".parse()?, seed: 1 };
//! let changes = Machine::create(name.clone(), job.clone(), created).finish();
//! assert_eq!(changes.wake_at, Some("2026-03-02T09:00:00Z".parse()?));
//!
//! let due = Moment { now: "2026-03-02T09:00:00Z".parse()?, seed: 1 };
//! let mut machine = Machine::load(name, job, changes.state, Vec::new(), due);
//! machine.tick();
//! let assignment = machine.start_next("here").expect("a run is due");
//! assert_eq!(assignment.id.run.to_string(), "report-1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod after;
mod alert;
mod assignment;
mod attempt;
mod attempt_progress;
mod background;
mod changes;
mod clock_history;
mod dates;
mod deadline;
mod definition;
mod delay;
mod env_files;
mod estimate;
mod event;
mod exit_codes;
mod expiry;
mod files;
mod flood;
mod gap;
mod heartbeat;
mod ids;
mod jitter;
mod job;
mod log;
mod machine;
mod maintenance;
mod name_glob;
mod nesting;
mod notifier;
mod numbers;
mod os_text;
mod params;
mod pattern;
pub mod portable;
mod position;
mod queue;
mod retry;
mod run;
mod run_group;
mod run_notes;
mod runners;
mod schema;
mod scope;
pub mod secrecy;
pub mod shell;
mod silent_worker;
mod state;
mod tag;
pub mod template;
mod usage;
mod watch;
mod words;
mod workflow;

pub use action::{Action, Code, Command, Http, Inherit, JavaScript, Program};
pub use after::{
    After, Awaited, Fate, Match, Mend, OccurrenceChange, OwnBounds, Period, Tally, Timetable, Wait,
    Waited, Waiter, Wakeup, Window,
};
pub use alert::{Alert, AlertKind};
pub use assignment::Assignment;
pub use attempt::{Attempt, Ending, Outcome};
pub use attempt_progress::AttemptProgress;
pub use background::{Background, Straggler};
pub use changes::{Changes, Notice, Stuckness};
pub use clock_history::ClockHistory;
pub use dates::Dates;
pub use deadline::{Deadline, DeadlineRule, Done, OpenDeadline};
pub use definition::{Definition, Origin};
pub use delay::{Cause, Delay};
pub use env_files::{EnvFile, EnvFiles, EnvFormat};
pub use estimate::{Risk, Snapshot};
pub use event::Event;
pub use exit_codes::ExitCodes;
pub use expiry::LostAfter;
pub use files::{Acknowledgement, Arrival, FileRecord, FileState, Presence, WatchRequests};
pub use flood::FloodGate;
pub use heartbeat::{Beat, Heartbeat};
pub use ids::{AttemptId, InvalidId, JobName, RunId, StepName};
pub use job::{CatchUp, FirstRun, Job, JobHolidays, Keep, OnFailure, OnLost, Overlap};
pub use log::LogChunk;
pub use machine::{Excuse, MAX_UNFINISHED_SCHEDULED, Machine, Moment, ON_TIME, Obstacle, Refusal};
pub use maintenance::{
    Coverage, Covered, Maintenance, MaintenanceRule, MaintenanceTerms, MaintenanceWindow,
    Maintenances, Recurrence, Stretch,
};
pub use name_glob::matches_glob;
pub use nesting::{TooDeep, read_json};
pub use notifier::{Channel, Email, MailTls, Notifier, Webhook, WebhookFormat};
pub use numbers::InexactNumber;
pub use os_text::OsText;
pub use params::{Param, ParamFault, ParamType, Params, ResolvedParams};
pub use pattern::{InvalidPattern, Pattern, PatternPart, Wildcard};
pub use portable::WrittenPaths;
pub use queue::Queue;
pub use retry::{Backoff, Retry, RetryAt, RetryLimit, RetrySchedule};
pub use run::{Progress, Run, RunState, Skip, SkipReason, Trigger};
pub use run_group::{Rank, RunGroup};
pub use run_notes::{Lane, RunNotes};
pub use runners::Runners;
pub use schema::DateTime;
pub use scope::Scope;
pub use silent_worker::SilentWorker;
pub use state::{Absence, JobState, Pause, PauseCause, Success};
pub use tag::fold_tag;
pub use tocsin_schedule::{HolidayRule, WorkingDays};
pub use usage::{Limits, Usage, size_in_words};
pub use watch::{Content, FileStamp, FileVersion, FolderId, Watch};
pub use workflow::{
    Approval, AttemptChunks, Condition, Input, InputValue, InvalidWorkflow, Part, PartChanges,
    RunIf, StepEntry, StepRecord, StepSkip, StepState, Task, TaskOutput, Tasks, When, Work,
    Workflow, WorkflowProblem, WorkflowStep,
};

use jiff::Timestamp;
use std::time::Duration;

/// `at + by`, or the end of time: a user may write a duration of any length.
pub fn later(at: Timestamp, by: Duration) -> Timestamp {
    at.checked_add(by).unwrap_or(Timestamp::MAX)
}

/// `at - by`, or the beginning of time.
pub fn earlier(at: Timestamp, by: Duration) -> Timestamp {
    at.checked_sub(by).unwrap_or(Timestamp::MIN)
}
