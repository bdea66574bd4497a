//! `tocsin runs`, and how a run is shown.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use clap::Args;
use clap::builder::PossibleValuesParser;
use jiff::Timestamp;
use tocsin_api::{Attempt, Run, words};
use tocsin_config::Diagnostic;
use tocsin_engine::{Outcome, Progress, RunState, Skip, Straggler};

use super::lookup::{Name, Preference, Subject};
use super::session::{Session, facts, from_now, table, word};
use super::steps;
use crate::client::Answer;
use crate::failure::Failure;
use crate::input;
use crate::output::human;

#[derive(Args)]
pub(crate) struct Runs {
    /// List this job's runs, or show this run, such as report-12
    #[arg(value_name = "JOB|RUN")]
    name: Option<Name>,

    /// List only the runs in this state
    #[arg(long, value_parser = PossibleValuesParser::new(RunState::ALL.iter().map(|state| state.as_str())))]
    state: Option<String>,

    /// List only the runs of jobs with this tag
    #[arg(long)]
    tag: Option<String>,

    /// List at most this many
    #[arg(short = 'n', long, value_name = "N", default_value = "20", value_parser = input::at_least_one::<NonZeroUsize>)]
    limit: NonZeroUsize,

    #[command(flatten)]
    prefer: Preference,
}

impl Runs {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let subject = self
            .name
            .as_ref()
            .map(|name| session.subject(name, &self.prefer));
        match subject.transpose()? {
            Some(Subject::Run(run)) if self.state.is_some() || self.tag.is_some() => {
                let message = format!(
                    "--state and --tag choose from a list, and `{}` is one run",
                    run.id
                );
                Err(Diagnostic::error(message).into())
            }
            Some(Subject::Run(run)) => session.show(&run, |out| describe(out, &run, session)),
            Some(Subject::Job(job)) => self.list(Some(&job), session),
            None => self.list(None, session),
        }
    }

    fn list(&self, job: Option<&str>, session: &Session) -> Result<(), Failure> {
        let filters = vec![
            ("job", job),
            ("state", self.state.as_deref()),
            ("tag", self.tag.as_deref()),
        ];
        let limit = self.limit.get();
        let runs: Result<Vec<_>, _> = session
            .client
            .list("runs", filters, limit)
            .take(limit)
            .collect();
        let runs = runs.map_err(|error| match job {
            Some(job) => session.suggest_job(job, error),
            None => error,
        })?;
        if let Some(job) = job
            && runs.is_empty()
            && session.runs_of(job, 1).next().is_none()
        {
            // A mistyped name must not pass for a job without runs.
            session.job(job)?;
        }
        print_list(&runs, session)
    }
}

pub(super) fn print_list(runs: &[Answer<Run>], session: &Session) -> Result<(), Failure> {
    let headings = ["RUN", "STATE", "SCHEDULED", "TRIGGER", "TOOK", "DETAIL"];
    session.list("runs", runs, headings, |run| {
        [
            run.id.to_string(),
            run.state().to_string(),
            session.time(run.scheduled_at),
            run.trigger.to_string(),
            run.took(Timestamp::now()).map_or("-".into(), human::length),
            detail(run, session).unwrap_or_default(),
        ]
    })
}

/// What a run's state leaves unsaid.
pub(super) fn detail(run: &Run, session: &Session) -> Option<String> {
    let parts = [progress(run, session), words::deadline_note(run)];
    let remarks = words::unfinished_remarks(run, Timestamp::now());
    (remarks.chain(parts.into_iter().flatten())).reduce(|all, part| format!("{all}; {part}"))
}

fn progress(run: &Run, session: &Session) -> Option<String> {
    let retry_at = match run.progress {
        Progress::Skipped(Skip {
            reason,
            count: count @ 2..,
            last_scheduled_at,
        }) => {
            let last = session.time(last_scheduled_at);
            return Some(format!("{reason}: {count} occurrences, up to {last}"));
        }
        Progress::Skipped(skip) => return Some(skip.reason.to_string()),
        Progress::Retrying { retry_at } => Some(retry_at),
        _ => None,
    };
    let is_plain = run.steps.is_empty();
    let waits_for_server = matches!(run.state(), RunState::Queued | RunState::Retrying);
    let lack = waits_for_server.then(|| session.lack_of_server(run.job.as_str()));
    let parts = [
        lack.flatten().map(|lack| format!("stranded: {lack}")),
        (!is_plain).then(|| steps::summary(run)),
        Straggler::awaited(run.stragglers()).filter(|_| !is_plain),
        (is_plain && run.attempts.len() > 1).then(|| format!("{} attempts", run.attempts.len())),
        run.attempts.last().filter(|_| is_plain).and_then(remark),
        retry_at.map(|at| match at > jiff::Timestamp::now() {
            true => format!("next attempt {}", from_now(at)),
            false => format!("next attempt fell due {}", from_now(at)),
        }),
        run.file.as_ref().map(|file| format!("file {file}")),
        run.acknowledged.as_deref().map(super::ack::words),
        run.event
            .as_ref()
            .and_then(|event| event.user.as_ref())
            .map(|user| format!("user {user}")),
    ];
    parts
        .into_iter()
        .flatten()
        .reduce(|all, part| format!("{all}; {part}"))
}

/// What went wrong in an attempt, what it had to say or what it waits for, and how far it has come.
fn remark(attempt: &Attempt) -> Option<String> {
    let said = words::cause(attempt)
        .or_else(|| attempt.message.clone())
        .or_else(|| Straggler::awaited(&attempt.background));
    (said.into_iter().chain(words::progress(attempt))).reduce(|all, part| format!("{all}; {part}"))
}

fn describe(out: &mut dyn Write, run: &Run, session: &Session) -> io::Result<()> {
    let event = run.event.as_ref().map(|event| {
        let source = event
            .source
            .as_ref()
            .map(|source| format!(" from {source}"));
        format!(
            "{} {}{}",
            word(event.kind),
            word(event.outcome),
            source.unwrap_or_default()
        )
    });
    facts(
        out,
        [
            ("Run", Some(run.id.to_string())),
            ("State", Some(run.state().to_string())),
            ("Detail", detail(run, session)),
            ("Trigger", Some(run.trigger.to_string())),
            (
                "Priority",
                (run.priority != 0).then(|| run.priority.to_string()),
            ),
            ("Event", event),
            (
                "Scheduled",
                Some(session.time_and_distance(run.scheduled_at)),
            ),
            (
                "Deadline",
                run.deadline_at.map(|at| session.time_and_distance(at)),
            ),
            (
                "Parameters",
                run.params.as_deref().map(super::params::listed),
            ),
            ("Payload", run.payload.as_ref().map(ToString::to_string)),
        ],
    )?;
    if !run.steps.is_empty() {
        writeln!(out)?;
        steps::write_table(out, run)?;
    }
    if run.attempts.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    // A step's line counts the items that succeeded, of which there may be thousands.
    let is_listed = |(attempt, _): &(&Attempt, u32)| {
        attempt.item.is_none() || attempt.outcome != Some(Outcome::Succeeded)
    };
    let listed = run.attempts.iter().zip(1u32..).filter(is_listed);
    let rows = listed.map(|(attempt, number)| {
        let took =
            (attempt.ended_at.unwrap_or_else(Timestamp::now)).duration_since(attempt.started_at);
        [
            number.to_string(),
            attempt.task().unwrap_or_default(),
            attempt.outcome.map_or("running", Outcome::as_str).into(),
            session.time(attempt.started_at),
            human::length(took.try_into().unwrap_or_default()),
            (attempt.usage.map(|it| human::length(it.cpu_time()))).unwrap_or_default(),
            attempt.usage.map(words::peak_memory).unwrap_or_default(),
            attempt.node.clone(),
            remark(attempt).unwrap_or_default(),
        ]
    });
    let task = if run.steps.is_empty() { "" } else { "TASK" };
    let [cpu, memory] = run.usage().map_or([""; 2], |_| ["CPU", "MEMORY"]);
    table(
        out,
        [
            "ATTEMPT", task, "OUTCOME", "STARTED", "TOOK", cpu, memory, "NODE", "DETAIL",
        ],
        rows,
    )
}
