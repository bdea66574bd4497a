//! The commands that talk to a running server.

mod ack;
mod alerts;
mod backfill;
mod batch;
mod cancel;
mod emit;
mod files;
mod heartbeat;
mod jobs;
mod logs;
mod lookup;
mod maintenance;
mod nodes;
mod params;
mod recover;
mod runs;
mod session;
mod status;
mod steps;
mod token;
mod trigger;
mod why;

use std::process::ExitCode;

use clap::{Args, Subcommand};

use self::session::{Session, SessionArgs};
use crate::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub(crate) enum ClientCommand {
    /// Say what is failing or late, and exit 1 unless all is well
    Status(SessionArgs),
    /// List the server's jobs, or show one
    Jobs(Connected<jobs::Jobs>),
    /// List runs, newest first, or show one with its steps and attempts
    Runs(Connected<runs::Runs>),
    /// List the files that jobs have taken, or run some again
    Files(Connected<files::Files>),
    /// Print the output of a run, or of a job's newest run
    Logs(Connected<logs::Logs>),
    /// Print what a run's handler has returned, or its steps have given, as JSON
    Outputs(Connected<steps::Outputs>),
    /// Say what became of an occurrence, or why there was none
    Why(Connected<why::Why>),
    /// Run a job now, or at a later time
    Trigger(Connected<trigger::Trigger>),
    /// Report that a file has arrived or a session has ended
    Emit(Connected<emit::Emit>),
    /// Report that a job which runs elsewhere has run
    Heartbeat(Connected<heartbeat::Heartbeat>),
    /// Skip a job's occurrences until it is resumed, or for a time
    Pause(Connected<maintenance::Pause>),
    /// End a job's pause, without catching up on it
    Resume(Connected<jobs::Named>),
    /// Start, list and end periods in which some jobs start nothing
    Maintenance(Connected<maintenance::Maintenance>),
    /// Move a job's schedule to now, dropping any backlog
    Reset(Connected<jobs::Named>),
    /// Remove a job that has left the jobs file, with its waiting runs and its records of files
    ///
    /// Its waiting runs are cancelled, and its pause and counts are dropped. So are its records of
    /// files, failed ones too: files that are still in its folder run again if the job returns.
    /// Its history stays.
    Forget(Connected<jobs::Named>),
    /// Stop a run that has not finished, or empty a job's queue
    Cancel(Connected<cancel::Cancel>),
    /// Let a workflow that waits for approval go on
    Approve(Connected<steps::Approve>),
    /// Try a failed or cancelled run again; a workflow resumes where it stopped
    Retry(Connected<trigger::Retry>),
    /// Close failures that need no more attention
    Ack(Connected<ack::Ack>),
    /// Run a job for its occurrences in a past period
    Backfill(Connected<backfill::Backfill>),
    /// List what failed or did not run in a period, and queue the reruns that mend it
    Recover(Connected<recover::Recover>),
    /// List recent alerts and their delivery, or send a test alert
    Alerts(Connected<alerts::Alerts>),
    /// List the servers and workers, and who watches whose files
    Nodes(SessionArgs),
    /// Create, list and revoke API tokens
    Token(Connected<token::Token>),
}

#[derive(Args)]
pub(crate) struct Connected<T: Args> {
    #[command(flatten)]
    command: T,

    #[command(flatten)]
    session: SessionArgs,
}

impl<T: Args> Connected<T> {
    fn run(self, work: impl FnOnce(T, &Session) -> Result<(), Failure>) -> Result<(), Failure> {
        work(self.command, &self.session.open()?)
    }
}

impl ClientCommand {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Status(args) => return status::run(&args.open()?),
            Self::Jobs(args) => args.run(jobs::Jobs::run),
            Self::Runs(args) => args.run(runs::Runs::run),
            Self::Files(args) => args.run(files::Files::run),
            Self::Ack(args) => args.run(ack::Ack::run),
            Self::Logs(args) => args.run(logs::Logs::run),
            Self::Outputs(args) => args.run(steps::Outputs::run),
            Self::Why(args) => args.run(why::Why::run),
            Self::Trigger(args) => args.run(trigger::Trigger::run),
            Self::Emit(args) => args.run(emit::Emit::run),
            Self::Heartbeat(args) => args.run(heartbeat::Heartbeat::run),
            Self::Pause(args) => args.run(maintenance::Pause::run),
            Self::Maintenance(args) => args.run(maintenance::Maintenance::run),
            Self::Resume(args) => args.run(|job, session| job.control("resume", session)),
            Self::Reset(args) => args.run(|job, session| job.control("reset", session)),
            Self::Forget(args) => args.run(jobs::Named::forget),
            Self::Cancel(args) => args.run(cancel::Cancel::run),
            Self::Approve(args) => args.run(steps::Approve::run),
            Self::Retry(args) => args.run(trigger::Retry::run),
            Self::Backfill(args) => args.run(backfill::Backfill::run),
            Self::Recover(args) => args.run(recover::Recover::run),
            Self::Alerts(args) => args.run(alerts::Alerts::run),
            Self::Nodes(args) => nodes::run(&args.open()?),
            Self::Token(args) => args.run(token::Token::run),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
