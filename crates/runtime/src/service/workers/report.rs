//! Checking a worker's report, and giving it to passes in slices.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tocsin_api::workers::{
    AttemptReport, LogPiece, RefusalCode, RefusedItem, Report, Reported, Sizes, WorkerId,
};
use tocsin_engine::{AttemptProgress, Ending, LogChunk, Outcome, Straggler, TooDeep};
use tocsin_store::FoundWorker;
use tocsin_worker::secrets::Mask;

use super::{call, key_of};
use crate::service::{Caller, Result, Service};
use crate::workers::{Call, Item, Key, WEIGHT_A_PASS};

/// Every JSON reader can hold a whole number up to this.
const MAX_NUMBER: u64 = 1 << 53;

/// Pieces of a log that follow each other without a gap count as one.
const MAX_STRETCHES: usize = 64;

const MAX_NAME_BYTES: usize = 255;
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(30 * 24);

type Refusal = (RefusalCode, String);

pub(in crate::service) async fn report(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    Report { attempts }: Report,
) -> Result<Reported> {
    let key = key_of(caller, id)?;
    let (mask, (items, mut refused)) = match attempts.iter().any(has_text) {
        true => {
            let mask = mask_for(service, &key).await?;
            let check = move || {
                // It is made at its first use, which must not be in a pass.
                mask.iter().for_each(|mask| drop(mask.text(" ")));
                let checked = check_all(attempts, mask.as_ref());
                Ok((mask, checked))
            };
            crate::service::in_turn(&service.readers, check).await?
        }
        false => (None, check_all(attempts, None)),
    };
    // One slice at a time, so that other workers get their turns. Even without items the worker must be known.
    let mut items = items.into_iter().peekable();
    loop {
        let mut weight = 0;
        let slice = std::iter::from_fn(|| {
            let item = items.next_if(|_| weight < WEIGHT_A_PASS)?;
            weight += item.weight();
            Some(item)
        });
        let slice = slice.collect();
        refused.extend(
            call(service, &key, |reply| {
                Call::Report(slice, mask.clone(), reply)
            })
            .await?,
        );
        if items.peek().is_none() {
            let now = service.now();
            return Ok(Reported { now, refused });
        }
    }
}

fn has_text(item: &AttemptReport) -> bool {
    !item.log.is_empty()
        || (item.progress.as_ref()).is_some_and(|it| it.message.is_some())
        || (item.result.as_ref()).is_some_and(|it| it.error.is_some() || it.progress.is_some())
}

/// Hides the secrets that this server knows. A worker that reads assignments hides its own.
async fn mask_for(service: &Service, key: &Key) -> Result<Option<Mask>> {
    let key = key.clone();
    let known = service.read(move |db| match db.worker(&key.0.0, &key.0.1)? {
        FoundWorker::Known(worker) if worker.abilities.reads.is_none() => {
            Ok(Some((db.notifier_secrets()?, db.job_variables()?)))
        }
        _ => Ok(None),
    });
    let Some(((withheld, files), referred)) = known.await? else {
        return Ok(None);
    };
    Ok(Some(
        Mask::of_server(Arc::new(withheld), Arc::new(referred), &files).await,
    ))
}

fn check_all(attempts: Vec<AttemptReport>, mask: Option<&Mask>) -> (Vec<Item>, Vec<RefusedItem>) {
    let (mut items, mut refused) = (Vec::with_capacity(attempts.len()), Vec::new());
    for attempt in attempts {
        let number = attempt.number;
        match check(attempt, mask) {
            Ok(item) => items.push(item),
            Err((code, detail)) => refused.push(RefusedItem {
                number,
                code,
                detail,
            }),
        }
    }
    (items, refused)
}

fn check(report: AttemptReport, mask: Option<&Mask>) -> Result<Item, Refusal> {
    let log = stretches(report.log)?;
    let mut bytes = log.iter().map(|chunk| chunk.bytes.len()).sum();
    let mut checkpoint = report.checkpoint;
    if let Some(checkpoint) = &mut checkpoint {
        bytes += size("checkpoint", &checkpoint.value, Sizes::LIMITS.checkpoint)?;
        checkpoint.number = checkpoint.number.min(MAX_NUMBER);
    }
    let progress_of = |fraction, message: Option<&str>| {
        let message = message.map(|it| stored_text(it, mask, AttemptProgress::MAX_MESSAGE_BYTES));
        AttemptProgress::new(fraction, message.as_deref())
    };
    let progress =
        (report.progress).map(|it| (it.number, progress_of(it.fraction, it.message.as_deref())));
    let mut ending = report.result.map(Ending::from);
    if let Some(ending) = &mut ending {
        let has_succeeded = ending.outcome == Outcome::Succeeded;
        ending.output.take_if(|_| !has_succeeded);
        if let Some(output) = &ending.output {
            bytes += size("output", output, Sizes::LIMITS.output)?;
        }
        ending
            .output_not_kept
            .take_if(|_| !has_succeeded || ending.output.is_some());
        if let Some(last) = &mut ending.progress {
            **last = progress_of(last.fraction(), last.message());
        }
        if let Some(usage) = &mut ending.usage {
            usage.cpu_ms = usage.cpu_ms.min(MAX_NUMBER);
            usage.peak_memory = usage.peak_memory.min(MAX_NUMBER);
        }
        ending.is_skip &= has_succeeded;
        ending.is_superseded &= ending.outcome == Outcome::Cancelled;
        ending.retry_after = ending.retry_after.map(|it| it.min(LONGEST_RETRY_AFTER));
        for text in [&mut ending.error, &mut ending.output_not_kept]
            .into_iter()
            .flatten()
        {
            *text = stored_text(text, mask, Sizes::LIMITS.error);
        }
    }
    let mut stragglers = report.stragglers;
    if let Some(left) = &mut stragglers {
        left.truncate(Straggler::MOST_RECORDED);
        (left.iter_mut()).for_each(|it| it.name = stored_text(&it.name, mask, MAX_NAME_BYTES));
    }
    Ok(Item {
        number: report.number,
        started_at: report.started_at,
        log,
        progress,
        checkpoint,
        stragglers,
        ending,
        bytes,
    })
}

/// The cut comes after masking, so it cannot leave half a secret. PostgreSQL stores no NUL.
fn stored_text(text: &str, mask: Option<&Mask>, most: usize) -> String {
    let masked = mask.map(|mask| mask.text(text));
    let text = masked.as_deref().unwrap_or(text).replace('\0', "\u{fffd}");
    text[..text.floor_char_boundary(most)].into()
}

/// The size of `value` as JSON, if that is within `most`.
fn size(what: &str, value: &Value, most: usize) -> Result<usize, Refusal> {
    TooDeep::check(value).map_err(|error| (RefusalCode::TooLarge, format!("{what}: {error}")))?;
    match value.to_string().len() {
        found if found > most => {
            let detail = format!("{what}: expected at most {most} bytes as JSON, found {found}");
            Err((RefusalCode::TooLarge, detail))
        }
        found => Ok(found),
    }
}

/// Joins the pieces that follow each other.
fn stretches(pieces: Vec<LogPiece>) -> Result<Vec<LogChunk>, Refusal> {
    let mut all: Vec<LogChunk> = Vec::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        let invalid = |cause| (RefusalCode::Invalid, format!("log/{index}: {cause}"));
        if piece.offset > MAX_NUMBER {
            return Err(invalid(format!(
                "expected an offset of at most {MAX_NUMBER}"
            )));
        }
        let chunk = LogChunk::try_from(piece).map_err(invalid)?;
        match all.last_mut() {
            Some(last) if last.end() == chunk.offset => last.bytes.extend(chunk.bytes),
            Some(last) if last.offset > chunk.offset => {
                return Err(invalid("expected the pieces in order".into()));
            }
            _ => all.push(chunk),
        }
        if all.len() > MAX_STRETCHES {
            let detail =
                format!("log: expected at most {MAX_STRETCHES} stretches with gaps between them");
            return Err((RefusalCode::TooLarge, detail));
        }
    }
    Ok(all)
}
