//! The servers, and whether this one works.

use std::time::Duration;

use tocsin_runtime::Health;
use tocsin_store::Node;

use super::page::Page;
use crate::problem::{Problem, Result};
use crate::service::Service;

const PATIENCE: Duration = Duration::from_secs(5);

/// Passes if the scheduler commits a pass now, and is not draining. Anyone may ask, so it gives no details.
pub(crate) async fn health(service: &Service) -> Result<()> {
    let pass = service.change(|pass| Ok(pass.db().next_wake()?));
    let detail = match (
        tokio::time::timeout(PATIENCE, pass).await,
        service.handle.health(),
    ) {
        (Ok(Ok(_)), Health::Working) => return Ok(()),
        (_, Health::Draining) => "the server is draining",
        (_, Health::Stopped) => "the scheduler has stopped",
        (Err(_), _) => "the scheduler does not answer",
        (Ok(_), _) => "the database is failing",
    };
    Err(Problem::unavailable(detail))
}

/// The servers that hold a lease, by name.
pub(crate) async fn nodes(service: &Service, after: String, limit: usize) -> Result<Page<Node>> {
    let mut nodes = service.read(|db| Ok(db.nodes()?)).await?;
    nodes.retain(|node| node.name > after);
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Page::cut(nodes, limit, |node| node.name.clone()))
}
