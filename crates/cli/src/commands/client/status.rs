//! `tocsin status`.

use std::io::{self, Write};
use std::process::ExitCode;

use tocsin_api::Verdict;

use super::session::{Session, from_now, table};
use crate::client::Answer;
use crate::failure::Outcome;

pub(super) fn run(session: &Session) -> Outcome {
    let status: Answer<Verdict> = session.client.get(&["status"])?;
    session.show(&status, |out| describe(out, &status, session))?;
    Ok(if status.ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn describe(out: &mut dyn Write, status: &Verdict, session: &Session) -> io::Result<()> {
    writeln!(out, "{}", status.summary)?;
    status
        .detail
        .iter()
        .try_for_each(|detail| writeln!(out, "{detail}"))?;
    for maintenance in &status.maintenance {
        let line = super::maintenance::standing(maintenance, session);
        writeln!(out, "Note: {}.", tocsin_config::printable(&line))?;
    }
    for (servers, trouble) in [
        (
            &status.refused_files,
            "has an error, and the last good one stays in force",
        ),
        (&status.superseded_files, "is not in force"),
    ] {
        if !servers.is_empty() {
            writeln!(
                out,
                "The jobs file on {} {trouble}.",
                tocsin_config::printable(&servers.join(", "))
            )?;
        }
    }
    let failing =
        (status.failing.iter()).map(|it| (&it.job, "failing", Some(it.at), &it.run, &it.summary));
    let late = (status.late.iter()).map(|it| (&it.job, "late", it.since, &it.run, &it.summary));
    let troubles: Vec<_> = failing.chain(late).collect();
    if troubles.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    let rows = troubles.iter().map(|&(job, state, since, run, summary)| {
        [
            job.to_string(),
            state.into(),
            since.map_or("-".into(), from_now),
            run.as_ref().map_or("-".into(), ToString::to_string),
            summary.clone(),
        ]
    });
    table(out, ["JOB", "STATE", "WHEN", "RUN", "WHY"], rows)?;
    match (status.failing_jobs + status.late_jobs).saturating_sub(troubles.len()) {
        0 => Ok(()),
        more => writeln!(out, "and {more} more; `tocsin jobs` lists every job"),
    }
}
