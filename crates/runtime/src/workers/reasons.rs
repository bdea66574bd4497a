//! The reason for an attempt's end, where its worker gives only the outcome.

use tocsin_api::words::span;
use tocsin_engine::{Ending, Outcome};
use tocsin_store::{ClaimState, Error, NodeId, WorkerClaim, Writer};

use super::StoredStart;

/// Gives `ending` an error, if it was cut short and nothing in it says why.
pub(super) fn supply(
    db: &mut Writer<'_>,
    worker: NodeId,
    claim: &WorkerClaim,
    ending: &mut Ending,
) -> Result<(), Error> {
    if ending.error.is_some() || ending.exit_code.is_some() || ending.is_superseded {
        return Ok(());
    }
    ending.error = Some(match ending.outcome {
        Outcome::Succeeded | Outcome::Failed => return Ok(()),
        Outcome::TimedOut => {
            let start = db.worker_start(worker, claim.number)?;
            let start = start.and_then(|it| serde_json::from_str::<StoredStart>(&it).ok());
            let length = start.and_then(|it| it.timeout());
            let length = length.map(|it| format!(" of {}", span(it)));
            format!(
                "it ran for longer than its timeout{}",
                length.unwrap_or_default()
            )
        }
        Outcome::Cancelled if claim.state == ClaimState::Cancelled => "it was told to stop".into(),
        Outcome::Cancelled => "its worker cancelled it".into(),
        Outcome::Lost => "its worker gave it up".into(),
    });
    Ok(())
}
