//! Whether this server works.

use std::time::Duration;

use tocsin_runtime::Health;

use crate::problem::{Problem, Result};
use crate::service::Service;

const PATIENCE: Duration = Duration::from_secs(5);

/// Passes if the scheduler commits a pass now, and is not draining. Anyone may ask, so it gives no details.
pub(crate) async fn health(service: &Service) -> Result<()> {
    let pass = service.handle.probe();
    let detail = match (
        tokio::time::timeout(PATIENCE, pass).await,
        service.handle.health(),
    ) {
        (Ok(true), Health::Working) => return Ok(()),
        (_, Health::Draining) => "the server is draining",
        (_, Health::Stopped) => "the scheduler has stopped",
        (Err(_), _) => "the scheduler does not answer",
        (Ok(_), _) => "the database is failing",
    };
    Err(Problem::unavailable(detail))
}
