//! A run that waits for other jobs, has waited for them, or has given up on them.

use std::collections::BTreeSet;

use tocsin_api::{UnderMaintenance, words};
use tocsin_engine::{Awaited, Progress, Run, later};

use super::Case;
use super::record::PROMPT;
use crate::service::Result;

/// How many jobs are searched for the maintenances that hold a run up.
const MOST_LOOKED_AT: usize = 128;

impl Case<'_> {
    /// The rest of the sentence about a run that waits, or ended while it did.
    pub(super) fn blocked(&self, run: &Run) -> Result<Option<String>> {
        let (id, Some(what)) = (&run.id, words::waits_for(run, &self.zone)) else {
            return Ok(None);
        };
        Ok(match run.progress {
            Progress::Waiting { deadline } => {
                let (mut held, mut may_run_out, mut left) = (None, false, MOST_LOOKED_AT);
                for awaited in run.waiting_for.chunk_by(|one, other| one.job == other.job) {
                    match self.maintenance_behind(awaited, &mut left)? {
                        Some(hold) => held = held.or(Some(format!("; {hold}"))),
                        None => may_run_out = true,
                    }
                }
                let end = match deadline {
                    _ if !may_run_out => ", and the wait does not run out meanwhile".into(),
                    Some(at) => format!("; it will be skipped at {}", self.time(at)),
                    None => String::new(),
                };
                let (held, mend) = (held.unwrap_or_default(), words::how_to_mend(run));
                Some(format!("is waiting as {id} for {what}{held}{end}{mend}"))
            }
            Progress::Skipped(_) => Some(format!(
                "was skipped, because its time ran out while it waited for {what}; `tocsin retry {id}` has it wait again"
            )),
            Progress::Cancelled => {
                Some(format!("was cancelled as {id}, while it waited for {what}"))
            }
            _ => None,
        })
    }

    /// How maintenance holds up these occurrences of one job, there or further upstream.
    ///
    /// It reads no more jobs than are `left`.
    fn maintenance_behind(&self, awaited: &[Awaited], left: &mut usize) -> Result<Option<String>> {
        if awaited.iter().any(|it| it.state.needs_mending()) {
            return Ok(None);
        }
        let mut unvisited = Vec::from_iter(awaited.first().map(|it| it.job.clone()));
        let mut seen = BTreeSet::new();
        while let Some(name) = unvisited.pop().filter(|_| *left > 0) {
            *left -= 1;
            let Some(stored) = self.read(|db| Ok(db.listed_job(&name)?))? else {
                continue;
            };
            let job = &stored.definition.job;
            if let Some(window) = self.maintenances.of(&name, job, true).holding(self.now) {
                let window = UnderMaintenance::from(window).phrase(&self.zone);
                return Ok(Some(format!("{name} is under {window}")));
            }
            if stored.state.owes_occurrences() {
                return Ok(Some(format!(
                    "{name} is running what a maintenance deferred"
                )));
            }
            let further = job.after.iter().map(|it| it.job.clone());
            unvisited.extend(further.filter(|it| seen.insert(it.clone())));
        }
        Ok(None)
    }
}

/// How a run came to be let through, as clauses.
pub(super) fn remarks(run: &Run) -> impl Iterator<Item = String> {
    let waited = (run.waited.as_deref())
        .filter(|it| run.waiting_for.is_empty() && it.until >= later(it.since, PROMPT))
        .map(|it| {
            format!(
                "it waited {} for {}",
                words::between(it.since, it.until),
                it.job
            )
        });
    let forced = (run.was_forced)
        .then(|| "it was forced, so that neither other jobs nor maintenance held it".to_owned());
    waited.into_iter().chain(forced)
}
