//! Taking what a worker says of its attempts.

use std::borrow::Cow;

use jiff::Timestamp;
use tocsin_api::workers::{Checkpoint, RefusalCode, RefusedItem};
use tocsin_engine::{AttemptProgress, Ending, LogChunk, Outcome, Straggler};
use tocsin_store::{Error, WorkerClaim, Writer};
use tocsin_worker::secrets::Mask;

use super::{Held, reasons};
use crate::Pass;

/// So many bytes weigh as much as a result.
const BYTES_A_WEIGHT: usize = 4 << 10;

/// News of one attempt. Its sizes have been checked.
#[derive(Default)]
pub(crate) struct Item {
    pub(crate) number: u64,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) log: Vec<LogChunk>,
    /// With its number.
    pub(crate) progress: Option<(u64, AttemptProgress)>,
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) stragglers: Option<Vec<Straggler>>,
    pub(crate) ending: Option<Ending>,
    /// Of its log, its checkpoint and its output.
    pub(crate) bytes: usize,
}

impl Item {
    /// What it costs a pass. A result alone counts 1.
    pub(crate) fn weight(&self) -> usize {
        1 + (self.log.len() + usize::from(self.checkpoint.is_some())) * 3
            + self.bytes / BYTES_A_WEIGHT
    }

    /// Whether it needs its job's machine.
    pub(super) fn changes_record(&self) -> bool {
        self.ending.is_some() || self.progress.is_some() || self.stragglers.is_some()
    }
}

impl Held {
    /// Returns the items that it has refused.
    pub(super) fn take_report(
        &mut self,
        pass: &mut Pass<'_, '_>,
        items: Vec<Item>,
        mask: Option<&Mask>,
    ) -> Result<Vec<RefusedItem>, Error> {
        let mut refused = Vec::new();
        for item in items {
            let number = item.number;
            let (code, detail) = match self.claims.get(&number) {
                None if !(1..=self.worker.last_number).contains(&number) => (
                    RefusalCode::UnknownAttempt,
                    "this worker was never given an attempt of this number",
                ),
                None => (RefusalCode::Ended, "the attempt's result is stored already"),
                Some(claim) if claim.is_lost() && item.log.is_empty() && item.ending.is_none() => (
                    RefusalCode::Ended,
                    "the attempt has been marked lost, and takes only its log and its result",
                ),
                Some(claim) if claim.is_lost() && is_pruned(pass, claim)? => {
                    (RefusalCode::Ended, "the attempt's run has been pruned")
                }
                Some(_) => {
                    self.take_item(pass, item, mask)?;
                    continue;
                }
            };
            let detail = detail.into();
            refused.push(RefusedItem {
                number,
                code,
                detail,
            });
        }
        Ok(refused)
    }

    fn take_item(
        &mut self,
        pass: &mut Pass<'_, '_>,
        item: Item,
        mask: Option<&Mask>,
    ) -> Result<(), Error> {
        let Some(claim) = self.claims.get_mut(&item.number) else {
            return Ok(());
        };
        let (before, now) = (
            (claim.began_at, claim.log_taken, claim.checkpoint),
            pass.now(),
        );
        let began_at = item.started_at.map(|at| at.min(now).max(claim.given_at));
        claim.began_at = claim.began_at.or(began_at);
        put_log(pass.db, claim, &item.log, mask)?;
        if let Some(checkpoint) = item.checkpoint
            && checkpoint.number > claim.checkpoint
            && pass.db.save_worker_checkpoint(claim, &checkpoint.value)?
        {
            claim.checkpoint = checkpoint.number;
        }
        if let Some(claimed) = pass.jobs.get_mut(&claim.attempt.run.job) {
            let (machine, id) = (&mut claimed.machine, &claim.attempt);
            if let Some((number, progress)) = &item.progress {
                machine.attempt_progressed(id, *number, progress);
            }
            if let Some(left) = &item.stragglers {
                machine.attempt_waits_for(id, left);
            }
        }
        let Some(mut ending) = item.ending else {
            if before != (claim.began_at, claim.log_taken, claim.checkpoint) {
                self.changed.insert(item.number);
            }
            return Ok(());
        };
        reasons::supply(pass.db, self.worker.id, claim, &mut ending)?;
        let started_at = claim.began_at.unwrap_or(claim.given_at);
        let ended_at = ending
            .ended_at
            .map_or(now, |at| at.min(now))
            .max(started_at);
        (ending.started_at, ending.ended_at) = (Some(started_at), Some(ended_at));
        pass.report.ended_on_workers.push((started_at, ended_at));
        pass.end_attempt(&claim.attempt, &ending)?;
        self.claims.remove(&item.number);
        self.dropped.push(item.number);
        Ok(())
    }

    /// Ends all its attempts. Those above `received` never reached it.
    pub(super) fn leave(
        &mut self,
        pass: &mut Pass<'_, '_>,
        received: Option<u64>,
    ) -> Result<(), Error> {
        for claim in self.running() {
            let ending = match received.is_some_and(|last| claim.number > last) {
                true => Ending::undelivered(),
                false => Ending::because(Outcome::Lost, "its worker stopped without reporting it"),
            };
            pass.end_attempt(&claim.attempt, &ending)?;
        }
        pass.db.retire_worker(self.worker.id)
    }
}

/// A log that was stored for such an attempt would never be deleted.
fn is_pruned(pass: &mut Pass<'_, '_>, claim: &WorkerClaim) -> Result<bool, Error> {
    match pass.db.run(&claim.attempt.run) {
        Err(Error::Unreadable(_)) => Ok(false),
        run => Ok(run?.is_none()),
    }
}

/// Stores what is new in `chunks`, and keeps the log's head and tail within its limit.
fn put_log(
    db: &mut Writer<'_>,
    claim: &mut WorkerClaim,
    chunks: &[LogChunk],
    mask: Option<&Mask>,
) -> Result<(), Error> {
    let (head, before) = (claim.log_bytes / 2, claim.log_end);
    let tail = claim.log_bytes - head;
    for chunk in chunks {
        if chunk.end() <= claim.log_taken {
            continue;
        }
        let new = &chunk.bytes[claim.log_taken.saturating_sub(chunk.offset) as usize..];
        let bytes: Cow<'_, [u8]> = mask.map_or(new.into(), |mask| mask.bytes(new).into());
        let start = claim.log_end + chunk.offset.saturating_sub(claim.log_taken);
        let end = start + bytes.len() as u64;
        // No row may cross the end of the head, where the middle is cut out.
        for kept in [
            start..end.min(head),
            start.max(head).max(end.saturating_sub(tail))..end,
        ] {
            if !kept.is_empty() {
                let bytes =
                    bytes[(kept.start - start) as usize..(kept.end - start) as usize].into();
                let offset = kept.start;
                db.put_log(&claim.attempt, &LogChunk { offset, bytes })?;
            }
        }
        (claim.log_taken, claim.log_end) = (chunk.end(), end);
    }
    match claim.log_end == before {
        true => Ok(()),
        false => db.trim_log(&claim.attempt, head..claim.log_end.saturating_sub(tail)),
    }
}
