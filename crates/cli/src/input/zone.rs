//! The default zone: `--tz`, or else the host's.

use std::env;

use jiff::tz::TimeZone;
use tocsin_config::{Diagnostic, Source};
use tocsin_schedule::find_zone;

/// The zone called `name`, which was given in `origin`.
pub(super) fn named(origin: &str, name: &str) -> Result<TimeZone, Diagnostic> {
    find_zone(name).map_err(|error| Diagnostic::from_error(&Source::inline(origin, name), &error))
}

/// The host's zone. A mistyped `TZ` is refused, since falling back to UTC would move every job.
pub(super) fn host() -> Result<TimeZone, Diagnostic> {
    TimeZone::try_system().or_else(|_| match env::var_os("TZ") {
        Some(name) => named("TZ", &name.to_string_lossy()),
        // A host that sets no zone, such as a bare container, runs on UTC.
        None => Ok(TimeZone::UTC),
    })
}
