//! The default zone: `--tz`, or else the host's.

use std::env;

use clap::Args;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::{self, TimeZone};
use tocsin_config::{Diagnostic, Source};
use tocsin_schedule::find_zone;

/// `--tz`, where it stands in for the server's host.
#[derive(Args)]
pub(crate) struct ZoneArg {
    /// The zone of wall times here, and of jobs that name none [default: the host's, which TZ sets]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
}

impl ZoneArg {
    pub(crate) fn resolve(&self) -> Result<TimeZone, Diagnostic> {
        user_zone(self.tz.as_deref())
    }
}

/// The user's own zone: the value of `--tz`, or else the host's.
pub(crate) fn user_zone(stated: Option<&str>) -> Result<TimeZone, Diagnostic> {
    stated.map_or_else(host, |name| named("--tz", name))
}

/// The zone called `name`, which was given in `origin`.
pub(super) fn named(origin: &str, name: &str) -> Result<TimeZone, Diagnostic> {
    find_zone(name).map_err(|error| Diagnostic::from_error(&Source::inline(origin, name), &error))
}

/// The host's zone. A mistyped `TZ` is refused, since falling back to UTC would move every job.
pub(crate) fn host() -> Result<TimeZone, Diagnostic> {
    let zone = TimeZone::try_system().or_else(|_| match env::var_os("TZ") {
        Some(name) => named("TZ", &name.to_string_lossy()),
        // A host that sets no zone, such as a bare container, runs on UTC.
        None => Ok(TimeZone::UTC),
    })?;
    if DateTimePrinter::new().time_zone_to_string(&zone).is_ok() {
        return Ok(zone);
    }
    namesake(&zone).ok_or_else(|| {
        Diagnostic::error("the host's time zone has no name, and is like none in the database")
            .with_help("set TZ to a name such as Europe/London")
    })
}

/// A job is stored with its zone's name, which a copied `/etc/localtime` lacks.
fn namesake(zone: &TimeZone) -> Option<TimeZone> {
    let offsets = |zone: &TimeZone| {
        let changes = zone.following(Timestamp::UNIX_EPOCH).take(200);
        let mut offsets = vec![(Timestamp::UNIX_EPOCH, zone.to_offset(Timestamp::UNIX_EPOCH))];
        offsets.extend(changes.map(|change| (change.timestamp(), change.offset())));
        offsets.dedup_by_key(|(_, offset)| *offset);
        offsets.truncate(150);
        offsets
    };
    let wanted = offsets(zone);
    let known = tz::db()
        .available()
        .filter_map(|name| TimeZone::get(name.as_str()).ok());
    let alike = known.filter(|known| offsets(known) == wanted);
    alike.min_by_key(|known| (known.iana_name() != Some("UTC"), !known.is_primary()))
}
