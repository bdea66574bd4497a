//! A job that is defined in code.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};
use tocsin_config::{Source, job_as_toml};

use crate::{Error, OnFailure, OnLost, Overlap};

/// A job with options, for [`Builder::define`](crate::Builder::define).
///
/// It is a `[jobs.NAME]` table of a jobs file, with the same defaults, and is checked when the
/// scheduler starts. Unless it is given an action, it calls the handler of its own name.
///
/// ```
/// use std::time::Duration;
/// use tocsin::{CatchUp, Job};
///
/// let job = Job::new("report")
///     .schedule("0 9 * * MON-FRI")
///     .timezone("Europe/London")
///     .retry(3, Duration::from_secs(30))
///     .catch_up(CatchUp::All)
///     .set("retry.factor", 2)
///     .set("tags", ["finance"]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    name: String,
    table: Map<String, Value>,
    fault: Option<String>,
}

/// Which of the occurrences that passed while nothing was scheduling are run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CatchUp {
    /// The last one.
    #[default]
    Latest,
    /// Each, oldest first: up to 1,000, from the last 30 days.
    All,
    /// None.
    None,
}

pub(crate) fn written(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

impl Job {
    /// A job that runs only when it is triggered.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            table: Map::new(),
            fault: None,
        }
    }

    /// When it runs, in any [schedule language](crate::schedule).
    pub fn schedule(self, text: impl Into<String>) -> Self {
        self.set("schedule", text.into())
    }

    /// Makes each run wait for the occurrences of other jobs since its own job's previous one.
    ///
    /// Without a schedule, it takes the occurrences of the first. For `match` and `wait`, [`set`](Self::set) `after` to tables.
    pub fn after(self, jobs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set(
            "after",
            Vec::<String>::from_iter(jobs.into_iter().map(Into::into)),
        )
    }

    /// The name of the handler that it calls.
    pub fn handler(self, name: impl Into<String>) -> Self {
        self.set("handler", name.into())
    }

    /// The IANA zone of its wall times.
    pub fn timezone(self, name: impl Into<String>) -> Self {
        self.set("timezone", name.into())
    }

    /// Makes up to `attempts` at each run, `backoff` apart: 3 is one try and two retries.
    pub fn retry(self, attempts: u32, backoff: Duration) -> Self {
        self.set("retry.attempts", attempts)
            .set("retry.backoff", written(backoff))
    }

    /// Adds a parameter, whose `default` gives its type. A handler reads it with [`Run::param`](crate::Run::param).
    ///
    /// Its other keys are [`set`](Self::set) as in `params.region.choices`.
    pub fn param(self, name: &str, default: impl Serialize) -> Self {
        self.set(&format!("params.{name}.default"), default)
    }

    /// How long one attempt may take. A handler has no limit by default.
    pub fn timeout(self, limit: Duration) -> Self {
        self.set("timeout", written(limit))
    }

    /// How long after its scheduled time each occurrence must have succeeded. A miss raises an alert, and stops nothing.
    pub fn deadline(self, after: Duration) -> Self {
        self.set("deadline", written(after))
    }

    /// Like [`deadline`](Self::deadline), for a time of day in the job's zone, such as `07:00`.
    pub fn deadline_at(self, time: impl Into<String>) -> Self {
        self.set("deadline", time.into())
    }

    /// The longest random delay added to a scheduled run.
    pub fn jitter(self, longest: Duration) -> Self {
        self.set("jitter", written(longest))
    }

    /// What becomes of an occurrence while a run is active.
    pub fn overlap(self, rule: Overlap) -> Self {
        self.set("overlap", rule)
    }

    /// Lets this many runs go at once, in all processes, and queues the rest. A pause holds them.
    pub fn max_running(self, most: u32) -> Self {
        self.set("max_running", most)
    }

    /// Which missed occurrences run.
    pub fn catch_up(self, rule: CatchUp) -> Self {
        self.set("catch_up", rule)
    }

    /// What follows a run that failed for good.
    pub fn on_failure(self, rule: OnFailure) -> Self {
        self.set("on_failure", rule)
    }

    /// What follows an attempt whose process died.
    pub fn on_lost(self, rule: OnLost) -> Self {
        self.set("on_lost", rule)
    }

    /// Where attempts compete for a slot, the highest starts first.
    pub fn priority(self, priority: i32) -> Self {
        self.set("priority", priority)
    }

    /// The name that it had in an earlier release, whose state and history it takes over.
    ///
    /// If it calls the handler of its own name, that also serves the runs that began under the
    /// earlier one. Triggers of the earlier name come to this job.
    pub fn renamed_from(self, name: impl Into<String>) -> Self {
        self.set("renamed_from", name.into())
    }

    /// Sets any key of a job's table. Dots lead into inner tables, as in `keep.runs`.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        let mut path = key.split('.');
        let last = path.next_back().unwrap_or(key);
        let table = path.try_fold(&mut self.table, |table, part| {
            table
                .entry(part)
                .or_insert(Map::new().into())
                .as_object_mut()
        });
        match (table, serde_json::to_value(value)) {
            (Some(table), Ok(value)) => drop(table.insert(last.into(), value)),
            (None, _) => self.fault = Some(format!("`{key}` is inside a value that is no table")),
            (_, Err(error)) => self.fault = Some(format!("`{key}` cannot be written: {error}")),
        }
        self
    }

    /// As a jobs file of its own.
    pub(crate) fn into_source(self) -> Result<Source, Error> {
        let (name, table) = self.into_table()?;
        Ok(Source::generated(
            format!("job {name}"),
            job_as_toml(&name, &table),
        ))
    }

    /// Its name and its table.
    pub(crate) fn into_table(mut self) -> Result<(String, Map<String, Value>), Error> {
        if let Some(fault) = self.fault {
            return Err(Error::invalid(format!("job {}: {fault}", self.name)));
        }
        if !tocsin_config::ACTIONS
            .iter()
            .any(|&key| self.table.contains_key(key))
        {
            self.table
                .insert("handler".into(), self.name.clone().into());
        }
        // The order of the calls must not make it another definition.
        self.table.sort_keys();
        Ok((self.name, self.table))
    }
}
