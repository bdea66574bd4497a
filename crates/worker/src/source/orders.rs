//! The orders that a source has for its worker.

use std::collections::VecDeque;

use tokio::sync::watch;

use super::{Answer, Order, Unanswered};

/// Numbers orders, and keeps each until the worker has it.
#[derive(Default)]
pub struct Orders(watch::Sender<Queue>);

#[derive(Default)]
struct Queue {
    count: u64,
    /// Those that the worker has not said it has.
    waiting: VecDeque<(u64, Order)>,
}

impl Orders {
    /// Adds the next.
    pub fn give(&self, order: Order) {
        self.0.send_modify(|orders| {
            orders.count += 1;
            orders.waiting.push_back((orders.count, order));
        });
    }

    /// Does the work of [`Source::orders`](super::Source::orders).
    pub fn after(&self, received: u64) -> Answer<'_, Vec<(u64, Order)>> {
        self.0.send_if_modified(|orders| {
            orders.waiting.retain(|(number, _)| *number > received);
            false
        });
        let mut orders = self.0.subscribe();
        Box::pin(async move {
            let orders = orders.wait_for(|it| it.count > received).await;
            let orders = orders.map_err(|error| Unanswered(error.to_string()))?;
            Ok(orders.waiting.clone().into())
        })
    }
}
