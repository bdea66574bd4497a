//! `tocsin cancel`.

use clap::{ArgGroup, Args};
use tocsin_api::{CancelQueued, Cancelled, Run};
use tocsin_engine::{JobName, RunId, RunIf, StepRecord};

use super::lookup::suggest_run;
use super::session::Session;
use crate::client::Answer;
use crate::failure::Failure;

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true)))]
pub(crate) struct Cancel {
    /// The run's id, such as report-12
    #[arg(group = "which")]
    run: Option<RunId>,

    /// With --queued: the job whose queue to empty
    #[arg(long, group = "which", requires = "queued")]
    job: Option<JobName>,

    /// Cancel all the job's queued runs, and none that is under way
    #[arg(long, conflicts_with = "run")]
    queued: bool,

    /// With --queued: only the runs of backfills, and none for a file, an event or a trigger
    #[arg(long, requires = "job")]
    only_backfill: bool,
}

impl Cancel {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        (self.run.iter()).try_for_each(|id| cancel_run(id, session))?;
        (self.job.iter())
            .try_for_each(|job| cancel_queued(job.as_str(), self.only_backfill, session))
    }
}

fn cancel_run(id: &RunId, session: &Session) -> Result<(), Failure> {
    let run = session.client.order(&["runs", &id.to_string(), "cancel"]);
    let run: Answer<Run> = run.map_err(suggest_run)?;
    let is_clean_up = |it: &StepRecord| it.run_if == RunIf::Always && !it.state.is_finished();
    let news = if run.state().is_finished() {
        "is cancelled"
    } else if run.cancelled_twice && run.steps.iter().any(|it| it.run_if == RunIf::Always) {
        "is being stopped, and so are its `always` steps"
    } else if run.steps.iter().any(is_clean_up) {
        "is being stopped; its `always` steps still run, unless you cancel it again"
    } else {
        "is being stopped"
    };
    session.say(&run, &format!("{} {news}", run.id))
}

fn cancel_queued(job: &str, only_backfill: bool, session: &Session) -> Result<(), Failure> {
    let body = CancelQueued {
        up_to: None,
        only_backfill,
    };
    let answer = session.client.post(&["jobs", job, "cancel-queued"], &body);
    let answer: Answer<Cancelled> = answer.map_err(|error| session.suggest_job(job, error))?;
    let line = match answer.cancelled {
        0 if only_backfill => format!("{job} has no queued runs of a backfill"),
        0 => format!("{job} has no queued runs"),
        1 => format!("cancelled 1 queued run of {job}"),
        count => format!("cancelled {count} queued runs of {job}"),
    };
    session.say(&answer, &line)
}
