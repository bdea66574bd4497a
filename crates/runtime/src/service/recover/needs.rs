//! What the runs of a survey need of other jobs.

use std::collections::BTreeSet;

use tocsin_engine::{Awaited, Fate, Period, Window};

use super::standing::{NOT_RUN, Remedy, Standing};
use super::survey::{Key, MOST, Role, Survey, times};
use crate::service::{Result, ServiceError};

/// Many runs may each wait for many.
const MOST_LINKS: usize = 20 * MOST;

impl Survey {
    /// Adds the occurrences that its reruns and blocked runs wait for, and those that these do.
    pub(super) fn follow_needs(&mut self) -> Result<()> {
        let mut open = BTreeSet::from_iter(self.items.keys().cloned());
        let mut links = 0;
        while let Some(key) = open.pop_first() {
            let item = &self.items[&key];
            let (is_bystander, is_blocked) =
                (item.role == Role::Bystander, item.standing.is_blocked);
            let mut needs = Vec::new();
            for awaited in self.awaited_by(&key)? {
                let Some(upstream) = self.job(&awaited.job)? else {
                    needs.extend((!is_bystander).then(|| self.add_whole(&awaited)));
                    continue;
                };
                if matches!(
                    awaited.state,
                    Fate::ToCome | Fate::Paused | Fate::Absent | Fate::Unknown
                ) {
                    needs.extend((!is_bystander).then(|| self.add_whole(&awaited)));
                    continue;
                }
                let nominal = Window::new(awaited.scheduled_at, awaited.last_scheduled_at);
                // A run counts even if an edit has since taken its time out of the schedule.
                let one = (awaited.count == 1).then_some(nominal.first);
                let many = one.is_none().then(|| times(&upstream, nominal));
                for at in one.into_iter().chain(many.into_iter().flatten()) {
                    links += 1;
                    if links > MOST_LINKS {
                        let message = format!(
                            "the runs of this period wait for more than {MOST_LINKS} occurrences; recover a shorter one"
                        );
                        return Err(ServiceError::invalid("/to", message));
                    }
                    let need = Key::occurrence(&upstream.name, at);
                    let is_wanted = !is_bystander || (is_blocked && self.is_asked(&upstream, at));
                    if is_wanted && self.items.get(&need).is_none_or(|it| !it.is_awaited) {
                        self.look_into(&upstream, at, Role::Needed)?;
                        open.extend(self.items.contains_key(&need).then(|| need.clone()));
                    }
                    needs.push(need);
                }
            }
            self.items.entry(key).and_modify(|item| item.needs = needs);
        }
        // Only now is it known which of a bystander's needs some other item has brought in.
        let known = BTreeSet::from_iter(self.items.keys().cloned());
        (self.items.values_mut()).for_each(|item| item.needs.retain(|it| known.contains(it)));
        Ok(())
    }

    fn awaited_by(&mut self, key: &Key) -> Result<Vec<Awaited>> {
        let Some(stored) = self.job(&key.job)? else {
            return Ok(Vec::new());
        };
        let (job, standing) = (&stored.definition.job, &self.items[key].standing);
        if job.after.is_empty() || !(standing.is_rerun() || standing.is_blocked) {
            return Ok(Vec::new());
        } else if key.number.is_some() {
            // Only its record knows the period that it stands for.
            return Ok(standing.waiting_for.clone());
        }
        let period = Period::of(job, &stored.state, key.at, standing.is_backfill);
        Ok(self
            .store
            .read(|db| db.waiting_for(job, period, MOST + 1))?)
    }

    /// Adds, as one item, occurrences that no rerun can bring.
    fn add_whole(&mut self, awaited: &Awaited) -> Key {
        let left = |reason: &str| Standing::new(NOT_RUN, Remedy::Left(reason.into()));
        let (at, standing) = match awaited.state {
            Fate::ToCome => {
                let mut standing = Standing::new(NOT_RUN, Remedy::InHand);
                standing.begins_at = Some(awaited.last_scheduled_at.max(self.now));
                (awaited.last_scheduled_at, standing)
            }
            Fate::Paused => (awaited.scheduled_at, left("its job is paused or disabled")),
            Fate::Absent => (awaited.scheduled_at, left("its job has left its file")),
            _ => (awaited.scheduled_at, left("what became of it is not known")),
        };
        let key = Key::occurrence(&awaited.job, at);
        self.add(key.clone(), standing, Role::Needed).count = awaited.count;
        key
    }
}
