//! Times, lengths and the charts of recent runs, ready for a template.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_api::words;
use tocsin_engine::{Attempt, Run, Usage, size_in_words};

/// The chart always has room for this many runs, so that a few do not become slabs.
pub(super) const BARS: usize = 40;

/// Round lengths for the top of the axis, in seconds. Each has a round half.
const ROUND_SECONDS: [u64; 16] = [
    1, 2, 4, 10, 20, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14_400, 43_200,
];

/// An instant, with its wall time in some zone.
pub(super) struct Moment {
    pub(super) at: Timestamp,
    pub(super) text: String,
}

impl Moment {
    pub(super) fn new(at: Timestamp, zone: &TimeZone) -> Self {
        Self {
            at,
            text: words::instant(at, zone),
        }
    }
}

/// Formats the wall time of `at`.
pub(super) fn wall(at: Timestamp, zone: &TimeZone, format: &str) -> String {
    zone.to_datetime(at).strftime(format).to_string()
}

/// `250ms`, `1.5s`, `2m 5s`.
pub(super) fn length(length: Duration) -> String {
    match length.as_millis() {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}s", (millis / 100) as f64 / 10.0),
        _ => words::span(Duration::from_secs(length.as_secs())),
    }
}

/// How long an attempt took, or has taken so far.
pub(super) fn took(attempt: &Attempt, now: Timestamp) -> Duration {
    since(attempt.started_at, attempt.ended_at.unwrap_or(now))
}

fn since(start: Timestamp, end: Timestamp) -> Duration {
    Duration::try_from(start.duration_until(end)).unwrap_or_default()
}

/// `part` of `whole`, as an SVG length.
pub(super) fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", 100.0 * part / whole)
}

/// One figure of each recent run, oldest on the left.
pub(super) struct Chart {
    pub(super) bars: Vec<Bar>,
    pub(super) bar_width: String,
    pub(super) top: String,
    pub(super) half: String,
    /// The figures beside its heading.
    pub(super) summary: String,
}

pub(super) struct Bar {
    pub(super) id: String,
    pub(super) state: &'static str,
    pub(super) figure: String,
    /// Its run stayed somewhere below it.
    pub(super) is_bound: bool,
    pub(super) x: String,
    pub(super) middle: String,
    pub(super) y: String,
    pub(super) height: String,
}

impl Bar {
    /// For the run with `age` newer ones, which fills `share` of the height.
    fn new(run: &Run, age: usize, share: f64, figure: String) -> Self {
        // Even an instant run must be seen.
        let (place, room, share) = ((BARS - 1 - age) as f64, BARS as f64, share.max(0.02));
        Self {
            id: run.id.to_string(),
            state: run.state().as_str(),
            figure,
            is_bound: false,
            x: percent(place + 0.15, room),
            middle: percent(place + 0.5, room),
            y: percent(1.0 - share, 1.0),
            height: percent(share, 1.0),
        }
    }
}

/// Each function takes runs that are newest first, and gives `None` if none has its figure.
impl Chart {
    pub(super) fn of_durations(runs: &[Run], now: Timestamp) -> Option<Self> {
        Self::of_lengths(runs, |run| run.took(now))
    }

    pub(super) fn of_cpu_time(runs: &[Run]) -> Option<Self> {
        Self::of_lengths(runs, |run| Some(run.usage()?.cpu_time()))
    }

    pub(super) fn of_memory(runs: &[Run]) -> Option<Self> {
        let measured = runs.iter().filter_map(|run| Some((run, run.usage()?)));
        let measured: Vec<_> = measured.take(BARS).collect();
        let highest = measured.iter().map(|it| it.1).reduce(Usage::and)?;
        let top = (highest.peak_memory.max(1).checked_next_power_of_two()).unwrap_or(u64::MAX);
        let bars = measured
            .iter()
            .enumerate()
            .rev()
            .map(|(age, &(run, usage))| {
                let share = usage.peak_memory as f64 / top as f64;
                Bar {
                    is_bound: usage.is_upper_bound,
                    ..Bar::new(run, age, share, words::peak_memory(usage))
                }
            });
        Some(Self {
            bars: bars.collect(),
            bar_width: percent(0.7, BARS as f64),
            top: size_in_words(top),
            half: size_in_words(top / 2),
            summary: format!("highest {}", words::peak_memory(highest)),
        })
    }

    fn of_lengths(runs: &[Run], figure: impl Fn(&Run) -> Option<Duration>) -> Option<Self> {
        let timed = runs.iter().filter_map(|run| Some((run, figure(run)?)));
        let timed: Vec<_> = timed.take(BARS).collect();
        let mut lengths: Vec<_> = timed.iter().map(|&(_, took)| took).collect();
        lengths.sort_unstable();
        let longest = *lengths.last()?;
        let median = (lengths[(lengths.len() - 1) / 2] + lengths[lengths.len() / 2]) / 2;
        let top = round_up(longest);
        let bars = timed.iter().enumerate().rev();
        let bars =
            bars.map(|(age, &(run, it))| Bar::new(run, age, it.div_duration_f64(top), length(it)));
        Some(Self {
            bars: bars.collect(),
            bar_width: percent(0.7, BARS as f64),
            top: length(top),
            half: length(top / 2),
            summary: format!("median {} · longest {}", length(median), length(longest)),
        })
    }
}

fn round_up(longest: Duration) -> Duration {
    let short = [10, 20, 50, 100, 200, 500].map(Duration::from_millis);
    let mut round = short
        .into_iter()
        .chain(ROUND_SECONDS.map(Duration::from_secs));
    round
        .find(|&top| top >= longest)
        .unwrap_or_else(|| Duration::from_hours((longest.as_secs() / 86_400 + 1) * 24))
}

/// A count in at most four characters: `999`, `3.6k`, `86k`, `1.2M`.
pub(super) fn brief(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..10_000 => format!("{}k", (count / 100) as f64 / 10.0),
        10_000..1_000_000 => format!("{}k", count / 1000),
        1_000_000..10_000_000 => format!("{}M", (count / 100_000) as f64 / 10.0),
        _ => format!("{}M", count / 1_000_000),
    }
}
