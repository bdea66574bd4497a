//! A request for a run.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tocsin_api::NewRun;
use tocsin_engine::Params;

use crate::Error;

const MAX_KEY_BYTES: usize = 255;

/// A request for a run, for [`Scheduler::queue`](crate::Scheduler::queue).
///
/// ```
/// use std::time::Duration;
/// use tocsin::Trigger;
///
/// let reminder = Trigger::new("remind")
///     .payload(42)
///     .after(Duration::from_hours(24))
///     .idempotency_key("order-42");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Trigger {
    pub(crate) job: String,
    payload: Result<Value, Error>,
    params: Result<Params, Error>,
    occurrence: Option<Timestamp>,
    is_forced: bool,
    priority: Option<i32>,
    at: Option<Timestamp>,
    delay: Option<Duration>,
    key: Option<String>,
}

impl Trigger {
    /// A run of `job` now, without a payload.
    pub fn new(job: impl Into<String>) -> Self {
        Self {
            job: job.into(),
            payload: Ok(Value::Null),
            params: Ok(Params::new()),
            occurrence: None,
            is_forced: false,
            priority: None,
            at: None,
            delay: None,
            key: None,
        }
    }

    /// Data for the handler, of up to 64 KiB as JSON. `()` is none.
    pub fn payload(mut self, payload: impl Serialize) -> Self {
        self.payload = serde_json::to_value(payload)
            .map_err(|error| Error::invalid(format!("the payload cannot be JSON: {error}")));
        self
    }

    /// A value for one of the job's [parameters](crate::Job::param).
    pub fn param(mut self, name: &str, value: impl Serialize) -> Self {
        self.params = self.params.and_then(|mut params| {
            let invalid = |error| Error::invalid(format!("`{name}` cannot be JSON: {error}"));
            params.insert(name.into(), serde_json::to_value(value).map_err(invalid)?);
            Ok(params)
        });
        self
    }

    /// Runs the past occurrence at `time`, whatever became of it. If it has an unfinished run, that is the answer.
    pub fn occurrence(mut self, time: Timestamp) -> Self {
        self.occurrence = Some(time);
        self
    }

    /// Among the job's queued runs, the highest starts first. The default is 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Runs even during maintenance, and without waiting for other jobs.
    pub fn force(mut self) -> Self {
        self.is_forced = true;
        self
    }

    /// When to run, which must not be past. It replaces [`after`](Self::after).
    pub fn at(mut self, time: Timestamp) -> Self {
        (self.at, self.delay) = (Some(time), None);
        self
    }

    /// How long to wait once it is queued. It replaces [`at`](Self::at).
    pub fn after(mut self, delay: Duration) -> Self {
        (self.at, self.delay) = (None, Some(delay));
        self
    }

    /// Makes it safe to repeat: for 90 days, the same job and `key` give the first run's id, and
    /// queue nothing. A key has 1 to 255 bytes.
    ///
    /// A repeat with another payload or time is refused, so use [`after`](Self::after) for a time
    /// that counts from now.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// The request as the service takes it, and its key.
    pub(crate) fn parts(&self) -> Result<(NewRun, Option<String>), Error> {
        check_key(self.key.as_deref())?;
        let run = NewRun {
            payload: Some(self.payload.clone()?).filter(|it| !it.is_null()),
            params: self.params.clone()?,
            occurrence: self.occurrence.map(|at| at.to_string()),
            force: self.is_forced,
            priority: self.priority,
            at: self.at,
            delay: self.delay.map(crate::job::written),
        };
        Ok((run, self.key.clone()))
    }
}

pub(super) fn check_key(key: Option<&str>) -> Result<(), Error> {
    let is_valid =
        |key: &str| (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);
    match key.is_none_or(is_valid) {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "expected an idempotency key of 1 to {MAX_KEY_BYTES} bytes, without control characters"
        ))),
    }
}
