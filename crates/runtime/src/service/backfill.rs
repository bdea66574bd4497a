//! Running past occurrences. A preview is the same plan, not carried out.

mod known;
mod plan;

use jiff::tz::TimeZone;
use tocsin_api::{Backfill, Backfilled, Page, Plan};
use tocsin_engine::{JobName, Run};
use tocsin_schedule::Occurrence;
use tocsin_store::StoredJob;

pub(super) use self::known::records;
use self::plan::Candidates;

use super::jobs;
use crate::Pass;
use crate::service::{ErrorKind, Result, Service, View};

impl View {
    /// Says what a backfill would do. A refusal gives its times in `zone`, or else as the API writes them.
    pub async fn preview_backfill(
        &self,
        name: JobName,
        request: Backfill,
        zone: Option<TimeZone>,
    ) -> Result<Plan> {
        let (stored, candidates) = candidates(&self.service, name, request, zone).await?;
        let plan = self.service.read(move |db| {
            let records = known::records(db, &stored.name, &candidates.occurrences)?;
            Ok(candidates.plan(db, &stored, &records)?.0)
        });
        plan.await
    }
}

pub(crate) async fn backfill(
    service: &Service,
    name: JobName,
    request: Backfill,
) -> Result<Backfilled> {
    let (StoredJob { name, revision, .. }, candidates) =
        candidates(service, name, request, None).await?;
    let made = service.change_job(name.clone(), move |pass| {
        if pass.revision(&name)? != Some(revision) {
            return Err(
                ErrorKind::Conflict.because(format!("job {name} has just been changed; try again"))
            );
        }
        let stored = jobs::require(pass.db(), &name)?;
        let records = records_in_pass(pass, &stored, &candidates.occurrences)?;
        let (plan, occurrences) = candidates.plan(pass.db(), &stored, &records)?;
        let machine = pass.job(&name)?;
        let made = occurrences.into_iter().filter_map(|occurrence| {
            let id = machine.backfill(occurrence);
            machine.give_params(&id, &candidates.params);
            machine.run(id.number).cloned()
        });
        Ok(Backfilled {
            runs: Page::whole(made.collect()),
            left_out: plan.left_out,
        })
    });
    made.await
}

/// The records that may account for some of `occurrences`, with what this pass has done and not yet stored.
pub(super) fn records_in_pass(
    pass: &mut Pass<'_, '_>,
    stored: &StoredJob,
    occurrences: &[Occurrence],
) -> Result<Vec<Run>> {
    let mut records = known::records(pass.db(), &stored.name, occurrences)?;
    let machine = pass.job(&stored.name)?;
    for record in &mut records {
        if let Some(newer) = machine.run(record.id.number) {
            record.clone_from(newer);
        }
    }
    let new = stored.state.last_number() + 1..=machine.state().last_number();
    records.extend(new.filter_map(|number| machine.run(number)).cloned());
    Ok(records)
}

/// Evaluates the schedule, which is too slow for a pass or a read.
async fn candidates(
    service: &Service,
    name: JobName,
    request: Backfill,
    zone: Option<TimeZone>,
) -> Result<(StoredJob, Candidates)> {
    let now = service.now();
    let stored = service.read(move |db| jobs::require(db, &name)).await?;
    service
        .blocking(move || Candidates::of(&stored, request, zone, now).map(|found| (stored, found)))
        .await
}
