//! Finding the work of a period that failed or did not run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::Recover;
use tocsin_engine::{Fate, JobName, Progress, Run, RunState, Timetable, Window, later};
use tocsin_schedule::Occurrence;
use tocsin_store::{JobFilter, RunCursor, RunFilter, Store, StoredJob, fold_tag};

use super::standing::{self, Remedy, Standing};
use crate::service::timeline::Timeline;
use crate::service::{Result, ServiceError, backfill};

/// How many occurrences and runs one recovery looks into.
pub(super) const MOST: usize = 10_000;

/// How many records or jobs one read takes.
const PAGE: usize = 100;

const MOST_PRUNED_NAMED: usize = 100;

/// How long after the period a run that waited in vain is still looked for.
const AFTERMATH: Duration = Duration::from_hours(7 * 24);

/// One piece of work: an occurrence, or with a `number` a run that no other can stand for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) job: JobName,
    pub(super) at: Timestamp,
    pub(super) number: Option<i64>,
}

impl Key {
    pub(super) fn occurrence(job: &JobName, at: Timestamp) -> Self {
        let (job, number) = (job.clone(), None);
        Self { job, at, number }
    }

    fn of(run: &Run) -> Self {
        Self {
            number: (!run.is_for_occurrence() || run.file.is_some()).then_some(run.id.number),
            ..Self::occurrence(&run.job, run.scheduled_at)
        }
    }
}

/// Why an item is in the survey.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It is in the period, and has the tag.
    Asked,
    /// Another item needs it.
    Needed,
    /// It is neither, and may be held up by one that is.
    Bystander,
}

pub(super) struct Item {
    pub(super) standing: Standing,
    pub(super) role: Role,
    pub(super) count: u64,
    /// It was judged as one that a run waits for.
    pub(super) is_awaited: bool,
    pub(super) needs: Vec<Key>,
}

pub(super) struct Survey {
    pub(super) store: Store,
    pub(super) now: Timestamp,
    pub(super) items: BTreeMap<Key, Item>,
    pub(super) pruned: Vec<JobName>,
    /// `None` for one that was removed.
    jobs: BTreeMap<JobName, Option<Arc<StoredJob>>>,
    period: Window,
    tag: Option<String>,
    looked_into: usize,
}

impl Survey {
    pub(super) fn of(store: Store, request: Recover, now: Timestamp) -> Result<Self> {
        let (from, to) = (request.from, request.to.min(now));
        let mut survey = Self {
            store,
            now,
            items: BTreeMap::new(),
            pruned: Vec::new(),
            jobs: BTreeMap::new(),
            period: Window::new(from, to),
            tag: request.tag.as_deref().map(fold_tag),
            looked_into: 0,
        };
        survey.take_runs(RunState::Failed, Some((from, to)))?;
        survey.take_runs(RunState::Cancelled, Some((from, to)))?;
        survey.take_runs(RunState::Skipped, Some((from, later(to, AFTERMATH))))?;
        survey.take_runs(RunState::Waiting, None)?;
        survey.take_jobs()?;
        Ok(survey)
    }

    pub(super) fn job(&mut self, name: &JobName) -> Result<Option<Arc<StoredJob>>> {
        if !self.jobs.contains_key(name) {
            let stored = self.store.read(|db| db.listed_job(name))?;
            let stored = stored.filter(|it| !it.state.is_removed());
            self.jobs.insert(name.clone(), stored.map(Arc::new));
        }
        Ok(self.jobs[name].clone())
    }

    pub(super) fn is_asked(&self, stored: &StoredJob, at: Timestamp) -> bool {
        let mut tags = stored.definition.job.tags.iter();
        self.period.contains(at)
            && (self.tag.as_ref()).is_none_or(|tag| tags.any(|it| fold_tag(it) == *tag))
    }

    fn take_runs(&mut self, state: RunState, times: Option<(Timestamp, Timestamp)>) -> Result<()> {
        let (from, to) = times.unzip();
        let mut filter = RunFilter {
            state: Some(state),
            from,
            to,
            ..RunFilter::default()
        };
        loop {
            let runs = self.store.read(|db| db.runs(&filter, PAGE))?;
            runs.iter().try_for_each(|run| self.take_run(run))?;
            filter.after = runs.get(PAGE - 1).map(RunCursor::from);
            if filter.after.is_none() {
                return Ok(());
            }
        }
    }

    /// Takes the records of skips that began before the period and reach into it.
    fn take_jobs(&mut self) -> Result<()> {
        let from = self.period.first;
        let mut filter = JobFilter {
            tag: self.tag.clone(),
            ..JobFilter::default()
        };
        loop {
            let (jobs, skips) = self.store.read(|db| {
                let jobs = db.jobs(&filter, PAGE)?;
                let skips = jobs.iter().map(|it| db.newest_skip(&it.name, from));
                let skips = skips.collect::<Result<Vec<_>, _>>()?;
                Ok::<_, ServiceError>((jobs, skips))
            })?;
            for run in skips.iter().flatten().filter(|run| run.scheduled_at < from) {
                self.take_run(run)?;
            }
            // A pruned skip may have begun long before the time that is noted for it.
            let since = Window::new(from, self.now);
            let pruned = jobs.iter().filter(|it| it.pruned_in(since).is_some());
            self.pruned.extend(pruned.map(|it| it.name.clone()));
            self.pruned.truncate(MOST_PRUNED_NAMED);
            filter.after = jobs.get(PAGE - 1).map(|it| it.name.clone());
            if filter.after.is_none() {
                return Ok(());
            }
        }
    }

    fn take_run(&mut self, run: &Run) -> Result<()> {
        let is_stuck = |fate: Fate| fate.needs_mending() || fate == Fate::Waiting;
        let is_amiss = match run.progress {
            Progress::Skipped(skip) => {
                !skip.reason.is_on_purpose() && skip.last_scheduled_at >= self.period.first
            }
            Progress::Waiting { .. } => run.waiting_for.iter().any(|it| is_stuck(it.state)),
            _ => true,
        };
        let Some(stored) = is_amiss.then(|| self.job(&run.job)).transpose()?.flatten() else {
            return Ok(());
        };
        let key = Key::of(run);
        let at = key.at.max(self.period.first).min(run.last_scheduled_at());
        let role = match self.is_asked(&stored, at) {
            true => Role::Asked,
            false if run.is_blocked() || run.has_waited_in_vain() => Role::Bystander,
            false => return Ok(()),
        };
        if key.number.is_some() {
            self.count()?;
            let standing = self
                .store
                .read(|db| standing::of_own_work(db, &stored, run))?;
            standing.map(|it| self.add(key, it, role));
        } else if let Progress::Skipped(skip) = run.progress
            && skip.count > 1
        {
            self.take_skips(&stored, run, skip.count)?;
        } else if !self.items.contains_key(&key) {
            self.look_into(&stored, key.at, role)?;
        }
        Ok(())
    }

    /// Takes each of the `count` occurrences that share one record.
    fn take_skips(&mut self, stored: &StoredJob, run: &Run, count: u64) -> Result<()> {
        let all = Window::new(run.scheduled_at, run.last_scheduled_at());
        let is_still_scheduled = stored.state.scheduled_since() <= all.first
            || Timetable::of(&stored.definition.job, &stored.state)
                .and_then(|timetable| timetable.tally(all))
                .is_some_and(|it| (it.count, it.nominal) == (count, all));
        if is_still_scheduled {
            for at in times(stored, all.within(self.period)) {
                if !self.items.contains_key(&Key::occurrence(&stored.name, at)) {
                    self.look_into(stored, at, Role::Asked)?;
                }
            }
        } else {
            self.take_skips_of_earlier_schedule(stored, run, count)?;
        }
        Ok(())
    }

    /// Their times are no longer known, and the present schedule may have far more. So they are
    /// one item, with the command for it, until what the present schedule has in their place is done.
    fn take_skips_of_earlier_schedule(
        &mut self,
        stored: &StoredJob,
        run: &Run,
        count: u64,
    ) -> Result<()> {
        let (job, first, last) = (&stored.name, run.scheduled_at, run.last_scheduled_at());
        let mut present = times(stored, Window::new(first, last)).peekable();
        let advice = match present.peek() {
            Some(from) => format!(
                "`tocsin backfill {job} --from {from} --to {last}` runs what the present one has in their place"
            ),
            None => format!(
                "the present one has nothing in their place, but `tocsin trigger {job}` runs the job"
            ),
        };
        let mut is_seen_to = present.peek().is_some();
        while is_seen_to && let Some(at) = present.next() {
            self.count()?;
            let standing = self.standing(stored, at, true)?;
            is_seen_to = standing.is_none_or(|it| it.remedy == Remedy::InHand);
        }
        if !is_seen_to {
            self.count()?;
            let reason = format!("its schedule has changed since; {advice}");
            // The first of them may be an item too, if a run waits for it.
            let key = Key {
                number: Some(run.id.number),
                ..Key::of(run)
            };
            self.add(key, Standing::of_run(run).left(Some(reason)), Role::Asked)
                .count = count;
        }
        Ok(())
    }

    fn standing(
        &self,
        stored: &StoredJob,
        at: Timestamp,
        is_awaited: bool,
    ) -> Result<Option<Standing>> {
        self.store.read(|db| {
            let records = backfill::records(db, &stored.name, &[Occurrence::point(at)])?;
            standing::of_occurrence(db, stored, at, &records, is_awaited)
        })
    }

    /// Adds the occurrence at `at`, unless it is done or was left out on purpose.
    pub(super) fn look_into(
        &mut self,
        stored: &StoredJob,
        at: Timestamp,
        role: Role,
    ) -> Result<()> {
        self.count()?;
        let is_awaited = role == Role::Needed;
        let standing = self.standing(stored, at, is_awaited)?;
        let key = Key::occurrence(&stored.name, at);
        let is_wanted = |it: &Standing| is_awaited || it.is_blocked || it.remedy != Remedy::InHand;
        if let Some(standing) = standing.filter(is_wanted) {
            let item = self.add(key, standing.clone(), role);
            (item.standing, item.is_awaited) = (standing, is_awaited);
            if item.role == Role::Bystander {
                item.role = role;
            }
        }
        Ok(())
    }

    /// One that is there already stays as it is.
    pub(super) fn add(&mut self, key: Key, standing: Standing, role: Role) -> &mut Item {
        self.items.entry(key).or_insert(Item {
            standing,
            role,
            count: 1,
            is_awaited: false,
            needs: Vec::new(),
        })
    }

    pub(super) fn count(&mut self) -> Result<()> {
        self.looked_into += 1;
        if self.looked_into > 2 * MOST || self.items.len() > MOST {
            let message = format!(
                "expected a period in which at most {MOST} occurrences went wrong; recover a shorter one, or one tag at a time"
            );
            return Err(ServiceError::invalid("/to", message));
        }
        Ok(())
    }
}

/// The nominal times of a job's occurrences within `nominal` that no holiday drops.
pub(super) fn times(stored: &StoredJob, nominal: Window) -> impl Iterator<Item = Timestamp> {
    let job = &stored.definition.job;
    let on_calendar = Timetable::of(job, &stored.state).filter(|_| job.holidays.is_some());
    let all = Timeline::of(stored).into_iter();
    all.flat_map(move |timeline| timeline.starting(nominal.first))
        .map(|found| found.start)
        .take_while(move |&at| at <= nominal.last)
        .filter(move |&at| on_calendar.as_ref().is_none_or(|it| it.has(at)))
}
