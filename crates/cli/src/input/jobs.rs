//! The zone in which a jobs file is read.

use clap::Args;
use jiff::tz::TimeZone;
use tocsin_config::Diagnostic;

use super::{host_zone, zone};

/// `--tz`, where it stands in for the server's host.
#[derive(Args)]
pub(crate) struct ZoneArg {
    /// The zone of wall times here, and of jobs that name none [default: the host's, which TZ sets]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
}

impl ZoneArg {
    pub(crate) fn resolve(&self) -> Result<TimeZone, Diagnostic> {
        let named = |name| zone::named("--tz", name);
        self.tz.as_deref().map_or_else(host_zone, named)
    }
}
