//! `tocsin nodes`.

use std::io::{self, Write};

use tocsin_api::{NodeView, words};
use tocsin_config::Diagnostic;

use super::session::{Session, from_now, table};
use crate::client::{Answer, MAX_PAGE};
use crate::failure::Failure;
use crate::output;

pub(super) fn run(session: &Session) -> Result<(), Failure> {
    let nodes = fetch(session)?;
    if session.json {
        output::json_list(&nodes)?;
    } else {
        output::text(|out| {
            servers(out, &nodes)?;
            workers(out, &nodes)?;
            watchers(out, &nodes)
        })?;
    }
    warn_of_files(&nodes);
    Ok(())
}

fn servers(out: &mut dyn Write, nodes: &[Answer<NodeView>]) -> io::Result<()> {
    #[rustfmt::skip]
    let headings = ["NODE", "STATE", "LABELS", "RUNNING", "VERSION", "STARTED", "LEASE ENDS"];
    let rows = nodes
        .iter()
        .filter(|node| node.worker.is_none())
        .map(|node| {
            [
                node.name.clone(),
                node.state().into(),
                joined(node.labels.iter().map(String::as_str)),
                match node.runs_nothing {
                    true => "0/0".into(),
                    false => node.running.to_string(),
                },
                node.version.clone(),
                from_now(node.started_at),
                node.lease_until.map_or("-".into(), from_now),
            ]
        });
    table(out, headings, rows)
}

fn workers(out: &mut dyn Write, nodes: &[Answer<NodeView>]) -> io::Result<()> {
    #[rustfmt::skip]
    let headings = ["WORKER", "STATE", "LABELS", "HANDLERS", "RUNNING", "VERSION", "LAST CONTACT"];
    let rows = nodes.iter().filter_map(|node| {
        let worker = node.worker.as_ref()?;
        let labels = node.labels.iter().map(String::as_str);
        Some([
            node.name.clone(),
            node.state().into(),
            joined(labels.chain(worker.default.then_some("(default)"))),
            words::listed(worker.handlers.iter()).unwrap_or("-".into()),
            format!("{}/{}", node.running, worker.max_running),
            format!("{} {}", worker.client, node.version).trim().into(),
            from_now(worker.last_contact),
        ])
    });
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return Ok(());
    }
    writeln!(out)?;
    table(out, headings, rows)
}

fn watchers(out: &mut dyn Write, nodes: &[Answer<NodeView>]) -> io::Result<()> {
    let rows = nodes
        .iter()
        .flat_map(|node| (node.watching.iter()).map(|job| [job.to_string(), node.name.clone()]));
    let mut rows = Vec::from_iter(rows);
    if rows.is_empty() {
        return Ok(());
    }
    rows.sort();
    writeln!(out)?;
    table(out, ["JOB", "WATCHED BY"], rows.into_iter())
}

fn joined<'a>(words: impl Iterator<Item = &'a str>) -> String {
    Some(Vec::from_iter(words).join(","))
        .filter(|it| !it.is_empty())
        .unwrap_or("-".into())
}

pub(super) fn fetch(session: &Session) -> Result<Vec<Answer<NodeView>>, Failure> {
    let nodes = session.client.list("nodes", Vec::new(), MAX_PAGE);
    Ok(nodes.collect::<Result<_, _>>()?)
}

pub(super) fn warn_of_files(nodes: &[Answer<NodeView>]) {
    for node in nodes {
        if let Some(file) = &node.superseded_file {
            let message = format!(
                "{file} on {} is not in force: a newer one was loaded through another server",
                node.name
            );
            output::diagnostics([&Diagnostic::warning(message)
                .with_help("bring it up to date, or send that server HUP to load it as it is")]);
        }
        if let Some(at) = node.jobs_file_refused_at {
            let message = format!(
                "the jobs file on {} was refused {}; the last good one stays in force",
                node.name,
                from_now(at)
            );
            output::diagnostics([&Diagnostic::warning(message)
                .with_help("that server's log and `tocsin check --jobs` show the errors")]);
        }
    }
}
