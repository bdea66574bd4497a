//! What no server has yet of one attempt.

use std::sync::Arc;

use jiff::Timestamp;
use tocsin_api::workers::{AttemptReport, Checkpoint, ProgressReport, RefusalCode};
use tocsin_engine::{Ending, Straggler};
use tocsin_worker::spool::shorten;
use tokio::sync::watch;

use crate::backlog::Backlog;
use crate::spool::Place;

/// An item's bytes besides its log, output, error and checkpoint.
const ITEM_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Unsent {
    /// It goes with whatever is sent next.
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) log: Backlog,
    pub(crate) progress: Option<ProgressReport>,
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) stragglers: Option<Vec<Straggler>>,
    pub(crate) ending: Option<Ending>,
    /// The number of its last stored checkpoint. It is closed if one is refused.
    pub(super) saved: watch::Sender<u64>,
    pub(super) place: Option<Arc<Place>>,
}

/// One attempt's part of a report.
pub(super) struct Item {
    pub(super) report: AttemptReport,
    /// Roughly, before its log is encoded.
    pub(super) bytes: usize,
    log_end: Option<u64>,
}

impl Unsent {
    pub(super) fn has_news(&self) -> bool {
        !self.log.is_empty() || self.has_notes() || self.ending.is_some()
    }

    fn has_notes(&self) -> bool {
        self.progress.is_some() || self.checkpoint.is_some() || self.stragglers.is_some()
    }

    /// With at most `most` bytes of the log. The result waits until all of that has gone.
    pub(super) fn item(&self, number: u64, most: usize) -> Item {
        let (log, waiting) = (self.log.first(most), self.log.bytes());
        let ending = self.ending.as_ref().filter(|_| waiting <= most);
        let output = ending.and_then(|it| it.output.as_deref());
        let values = output.into_iter();
        let values = values.chain(self.checkpoint.as_ref().map(|it| &it.value));
        let error = ending.and_then(|it| it.error.as_ref());
        Item {
            bytes: ITEM_BYTES
                + waiting.min(most)
                + error.map_or(0, String::len)
                + values.map(|it| it.to_string().len()).sum::<usize>(),
            log_end: log.end(),
            report: AttemptReport {
                number,
                started_at: ending.and_then(|it| it.started_at).or(self.started_at),
                log: log.chunks.iter().map(Into::into).collect(),
                progress: self.progress.clone(),
                checkpoint: self.checkpoint.clone(),
                stragglers: self.stragglers.clone(),
                result: ending.cloned().map(Into::into),
            },
        }
    }

    /// Lets go of what a server has taken, and says whether the attempt is done with.
    pub(super) fn taken(&mut self, item: &Item) -> bool {
        let sent = &item.report;
        self.started_at.take_if(|it| sent.started_at == Some(*it));
        self.log.delivered(item.log_end.unwrap_or(0));
        self.progress
            .take_if(|it| sent.progress.as_ref() == Some(it));
        self.stragglers
            .take_if(|it| sent.stragglers.as_ref() == Some(it));
        if let Some(saved) = &sent.checkpoint {
            self.checkpoint.take_if(|it| it.number <= saved.number);
            self.saved.send_replace(saved.number);
        }
        sent.result.is_some()
    }

    /// Gives up the least of what a server has refused, and says whether the attempt is done with.
    ///
    /// An item is refused whole, and the attempt would hold its slot for ever without a result.
    pub(super) fn refused(&mut self, item: &Item, code: RefusalCode, detail: &str) -> bool {
        let sent = &item.report;
        let is_over = matches!(code, RefusalCode::UnknownAttempt | RefusalCode::Ended);
        let ending = self.ending.as_mut().filter(|_| sent.result.is_some());
        if sent.progress.is_some() || sent.checkpoint.is_some() || sent.stragglers.is_some() {
            (self.progress, self.checkpoint, self.stragglers) = (None, None, None);
            self.saved = watch::Sender::default();
            return false;
        }
        match ending {
            Some(_) if is_over => return true,
            Some(ending) if ending.output.is_some() => {
                shorten(ending, &format!("the server refused it: {detail}"));
            }
            _ if item.log_end.is_some() => self.log.delivered(item.log_end.unwrap_or(0)),
            Some(ending) => {
                let bare = Ending::because(ending.outcome, "the server refused its details");
                return std::mem::replace(ending, bare.clone()) == bare;
            }
            None => self.started_at = None,
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use tocsin_engine::{LogChunk, Outcome};
    use tocsin_worker::source::LogUpdate;

    use super::*;

    fn ended() -> Unsent {
        let mut unsent = Unsent::default();
        let (offset, bytes) = (0, b"output".to_vec());
        unsent.log.add(&LogUpdate {
            gap: 0..0,
            chunks: vec![LogChunk { offset, bytes }],
        });
        let mut ending = Ending::new(Outcome::Succeeded);
        ending.output = Some(Box::new(7.into()));
        (unsent.checkpoint, unsent.ending) = (Some(Checkpoint::default()), Some(ending));
        unsent
    }

    #[test]
    fn a_result_goes_with_the_end_of_its_log() {
        let mut unsent = ended();
        assert!(!unsent.taken(&unsent.item(1, 4)));
        let last = unsent.item(1, 4);
        assert_eq!(last.report.log[0].offset, 4);
        assert!(unsent.taken(&last));
    }

    #[test]
    fn each_refusal_gives_up_one_part_and_the_outcome_goes_last() {
        let (mut unsent, mut sent) = (ended(), Vec::new());
        loop {
            let item = unsent.item(1, 100);
            let result = item.report.result.as_ref().unwrap();
            assert_eq!(result.outcome, Outcome::Succeeded);
            let (checkpoint, log) = (&item.report.checkpoint, &item.report.log);
            sent.push([
                checkpoint.is_some(),
                result.output.is_some(),
                !log.is_empty(),
            ]);
            if unsent.refused(&item, RefusalCode::Invalid, "no") {
                break;
            }
        }
        let parts = sent.iter().map(|it| it.iter().filter(|it| **it).count());
        assert_eq!(Vec::from_iter(parts), [3, 2, 1, 0, 0]);
    }
}
