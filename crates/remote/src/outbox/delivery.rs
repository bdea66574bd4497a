//! The loop that reports. Whatever arrives while one report is under way goes into the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use tocsin_api::workers::{MAX_REPORT_ITEMS, RefusalCode, RefusedItem, Report, Reported};
use tocsin_worker::Uptime;
use tokio::task::JoinHandle;

use super::size::ReportSize;
use super::unsent::Item;
use super::{Outbox, State};
use crate::servers::{Backoff, Call, Failure, Kind, Reply};
use crate::source::HttpSource;

/// An attempt with no more log than this does not wait its turn behind floods of output.
const SHORT_LOG: usize = 16 * 1024;

impl Outbox {
    /// Reports whatever there is, until the servers refuse the token or forget the worker.
    pub(crate) async fn deliver(&self, source: &Arc<HttpSource>) -> Failure {
        let (mut state, mut backoff) = (self.state.subscribe(), Backoff::default());
        let (mut size, mut turn) = (ReportSize::default(), 0);
        let mut syncing = None::<JoinHandle<()>>;
        loop {
            let _ = state.wait_for(|it| !it.due.is_empty()).await;
            let items = self.state.borrow().batch(size.bytes, &mut turn);
            let is_smallest = items.len() == 1 && size.is_smallest();
            let (mut answer, mut refuses_all) = (self.report(source, &items).await, false);
            // Nothing is given up to what refuses every report, such as a port that now expects HTTPS.
            if is_smallest && answer.as_ref().is_err_and(|it| it.kind == Kind::Rejected) {
                match self.report(source, &[]).await {
                    Ok(_) => answer = self.report(source, &items).await,
                    Err(failure) => (answer, refuses_all) = (Err(failure), true),
                }
            }
            let failure = match answer {
                Ok(reply) => {
                    if std::mem::take(&mut backoff).has_paused() {
                        tracing::info!("a server takes reports again");
                    }
                    size.answered(Uptime::now().since(reply.sent));
                    self.settle(&items, reply.body.refused);
                    continue;
                }
                Err(failure) if refuses_all => {
                    size = ReportSize::default();
                    failure
                }
                Err(failure) if failure.kind != Kind::Rejected => failure,
                Err(failure) if is_smallest => {
                    let refused = items.iter().map(|item| RefusedItem {
                        number: item.report.number,
                        code: RefusalCode::Invalid,
                        detail: failure.cause().into(),
                    });
                    self.settle(&items, refused.collect());
                    size = ReportSize::default();
                    continue;
                }
                Err(_) => {
                    size.refused();
                    continue;
                }
            };
            if failure.kind > Kind::Rejected {
                return failure;
            }
            size.unanswered();
            if !backoff.has_paused() {
                tracing::warn!("cannot report to {failure}; logs and results wait");
            }
            if source.spool.is_some() && syncing.as_ref().is_none_or(JoinHandle::is_finished) {
                let source = source.clone();
                syncing = Some(tokio::task::spawn_blocking(move || source.sync()));
            }
            backoff.pause(Duration::MAX).await;
        }
    }

    async fn report(
        &self,
        source: &HttpSource,
        items: &[Item],
    ) -> Result<Reply<Reported>, Failure> {
        let attempts = Vec::from_iter(items.iter().map(|it| &it.report));
        let call = Call::new(Method::POST, &self.worker, &["report"]).body(&Report { attempts });
        source.servers.ask(&call).await
    }

    fn settle(&self, items: &[Item], refused: Vec<RefusedItem>) {
        let refused: HashMap<_, _> = refused.iter().map(|it| (it.number, it)).collect();
        // A result whose answer was lost is refused when it is sent again.
        for it in refused.values().filter(|it| it.code != RefusalCode::Ended) {
            tracing::warn!(number = it.number, "a report is refused: {}", it.detail);
        }
        let mut places = Vec::new();
        self.state.send_modify(|state| {
            for item in items {
                let number = item.report.number;
                let Some(unsent) = state.attempts.get_mut(&number) else {
                    continue;
                };
                let is_done = match refused.get(&number) {
                    Some(refusal) => unsent.refused(item, refusal.code, &refusal.detail),
                    None => unsent.taken(item),
                };
                if is_done || !unsent.has_news() {
                    state.due.remove(&number);
                }
                if is_done {
                    places.extend(state.attempts.remove(&number).and_then(|it| it.place));
                }
            }
        });
        places.iter().for_each(|it| it.clear());
    }
}

impl State {
    /// The next report, of about `most` bytes. Long logs take turns, from the attempt `turn`.
    fn batch(&self, most: usize, turn: &mut u64) -> Vec<Item> {
        let (mut items, mut size) = (Vec::new(), 0);
        let due = (self.due.range(*turn..)).chain(self.due.range(..*turn));
        let due = due.filter_map(|number| Some((*number, self.attempts.get(number)?)));
        for wants_long in [false, true] {
            for (number, unsent) in due.clone() {
                if (unsent.log.bytes() > SHORT_LOG) != wants_long {
                    continue;
                }
                let mut item = unsent.item(number, most.saturating_sub(size).max(1));
                if wants_long && size > 0 && item.bytes > most && item.report.result.is_some() {
                    // A large result goes alone, and only one with a short log is sure of such a turn.
                    item = unsent.item(number, unsent.log.bytes() - 1);
                }
                let is_full = size >= most || (item.bytes > most && size > 0);
                if !items.is_empty() && (is_full || items.len() == MAX_REPORT_ITEMS) {
                    *turn = number;
                    return items;
                }
                size += item.bytes;
                items.push(item);
            }
        }
        items
    }
}

#[cfg(test)]
mod tests {
    use tocsin_engine::{Ending, LogChunk, Outcome};
    use tocsin_worker::source::LogUpdate;

    use super::*;

    #[test]
    fn a_large_result_with_a_long_log_gets_its_turn_among_endless_small_ones() {
        let (outbox, mut turn) = (Outbox::new("worker".into()), 0);
        let (offset, bytes) = (0, vec![b'x'; 2 * SHORT_LOG]);
        let chunks = vec![LogChunk { offset, bytes }];
        let mut large = Ending::new(Outcome::Succeeded);
        large.output = Some(Box::new("x".repeat(600_000).into()));
        outbox.open(1, None);
        outbox.log(1, &LogUpdate { gap: 0..0, chunks });
        outbox.end(1, large);
        for number in 2..6 {
            outbox.open(number, None);
            outbox.end(number, Ending::new(Outcome::Succeeded));
            let items = (outbox.state.borrow()).batch(ReportSize::default().bytes, &mut turn);
            outbox.settle(&items, Vec::new());
        }
        assert!(!outbox.has(1));
    }
}
