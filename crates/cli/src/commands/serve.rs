//! `tocsin serve`: many jobs, a database and an API.

pub(super) mod journal;
mod service;
pub(super) mod systemd;
mod token;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use tocsin::internal;
use tocsin_server::PublicUrl;

use self::journal::LogFormat;
use crate::failure::{Outcome, failed};
use crate::input::{self, CrontabArg};

const EXAMPLES: &str = "\
Examples:
  tocsin serve jobs.toml
  tocsin serve /etc/tocsin/jobs.d --db /var/lib/tocsin/tocsin.db --drain 5m
  tocsin serve /etc/crontab --system --db :memory: --echo-output

TOCSIN_TOKEN sets an administrator's token. Without it the first start makes one, in a file where
the client commands find it. HUP reloads the jobs. TERM and INT drain; a second one does not wait.";

/// Run a scheduler for many jobs, with history, web pages and an API
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Serve {
    /// A jobs file, a folder of them, or a crontab; reloaded when it changes [default: the jobs already stored]
    jobs: Option<PathBuf>,

    #[command(flatten)]
    crontab: CrontabArg,

    /// An SQLite file, a postgres:// address, or :memory: to keep nothing [default: tocsin.db in ~/.local/state/tocsin]
    #[arg(
        long,
        env = "TOCSIN_DB",
        hide_env_values = true,
        value_name = "DATABASE"
    )]
    db: Option<PathBuf>,

    /// The address of the web pages and the API
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7420")]
    listen: String,

    /// Speak HTTPS with this chain of certificates, in PEM; read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The address that users reach the server at: a proxy's, or one with the certificate's name
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,

    /// How long running attempts get to finish on TERM: a duration, or `forever`
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = drain)]
    drain: Duration,

    /// Also write the jobs' output to standard output
    #[arg(long)]
    echo_output: bool,

    /// The name that this server's attempts carry [default: the host's]
    #[arg(long, value_name = "NAME", value_parser = internal::check_name)]
    node: Option<String>,

    /// A label of this server, for jobs whose `nodes` ask for it; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_parser = tocsin_config::parse_own_label)]
    labels: Vec<String>,

    /// On PostgreSQL, how long after this server's last sign of life it counts as lost
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease)]
    lease: Duration,

    /// The most attempts to run at once; others wait, by priority. With 0, workers and other servers run them all
    #[arg(long, value_name = "N", default_value = "1000", value_parser = max_running)]
    max_running: usize,

    /// The form of the server's own log, on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// The least important messages to log: error, warn or info
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

pub(super) fn drain(text: &str) -> Result<Duration, String> {
    if text == "forever" {
        Ok(Duration::MAX)
    } else {
        input::duration(text)
    }
}

fn max_running(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .map_err(|_| "expected a whole number, at least 0")
}

fn lease(text: &str) -> Result<Duration, String> {
    internal::check_lease(input::duration(text)?)
}

impl Serve {
    pub(crate) fn run(self) -> Outcome {
        let _flushes_the_log = journal::start(self.log_format, self.log_level);
        let runtime = tokio::runtime::Runtime::new().map_err(failed)?;
        let result = runtime.block_on(service::serve(self));
        // A read that hangs on a dead network folder must not keep the process alive.
        runtime.shutdown_background();
        result.map(|()| ExitCode::SUCCESS)
    }
}
