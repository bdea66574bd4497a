//! Fuzz targets for Tocsin's parsers. `fuzz/run` builds and runs them.
//!
//! They share one binary, in which the variable `FUZZ_TARGET` chooses.

#![no_main]

mod calendars;
mod case;
mod findings;
mod imports;
mod jobs;
mod messages;
mod mutate;
mod names;
mod occurrences;
mod schedules;
mod secrets;

use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};

use crate::case::Case;

type Target = fn(&mut Case<'_>);

/// Each has a file of its name in `seeds/` and in `words/`.
const TARGETS: &[(&str, Target)] = &[
    ("calendar", calendars::holidays),
    ("cron", schedules::cron),
    ("crontab", imports::crontab),
    ("jobs", jobs::file_or_json),
    ("manifest", imports::manifest_or_listing),
    ("names", names::all),
    ("oddjob", schedules::oddjob),
    ("phrases", schedules::phrases),
    ("rrule", schedules::rrule),
    ("secrets", secrets::all),
    ("units", imports::units),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("fuzz/run sets FUZZ_TARGET");
    let known = TARGETS.iter().find(|(known, _)| *known == name);
    known.expect("FUZZ_TARGET names a target").1
});

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let target = *TARGET;
    findings::record(bytes, || target(&mut Case::new(bytes)))
});

fuzz_mutator!(
    |buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
        mutate::mutate(buffer, size, max_size, seed)
    }
);
