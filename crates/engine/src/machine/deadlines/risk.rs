//! Warning of a deadline that a run is expected to miss.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use crate::estimate::{Estimator, Outlook, Subject};
use crate::{
    JobName, Machine, Notice, ON_TIME, Progress, Risk, Snapshot, Timetable, Wait, Window, earlier,
    later,
};

impl Machine {
    /// Estimates the end of each unfinished run that has a deadline ahead, and warns once of each that is past it.
    ///
    /// `read` gives a job that one of them waits for, as it is stored. `None` stands for one that is gone or damaged.
    pub fn estimate_ends<E>(
        &mut self,
        mut read: impl FnMut(&JobName) -> Result<Option<Rc<Snapshot>>, E>,
    ) -> Result<(), E> {
        let now = self.moment.now;
        // The end of a maintenance brings a pass.
        if !self.keeps_deadlines() || self.is_under_maintenance() {
            return Ok(());
        }
        let watched = self.runs.unfinished().filter_map(|run| {
            let at = run
                .deadline_at
                .filter(|&at| at > now && !self.maintenance_at(at))?;
            (run.at_risk.is_none() && self.is_deadline_open(run.id.number))
                .then_some((run.id.number, at))
        });
        for (number, deadline) in Vec::from_iter(watched) {
            let subject = Subject {
                name: &self.name,
                job: &self.job,
                state: &self.state,
                runs: self.runs.unfinished().collect(),
            };
            let mut estimator = Estimator::new(now, &mut read);
            let (outlook, _) = estimator.end_of(&subject, |run| run.id.number == number)?;
            match outlook {
                Outlook::Never(job) => self.warn(number, job, None),
                Outlook::Ends(it) if it.at > deadline || later(now, it.left) >= deadline => {
                    let end = it.end(now);
                    let job = self.cause_of(number, deadline, it.cause);
                    self.warn(number, job, Some(end));
                }
                outlook => {
                    if let Outlook::Ends(estimate) = outlook {
                        let turns_at = earlier(deadline, estimate.left);
                        self.risk_at = Some(self.risk_at.map_or(turns_at, |it| it.min(turns_at)));
                    }
                    let waits = estimator.waits;
                    self.hear_from(number, waits);
                }
            }
        }
        Ok(())
    }

    /// Has a blocked run woken by news of the jobs that it waits for through others.
    fn hear_from(&mut self, number: i64, waits: BTreeMap<JobName, Window>) -> Option<()> {
        let block = self.runs.get(number)?.notes.block.as_ref()?;
        let is_new = |(upstream, window): &(JobName, Window)| {
            let mut known = block.waits.iter().chain(&block.further);
            !known.any(|it| it.upstream == *upstream && it.window.joined(*window) == it.window)
        };
        let new = Vec::from_iter(waits.into_iter().filter(is_new));
        if new.is_empty() {
            return None;
        }
        let block = self.runs.edit(number)?.notes.block.as_mut()?;
        for (upstream, window) in new {
            block.further.retain(|it| it.upstream != upstream);
            block.further.push(Wait { upstream, window });
        }
        // Another server may be storing such news, and looking for waiters too soon.
        block.is_checked = false;
        self.waits
            .insert(number, [&block.waits[..], &block.further].concat());
        Some(())
    }

    /// The due times of the runs that this pass has set back, though their fates are the same.
    pub(in crate::machine) fn setbacks(&self, timetable: Option<&Timetable>) -> Vec<Window> {
        let due = |notice: &Notice| {
            let id = match notice {
                Notice::Blocked { run } => run,
                Notice::AttemptEnded {
                    id,
                    attempt,
                    retry_at,
                } => {
                    let run = self.runs.get(id.run.number)?;
                    // A fan-out may retry thousands of items, each in a moment.
                    let is_long =
                        attempt.step.is_none() || *retry_at > Some(later(self.moment.now, ON_TIME));
                    let is_idle = matches!(run.progress, Progress::Retrying { .. });
                    Some(&id.run).filter(|_| is_idle || (is_long && retry_at.is_some()))?
                }
                _ => return None,
            };
            timetable?
                .due_of(self.run(id.number)?.scheduled_at)
                .map(Window::at)
        };
        self.notices.iter().filter_map(due).collect()
    }

    /// A backfill may have met it.
    fn is_deadline_open(&self, number: i64) -> bool {
        self.state.deadlines.open.iter().any(|it| it.run == number)
    }

    /// No other job is to blame if the run would be late even without a wait.
    fn cause_of(&self, number: i64, deadline: Timestamp, first_in_chain: JobName) -> JobName {
        let usual = self.state.usual_duration(&self.job).unwrap_or_default();
        match later(self.runs[number].due(), usual) > deadline {
            true => self.name.clone(),
            false => first_in_chain,
        }
    }

    fn warn(&mut self, number: i64, job: JobName, expected_at: Option<Timestamp>) {
        let since = self.moment.now;
        if let Some(run) = self.runs.edit(number) {
            run.at_risk = Some(Box::new(Risk {
                since,
                job,
                expected_at,
            }));
            let run = run.id.clone();
            self.notices.push(Notice::DeadlineAtRisk { run });
        }
    }
}
