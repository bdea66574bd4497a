//! `tocsin jobs`, `pause`, `resume`, `reset` and `forget`.

use std::io::{self, Write};

use clap::Args;
use jiff::Timestamp;
use serde_json::Value;
use tocsin_api::words::counted;
use tocsin_api::{Forgotten, JobView, Run};
use tocsin_config::Diagnostic;
use tocsin_engine::JobName;

use super::nodes;
use super::session::{Session, facts, from_now, word};
use crate::client::{Answer, MAX_PAGE};
use crate::failure::Failure;
use crate::output;

#[derive(Args)]
pub(crate) struct Jobs {
    /// Show this job in full
    name: Option<JobName>,

    /// List only the jobs with this tag
    #[arg(long, conflicts_with = "name")]
    tag: Option<String>,

    /// List the jobs that have left the jobs file, and keep their state
    #[arg(long, conflicts_with = "name")]
    absent: bool,
}

impl Jobs {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        if let Some(name) = self.name {
            let job = session.job(name.as_str())?;
            session.show(&job, |out| describe(out, &job, session))?;
            warn(&job);
            return Ok(());
        }
        let filters = vec![
            ("tag", self.tag.as_deref()),
            ("absent", self.absent.then_some("true")),
        ];
        let jobs = session.client.list("jobs", filters, MAX_PAGE);
        let jobs: Vec<Answer<JobView>> = jobs.collect::<Result<_, _>>()?;
        let headings = ["JOB", "STATE", "NEXT RUN", "LAST RUN", "SCHEDULE"];
        session.list("jobs", &jobs, headings, |job| {
            let last_run = job
                .last_run
                .as_ref()
                .map(|run| format!("{} {}", run.state(), from_now(happened_at(run))));
            [
                job.name.to_string(),
                standing(job),
                job.next_run.map_or("-".into(), from_now),
                last_run.unwrap_or("-".into()),
                job.sentence.clone(),
            ]
        })?;
        if jobs.is_empty() && !self.absent {
            let filters = vec![("tag", self.tag.as_deref()), ("absent", Some("true"))];
            let mut absent = session.client.list::<JobView>("jobs", filters, MAX_PAGE);
            if let count @ 1.. = absent.try_fold(0, |count, job| job.map(|_| count + 1))? {
                output::message(format_args!(
                    "absent from the jobs file: {}; see `tocsin jobs --absent`",
                    counted(count, "job")
                ));
            }
        }
        jobs.iter().for_each(|job| warn(job));
        nodes::warn_of_files(&nodes::fetch(session)?);
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Named {
    /// The job's name
    job: JobName,
}

impl Named {
    pub(super) fn forget(self, session: &Session) -> Result<(), Failure> {
        let name = self.job.as_str();
        let answer: Answer<Forgotten> = session.client.order(&["jobs", name, "forget"])?;
        let runs = match answer.unfinished_runs {
            0 => String::new(),
            count => format!(", with {}", counted(count as u64, "unfinished run")),
        };
        let files = match answer.files {
            count @ 1.. => format!(
                ". Its records of {} ({} failed) are dropped: files that are still in its folder run again if it returns",
                counted(count, "file"),
                answer.failed_files
            ),
            _ => String::new(),
        };
        session.say(
            &answer,
            &format!("{name} is forgotten{runs}; its history stays{files}"),
        )
    }

    /// Posts to the job's route `verb`, and says how the job then stands.
    pub(super) fn control(self, verb: &str, session: &Session) -> Result<(), Failure> {
        let name = self.job.as_str();

        let job: Answer<JobView> = session
            .client
            .order(&["jobs", name, verb])
            .map_err(|error| session.suggest_job(name, error))?;
        let next = job
            .next_run
            .map(|at| format!("; its next run is {}", session.time_and_distance(at)));
        session.say(
            &job,
            &format!("{name} is {}{}", state(&job), next.unwrap_or_default()),
        )
    }
}

/// The job's state, with the verdict on it.
fn standing(job: &JobView) -> String {
    let own = Some(state(job)).filter(|&state| state != "active");
    let words = [
        job.failing.as_ref().map(|_| "failing"),
        job.late.as_ref().map(|_| "late"),
        own,
    ];
    let words: Vec<_> = words.into_iter().flatten().collect();
    if words.is_empty() {
        "active".into()
    } else {
        words.join(", ")
    }
}

pub(super) fn state(job: &JobView) -> &'static str {
    match job {
        _ if job.absent_since.is_some() => "absent",
        _ if job.spec.get("enabled") == Some(&Value::Bool(false)) => "disabled",
        _ if job.paused => "paused",
        _ if job.maintenance.is_some() => "under maintenance",
        _ if job.stranded => "stranded",
        _ if job.catching_up => "catching up",
        _ => "active",
    }
}

/// When a run was last tried or skipped, which for a late one is long after its nominal time.
fn happened_at(run: &Run) -> Timestamp {
    run.attempts
        .last()
        .map_or(run.last_scheduled_at(), |attempt| attempt.started_at)
}

fn warn(job: &JobView) {
    for warning in &job.warnings {
        output::diagnostics([&Diagnostic::warning(format!("{}: {warning}", job.name))]);
    }
}

fn describe(out: &mut dyn Write, job: &JobView, session: &Session) -> io::Result<()> {
    let pause = job.pause.as_ref().map(|pause| {
        format!(
            "since {}, by {}{}",
            session.time(pause.since),
            word(pause.cause),
            period(pause.until, pause.note.as_deref(), session)
        )
    });
    let maintenance = job.maintenance.as_ref().map(|it| {
        let rest = period(it.until, it.note.as_deref(), session);
        format!("{}, since {}{rest}", it.id, session.time(it.since))
    });
    let last_run = job.last_run.as_ref().map(|run| {
        format!(
            "{}, {}, {}",
            run.id,
            run.state(),
            session.time_and_distance(happened_at(run))
        )
    });
    facts(
        out,
        [
            ("Job", Some(job.name.to_string())),
            ("State", Some(standing(job))),
            ("Failing", job.failing.as_ref().map(|it| it.summary.clone())),
            ("Late", job.late.as_ref().map(|it| it.summary.clone())),
            ("Paused", pause),
            ("Maintenance", maintenance),
            ("Runs", Some(job.sentence.clone())),
            ("Zone", Some(job.zone.clone())),
            (
                "Next run",
                job.next_run.map(|at| session.time_and_distance(at)),
            ),
            ("Last run", last_run),
            ("Origin", Some(job.origin.to_string())),
        ],
    )?;
    writeln!(out)?;

    let mut lines = Vec::new();
    for (key, value) in &job.spec {
        match value.as_object().filter(|_| key == "steps") {
            Some(steps) => lines.extend(
                steps
                    .iter()
                    .map(|(name, step)| (format!("steps.{name}"), step)),
            ),
            None => lines.push((key.clone(), value)),
        }
    }
    let lines = lines.iter();
    facts(
        out,
        lines.map(|(key, value)| (key.as_str(), Some(as_written(value)))),
    )
}

/// The end and the note of a pause or a maintenance, as far as it has them.
fn period(until: Option<Timestamp>, note: Option<&str>, session: &Session) -> String {
    let until = until.map(|at| format!(", until {}", session.time_and_distance(at)));
    until
        .into_iter()
        .chain(note.map(|note| format!(": {note}")))
        .collect()
}

fn as_written(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}
