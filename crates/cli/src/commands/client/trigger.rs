//! `tocsin trigger` and `retry`: the commands that queue a run, and may wait for it.

use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use reqwest::header::HeaderValue;
use serde_json::Value;
use tocsin_api::{NewRun, Run, RunRetry};
use tocsin_config::{Diagnostic, printable};
use tocsin_engine::{JobName, RunId, RunState, StepState};

use super::lookup::suggest_run;
use super::params::ParamArgs;
use super::runs::detail;
use super::session::Session;
use super::steps;
use crate::client::Answer;
use crate::failure::Failure;
use crate::{input, output};

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// Runs survive a restart of the server, so waiting for one does too.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(crate) struct Trigger {
    /// The job's name. It runs even if it is paused
    job: JobName,

    /// Data for the run, which a command finds in TOCSIN_PAYLOAD
    #[arg(long, value_name = "JSON", value_parser = payload)]
    payload: Option<Value>,

    /// Run at this instant, date or wall time
    #[arg(long, value_name = "T", conflicts_with = "delay")]
    at: Option<String>,

    /// Run after this long, by the server's clock
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    delay: Option<Duration>,

    /// Among the job's queued runs, the highest starts first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,

    /// Queue a run for each line of this file, all or none; `-` is standard input
    ///
    /// A line is a JSON object with any of `payload`, `params`, `priority`, and `at` or `delay`.
    /// There may be 1,000 lines, and 1 MiB.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["payload", "at", "delay", "priority", "ParamArgs", "occurrence", "force", "wait"])]
    batch: Option<std::path::PathBuf>,

    #[command(flatten)]
    params: ParamArgs,

    /// Run the past occurrence at this time, whatever became of it. A date is enough where that day has one
    #[arg(long, value_name = "T", conflicts_with_all = ["at", "delay", "payload"])]
    occurrence: Option<String>,

    /// Run even during maintenance, and without waiting for other jobs
    #[arg(long)]
    force: bool,

    /// Triggering again with the same key gives the same run, and starts nothing
    #[arg(long, value_name = "KEY", value_parser = idempotency_key)]
    idempotency_key: Option<HeaderValue>,

    #[command(flatten)]
    ending: Ending,
}

pub(super) fn payload(text: &str) -> Result<Value, String> {
    let value = serde_json::from_str(text).map_err(|error| {
        format!(r#"expected JSON, such as '{{"day": 1}}' or '"text"': {error}"#)
    })?;
    tocsin_engine::InexactNumber::find(text)
        .map_or(Ok(value), |number| Err(format!("it has {number}")))
}

pub(super) fn idempotency_key(text: &str) -> Result<HeaderValue, &'static str> {
    HeaderValue::from_str(text)
        .map_err(|_| "expected printable ASCII characters, such as `order-17`")
}

impl Trigger {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        if let Some(file) = &self.batch {
            return super::batch::trigger(session, &self.job, file, self.idempotency_key);
        }
        // A date is a day in the job's zone, which only the server knows.
        let occurrence = self.occurrence.map(|text| match Pieces::parse(&text) {
            Ok(pieces) if pieces.time().is_none() => Ok(pieces.date().to_string()),
            _ => (session.instant("--occurrence", &text)).map(|at| at.to_string()),
        });
        let body = NewRun {
            params: self.params.values()?,
            occurrence: occurrence.transpose()?,
            force: self.force,
            priority: self.priority,
            payload: self.payload,
            at: self
                .at
                .map(|text| session.instant("--at", &text))
                .transpose()?,
            delay: self
                .delay
                .map(|delay| humantime::format_duration(delay).to_string()),
        };
        let name = self.job.as_str();
        let run = session
            .client
            .post_once(&["jobs", name, "runs"], &body, self.idempotency_key)
            .map_err(|error| session.suggest_job(name, error))?;
        self.ending.report(run, session)
    }
}

#[derive(Args)]
pub(crate) struct Retry {
    /// The run's id, such as report-12
    run: RunId,

    /// Even if its failure was acknowledged, or another run has dealt with its file or its occurrence
    #[arg(long)]
    force: bool,

    /// Run this step and all after it again, even in a run that succeeded
    #[arg(long, value_name = "STEP")]
    from: Option<tocsin_engine::StepName>,

    #[command(flatten)]
    ending: Ending,
}

impl Retry {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let (id, body) = (
            self.run.to_string(),
            RunRetry {
                force: self.force,
                from: self.from,
            },
        );
        let run = session.client.post(&["runs", &id, "retry"], &body);
        let run: Answer<Run> = run.map_err(suggest_run)?;
        if let Some(resumption) = steps::resumption(&run, body.from.as_ref()) {
            let line = format!("{} {resumption}", run.id);
            if !self.ending.wait {
                return session.say(&run, &line);
            }
            output::message(printable(&line));
        }
        self.ending.report(run, session)
    }
}

#[derive(Args)]
struct Ending {
    /// Wait until the run has finished, with its retries, and exit 1 unless it succeeded or had nothing to do
    #[arg(long)]
    wait: bool,
}

impl Ending {
    fn report(&self, run: Answer<Run>, session: &Session) -> Result<(), Failure> {
        let run = if self.wait {
            finished(run, session)?
        } else {
            run
        };
        let (id, state) = (&run.id, run.state());
        let line = if run.state().is_finished() {
            let detail = detail(&run, session).map(|detail| format!(": {detail}"));
            format!("{id} {state}{}", detail.unwrap_or_default())
        } else if run.scheduled_at > Timestamp::now() {
            format!(
                "{id} is {state} for {}",
                session.time_and_distance(run.scheduled_at)
            )
        } else {
            format!("{id} is {state}")
        };
        session.show(&run, |out| {
            writeln!(out, "{}", printable(&line))?;
            if self.wait && !run.steps.is_empty() {
                writeln!(out)?;
                steps::write_table(out, &run)?;
            }
            Ok(())
        })?;
        if self.wait && state != RunState::Succeeded && !run.had_nothing_to_do() {
            let failed = run.steps.iter().find(|step| {
                step.state == StepState::Failed && step.error.is_none() && !step.failure_allowed
            });
            let step = failed.map_or_else(String::new, |step| format!(" --step {}", step.name));
            let error = Diagnostic::error(format!("{id} did not succeed"))
                .with_help(format!("`tocsin logs {id}{step}` prints its output"));
            return Err(Failure::Failed(error));
        }
        Ok(())
    }
}

fn finished(mut run: Answer<Run>, session: &Session) -> Result<Answer<Run>, Failure> {
    let mut pause = FIRST_POLL;
    let mut answered_at = Instant::now();
    let mut reminded = None;
    while !run.state().is_finished() {
        let reminder = steps::reminder(&run);
        if let Some(line) = reminder.as_ref().filter(|_| reminder != reminded) {
            output::message(printable(line));
        }
        reminded = reminder;
        thread::sleep(pause);
        pause = SLOWEST_POLL.min(pause * 2);
        match session.run(&run.id.to_string()) {
            Ok(newer) => (run, answered_at) = (newer, Instant::now()),
            Err(error) if error.may_pass() && answered_at.elapsed() < OUTAGE_PATIENCE => {}
            Err(error) => {
                let help = format!(
                    "the run was queued; `tocsin runs {}` says what became of it",
                    run.id
                );
                return Err(error.with_help(help).into());
            }
        }
    }
    Ok(run)
}
