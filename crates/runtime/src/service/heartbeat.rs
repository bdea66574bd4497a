//! Reports from jobs that run elsewhere.

use tocsin_api::{BeatOutcome, NewBeat};
use tocsin_engine::{Beat, JobName, Refusal, Run};

use crate::Error;
use crate::handle::Scope;
use crate::service::{Result, Service};

/// A message is kept in the run's record, and sent in alerts.
const MAX_MESSAGE_BYTES: usize = 4096;

/// Stores a report, and returns the run that it settled.
pub(crate) async fn report(service: &Service, name: JobName, request: NewBeat) -> Result<Run> {
    let beat = Beat {
        failed: request.outcome == Some(BeatOutcome::Failure),
        message: request.message.as_deref().and_then(tail),
    };
    let report = service.change_job(Scope::Cursor(name.clone()), move |pass| {
        let machine = pass.job(&name)?;
        let id = machine.beat(&beat).map_err(Error::Refused)?;
        let run = match machine.run(id.number).cloned() {
            None => pass.db().run(&id)?,
            settled => settled,
        };
        Ok(run.ok_or(Error::Refused(Refusal::UnknownRun(id)))?)
    });
    report.await
}

/// Refusing a long message would turn a report into silence. Output ends with what matters.
fn tail(message: &str) -> Option<String> {
    let message = message.trim();
    match message.ceil_char_boundary(message.len().saturating_sub(MAX_MESSAGE_BYTES)) {
        _ if message.is_empty() => None,
        0 => Some(message.into()),
        cut => Some(format!("…{}", &message[cut..])),
    }
}
