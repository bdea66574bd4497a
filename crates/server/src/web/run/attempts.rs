//! One page of a run's attempts. A fan-out may have made thousands.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_api::words;
use tocsin_engine::{Attempt, Outcome, Run, Straggler};
use tocsin_runtime::service::log::Scope;

use super::ending;
use crate::web::charts::{Moment, length, took};

const ROWS: usize = 20;
const STATES: [&str; 4] = ["failed", "running", "cancelled", "succeeded"];

pub(super) struct Attempts {
    pub(super) rows: Vec<Row>,
    /// How many there are in each state that occurs, if that is worth choosing by.
    pub(super) tallies: Vec<(&'static str, usize)>,
    pub(super) number: usize,
    pub(super) pages: usize,
}

pub(super) struct Row {
    pub(super) number: u32,
    pub(super) task: Option<String>,
    pub(super) state: &'static str,
    pub(super) started: Moment,
    pub(super) took: String,
    pub(super) node: String,
    pub(super) ending: String,
    /// For a bar, while it runs.
    pub(super) fraction: Option<f64>,
    pub(super) progress: Option<String>,
    /// Its CPU time and its peak memory.
    pub(super) usage: Option<(String, String)>,
}

fn state(attempt: &Attempt) -> &'static str {
    match attempt.outcome {
        None => "running",
        Some(Outcome::TimedOut | Outcome::Lost) => "failed",
        Some(outcome) => outcome.as_str(),
    }
}

impl Attempts {
    /// The page `number` of those in `scope`, and in the state `only` unless that is empty.
    pub(super) fn of(
        run: &Run,
        scope: &Scope,
        only: &str,
        number: usize,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Self {
        let all = (1..).zip(&run.attempts);
        let mut found: Vec<_> = all
            .filter(|&(number, made)| scope.covers(number, made))
            .collect();
        let tally = |word| {
            (
                word,
                found.iter().filter(|(_, made)| state(made) == word).count(),
            )
        };
        let mut tallies = STATES.map(tally).to_vec();
        tallies.retain(|&(_, count)| count > 0 && found.len() > ROWS);
        found.retain(|(_, made)| only.is_empty() || state(made) == only);
        let pages = found.len().div_ceil(ROWS).max(1);
        let number = number.clamp(1, pages);
        let shown = found.into_iter().skip((number - 1) * ROWS).take(ROWS);
        let rows = shown.map(|(number, made)| Row {
            number,
            task: made.task(),
            state: state(made),
            started: Moment::new(made.started_at, zone),
            took: length(took(made, now)),
            node: made.node.clone(),
            ending: (ending(made).or_else(|| Straggler::awaited(&made.background)))
                .unwrap_or_default(),
            fraction: (made.progress.as_ref().filter(|_| made.outcome.is_none()))
                .and_then(|it| it.fraction()),
            progress: words::progress(made),
            usage: (made.usage).map(|it| (length(it.cpu_time()), words::peak_memory(it))),
        });
        Self {
            rows: rows.collect(),
            tallies,
            number,
            pages,
        }
    }
}
