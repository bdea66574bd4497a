//! The loop that reports. Whatever arrives while one report is under way goes into the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use tocsin_api::workers::{MAX_REPORT_ITEMS, RefusalCode, RefusedItem, Report, Reported};
use tokio::task::JoinHandle;

use super::unsent::Item;
use super::{Outbox, State};
use crate::servers::{Backoff, Call, Failure, Kind};
use crate::source::HttpSource;

/// A report takes no more once it has this much. Encoded, it is under the 1 MiB of many proxies.
const REPORT_BYTES: usize = 512 * 1024;

/// A report of one item is not made smaller than this.
const FEWEST_BYTES: usize = 1024;

/// An attempt with no more log than this does not wait its turn behind floods of output.
const SHORT_LOG: usize = 16 * 1024;

impl Outbox {
    /// Reports whatever there is, until the servers refuse the token or forget the worker.
    pub(crate) async fn deliver(&self, source: &Arc<HttpSource>) -> Failure {
        let (mut state, mut backoff) = (self.state.subscribe(), Backoff::default());
        let (mut most, mut turn, mut syncing) = (REPORT_BYTES, 0, None::<JoinHandle<()>>);
        loop {
            let _ = state.wait_for(|it| !it.due.is_empty()).await;
            let items = self.state.borrow().batch(most, &mut turn);
            let attempts = Vec::from_iter(items.iter().map(|it| &it.report));
            let call =
                Call::new(Method::POST, &self.worker, &["report"]).body(&Report { attempts });
            let failure = match source.servers.ask::<Reported>(&call).await {
                Ok(reply) => {
                    if std::mem::take(&mut backoff).has_paused() {
                        tracing::info!("a server takes reports again");
                    }
                    self.settle(&items, reply.body.refused);
                    continue;
                }
                Err(failure) => failure,
            };
            match (failure.kind, &items[..]) {
                (Kind::Forgotten | Kind::Unauthorized, _) => return failure,
                (Kind::Rejected, [item]) if most <= FEWEST_BYTES => {
                    let refused = RefusedItem {
                        number: item.report.number,
                        code: RefusalCode::Invalid,
                        detail: failure.cause().into(),
                    };
                    self.settle(&items, vec![refused]);
                    most = REPORT_BYTES;
                }
                // Halving finds the size that a proxy takes, or else the item that is at fault.
                (Kind::Rejected, _) => most /= 2,
                _ => {
                    if !backoff.has_paused() {
                        tracing::warn!("cannot report to {failure}; logs and results wait");
                    }
                    if source.spool.is_some()
                        && syncing.as_ref().is_none_or(JoinHandle::is_finished)
                    {
                        let source = source.clone();
                        syncing = Some(tokio::task::spawn_blocking(move || source.sync()));
                    }
                    backoff.pause(Duration::MAX).await;
                }
            }
        }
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
                let item = unsent.item(number, most.saturating_sub(size).max(1));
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
