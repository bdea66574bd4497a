//! Acknowledging failures.

use std::sync::Arc;

use jiff::Timestamp;
use tocsin_api::{Acknowledged, JobAck, RunAck};
use tocsin_engine::{Acknowledgement, JobName, Run, RunId};
use tocsin_store::OpenFailure;

use super::sliced::stopped;
use super::{files, runs};
use crate::service::{Caller, ErrorKind, Result, Service, ServiceError};

const MAX_NOTE_BYTES: usize = 1000;

pub(crate) async fn acknowledge_job(
    service: Arc<Service>,
    job: JobName,
    caller: Caller,
    request: JobAck,
) -> Result<Acknowledged> {
    let choice = files::choice(request.paths)?;
    let word = word(&service, &caller, request.note)?;
    let (mut seen_until, mut closed) = (request.seen_until, 0);
    // Only failed files can be many: older failures of runs are folded.
    if let Some(slices) = files::slices(&service, &job, &choice).await? {
        let name = job.clone();
        let latest = service.read(move |db| Ok(db.open_failures(&name, 1)?.pop()));
        let latest = latest.await?;
        refuse_unseen(latest.as_ref(), seen_until)?;
        seen_until = latest.map(|latest| latest.at);
        for slice in slices {
            let (name, word) = (job.clone(), word.clone());
            let acknowledged = service.change_job(job.clone(), move |pass| {
                Ok(pass.acknowledge_job(&name, &slice, &word)?)
            });
            closed += acknowledged.await.map_err(|it| stopped(it, closed))?;
        }
    }
    let acknowledged = service.change_job(job.clone(), move |pass| {
        let latest = pass.db().open_failures(&job, 1)?.pop();
        match refuse_unseen(latest.as_ref(), seen_until) {
            Ok(()) => closed += pass.acknowledge_job(&job, &choice, &word)?,
            // What has failed between the slices stays open.
            Err(_) if closed > 0 => {}
            Err(refusal) => return Err(refusal),
        }
        let open = pass.db().count_open_failures(&job)?;
        Ok(Acknowledged { job, closed, open })
    });
    acknowledged.await.map_err(|it| stopped(it, closed))
}

fn refuse_unseen(latest: Option<&OpenFailure>, seen_until: Option<Timestamp>) -> Result<()> {
    match latest.zip(seen_until) {
        Some((latest, seen)) if latest.at > seen => Err(ErrorKind::Conflict
            .because("another failure has come since, so nothing was acknowledged; look again")),
        _ => Ok(()),
    }
}

pub(crate) async fn acknowledge_run(
    service: &Service,
    id: RunId,
    caller: &Caller,
    request: RunAck,
) -> Result<Run> {
    let word = word(service, caller, request.note)?;
    runs::change(service, id, move |pass, id| {
        Ok(pass.acknowledge_run(id, &word)?)
    })
    .await
}

fn word(service: &Service, caller: &Caller, note: Option<String>) -> Result<Acknowledgement> {
    if let Some(found) = note
        .as_ref()
        .map(String::len)
        .filter(|&found| found > MAX_NOTE_BYTES)
    {
        let detail = format!("expected at most {MAX_NOTE_BYTES} bytes, found {found}");
        return Err(ServiceError::invalid("/note", detail));
    }
    Ok(Acknowledgement {
        by: caller.name().into(),
        at: service.now(),
        note: note.filter(|note| !note.trim().is_empty()),
    })
}
