//! `retry`, in both its forms.

use jiff::Timestamp;
use tocsin_engine::{Backoff, Retry, RetryLimit, RetrySchedule};
use tocsin_schedule::{Parser, Schedule};

use super::spec::{RetrySpec, refuse_without};
use super::{JobContext, schedule};
use crate::fault::Faults;
use crate::shape::Field;

/// A retry schedule that gives more retries than this is taken to have no end.
const MANY_RETRIES: usize = 1000;

/// Reads the `retry` of a job, and those of its steps.
pub(super) struct Reader<'a> {
    pub(super) parser: Parser,
    /// The job's own schedule, whose windows bound the retries.
    pub(super) regular: Option<&'a Schedule>,
    pub(super) context: &'a JobContext,
}

impl Reader<'_> {
    pub(super) fn read(&self, written: &Field<RetrySpec>, faults: &mut Faults) -> Option<Retry> {
        let spec = written.get()?;
        faults.at("retry", |faults| {
            resolve(spec, &self.parser, self.regular, self.context, faults)
        })
    }
}

fn resolve(
    spec: &RetrySpec,
    parser: &Parser,
    regular: Option<&Schedule>,
    context: &JobContext,
    faults: &mut Faults,
) -> Option<Retry> {
    match (spec.attempts.is_written(), spec.schedule.is_written()) {
        (true, false) => backoff(spec, faults).map(Retry::Backoff),
        (false, true) => {
            let keys = [
                ("backoff", spec.backoff.is_written()),
                ("factor", spec.factor.is_written()),
                ("max_backoff", spec.max_backoff.is_written()),
            ];
            refuse_without("`attempts`", &keys, faults);
            let limit = spec.limit.value().unwrap_or_default();
            let parser = match spec.timezone.value() {
                Some(zone) => parser.clone().zone(zone),
                None => parser.clone(),
            };
            let parsed = parser.parse_retry(spec.schedule.get()?);
            let schedule = faults.at("schedule", |faults| {
                let schedule = schedule::accept(parsed, faults)?;
                if schedule.polls_files() || !schedule.events().is_empty() {
                    faults.error("expected the times of the retries, found file polling or events");
                    return None;
                }
                if schedule.at_start() {
                    faults.error("expected the times of the retries, found `@reboot`");
                    return None;
                }
                check_bound(&schedule, limit, regular, context, faults);
                Some(schedule)
            })?;
            Some(Retry::Schedule(RetrySchedule {
                schedule,
                at: spec.at.value().unwrap_or_default(),
                limit,
            }))
        }
        (both, _) => {
            let found = if both { "both" } else { "neither" };
            faults
                .error(format!("expected `attempts` or `schedule`, found {found}"))
                .blame_key()
                .help(
                    "`retry = { attempts = 3, backoff = \"15s\" }` gives one try and two retries",
                );
            None
        }
    }
}

fn backoff(spec: &RetrySpec, faults: &mut Faults) -> Option<Backoff> {
    let keys = [
        ("at", spec.at.is_written()),
        ("limit", spec.limit.is_written()),
        ("timezone", spec.timezone.is_written()),
    ];
    refuse_without("`schedule`", &keys, faults);
    Some(Backoff {
        attempts: spec.attempts.value()?,
        backoff: spec.backoff.value().unwrap_or(Backoff::DEFAULT_PAUSE),
        factor: spec.factor.get().map_or(1.0, |factor| factor.0),
        max_backoff: spec.max_backoff.value(),
    })
}

fn check_bound(
    retries: &Schedule,
    limit: RetryLimit,
    regular: Option<&Schedule>,
    context: &JobContext,
    faults: &mut Faults,
) {
    let is_bounded = regular.is_some_and(|regular| match limit {
        RetryLimit::Window => has_windows(regular, context.now),
        RetryLimit::Occurrence => true,
        RetryLimit::None => false,
    });
    let mut cursor = retries.retry_cursor(context.now);
    let mut slots = std::iter::from_fn(|| retries.advance_within(&mut cursor, None));
    if slots.next().is_none() {
        schedule::check_fires(retries, context, faults);
    } else if !is_bounded && slots.nth(MANY_RETRIES - 1).is_some() {
        faults
            .warning("these retries have no bound: a run that keeps failing holds up the job")
            .help("use `attempts`, a retry schedule with a count, or a job schedule with windows");
    }
}

fn has_windows(schedule: &Schedule, now: Timestamp) -> bool {
    schedule.members().iter().all(|member| {
        member
            .next_after(now)
            .is_none_or(|next| next.end.is_some_and(|end| end > next.start))
    })
}
