//! Every key of a job. A new key is a line here, and a line where the job is built.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tocsin_engine::{
    Background, FirstRun, Inherit, JobName, OnFailure, OnLost, Overlap, RetryAt, RetryLimit,
};
use tocsin_schedule::{Dialect, DstFold, DstGap};

use super::action::table_with_actions;
use super::bounds::Bound;
use super::env_file::EnvFilesSpec;
use super::heartbeat::HeartbeatSpec;
use super::holidays::HolidaysSpec;
use super::label::Label;
use super::steps::Steps;
use super::template::Template;
use super::variables::Variable;
use crate::fault::Faults;
use crate::shape::{Field, Limit, Positive, Shape, Strings, Whole, expected, table, words};

const MAX_LOG_BYTES: i64 = 256 << 20;

table_with_actions! {
    /// A job's table as it is written.
    JobSpec, "a job" {
        /// What the job is for.
        description: String,
        /// In a jobs file: the job's earlier name, whose state and history it takes over.
        renamed_from: JobName,
        /// When the job runs, in any schedule language. A list means the union. With none, the job
        /// runs only when triggered.
        schedule: Strings,
        /// The jobs whose occurrences each run waits for. Without `schedule`, the job takes the
        /// occurrences of the first, or else runs once for each of its successes.
        after: Vec<tocsin_engine::After>,
        /// The language of `schedule`. By default its shape decides.
        dialect: Dialect,
        /// The IANA zone of wall times. By default the file's, or else the host's.
        timezone: TimeZone,
        /// What becomes of a wall time that a clock change skips. By default the language's rule.
        dst_gap: DstGap,
        /// When a wall time that a clock change repeats fires. By default the language's rule.
        dst_fold: DstFold,
        /// How often a Cleo range without an interval fires. The default is 5s.
        poll_interval: Positive,
        /// A glob of the files for `on file polling` or `on new file arrives`.
        watch: Text,
        /// How long a file's size and modification time must stay the same. The default is 2s.
        settle: Duration,
        /// The only sender whose posted events the job takes. By default any.
        source: Name,
    } {
        /// A workflow, in place of a command: steps by name, each with an action of its own.
        steps: Steps,
        /// Values that whoever asks for a run may choose, by name. Each is a table, or just its default.
        params: super::params::ParamsSpec,
        /// The working folder of the command or script. The default is the jobs file's folder.
        cwd: Text,
        /// Variables for the command or script. `${NAME}` in a value is expanded at each attempt.
        env: BTreeMap<String, Field<Template>>,
        /// A file of NAME=value lines, or a list in which later files win. Read at each attempt.
        env_file: EnvFilesSpec,
        /// Which of the server's variables the command or script gets: all, the basic ones, or
        /// those and a list. The default is true, and false for a command with another `user`.
        inherit_env: Inherit,
        /// Variables whose values are secret, though their names do not say so.
        secrets: Vec<Variable>,
        /// Text for the command's standard input.
        stdin: String,
        /// The shell for a command that is a string. The default is /bin/sh.
        shell: Text,
        /// The account that the command runs as.
        user: Text,
        /// What becomes of processes that outlive the command. The default is `wait`.
        background: Background,
        /// The most that an attempt of the command may use.
        limits: super::limits::LimitsSpec,
        /// The command's nice value. A higher one gets less of a busy CPU. The default is the server's.
        nice: super::limits::Nice,
        /// The permissions that the command's new files do not get, in octal. The default is the server's.
        umask: super::limits::Umask,
        /// An action that does nothing, in place of a command.
        noop: bool,
        /// In place of a command: the work runs elsewhere, and must report in.
        heartbeat: HeartbeatSpec,
        /// How long one attempt may take. The default is 1m for `http`, 5m for `javascript`, and no
        /// limit for a command. With `steps`, how long the whole run may take.
        timeout: Positive,
        /// By when each occurrence must have succeeded: a duration from its scheduled time, or a
        /// time of day. A miss raises an alert, and stops nothing.
        deadline: tocsin_engine::DeadlineRule,
        /// The longest random delay added to a scheduled run.
        jitter: Duration,
        /// When a failed attempt is followed by another: by `attempts`, or by `schedule`.
        retry: RetrySpec,
        /// What follows an attempt whose server died. The default is `fail`.
        on_lost: OnLost,
        /// How long an attempt goes on while its server cannot reach PostgreSQL, or `forever`. The
        /// default is as long as it has run, from four leases to an hour; one lease with `rerun`.
        lost_after: Limit,
        /// What becomes of an occurrence while a run is active. The default is `skip`.
        overlap: Overlap,
        /// How many of the job's runs go at once, on all servers and workers. The rest are queued,
        /// and a pause holds them. It implies `overlap = "allow"`.
        max_running: Whole<u32, 1, 1_000_000>,
        /// Which missed occurrences run. The default is `latest`.
        catch_up: CatchUpRule,
        /// How far back `catch_up = "all"` reaches. The default is 30d.
        catch_up_window: Positive,
        /// How many occurrences `catch_up = "all"` runs at most. The default is 1000.
        catch_up_limit: NonZeroU64,
        /// What follows a run that failed for good. The default is `continue`.
        on_failure: OnFailure,
        /// Whether a new job waits until it is due. The default is `wait`.
        first_run: FirstRun,
        /// How many scheduled runs there may be in all.
        repeat: NonZeroU64,
        /// No scheduled run starts before this date, wall time or instant.
        start: Bound,
        /// No scheduled run starts after this date, wall time or instant.
        until: Bound,
        /// The calendar whose days off drop or move occurrences.
        holidays: HolidaysSpec,
        /// The pool that limits this job's running attempts.
        pool: Text,
        /// Where attempts compete for a place, the highest starts first. The default is 0.
        priority: Whole<i32, { i32::MIN as i64 }, { i32::MAX as i64 }>,
        /// The labels that a server must all have to run the job. By default any server will do.
        nodes: Vec<Label>,
        /// Labels for finding the job.
        tags: Vec<Name>,
        /// The notifiers that get the job's alerts. The default is the top-level `notify`.
        notify: Vec<Text>,
        /// Whether they also get the output of each run that succeeds and prints something. The
        /// default is false.
        notify_output: bool,
        /// A disabled job starts nothing by itself. The default is true.
        enabled: bool,
        /// How much history is kept.
        keep: KeepSpec,
    }
}

table! {
    RetrySpec, "`retry`" {
        /// All attempts: 3 is one try and two retries.
        attempts: NonZeroU32,
        /// The pause after the first failure. The default is 5s.
        backoff: Duration,
        /// Each pause is this many times the last. The default is 1.
        factor: Factor,
        /// No pause is longer than this.
        max_backoff: Duration,
        /// A schedule that gives the times of the retries, in place of `attempts`.
        schedule: String,
        /// Which edge of that schedule's occurrences a retry falls on. The default is `end`.
        at: RetryAt,
        /// What bounds that schedule: the run's `window`, if it has one; its `occurrence`, so
        /// that a point gets no retry; or `none`. The default is `window`.
        limit: RetryLimit,
        /// The IANA zone of that schedule. The default is the job's.
        timezone: TimeZone,
    }
}

table! {
    KeepSpec, "`keep`" {
        /// Runs past this many are pruned. The default is 1000.
        runs: NonZeroU32,
        /// Runs older than this are pruned. The default is 30d.
        age: Positive,
        /// Bytes of log kept for each attempt, from its head and tail. The default is 1048576.
        log_bytes: Whole<u64, 0, MAX_LOG_BYTES>,
    }
}

#[derive(Clone, Copy)]
pub(crate) enum CatchUpRule {
    Latest,
    All,
    None,
}

words!(Background { "wait" => Wait, "stop" => Stop, "keep" => Keep });
words!(CatchUpRule { "latest" => Latest, "all" => All, "none" => None });
words!(DstGap { "skip" => Skip, "jump" => Jump, "shift" => Shift });
words!(DstFold { "first" => First, "last" => Last, "both" => Both });
words!(FirstRun { "wait" => Wait, "now" => Now });
words!(OnFailure { "continue" => Continue, "pause" => Pause });
words!(OnLost { "fail" => Fail, "rerun" => Rerun });
words!(Overlap { "skip" => Skip, "queue" => Queue, "allow" => Allow, "replace" => Replace });
words!(RetryAt { "end" => End, "start" => Start });
words!(RetryLimit { "window" => Window, "occurrence" => Occurrence, "none" => None });

/// A name or a path: a string that is not blank.
pub(crate) struct Text(pub(crate) String);

impl Shape for Text {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match String::read(value, faults)? {
            text if text.trim().is_empty() => expected("some text", value, faults),
            text => Some(Self(text)),
        }
    }

    fn schema() -> Value {
        json!({ "type": "string", "minLength": 1 })
    }
}

/// A text by which the database looks things up. PostgreSQL cannot index a long one.
pub(crate) struct Name(pub(crate) String);

impl Name {
    const MAX_BYTES: usize = 255;

    /// Reports a name that is too long where it is a table's key.
    pub(crate) fn check_key(name: &str, faults: &mut Faults) {
        if let Some(message) = Self::excess(name) {
            faults.error_at(name, message).blame_key();
        }
    }

    fn excess(name: &str) -> Option<String> {
        let (most, found) = (Self::MAX_BYTES, name.len());
        (found > most).then(|| format!("expected a name of at most {most} bytes, found {found}"))
    }
}

impl Shape for Name {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Text(name) = Text::read(value, faults)?;
        if let Some(message) = Self::excess(&name) {
            faults.error(message);
            return None;
        }
        Some(Self(name))
    }

    fn schema() -> Value {
        json!({ "type": "string", "minLength": 1, "maxLength": Self::MAX_BYTES })
    }
}

impl Shape for JobName {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let name = String::read(value, faults)?.parse::<Self>();
        name.inspect_err(|rule| _ = faults.error(rule.to_string()))
            .ok()
    }

    fn schema() -> Value {
        Text::schema()
    }
}

/// How fast pauses grow.
pub(crate) struct Factor(pub(crate) f64);

impl Shape for Factor {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value.as_f64() {
            Some(factor) if factor >= 1.0 => Some(Self(factor)),
            _ => expected("a number of at least 1", value, faults),
        }
    }

    fn schema() -> Value {
        json!({ "type": "number", "minimum": 1 })
    }
}

/// Refuses each of `keys` that is written, since it means nothing without `needed`.
pub(super) fn refuse_without(needed: &str, keys: &[(&str, bool)], faults: &mut Faults) {
    for (key, _) in keys.iter().filter(|(_, is_written)| *is_written) {
        faults
            .error_at(key, format!("`{key}` applies only with {needed}"))
            .inapplicable();
    }
}
