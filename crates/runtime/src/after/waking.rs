//! Passing an upstream's news on to those who wait for it, a slice in each pass.

use std::collections::BTreeSet;

use tocsin_engine::{JobName, RunId, Waiter, Wakeup, Window};
use tocsin_store::Error;

use crate::Pass;

/// The upstreams of a pass share this many waiters, but each gets a few.
const WAITERS_A_PASS: usize = 128;
const LEAST_SHARE: usize = 2;

impl Pass<'_, '_> {
    pub(super) fn wake_dependents(&mut self) -> Result<(), Error> {
        let claimed = self.jobs.iter_mut();
        let wakeups =
            claimed.filter_map(|(name, it)| Some((name.clone(), it.machine.take_wakeup()?)));
        let wakeups = Vec::from_iter(wakeups);
        if wakeups.is_empty() {
            return Ok(());
        }
        let share = (WAITERS_A_PASS / wakeups.len()).max(LEAST_SHARE);
        let (mut slices, mut unheard) = (Vec::new(), Vec::new());
        for (name, mut wakeup) in wakeups {
            let is_beginning = wakeup.after.is_none();
            let waiters = self.next_waiters(&name, &mut wakeup, share)?;
            if is_beginning && waiters.is_empty() {
                unheard.push(name.clone());
            }
            slices.push((name, wakeup, waiters));
        }
        let waiters = || slices.iter().flat_map(|it| &it.2);
        self.claim_waiters(waiters())?;
        for (name, mut wakeup, waiters) in slices {
            wakeup
                .missed
                .extend(waiters.into_iter().filter(|it| !self.wake(it)));
            if wakeup.missed.len() > WAITERS_A_PASS {
                // It is cheaper to begin again than to remember them all.
                wakeup.missed.clear();
                match wakeup.after {
                    Some(_) => wakeup.next = Some(Window::ALL),
                    None => wakeup.news = Some(Window::ALL),
                }
            }
            match self.jobs.get_mut(&name) {
                Some(claimed) => claimed.machine.keep_wakeup(wakeup),
                None => return Err(Error::Conflict),
            }
        }
        self.forget_unawaited(&unheard)
    }

    /// Takes those that were missed, and the next `share`.
    fn next_waiters(
        &mut self,
        upstream: &JobName,
        wakeup: &mut Wakeup,
        share: usize,
    ) -> Result<Vec<Waiter>, Error> {
        let again = wakeup.missed.len().min(share);
        let mut waiters = Vec::from_iter(wakeup.missed.drain(..again));
        if let Some(news) = wakeup.news {
            let found = self
                .db
                .waiters(upstream, news, wakeup.after.as_ref(), share)?;
            wakeup.after = found.get(share - 1).cloned();
            if wakeup.after.is_none() {
                wakeup.news = wakeup.next.take();
            }
            waiters.extend(found);
        }
        Ok(waiters)
    }

    /// Claims their jobs and runs, but for those that another server holds.
    fn claim_waiters<'w>(
        &mut self,
        waiters: impl Iterator<Item = &'w Waiter> + Clone,
    ) -> Result<(), Error> {
        let names = waiters.clone().map(|it| &it.job);
        let mut wanted: BTreeSet<_> = names.filter(|&it| !self.jobs.contains_key(it)).collect();
        if let Some(load) = &self.load {
            // An edit has every run checked, and must come first.
            let edits = self.db.edits_of(load, wanted.iter().copied())?;
            let behind = self.db.behind_calendars(wanted.iter().copied())?;
            wanted.retain(|&name| !edits.contains_key(name) && !behind.contains(name));
        }
        let claims = self.db.claim_if_free(wanted.iter().copied())?;
        self.admit_readable(claims)?;
        let runs = waiters.filter_map(|it| {
            let (job, number) = (it.job.clone(), it.run?);
            Some(RunId { job, number })
        });
        self.claim_runs(Vec::from_iter(runs).iter())?;
        for name in wanted {
            if let Some(claimed) = self.jobs.get_mut(name) {
                self.effort.tick(&mut claimed.machine);
            }
        }
        Ok(())
    }

    /// Returns `false` if it must be tried again.
    fn wake(&mut self, waiter: &Waiter) -> bool {
        match (self.jobs.get_mut(&waiter.job), waiter.run) {
            (Some(claimed), Some(number)) => claimed.machine.check_again(number),
            (Some(claimed), None) => claimed.machine.follow_again(),
            // The definition that mends it has its runs checked.
            (None, _) => return self.report.unreadable.iter().any(|it| it.0 == waiter.job),
        }
        true
    }

    /// Stops keeping the occurrences of those of these jobs that have lost their last dependent.
    fn forget_unawaited(&mut self, names: &[JobName]) -> Result<(), Error> {
        let awaited = self.db.awaited_among(names)?;
        for name in names.iter().filter(|&name| !awaited.contains(name)) {
            if let Some(claimed) = self.jobs.get_mut(name) {
                claimed.machine.cease_to_be_awaited();
                self.db.forget_occurrences(name)?;
            }
        }
        Ok(())
    }
}
