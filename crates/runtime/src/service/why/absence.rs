//! Why an instant has no record.

use jiff::Timestamp;
use tocsin_api::words;
use tocsin_engine::{Window, earlier};
use tocsin_schedule::Occurrence;

use super::Case;
use crate::service::timeline::{INSTANT, Timeline};

impl Case<'_> {
    /// `subject` names the occurrence, if there is one at `at`. A run with other parameters is an `other_run`.
    pub(super) fn absence(
        &self,
        at: Timestamp,
        occurrence: Option<Occurrence>,
        subject: &str,
        has_other_run: bool,
    ) -> String {
        let (state, time) = (&self.stored.state, self.time(at));
        let pending = self.timeline.as_ref().and_then(Timeline::pending);
        let pending = pending.filter(|(next, _)| occurrence.is_some() && at >= next.start);
        let is_old = pending.is_none() && at <= state.scheduled_since();
        // A window that was open when the job was added did run.
        let end = occurrence.map_or(Some(at), |found| found.end);
        if pending.is_none() && end.is_some_and(|end| end <= state.created_at()) {
            let verb = if has_other_run {
                "was scheduled"
            } else {
                "ran"
            };
            return format!(
                "Nothing {verb} at {time}, because the job was only added at {}",
                self.time(state.created_at())
            );
        }
        let awaited = self.awaited().filter(|_| occurrence.is_none());
        let since = Window::new(at, self.now.max(at));
        if let Some(until) = self.stored.pruned_in(since).filter(|_| {
            pending.is_none()
                && (is_old || occurrence.is_some() || self.timeline.is_none() || awaited.is_some())
        }) {
            return format!(
                "What happened at {time} is no longer known: the history up to {} has been pruned",
                self.time(until)
            );
        }
        if let Some(awaited) = awaited.filter(|_| !state.is_removed() && !is_old) {
            return format!("No event is recorded for {time}: {awaited}");
        }
        let Some(timeline) = &self.timeline else {
            let reason = match self.job.leader() {
                _ if state.is_removed() => "has been removed".into(),
                Some(leader) => format!("runs once for each success of {leader}"),
                None => "has no schedule, and runs only when triggered".into(),
            };
            return format!("Nothing is recorded for {time}: the job {reason}");
        };
        if is_old && timeline.origin.is_some() && self.job.heartbeat().is_some() {
            return format!("No report came or fell due at {time}");
        }
        if is_old {
            let since = self.time(state.scheduled_since());
            return format!(
                "Nothing is recorded for {time}, which is before the job's schedule was changed or reset at {since}"
            );
        }
        if occurrence.is_none() && !state.is_removed() {
            return format!(
                "The schedule has no occurrence at {time}{}",
                self.neighbours(timeline, at)
            );
        }
        let not_run = if at > self.now {
            "will not run"
        } else {
            "did not run"
        };
        if let Some(reason) = self.bar(at) {
            let subject = if occurrence.is_some() {
                subject
            } else {
                &format!("Whatever was due at {time}")
            };
            return format!("{subject} {not_run}, because {reason}");
        }
        let day_off = occurrence.and_then(|found| self.day_off(found));
        format!(
            "{subject} {}",
            day_off.unwrap_or_else(|| self.wait(at, pending))
        )
    }

    fn neighbours(&self, timeline: &Timeline<'_>, at: Timestamp) -> String {
        let time = |found: Occurrence| self.time(found.start);
        match (
            timeline.latest(earlier(at, INSTANT)).map(time),
            timeline.after(at).map(time),
        ) {
            (Some(before), Some(after)) => format!("; the nearest are at {before} and {after}"),
            (Some(before), None) => format!("; its last was at {before}"),
            (None, Some(after)) => format!("; its first is at {after}"),
            (None, None) => ", nor at any other time".into(),
        }
    }

    /// What rules an occurrence out.
    fn bar(&self, at: Timestamp) -> Option<String> {
        if let Some(start) = self.job.start.filter(|&start| at < start) {
            return Some(format!(
                "it is before the job's `start`, {}",
                self.time(start)
            ));
        }
        if let Some(until) = self.job.until.filter(|&until| at > until) {
            return Some(format!(
                "it is after the job's `until`, {}",
                self.time(until)
            ));
        }
        let state = &self.stored.state;
        let resumes_at = state.pause().and_then(|pause| pause.until);
        let is_resumed =
            resumes_at.is_some_and(|until| until <= at) && self.job.enabled && state.is_defined();
        (self.repeats_made()).or_else(|| self.hold().filter(|_| !is_resumed))
    }

    /// What an occurrence that nothing rules out is waiting for.
    fn wait(&self, at: Timestamp, pending: Option<(Occurrence, Timestamp)>) -> String {
        let state = &self.stored.state;
        if let Some(until) = state.ahead_of(self.now).filter(|&until| at <= until) {
            return format!("will not run: {}", words::clock_set_back(until, &self.zone));
        }
        if let Some(fate) = self.maintenance_fate(at).filter(|_| pending.is_some()) {
            return fate;
        }
        let jittered = pending.filter(|&(next, due)| next.start == at && due > at.max(self.now));
        match (jittered, pending) {
            (Some((_, due)), _) if !self.job.jitter.is_zero() => {
                format!(
                    "is delayed {} by jitter, and is due at {}",
                    words::between(at, due),
                    self.time(due)
                )
            }
            (Some((_, due)), _) => format!("is due at {}", self.time(due)),
            _ if at > self.now => {
                format!("is not due for another {}", words::between(self.now, at))
            }
            (None, Some((next, _))) => match &self.standstill {
                Some(reason) => format!("is due, but has not started, because {reason}"),
                None if self.job.gate().is_some() && !state.is_catching_up() => {
                    "is due, and waits for the look at the job's files".into()
                }
                None if !state.is_catching_up() => {
                    "is due, and the scheduler is about to deal with it".into()
                }
                None if next.start == at => {
                    "is next in the catch-up backlog, which runs one at a time".into()
                }
                None => format!(
                    "is waiting in the catch-up backlog, which has reached {}",
                    self.time(next.start)
                ),
            },
            (None, None) => "has no record: the schedule was not in force then".into(),
        }
    }
}
