//! `tocsin maintenance` and `pause`.

use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use jiff::Timestamp;
use tocsin_api::words::counted;
use tocsin_api::{JobView, MaintenanceState, MaintenanceView, NewMaintenance, NewPause};
use tocsin_config::Diagnostic;
use tocsin_engine::{JobName, MaintenanceRule};

use super::session::Session;
use crate::client::{Answer, MAX_PAGE};
use crate::failure::Failure;
use crate::{input, output};

const POLL: Duration = Duration::from_millis(250);

#[derive(Args)]
pub(crate) struct Maintenance {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Keep some jobs from starting anything. Running attempts finish
    Start(Start),
    /// List the maintenances that are active or recur
    List {
        /// List those that have ended, in place of the others
        #[arg(long)]
        past: bool,
    },
    /// End a maintenance, or the open window of one that recurs
    End {
        /// Its number or name
        id: String,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("covered").required(true).multiple(true))]
struct Start {
    /// Cover every job
    #[arg(long, group = "covered", conflicts_with_all = ["tag", "job"])]
    all: bool,

    /// Cover the jobs with this tag; may be repeated
    #[arg(long, group = "covered", num_args = 1..)]
    tag: Vec<String>,

    /// Cover this job; may be repeated
    #[arg(long, group = "covered", num_args = 1..)]
    job: Vec<JobName>,

    #[command(flatten)]
    period: Period,

    /// What becomes of the occurrences meanwhile
    #[arg(long, default_value = "skip")]
    rule: Rule,

    /// Return when the attempts that were running have ended
    #[arg(long)]
    wait: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rule {
    /// They are skipped
    Skip,
    /// They count as missed when it ends, so `catch_up` decides
    Defer,
}

#[derive(Args)]
struct Period {
    /// End it by itself after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    length: Option<String>,

    /// End it by itself at this time
    #[arg(long, value_name = "T", conflicts_with = "length")]
    until: Option<String>,

    /// What it is for
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

/// The server counts it, by its own clock.
fn duration(text: &str) -> Result<String, String> {
    input::duration(text).map(|_| text.into())
}

impl Period {
    fn until(&self, session: &Session) -> Result<Option<Timestamp>, Diagnostic> {
        let until = self.until.as_ref();
        until
            .map(|text| session.instant("--until", text))
            .transpose()
    }
}

impl Maintenance {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        match self.action {
            Action::Start(start) => start.run(session),
            Action::List { past } => list(past, session),
            Action::End { id } => {
                let ended: Answer<MaintenanceView> =
                    session.client.order(&["maintenance", &id, "end"])?;
                session.say(&ended, &standing(&ended, session))
            }
        }
    }
}

impl Start {
    fn run(self, session: &Session) -> Result<(), Failure> {
        let request = NewMaintenance {
            all: self.all,
            tags: self.tag,
            jobs: self.job,
            until: self.period.until(session)?,
            length: self.period.length,
            rule: Some(match self.rule {
                Rule::Skip => MaintenanceRule::Skip,
                Rule::Defer => MaintenanceRule::Defer,
            }),
            note: self.period.note,
        };
        let mut started: Answer<MaintenanceView> =
            session.client.post(&["maintenance"], &request)?;
        if self.wait && started.running > 0 {
            // Whoever interrupts the wait must know what to end.
            output::message(tocsin_config::printable(&standing(&started, session)));
        }
        while self.wait && started.running > 0 {
            std::thread::sleep(POLL);
            started = session.client.get(&["maintenance", &started.id])?;
        }
        if self.wait && started.state != MaintenanceState::Active {
            let message = format!(
                "maintenance {} ended before its jobs were seen to be idle",
                started.id
            );
            return Err(Failure::Failed(Diagnostic::error(message)));
        }
        session.say(&started, &standing(&started, session))
    }
}

/// How a maintenance stands, in a line.
pub(super) fn standing(maintenance: &MaintenanceView, session: &Session) -> String {
    let note = maintenance.note.as_ref().map(|note| format!(" ({note})"));
    let name = format!("maintenance {}{}", maintenance.id, note.unwrap_or_default());
    match maintenance.state {
        MaintenanceState::Ended => format!("{name} has ended"),
        MaintenanceState::Scheduled => {
            format!(
                "{name} has no window open; its next is {}",
                session.time_and_distance(maintenance.since)
            )
        }
        MaintenanceState::Active => {
            let until = maintenance.until.map_or_else(
                || format!("`tocsin maintenance end {}`", maintenance.id),
                |at| session.time_and_distance(at),
            );
            let running = match maintenance.running {
                0 => "nothing is running".into(),
                count => format!("{} still running", counted(count as u64, "attempt")),
            };
            format!(
                "{name} holds {} until {until}; {running}",
                maintenance.covers()
            )
        }
    }
}

fn list(past: bool, session: &Session) -> Result<(), Failure> {
    let filters = vec![("past", past.then_some("true"))];
    let all = session.client.list("maintenance", filters, MAX_PAGE);
    let all: Vec<Answer<MaintenanceView>> = all.collect::<Result<_, _>>()?;
    let headings = ["ID", "STATE", "COVERS", "RULE", "FROM", "UNTIL", "NOTE"];
    session.list("maintenance", &all, headings, |it| {
        [
            it.id.clone(),
            match it.running {
                0 => it.state.to_string(),
                count => format!("{}, {count} running", it.state),
            },
            it.covers(),
            it.rule.to_string(),
            session.time(it.since),
            it.until.map_or("-".into(), |at| session.time(at)),
            it.note.clone().unwrap_or_default(),
        ]
    })
}

#[derive(Args)]
pub(crate) struct Pause {
    /// The job's name
    job: JobName,

    #[command(flatten)]
    period: Period,
}

impl Pause {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let request = NewPause {
            until: self.period.until(session)?,
            length: self.period.length,
            note: self.period.note,
        };
        let name = self.job.as_str();
        let job: Answer<JobView> = (session.client.post(&["jobs", name, "pause"], &request))
            .map_err(|error| session.suggest_job(name, error))?;
        let until = job.pause.as_ref().and_then(|pause| pause.until);
        let until = until.map(|at| format!(" until {}", session.time_and_distance(at)));
        let state = super::jobs::state(&job);
        session.say(
            &job,
            &format!("{name} is {state}{}", until.unwrap_or_default()),
        )
    }
}
