//! The scheduler, as the worker in its own process sees it.

mod files;

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tocsin_engine::{Assignment, AttemptId, AttemptProgress, Ending, JobName, Straggler};
use tocsin_worker::source::{Allowance, Answer, Inputs, LogUpdate, Order, Orders, Unanswered};
use tocsin_worker::watch::{Finding, KnownFile, Wanted, WatchId};
use tocsin_worker::{RunPermit, Source};

pub(crate) use self::files::{Watched, act_on, selects};
use crate::handle::Message;
use crate::inputs::{Held, LINGER, Outputs};
use crate::spool::{Cell, Cells, Entry};
use crate::{Error, Handle, logs};

pub(crate) struct LocalSource {
    pub(crate) handle: Handle,
    orders: Orders,
    /// The attempts whose results have not come. A call about any other is a repeat, and does nothing.
    running: Mutex<HashMap<AttemptId, Running>>,
    watched: Mutex<HashMap<JobName, Arc<Watched>>>,
    /// Unset if the server has no spool.
    pub(crate) cells: Option<Arc<Cells>>,
    /// Read for one task at a time.
    outputs: Arc<tokio::sync::Mutex<Outputs>>,
}

struct Running {
    assignment: Arc<Assignment>,
    permit: Option<RunPermit>,
    cell: Option<Arc<Cell>>,
    outputs: Held,
    /// Where its stored log ends.
    log_end: Option<u64>,
    /// The number of its last stored checkpoint, which is locked while one is stored.
    checkpoint: Option<Arc<Mutex<u64>>>,
    has_begun: bool,
    has_waited_for_inputs: bool,
    is_spooled: bool,
}

impl LocalSource {
    pub(crate) fn new(handle: Handle, cells: Option<Arc<Cells>>) -> Self {
        Self {
            handle,
            orders: Orders::default(),
            running: Mutex::default(),
            watched: Mutex::default(),
            cells,
            outputs: Arc::default(),
        }
    }

    pub(crate) fn order(&self, order: Order) {
        self.orders.give(order);
    }

    /// Gives out an attempt whose start is committed, with room in the spool for its result.
    pub(crate) fn assign(&self, assignment: Arc<Assignment>, permit: Option<RunPermit>) {
        let cells = self.cells.as_ref().filter(|_| !assignment.is_noop());
        let cell = cells.map(Cells::reserve).transpose().unwrap_or_else(|error| {
            tracing::warn!(run = %assignment.id.run, "no room in the spool for a result: {error}");
            None
        });
        let running = Running {
            assignment: assignment.clone(),
            permit: permit.clone(),
            cell: cell.map(Arc::new),
            outputs: None,
            log_end: None,
            checkpoint: None,
            has_begun: false,
            has_waited_for_inputs: false,
            is_spooled: false,
        };
        self.running.lock().insert(assignment.id.clone(), running);
        self.order(Order::Start {
            assignment,
            expires: permit.is_some(),
            permit,
        });
    }

    fn with<T>(&self, id: &AttemptId, work: impl FnOnce(&mut Running) -> T) -> Option<T> {
        self.running.lock().get_mut(id).map(work)
    }
}

/// From here on the result outlives this process.
fn spool(cell: &Cell, entry: &Entry) {
    if let Err(error) = cell.put(entry) {
        tracing::warn!(run = %entry.run, "cannot write a result to the spool: {error}");
    }
}

fn unanswered(error: impl ToString) -> Unanswered {
    Unanswered(error.to_string())
}

impl Source for LocalSource {
    fn now(&self) -> Timestamp {
        self.handle.now()
    }

    fn orders(&self, received: u64) -> Answer<'_, Vec<(u64, Order)>> {
        self.orders.after(received)
    }

    fn renew<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Allowance> {
        let left = self.with(id, |it| it.permit.as_ref().map(RunPermit::allowance));
        Box::pin(ready(Ok(left.flatten().unwrap_or_default())))
    }

    fn began(&self, id: &AttemptId, at: Timestamp) {
        self.with(id, |it| {
            if !std::mem::replace(&mut it.has_begun, true) {
                (self.handle.metrics).attempt_started(it.assignment.due_at, at);
            }
        });
    }

    fn inputs<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Inputs> {
        Box::pin(async move {
            let Some(assignment) = self.with(id, |it| it.assignment.clone()) else {
                return Ok(Inputs::new());
            };
            let mut outputs = self.outputs.clone().lock_owned().await;
            let read = (self.handle).with_store(move |store| outputs.read(store, &assignment));
            let (inputs, held) = read.await.map_err(|cause| {
                let waited = |it: &mut Running| std::mem::replace(&mut it.has_waited_for_inputs, true);
                if self.with(id, waited) == Some(false) {
                    tracing::warn!(run = %id.run, "a task cannot read its inputs: {cause}; it waits");
                }
                unanswered(cause)
            })?;
            self.with(id, |it| it.outputs = held);
            Ok(inputs)
        })
    }

    fn checkpoint<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Result<Option<Value>, String>> {
        Box::pin(async move {
            let Some(it) = self.with(id, |it| it.assignment.clone()) else {
                return Ok(Ok(None));
            };
            let read = (self.handle).with_store(move |store| {
                store.read(|db| db.checkpoint(&it.id, it.task.as_deref()))
            });
            match read.await {
                Err(tocsin_store::Error::Unreadable(_)) => {
                    Ok(Err("its stored checkpoint cannot be read".into()))
                }
                read => read.map(Ok).map_err(unanswered),
            }
        })
    }

    fn save_checkpoint<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        value: &'a Value,
    ) -> Answer<'a, bool> {
        Box::pin(async move {
            let found = self.with(id, |it| {
                (
                    it.assignment.clone(),
                    it.checkpoint.get_or_insert_default().clone(),
                )
            });
            let Some((it, last)) = found else {
                return Ok(false);
            };
            let value = value.clone();
            let saved = self.handle.with_store(move |store| {
                let mut last = last.lock();
                if number <= *last {
                    return Ok(true);
                }
                let task = it.task.as_deref();
                let is_saved = store.write_shared(|db| db.save_checkpoint(&it.id, task, &value))?;
                if is_saved {
                    *last = number;
                }
                Ok(is_saved)
            });
            saved.await.map_err(unanswered)
        })
    }

    fn progress<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        progress: &'a AttemptProgress,
    ) -> Answer<'a, ()> {
        let (scope, id, progress) = (id.run.job.clone().into(), id.clone(), progress.clone());
        let noted = self.handle.decide(scope, move |pass| {
            let id = pass.db.renamed_attempts()?.present(&id).clone();
            match pass.job_of(&id.run) {
                Ok(job) => job.attempt_progressed(&id, number, &progress),
                Err(error @ Error::Store(_)) => return Err(error),
                // Its job is gone, and the record with it.
                Err(_) => {}
            }
            Ok(Ok::<_, Error>(()))
        });
        Box::pin(async { noted.await.map_err(unanswered) })
    }

    fn waits_for<'a>(&'a self, id: &'a AttemptId, left: &'a [Straggler]) -> Answer<'a, ()> {
        let (id, left) = (id.clone(), left.to_vec());
        let noted = self.handle.act(move |pass| match pass.job_of(&id.run) {
            Ok(job) => {
                job.attempt_waits_for(&id, &left);
                Ok(())
            }
            Err(error @ Error::Store(_)) => Err(error),
            // Its job is gone, and the record with it.
            Err(_) => Ok(()),
        });
        Box::pin(async { noted.await.map_err(unanswered) })
    }

    fn store_logs(&self, logs: &[(AttemptId, LogUpdate)]) -> Result<(), Unanswered> {
        // An update replaces all that follows its start, so an old one would cut the log short.
        let is_new = |(id, log): &&(AttemptId, LogUpdate)| {
            self.with(id, |it| it.log_end <= log.end()) == Some(true)
        };
        let stored = self.handle.store.write_shared(|db| {
            let renamed = db.renamed_attempts()?;
            (logs.iter().filter(is_new))
                .try_for_each(|(id, log)| logs::put(db, renamed.present(id), log))
        });
        stored.map_err(unanswered)?;
        for (id, log) in logs {
            self.with(id, |it| it.log_end = it.log_end.max(log.end()));
        }
        Ok(())
    }

    fn hold_logs(&self, logs: &[(AttemptId, LogUpdate)]) {
        for (id, log) in logs {
            if let Some(Some(cell)) = self.with(id, |it| it.cell.clone()) {
                cell.put_log(log);
            }
        }
        self.cells.iter().for_each(|cells| cells.sync());
    }

    fn hold_result(&self, id: &AttemptId, ending: &Ending) {
        let first = self.with(id, |it| {
            let is_first = !std::mem::replace(&mut it.is_spooled, true);
            Some((it.cell.clone().filter(|_| is_first)?, it.assignment.clone()))
        });
        if let Some(Some((cell, assignment))) = first {
            spool(&cell, &Entry::new(&assignment, ending.clone()));
        }
    }

    fn finish<'a>(&'a self, id: &'a AttemptId, ending: &'a Ending) -> Answer<'a, ()> {
        let (started_at, ended_at) = (ending.started_at, ending.ended_at);
        started_at.inspect(|&at| self.began(id, at));
        let running = self.running.lock().remove(id);
        if let Some(running) = running {
            let entry = Entry::new(&running.assignment, ending.clone());
            if let Some(cell) = running.cell.as_ref().filter(|_| !running.is_spooled) {
                spool(cell, &entry);
            }
            if let Some((started_at, ended_at)) = started_at.zip(ended_at) {
                self.handle.metrics.attempt_ended(started_at, ended_at);
            }
            let ended = Message::Ended(id.clone(), entry.ending, running.cell);
            self.handle.send(ended);
            if running.outputs.is_some() {
                tokio::spawn(async move {
                    tokio::time::sleep(LINGER).await;
                    drop(running.outputs);
                });
            }
        }
        Box::pin(ready(Ok(())))
    }

    fn files<'a>(&'a self, id: &'a WatchId, wanted: &'a Wanted) -> Answer<'a, Vec<KnownFile>> {
        Box::pin(self.read_files(id, wanted.clone()))
    }

    fn found<'a>(
        &'a self,
        id: &'a WatchId,
        number: u64,
        finding: &'a Finding,
    ) -> Answer<'a, Option<usize>> {
        Box::pin(self.take_finding(id, number, finding.clone()))
    }
}
