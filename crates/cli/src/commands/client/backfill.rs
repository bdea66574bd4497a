//! `tocsin backfill`.

use clap::Args;
use tocsin_api::{Backfilled, Plan, Planned};
use tocsin_config::printable;
use tocsin_engine::JobName;

use super::params::ParamArgs;
use super::runs;
use super::session::Session;
use crate::client::Answer;
use crate::failure::Failure;
use crate::output;

#[derive(Args)]
pub(crate) struct Backfill {
    /// The job's name
    job: JobName,

    /// The start of the period: an instant, a date or a wall time
    #[arg(long, value_name = "T")]
    from: String,

    /// The last instant of the period. A date includes its whole day
    #[arg(long, value_name = "T")]
    to: String,

    /// Also run the occurrences that have succeeded, have yet to finish, or have been pruned
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    params: ParamArgs,

    /// List what would run, or refuse as the backfill would, and queue nothing
    #[arg(long)]
    dry_run: bool,

    /// Queue nothing unless it is what the --dry-run that printed this listed
    #[arg(long)]
    plan: Option<String>,
}

impl Backfill {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let body = tocsin_api::Backfill {
            from: session.instant("--from", &self.from)?,
            to: session.last_instant("--to", &self.to)?,
            force: self.force,
            params: self.params.values()?,
            plan: self.plan,
        };
        let (client, name) = (&session.client, self.job.as_str());
        let suggest = |error| session.suggest_job(name, error);
        let left_out = if self.dry_run {
            let plan = client.post(&["jobs", name, "backfill", "preview"], &body);
            print_plan(plan.map_err(suggest)?, session)?
        } else {
            let made = client.post(&["jobs", name, "backfill"], &body);
            let Backfilled { runs, left_out } = made.map_err(suggest)?;
            runs::print_list(&runs.items, session)?;
            left_out
        };
        if left_out > 0 {
            output::message(format_args!(
                "left out {left_out} that had succeeded or had yet to finish; --force runs those too"
            ));
        }
        Ok(())
    }
}

/// Returns how many it leaves out.
fn print_plan(plan: Plan<Answer<Planned>>, session: &Session) -> Result<usize, Failure> {
    session.list("runs", &plan.runs, ["SCHEDULED", "DETAIL"], |run| {
        let detail = if run.forced { "forced" } else { "" };
        [session.time(run.scheduled_at), detail.into()]
    })?;
    if !plan.runs.is_empty() {
        output::message(format_args!(
            "would queue {}; --plan {} in place of --dry-run queues exactly that",
            plan.runs.len(),
            printable(&plan.digest)
        ));
    }
    Ok(plan.left_out)
}
