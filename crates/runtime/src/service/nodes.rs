//! The servers and workers, and the jobs that none of them can take.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tocsin_api::{NodeView, Page, WorkerView};
use tocsin_engine::{Action, JobName};
use tocsin_store::{Error, NodeId, Reader, StoredJob, Worker, WorkerFate};

use crate::Health;
use crate::liveness::what_named_job_lacks;
use crate::service::{Result, View};
use crate::verdict::lack_of_server;

/// A name is not enough: a server that was killed and started again is listed twice for a while.
fn cursor(node: &NodeView) -> String {
    format!("{}-{}", node.name, node.id)
}

/// The servers that hold a lease, by name.
pub(crate) fn all(db: &mut Reader<'_>) -> Result<Vec<NodeView>> {
    let (nodes, claims, refused) = (db.nodes()?, db.watch_claims()?, db.refused_files()?);
    let superseded = db.superseded_files()?;
    let mut views = Vec::new();
    for node in &nodes {
        let held = claims.iter().filter(|claim| match db.is_shared() {
            true => claim.holder(&nodes) == Some(node),
            false => claim.is_open_to(node.id, &nodes),
        });
        let mut watching: Vec<_> = held.map(|claim| claim.job.clone()).collect();
        watching.sort();
        views.push(NodeView {
            id: node.id.0,
            name: node.name.clone(),
            started_at: node.started_at,
            labels: node.labels.clone(),
            version: node.version.clone(),
            draining: node.draining,
            lease_until: node.lease_until,
            running: db.running_on(node.id)?.len(),
            watching,
            jobs_file_refused_at: refused.get(&node.name).copied(),
            superseded_file: superseded.get(&node.name).cloned(),
            runs_nothing: node.runs_nothing(),
            worker: None,
            is_failing: false,
        });
    }
    views.sort_by_cached_key(cursor);
    Ok(views)
}

/// The workers that have not left, by name. One that was killed and started again is left out.
pub(crate) fn workers(db: &mut Reader<'_>, now: Timestamp) -> Result<Vec<NodeView>, Error> {
    let mut workers = db.workers()?;
    if workers.is_empty() {
        return Ok(Vec::new());
    }
    let (running, lost) = (db.running_by_node()?, db.lost_workers()?);
    workers.retain(|worker| {
        let is_replaced = (lost.get(&worker.id)).is_some_and(|it| it.fate == WorkerFate::Replaced);
        !is_replaced || worker.is_present(now) || running.contains_key(&worker.id)
    });
    let mut watching = BTreeMap::<_, Vec<_>>::new();
    for claim in db.watch_claims()? {
        if let Some(worker) = claim.worker(now) {
            watching.entry(worker).or_default().push(claim.job);
        }
    }
    let views = workers.into_iter().map(|worker| {
        let mut watching = watching.remove(&worker.id).unwrap_or_default();
        watching.sort();
        let running = running.get(&worker.id).copied().unwrap_or(0);
        view_of(worker, running, watching, now)
    });
    let mut views = Vec::from_iter(views);
    views.sort_by_cached_key(cursor);
    Ok(views)
}

fn view_of(worker: Worker, running: usize, watching: Vec<JobName>, now: Timestamp) -> NodeView {
    let silent = !worker.is_present(now);
    let mut labels = worker.abilities.labels;
    let handlers = labels
        .iter()
        .filter_map(|it| it.strip_prefix(Action::HANDLER_LABEL));
    let handlers = handlers.map(Into::into).collect();
    labels.retain(|it| !it.starts_with(Action::HANDLER_LABEL));
    NodeView {
        id: worker.id.0,
        name: worker.name,
        started_at: worker.started_at,
        labels,
        version: worker.version,
        draining: worker.draining,
        lease_until: None,
        running,
        watching,
        jobs_file_refused_at: None,
        superseded_file: None,
        runs_nothing: false,
        worker: Some(WorkerView {
            token: worker.token,
            client: worker.client,
            handlers,
            default: worker.abilities.default,
            allow: worker.abilities.allow,
            max_running: worker.max_running,
            // A contact is stored a moment ahead, to save writes.
            last_contact: worker.contact_at.min(now),
            silent,
        }),
        is_failing: false,
    }
}

/// The servers and workers, and what they cannot do.
pub struct Cluster {
    /// Those that hold a lease, by name.
    pub servers: Vec<NodeView>,
    /// Those that have not left, by name.
    pub workers: Vec<NodeView>,
    /// Some of the enabled jobs that none of them can take, and why.
    pub stranded: Vec<(JobName, String)>,
    /// Why this server starts nothing. Its record cannot say so if it cannot write.
    pub fault: Option<String>,
}

impl View {
    /// The servers, after a probe of this one, and up to `limit` stranded jobs.
    pub async fn cluster(&self, limit: usize) -> Result<Cluster> {
        let (service, handle) = (&self.service, &self.service.handle);
        let fault = service.health().await.err().map(|error| error.to_string());
        let now = service.now();
        let (mut servers, workers, stranded) = service
            .read(move |db| Ok((all(db)?, workers(db, now)?, stranded(db, now, limit)?)))
            .await?;
        let fault = fault.filter(|_| handle.health() != Health::Draining);
        for server in &mut servers {
            server.is_failing = fault.is_some() && handle.is_node(NodeId(server.id));
        }
        Ok(Cluster {
            servers,
            workers,
            stranded,
            fault,
        })
    }

    /// The servers that hold a lease and the workers, by name.
    pub async fn nodes(&self, after: String, limit: usize) -> Result<Page<NodeView>> {
        let now = self.service.now();
        let both = self
            .service
            .read(move |db| Ok((all(db)?, workers(db, now)?)));
        let (mut views, workers) = both.await?;
        views.extend(workers);
        views.sort_by_cached_key(cursor);
        views.retain(|view| cursor(view) > after);
        Ok(Page::cut(views, limit, cursor))
    }
}

/// Why no server starts a job, if none does. `health` is this server's.
pub(crate) fn standstill(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    health: &Health,
    now: Timestamp,
) -> Result<Option<String>> {
    match health {
        Health::Failing(_) => Ok(Some("the database is failing".into())),
        Health::Working => Ok(lack_of_server(db, stored, now)?),
        _ if db.is_shared() && db.nodes()?.iter().any(|node| !node.draining) => {
            Ok(lack_of_server(db, stored, now)?)
        }
        _ => Ok(Some("the server is shutting down".into())),
    }
}

/// Up to `limit` of the enabled jobs that nobody can take, and why.
fn stranded(db: &mut Reader<'_>, now: Timestamp, limit: usize) -> Result<Vec<(JobName, String)>> {
    let (takers, mut jobs) = (db.takers(now)?, Vec::new());
    for group in db.label_groups(&takers)? {
        if let Some(lack) = group.lack.as_ref().filter(|_| jobs.len() < limit) {
            for name in db.jobs_in(&group, &takers, limit - jobs.len())? {
                let missing = what_named_job_lacks(db, lack, &name)?;
                jobs.push((name, missing));
            }
        }
    }
    jobs.sort();
    Ok(jobs)
}
