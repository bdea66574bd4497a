//! Finding out whether a run waits for its upstream because of a maintenance.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tocsin_engine::{Awaited, Excuse, JobName};
use tocsin_store::Error;

use super::{Read, Upstream};
use crate::Pass;

/// How many jobs are looked at behind an upstream.
const MOST_LOOKED_AT: usize = 128;

impl Pass<'_, '_> {
    /// How maintenance has kept the upstream `name` from the `awaited` occurrences, `since` the wait began.
    ///
    /// That is given only if the wait may have run out, and only then do the jobs further up count.
    pub(super) fn excuse_of(
        &mut self,
        name: &JobName,
        awaited: &[Awaited],
        since: Option<Timestamp>,
        read: &mut Read,
    ) -> Result<Option<Excuse>, Error> {
        // What has failed is not waiting for a maintenance to end.
        let can_come = !awaited.is_empty() && !awaited.iter().any(|it| it.state.needs_mending());
        let Some(all) = self.maintenance.get().filter(|_| can_come) else {
            return Ok(None);
        };
        let now = self.now();
        let (mut unvisited, mut seen, mut excuse) = (vec![name.clone()], BTreeSet::new(), None);
        while let Some(next) = unvisited.pop().filter(|_| seen.len() < MOST_LOOKED_AT) {
            let Upstream::Stored(stored) = self.upstream(&next, read)? else {
                continue;
            };
            let coverage = all.of(&next, &stored.definition.job, true);
            if coverage.holding(now).is_some() {
                return Ok(Some(Excuse::IsHeld));
            } else if stored.state.owes_occurrences()
                || coverage.between(since.unwrap_or(now), now).next().is_some()
            {
                excuse = Some(Excuse::WasHeld);
            }
            let further = stored
                .definition
                .job
                .after
                .iter()
                .filter(|_| since.is_some());
            unvisited.extend(
                further
                    .map(|it| it.job.clone())
                    .filter(|it| seen.insert(it.clone())),
            );
        }
        Ok(excuse)
    }
}
