//! Raising alerts, in the transaction of whatever caused them.

mod audience;
mod courier;
mod deadlines;
mod output;
mod wording;

use std::borrow::Cow;

use jiff::Timestamp;
use tocsin_engine::{
    Alert, AlertKind, AttemptId, Changes, Job, JobName, Notice, ON_TIME, Outcome, RunState,
    Straggler, earlier, later,
};
use tocsin_store::Error as StoreError;

pub(crate) use self::audience::Audiences;
pub use self::courier::deliver_alerts;

use crate::{Error, Pass};

const TAIL_BYTES: usize = 2000;
const TAIL_LINES: usize = 20;
const RELEASES_A_PASS: usize = 128;

fn gives_up_waiting(notice: &Notice) -> bool {
    matches!(notice, Notice::Skipped { skip, .. } if skip.reason == tocsin_engine::SkipReason::Upstream)
}

impl Pass<'_, '_> {
    /// Tells the notifiers of the alert's job, or else the default ones, as flood control allows.
    ///
    /// The end of a trouble is passed on only if the trouble was, so it can be raised whenever all is well.
    pub(crate) fn raise_alert(&mut self, alert: Alert) -> Result<(), StoreError> {
        let audience = Audiences::default().of_alert(self.db, &alert)?;
        let now = self.now();
        match self.db.offer_alert(alert, now)? {
            Some(alert) => self.queue(alert, &audience),
            None => Ok(()),
        }
    }

    /// Queues a test alert for one notifier, and ends any pause in its deliveries.
    pub fn test_notifier(&mut self, name: &str) -> Result<(), Error> {
        self.require_notifiers([name])?;
        self.db.hasten_notifier(name)?;
        let alert = Alert::new(
            AlertKind::Test,
            self.now(),
            &format!("this is a test of the notifier {name}"),
        );
        Ok(self.queue(alert, &[name.to_owned()])?)
    }

    pub(crate) fn require_notifiers<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<(), Error> {
        let known = self.db.notifiers()?;
        match names.into_iter().find(|name| !known.contains_key(*name)) {
            Some(name) => Err(Error::UnknownNotifier(name.into())),
            None => Ok(()),
        }
    }

    /// Raises the alerts of a step that has been saved. `was_recovering` is as of the job's claim.
    pub(crate) fn raise_alerts_of(
        &mut self,
        name: &JobName,
        job: &Job,
        step: &Changes,
        was_recovering: bool,
        audiences: &mut Audiences,
    ) -> Result<(), StoreError> {
        if step.state.is_removed() {
            if was_recovering && self.db.take_recovery(name)?.is_some() {
                let audience = audiences.of(self.db, Some(name), job.notify.as_deref())?;
                self.queue(wording::removal(name, step.at), &audience)?;
            }
            return self.db.forget_troubles(name);
        }
        let mut alerts = Vec::new();
        for notice in &step.notices {
            // Only a file counts as failed when its run is cancelled.
            if let Notice::RunEnded {
                id,
                state: RunState::Cancelled,
            } = notice
                && step
                    .runs
                    .iter()
                    .any(|run| run.id == *id && run.file.is_some())
                && !self.db.is_open_failure(id)?
            {
                continue;
            }
            // A wait that has run out is a failure, and no all-clear.
            if matches!(notice, Notice::Unblocked) && step.notices.iter().any(gives_up_waiting) {
                self.db.withdraw_alert(name, AlertKind::Blocked)?;
                continue;
            }
            alerts.extend(wording::alert(name, job, step, notice));
            alerts.extend(deadlines::alert(name, job, step, notice));
        }
        let may_recover = was_recovering || alerts.iter().any(|it| it.kind == AlertKind::Failed);
        if may_recover
            && !self.db.is_late(name, job, &step.state, step.at)?
            && let Some(recovery) = self.db.take_recovery(name)?
        {
            alerts.push(wording::recovery(name, step, &recovery));
        }
        if alerts.is_empty() {
            return Ok(());
        }
        let audience = audiences.of(self.db, Some(name), job.notify.as_deref())?;
        if audience.is_empty() {
            return Ok(());
        }
        for mut alert in alerts {
            if alert.kind == AlertKind::Approval {
                // Each one needs an answer of its own, so none may stand for another.
                self.queue(alert, &audience)?;
            } else if alert.kind == AlertKind::Output {
                // Nor may one run's output stand for another's.
                if self.add_output(&mut alert)? {
                    self.queue(alert, &audience)?;
                }
            } else {
                self.add_details(&mut alert, step)?;
                if alert.kind == AlertKind::Failed && job.notify_output {
                    alert.has_output = self.add_output(&mut alert)?;
                }
                let output = alert.has_output.then(|| alert.clone());
                if let Some(alert) = self.db.offer_alert(alert, self.now())? {
                    self.queue(alert, &audience)?;
                } else if let Some(mut output) = output {
                    // The failure is no news, but what it printed is.
                    (output.kind, output.has_output) = (AlertKind::Output, false);
                    self.queue(output, &audience)?;
                }
            }
        }
        Ok(())
    }

    /// Tells that jobs wait for a clock that was set back, or that none does any more. Returns when the last will not.
    pub(crate) fn review_clock(&mut self) -> Result<Option<Timestamp>, StoreError> {
        let now = self.now();
        let furthest = self.db.jobs_ahead_of(later(now, ON_TIME), 1)?.pop();
        if furthest.is_some() != self.db.is_troubled(AlertKind::ClockBehind)? {
            self.raise_alert(wording::clock(furthest.as_ref(), now))?;
        }
        Ok(furthest.map(|(_, until)| earlier(until, ON_TIME)))
    }

    /// Queues the alerts whose quiet is over, and says when the next one's will be.
    pub(crate) fn release_alerts(&mut self) -> Result<Option<Timestamp>, StoreError> {
        let (next, now) = (self.db.next_release()?, self.now());
        if next.is_none_or(|at| at > now) {
            return Ok(next);
        }
        let mut audiences = Audiences::default();
        for alert in self.db.release_alerts(now, RELEASES_A_PASS)? {
            let audience = audiences.of_alert(self.db, &alert)?;
            self.queue(alert, &audience)?;
        }
        self.db.next_release()
    }

    fn queue(&mut self, mut alert: Alert, audience: &[String]) -> Result<(), StoreError> {
        if let (AlertKind::Recovered, Some(job)) = (alert.kind, &alert.job) {
            // These have no end of their own, and after this word each is news again.
            let kinds = [
                AlertKind::Overlap,
                AlertKind::Paused,
                AlertKind::Lost,
                AlertKind::Missed,
                AlertKind::Deadline,
                AlertKind::DeadlineAtRisk,
            ];
            self.db.calm_troubles(job, &kinds)?;
        }
        wording::add_count(&mut alert);
        self.report.has_alerts = true;
        if self.db.queue_alert(&mut alert, audience)? > 0 {
            tracing::warn!("a notifier's queue is full, and its oldest alert was dropped");
        }
        Ok(())
    }

    /// Adds the attempt that says most about the alert's run, and the end of its log.
    fn add_details(&mut self, alert: &mut Alert, step: &Changes) -> Result<(), StoreError> {
        let Some(id) = &alert.run else {
            return Ok(());
        };
        // A fan-out may lose a thousand attempts at once, and must not be read for each.
        let run = match step.runs.iter().find(|run| run.id == *id) {
            Some(run) => Some(Cow::Borrowed(run)),
            None => self.db.run(id)?.map(Cow::Owned),
        };
        let Some(run) = run else {
            return Ok(());
        };
        if let Some(awaited) = Straggler::awaited(run.stragglers()) {
            alert.summary += &format!("; it {awaited}");
        }
        // The attempt that follows a lost one may have started in the same step.
        let attempt = if alert.kind == AlertKind::Lost {
            let attempts = (1..).zip(&run.attempts);
            attempts
                .filter(|(_, it)| it.outcome == Some(Outcome::Lost))
                .last()
        } else {
            run.telling_attempt()
        };
        let Some((number, attempt)) = attempt else {
            return Ok(());
        };
        alert.attempt = Some(attempt.clone());
        let tail = self.db.log_tail(
            &AttemptId {
                run: run.id.clone(),
                number,
            },
            TAIL_BYTES,
        )?;
        let tail = String::from_utf8_lossy(&tail);
        let lines: Vec<&str> = tail.trim_end().lines().collect();
        alert.log =
            (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"));
        Ok(())
    }
}
