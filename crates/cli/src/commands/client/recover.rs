//! `tocsin recover`.

use std::io::{self, Write};

use clap::Args;
use tocsin_api::{Recovery, RecoveryWork, Rerun, Undone, words};
use tocsin_config::printable;

use super::session::{Session, table};
use crate::client::Answer;
use crate::failure::Failure;
use crate::output;

#[derive(Args)]
pub(crate) struct Recover {
    /// The start of the period: an instant, a date or a wall time
    #[arg(long, value_name = "T")]
    from: String,

    /// The last instant of the period. A date includes its whole day
    #[arg(long, value_name = "T")]
    to: String,

    /// Only the jobs with this tag, and what their runs need
    #[arg(long)]
    tag: Option<String>,

    /// Queue the reruns. It is safe to repeat
    #[arg(long)]
    apply: bool,
}

impl Recover {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let body = tocsin_api::Recover {
            from: session.instant("--from", &self.from)?,
            to: session.last_instant("--to", &self.to)?,
            tag: self.tag,
        };
        let path: &[_] = if self.apply {
            &["recover"]
        } else {
            &["recover", "preview"]
        };
        let report: Answer<Recovery> = session.client.post(path, &body)?;
        session.show(&report, |out| {
            write_causes(out, &report, session)?;
            write_reruns(out, &report, self.apply, session)
        })?;
        if let Some(jobs) = words::listed(report.pruned.iter()) {
            output::message(format_args!(
                "some history of this period has been pruned, and is not listed, for {jobs}"
            ));
        }
        Ok(())
    }
}

fn write_causes(out: &mut dyn Write, report: &Recovery, session: &Session) -> io::Result<()> {
    let name = |work: &RecoveryWork| match &work.run {
        Some(run) => run.to_string(),
        None => format!("{} at {}", work.job, session.time(work.scheduled_at)),
    };
    for group in &report.causes {
        let count: u64 = group.items.iter().map(|item| item.count).sum();
        let heading = match group.cause.as_str() {
            "failed" => "Failed".into(),
            "cancelled" => "Cancelled".into(),
            "waiting" => "Waiting for other jobs".into(),
            "not_run" => "Not run".into(),
            reason => format!("Skipped ({})", printable(reason)),
        };
        writeln!(out, "{heading}: {count}")?;
        let row = |item: &Undone| {
            let remarks = [
                (item.count > 1).then(|| format!("and {} more", item.count - 1)),
                item.detail.clone(),
                (item.left.as_ref()).map(|reason| format!("no rerun: {reason}")),
            ];
            [
                item.work.job.to_string(),
                session.time(item.work.scheduled_at),
                item.work.run.iter().map(ToString::to_string).collect(),
                words::listed(item.blocked.iter().map(name)).unwrap_or_default(),
                Vec::from_iter(remarks.into_iter().flatten()).join("; "),
            ]
        };
        let headings = ["JOB", "SCHEDULED", "RUN", "BLOCKED", "DETAIL"];
        table(out, headings, group.items.iter().map(row))?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_reruns(
    out: &mut dyn Write,
    report: &Recovery,
    is_applied: bool,
    session: &Session,
) -> io::Result<()> {
    if report.causes.is_empty() {
        return writeln!(out, "Nothing in this period needs mending.");
    } else if report.reruns.is_empty() {
        return writeln!(out, "There is nothing to rerun.");
    }
    writeln!(out, "Reruns, upstream first: {}", report.reruns.len())?;
    let row = |rerun: &Rerun| {
        [
            rerun.work.job.to_string(),
            session.time(rerun.work.scheduled_at),
            rerun.action.to_string(),
            rerun.work.run.iter().map(ToString::to_string).collect(),
            (rerun.ends_at.map(|at| session.time(at))).unwrap_or_default(),
        ]
    };
    let headings = ["JOB", "SCHEDULED", "ACTION", "RUN", "SHOULD END"];
    table(out, headings, report.reruns.iter().map(row))?;
    match report.ends_at {
        Some(at) => writeln!(
            out,
            "\nAll should end by {}.",
            session.time_and_distance(at)
        )?,
        None => writeln!(out, "\nThere is no estimate of when all will end.")?,
    }
    match (is_applied, report.reruns.len() - report.queued) {
        (false, _) => writeln!(out, "Nothing is queued; --apply queues them."),
        (true, 0) => writeln!(out, "Queued {}.", report.queued),
        (true, rest) => writeln!(
            out,
            "Queued {}; {rest} had been seen to meanwhile.",
            report.queued
        ),
    }
}
