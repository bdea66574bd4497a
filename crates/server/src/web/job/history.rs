//! A page of a job's records, newest first.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use tocsin_api::{Page, words};
use tocsin_engine::{JobName, Progress, Run, earlier};
use tocsin_runtime::service::{BlockingView, RunCursor, RunFilter};

use super::calendar::midnight;
use crate::problem::Result;
use crate::web::charts::{Moment, length};
use crate::web::run::{ending, skipped};

const ROWS: usize = 25;

pub(super) struct Record {
    pub(super) run: Run,
    pub(super) scheduled: Moment,
    pub(super) took: String,
    pub(super) note: String,
}

/// The records after `after`, of one day or of all.
pub(super) fn read(
    view: &BlockingView,
    job: &JobName,
    zone: &TimeZone,
    day: Option<Date>,
    after: Option<RunCursor>,
    now: Timestamp,
) -> Result<Page<Record>> {
    let morrow = day.and_then(|day| day.tomorrow().ok());
    let mut filter = RunFilter {
        job: Some(job.clone()),
        from: day.map(|day| midnight(day, zone)),
        to: morrow.map(|day| earlier(midnight(day, zone), Duration::from_millis(1))),
        after,
        ..RunFilter::default()
    };
    let mut runs = view.runs(&filter, ROWS + 1)?;
    if let Some(from) = filter.from.take().filter(|_| runs.len() <= ROWS) {
        // A skip that began on an earlier day may account for this one too.
        filter.to = Some(earlier(from, Duration::from_millis(1)));
        let older = view.runs(&filter, ROWS)?.into_iter();
        runs.extend(older.filter(|run| run.last_scheduled_at() >= from));
    }
    let records = runs.into_iter().map(|run| Record {
        scheduled: Moment::new(run.scheduled_at, zone),
        took: run.took(now).map(length).unwrap_or_default(),
        note: note(&run, zone),
        run,
    });
    Ok(Page::cut(records.collect(), ROWS, |record| {
        RunCursor::from(&record.run).to_string()
    }))
}

fn note(run: &Run, zone: &TimeZone) -> String {
    let progress = match run.progress {
        Progress::Skipped(skip) => {
            let note = run.note.as_ref().map(|note| format!(" · {note}"));
            Some(skipped(skip, zone) + &note.unwrap_or_default())
        }
        Progress::Retrying { retry_at } => {
            Some(format!("again at {}", words::instant(retry_at, zone)))
        }
        _ => None,
    };
    let is_retried = run.steps.is_empty() && run.attempts.len() > 1;
    let attempts = is_retried.then(|| format!("{} attempts", run.attempts.len()));
    let file = run.file.as_ref().map(ToString::to_string);
    let parts = [
        words::note(run),
        run.telling_attempt()
            .and_then(|(_, attempt)| ending(attempt)),
        (run.attempts.last())
            .filter(|it| it.outcome.is_none() && it.step.is_none())
            .and_then(words::progress),
        attempts,
        progress,
        words::deadline_note(run),
        file,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
