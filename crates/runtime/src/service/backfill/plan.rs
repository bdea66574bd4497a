//! Which occurrences a backfill runs, or why it is refused.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};
use tocsin_api::{Backfill, Plan, Planned, words};
use tocsin_engine::{Params, ResolvedParams, Run, Trigger};
use tocsin_schedule::Occurrence;
use tocsin_store::{Reader, StoredJob};

use super::known::{self, Known};
use crate::service::timeline::Timeline;
use crate::service::{ErrorKind, Result, ServiceError, params};

const MAX_OCCURRENCES: usize = 1000;

/// The occurrences of a range, before the history is looked at.
pub(super) struct Candidates {
    request: Backfill,
    zone: Option<TimeZone>,
    pub(super) occurrences: Vec<Occurrence>,
    pub(super) params: ResolvedParams,
    /// The start of the first that the schedule has yet to deal with.
    pending: Option<Timestamp>,
}

fn written(at: Timestamp, zone: Option<&TimeZone>) -> String {
    zone.map_or_else(|| at.to_string(), |zone| words::instant(at, zone))
}

impl Candidates {
    pub(super) fn of(
        stored: &StoredJob,
        request: Backfill,
        zone: Option<TimeZone>,
        now: Timestamp,
    ) -> Result<Self> {
        let (name, job) = (&stored.name, &stored.definition.job);
        let time = |at| written(at, zone.as_ref());
        let (from, to) = cut_to_bounds(stored, &request, now, time)?;
        if job.heartbeat().is_some() {
            return Err(ErrorKind::Conflict.because(format!(
                "job {name} runs elsewhere, so there is nothing to backfill here"
            )));
        }
        let timeline = Timeline::of(stored).ok_or_else(|| {
            ErrorKind::Conflict.because(format!(
                "job {name} has no schedule to backfill; trigger it instead"
            ))
        })?;
        if let Some(origin) = timeline.origin.filter(|&origin| from < origin) {
            let message = format!(
                "the schedule counts from {}, and has no occurrence before; start there or later",
                time(origin)
            );
            return Err(ServiceError::invalid("/from", message));
        }
        if !timeline.is_in_step() {
            return Err(ErrorKind::Conflict.because(format!(
                "the schedule of job {name} was changed while the clock was set back, so its past occurrences are not known; trigger it instead"
            )));
        }
        let params = params::resolve(job, &request.params)?;
        let in_range = timeline.starting(from).take_while(|it| it.start <= to);
        let occurrences: Vec<_> = in_range.take(MAX_OCCURRENCES + 1).collect();
        if let Some(over) = occurrences.get(MAX_OCCURRENCES) {
            let message = format!(
                "expected a range of at most {MAX_OCCURRENCES} occurrences; end this one before {}, and start the next there",
                time(over.start)
            );
            return Err(ServiceError::invalid("/to", message));
        }
        Ok(Self {
            request: Backfill {
                from,
                to,
                ..request
            },
            zone,
            occurrences,
            // The schedule's own runs have the defaults.
            pending: (timeline.pending().map(|(next, _)| next.start))
                .filter(|_| params.custom().is_none()),
            params,
        })
    }

    /// Chooses those to run, given the `records` that may account for them, and gives them beside the plan.
    pub(super) fn plan(
        &self,
        db: &mut Reader<'_>,
        stored: &StoredJob,
        records: &[Run],
    ) -> Result<(Plan, Vec<Occurrence>)> {
        let Backfill {
            from, to, force, ..
        } = self.request;
        let custom = self.params.custom();
        let known = known::of_each(db, stored, &self.occurrences, records, custom)?;
        let (mut runs, mut chosen, mut pruned) = (Vec::new(), Vec::new(), Vec::new());
        for (&occurrence, known) in self.occurrences.iter().zip(known) {
            let scheduled_at = occurrence.start;
            let forced = match known {
                Known::SeenTo => true,
                Known::Nothing if self.pending.is_some_and(|next| scheduled_at >= next) => true,
                Known::Nothing if stored.may_have_pruned(scheduled_at) => {
                    pruned.push(scheduled_at);
                    true
                }
                Known::Nothing | Known::NotDone => false,
            };
            if force || !forced {
                chosen.push(occurrence);
                runs.push(Planned {
                    scheduled_at,
                    forced,
                });
            }
        }
        if let Some(&newest) = pruned.last().filter(|_| !force) {
            return Err(ErrorKind::Conflict.because(format!(
                "the history has been pruned, so {} up to {} may have succeeded already; start after that, or force the whole range to run",
                words::counted(pruned.len() as u64, "occurrence"),
                written(newest, self.zone.as_ref())
            )));
        }
        let digest = digest(stored, &runs, records, custom)?;
        if self.request.plan.as_ref().is_some_and(|it| *it != digest) {
            return Err(ErrorKind::Conflict.because(
                "the plan has changed since the preview, so nothing was queued; preview it again",
            ));
        }
        let plan = Plan {
            left_out: self.occurrences.len() - runs.len(),
            runs,
            from,
            to,
            digest,
        };
        Ok((plan, chosen))
    }
}

/// The part of the range that is past, and within the job's `start` and `until`.
fn cut_to_bounds(
    stored: &StoredJob,
    &Backfill { from, to, .. }: &Backfill,
    now: Timestamp,
    time: impl Fn(Timestamp) -> String,
) -> Result<(Timestamp, Timestamp)> {
    let job = &stored.definition.job;
    let start = job.start.unwrap_or(Timestamp::MIN);
    let until = job.until.unwrap_or(Timestamp::MAX);
    let (pointer, expected, found) = if from > now {
        let expected = format!("in the past (it is now {})", time(now));
        ("/from", expected, from)
    } else if to < from {
        ("/to", format!("at or after {}", time(from)), to)
    } else if start > now {
        let (name, start) = (&stored.name, time(start));
        return Err(ErrorKind::Conflict.because(format!(
            "job {name} starts at {start}, so it has no past occurrences"
        )));
    } else if to < start {
        let expected = format!("at or after the job's start, {}", time(start));
        ("/to", expected, to)
    } else if from > until {
        let expected = format!("at or before the job's end, {}", time(until));
        ("/from", expected, from)
    } else {
        return Ok((from.max(start), to.min(until).min(now)));
    };
    let message = format!("expected a time {expected}, found {}", time(found));
    Err(ServiceError::invalid(pointer, message))
}

/// It covers the definition, the parameters, the runs, and the last backfill of any of them.
fn digest(
    stored: &StoredJob,
    runs: &[Planned],
    records: &[Run],
    custom: Option<&Params>,
) -> Result<String> {
    let is_planned = |run: &&Run| {
        let found = runs.binary_search_by_key(&run.scheduled_at, |it| it.scheduled_at);
        run.trigger == Trigger::Backfill && found.is_ok()
    };
    let backfills = records.iter().filter(is_planned);
    let last = backfills.map(|run| run.id.number).max();
    let text = serde_json::to_vec(&(&stored.name, stored.revision, runs, last, custom))?;
    Ok(hex::encode(&Sha256::digest(text)[..12]))
}
