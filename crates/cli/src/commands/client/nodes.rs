//! `tocsin nodes`.

use super::session::Session;
use crate::client::{Answer, MAX_PAGE, Node};
use crate::failure::Failure;

pub(super) fn run(session: &Session) -> Result<(), Failure> {
    let nodes: Vec<Answer<Node>> = session
        .client
        .list("nodes", Vec::new(), MAX_PAGE)
        .collect::<Result<_, _>>()?;
    session.list("nodes", &nodes, ["NODE", "STARTED"], |node| {
        [
            node.name.clone(),
            session.time_and_distance(node.started_at),
        ]
    })
}
