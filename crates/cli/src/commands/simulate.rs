//! `tocsin simulate`: the real engine on a virtual clock.

mod limits;
mod report;
mod scenario;
mod script;
mod senders;

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_config::{Diagnostic, JobsFile};
use tocsin_engine::Workflow;

use self::scenario::Scenario;
use self::script::Script;
use crate::failure::{Failure, Outcome};
use crate::input::{self, CrontabArg, ZoneArg};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  tocsin simulate jobs.toml --from 2030-03-04 --to 2030-03-11
  tocsin simulate jobs.toml --from 2030-03-04 --to 2030-03-07 --down 2030-03-05..2030-03-06T13:00
  tocsin simulate jobs.toml --from 09:00 --to 12:00 --fail report --takes report=20m --json
  tocsin simulate jobs.toml --from 09:00 --to 18:00 --items etl/load=50 --takes etl/sign-off=2h

Nothing is executed or stored. Attempts succeed and take no time unless told otherwise.";

/// Show what a jobs file would do, on a virtual clock
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Simulate {
    /// A jobs file, a folder of them, or a crontab
    jobs: PathBuf,

    /// When the server first starts
    #[arg(long, value_name = "T")]
    from: String,

    /// The last instant that is simulated
    #[arg(long, value_name = "T")]
    to: String,

    /// The server dies at the first time, and starts again at the second; may be repeated
    #[arg(long, value_name = "T..T")]
    down: Vec<String>,

    /// Every attempt of this job or step fails, or no heartbeat or approval comes; may be repeated
    #[arg(long, value_name = "JOB[/STEP]")]
    fail: Vec<String>,

    /// This step's `when` is false, or this job's or step's command has nothing to do; may be repeated
    #[arg(long, value_name = "JOB[/STEP]")]
    skip: Vec<String>,

    /// Every attempt of this job or step, or its heartbeat or approval, takes this long; may be repeated
    #[arg(long, value_name = "JOB[/STEP]=DURATION", value_parser = job_and_duration)]
    takes: Vec<(String, Duration)>,

    /// How many items this step's `for_each` gets, in place of 3; may be repeated
    #[arg(long, value_name = "JOB/STEP=N", value_parser = step_and_count)]
    items: Vec<(String, u32)>,

    #[command(flatten)]
    zone: ZoneArg,

    #[command(flatten)]
    crontab: CrontabArg,

    /// Print a JSON list of run records
    #[arg(long)]
    json: bool,
}

impl Simulate {
    pub(crate) fn run(self) -> Outcome {
        let (zone, now) = (self.zone.resolve()?, input::now());
        let from = input::instant("--from", &self.from, &zone, now)?;
        let to = input::last_instant("--to", &self.to, &zone, now)?;
        if to < from {
            return Err(Diagnostic::error("`--to` is before `--from`").into());
        }
        let outages = self.down.iter().map(|text| outage(text, &zone, now));
        let outages = outages.collect::<Result<_, _>>()?;
        let file = match JobsFile::load_with(&self.jobs, &zone, from, self.crontab.load_options()) {
            Ok(file) => file,
            Err(mut found) => {
                let last = found.pop();
                output::diagnostics(&found);
                return last.map_or(Ok(ExitCode::FAILURE), |last| Err(Failure::BadInput(last)));
            }
        };
        output::diagnostics(&file.warnings);

        let mut script = Script::new(&file, &self.fail, &self.takes, &self.items)?;
        output::diagnostics(&script.decide_conditions(&file, &self.skip)?);
        let runs = Scenario::new(from..=to, outages, script).play(file)?;
        if self.json {
            output::json_list(&runs)?;
        } else {
            output::text(|out| report::write(out, &runs, &zone))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn step_and_count(text: &str) -> Result<(String, u32), String> {
    let most = Workflow::MAX_ITEMS;
    let parts = text.split_once('=');
    parts
        .and_then(|(step, count)| Some((step.into(), count.parse().ok()?)))
        .filter(|&(_, count)| count <= most)
        .ok_or_else(|| format!("expected a step and a number up to {most}, such as `etl/load=50`"))
}

fn job_and_duration(text: &str) -> Result<(String, Duration), String> {
    let (job, duration) = text
        .split_once('=')
        .ok_or("expected a job and a duration, such as `report=20m`")?;
    Ok((job.into(), input::duration(duration)?))
}

fn outage(text: &str, zone: &TimeZone, now: Timestamp) -> Result<Range<Timestamp>, Diagnostic> {
    let refuse = |what| {
        Diagnostic::error(format!("expected {what} in `--down`, found `{text}`"))
            .with_help("write `2030-03-05T09:00..2030-03-06T13:00`")
    };
    let (start, end) = text
        .split_once("..")
        .ok_or_else(|| refuse("two times joined by `..`"))?;
    let outage =
        input::instant("--down", start, zone, now)?..input::last_instant("--down", end, zone, now)?;
    if outage.end < outage.start {
        return Err(refuse("the earlier time first"));
    }
    Ok(outage)
}
