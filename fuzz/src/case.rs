//! One input, and the circumstances in which it is read.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use tocsin_config::Source;
use tocsin_schedule::find_zone;

/// Clocks that change at night, at midnight, by half an hour, and by a whole day.
const ZONES: &[&str] = &[
    "America/New_York",
    "America/Havana",
    "Australia/Lord_Howe",
    "Pacific/Apia",
];

/// The eves of those changes, and of a leap day.
const EVES: &[&str] = &[
    "2026-03-08T04:00Z",
    "2026-11-01T04:00Z",
    "2026-10-03T14:00Z",
    "2011-12-30T08:00Z",
    "2028-02-28T22:00Z",
];

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a temporary folder"));

/// An input. All choices follow from its bytes, so a seed is plain text and a finding repeats.
pub struct Case<'a> {
    pub bytes: &'a [u8],
    pub dice: fastrand::Rng,
}

impl<'a> Case<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mix = |hash: u64, byte: &u8| hash.wrapping_mul(257).wrapping_add(u64::from(*byte));
        let dice = fastrand::Rng::with_seed(bytes.iter().fold(0, mix));
        Self { bytes, dice }
    }

    /// The input as an argument, if it is text.
    pub fn text(&self) -> Option<&'a str> {
        str::from_utf8(self.bytes).ok()
    }

    /// The input as a file, if Tocsin can decode it.
    pub fn source(&self) -> Option<Source> {
        crate::messages::shown(Source::from_reader("input", self.bytes))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())]
    }

    pub fn zone(&mut self) -> TimeZone {
        if self.dice.bool() {
            return TimeZone::UTC;
        }
        find_zone(self.pick(ZONES)).expect("a known zone")
    }

    /// A time that a clock could show.
    pub fn now(&mut self) -> Timestamp {
        let eve: Timestamp = self.pick(EVES).parse().expect("a timestamp");
        eve + SignedDuration::from_millis(self.dice.i64(..).rem_euclid(8) * 1_799_500)
    }

    /// As [`now`](Self::now), but at times near either end of time.
    pub fn instant(&mut self) -> Timestamp {
        let margin = SignedDuration::from_hours(self.pick(&[0, 30, 10_000]));
        match self.dice.u8(..16) {
            0 => Timestamp::MIN + margin,
            1 => Timestamp::MAX - margin,
            _ => self.now(),
        }
    }
}

/// Writes a file in the only folder that targets touch.
pub fn write(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = FOLDER.path().join(name);
    fs::write(&path, contents).expect("a writable folder");
    path
}
