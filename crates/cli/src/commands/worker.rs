//! `tocsin worker`: carries out a server's attempts on this machine.

mod service;
mod token;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use tocsin::internal;
use tocsin_api::workers::Registration;
use tocsin_remote::Address;

use super::serve::{self, journal};
use crate::failure::{Outcome, failed};

const EXAMPLES: &str = "\
Examples:
  TOCSIN_TOKEN=... tocsin worker
  tocsin worker --url https://a.example.org:7420,https://b.example.org:7420 --cwd /srv/jobs
  tocsin worker --allow 'backup-*' --max-running 2 --drain forever

TOCSIN_TOKEN is a token from `tocsin token create NAME --role worker`, whose labels choose the jobs.
TERM and INT drain; a second one does not wait.";

/// Carry out a server's commands, requests and scripts on this machine
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Worker {
    /// The server, or several of one database with commas between them
    #[arg(long, env = "TOCSIN_URL", hide_env_values = true, default_value = Address::DEFAULT, value_delimiter = ',')]
    url: Vec<Address>,

    /// The certificates of the authorities to trust, in place of the system's
    #[arg(long, env = "TOCSIN_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// Permit plain HTTP beyond this machine, though whoever answers can run commands here
    #[arg(long)]
    allow_http: bool,

    /// Take only the jobs whose names match, with `*` and `?`; may be repeated
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,

    /// The name that this worker's attempts carry [default: the host's]
    #[arg(long, value_name = "NAME", value_parser = internal::check_name)]
    node: Option<String>,

    /// The most attempts to run at once
    #[arg(long, value_name = "N", default_value = "1000", value_parser = clap::value_parser!(u32).range(1..=i64::from(Registration::MAX_RUNNING)))]
    max_running: u32,

    /// The folder where the jobs' relative paths start [default: the working folder]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,

    /// How long running attempts get to finish on TERM: a duration, or `forever`
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = serve::drain)]
    drain: Duration,

    /// Also write the jobs' output to standard output
    #[arg(long)]
    echo_output: bool,

    /// The form of the worker's own log, on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: journal::LogFormat,

    /// The least important messages to log: error, warn or info
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

impl Worker {
    pub(crate) fn run(self) -> Outcome {
        // It changes the environment, so it comes before the first thread.
        let token = token::take()?;
        let _flushes_the_log = journal::start(self.log_format, self.log_level);
        let runtime = tokio::runtime::Runtime::new().map_err(failed)?;
        let result = runtime.block_on(service::work(self, token));
        // A read that hangs on a dead network folder must not keep the process alive.
        runtime.shutdown_background();
        result.map(|()| ExitCode::SUCCESS)
    }
}
