//! Telling of the workers that fell silent without leaving. One that was idle loses no attempt that would tell.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::words::between;
use tocsin_engine::{Alert, AlertKind, later};
use tocsin_store::{Error as StoreError, LostWorker, NodeId, Worker, WorkerFate};

use super::Missing;
use crate::{Error, Handle, Pass};

/// Workers in one transaction.
const BATCH: usize = 128;

type Lost = BTreeMap<NodeId, LostWorker>;

/// A change to what is recorded of one worker, and the alert that goes with it.
#[derive(Clone)]
struct Change {
    id: NodeId,
    from: Option<LostWorker>,
    to: Option<LostWorker>,
    alert: Option<AlertKind>,
}

#[derive(Default)]
pub(super) struct Review {
    silent: Missing<NodeId>,
}

impl Review {
    pub(super) async fn look(
        &mut self,
        handle: &Handle,
        workers: &[Worker],
        lost: &Lost,
        now: Timestamp,
        grace: Duration,
    ) -> Result<(), Error> {
        for batch in self.changes(workers, lost, now, grace).chunks(BATCH) {
            let batch = batch.to_vec();
            handle
                .act(move |pass| Ok(pass.tell_of_workers(batch)?))
                .await?;
        }
        Ok(())
    }

    fn changes(
        &mut self,
        workers: &[Worker],
        lost: &Lost,
        now: Timestamp,
        grace: Duration,
    ) -> Vec<Change> {
        let by_id = BTreeMap::from_iter(workers.iter().map(|it| (it.id, it)));
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for worker in workers {
            by_name
                .entry(worker.name.as_str())
                .or_default()
                .push(worker);
        }
        // Several may share a name, and one that ran beside it takes nobody's place.
        let successors = |id: NodeId, name: &str, contact_at: Timestamp| {
            let namesakes = by_name
                .get(name)
                .map_or(&[][..], Vec::as_slice)
                .iter()
                .rev();
            namesakes.filter(move |it| it.id > id && it.started_at >= contact_at)
        };
        let (before, mut changes) = (std::mem::take(&mut self.silent), Vec::new());
        let is_new = |it: &&Worker| !it.is_present(now) && !lost.contains_key(&it.id);
        for &Worker {
            id,
            ref name,
            contact_at,
            ..
        } in workers.iter().filter(is_new)
        {
            let (fate, alert) = if successors(id, name, contact_at).next().is_some() {
                (WorkerFate::Replaced, None)
            } else if self.silent.note(id, &before) >= grace {
                (WorkerFate::Lost, Some(AlertKind::WorkerLost))
            } else {
                continue;
            };
            let name = name.clone();
            let to = Some(LostWorker {
                name,
                contact_at,
                fate,
            });
            changes.push(Change {
                id,
                from: None,
                to,
                alert,
            });
        }
        for (&id, record) in lost {
            let (worker, is_lost) = (by_id.get(&id), record.fate == WorkerFate::Lost);
            let back = is_lost.then_some(AlertKind::WorkerBack);
            let mut successors = successors(id, &record.name, record.contact_at);
            let (to, alert) = if worker.is_some_and(|it| it.is_present(now)) {
                (None, back)
            } else if is_lost && successors.any(|it| it.is_present(now)) {
                let fate = WorkerFate::Replaced;
                (
                    Some(LostWorker {
                        fate,
                        ..record.clone()
                    }),
                    back,
                )
            } else if worker.is_none() && (!is_lost || later(record.contact_at, Worker::KEPT) < now)
            {
                (None, None)
            } else {
                continue;
            };
            let from = Some(record.clone());
            changes.push(Change {
                id,
                from,
                to,
                alert,
            });
        }
        changes
    }
}

impl Pass<'_, '_> {
    /// Leaves out the changes that another server has made meanwhile.
    fn tell_of_workers(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
        let (lost, now) = (self.db.lost_workers()?, self.now());
        for Change {
            id,
            from,
            to,
            alert,
        } in changes
        {
            if lost.get(&id) != from.as_ref() {
                continue;
            }
            self.db.set_lost_worker(id, to.as_ref())?;
            let Some((
                kind,
                LostWorker {
                    name, contact_at, ..
                },
            )) = alert.zip(to.or(from))
            else {
                continue;
            };
            let summary = if kind == AlertKind::WorkerLost {
                tracing::warn!(worker = name, "a worker has fallen silent");
                let silence = between(contact_at, now);
                format!("the worker {name} is lost: it has been silent for {silence}")
            } else {
                format!("the worker {name} is back")
            };
            let mut alert = Alert::new(kind, now, &summary);
            alert.subject = Some(name);
            self.raise_alert(alert)?;
        }
        Ok(())
    }
}
