//! One task for each job that watches files, kept in step with the definitions.

mod arrivals;
mod folder;
mod polling;

use std::collections::HashMap;
use std::sync::Arc;

use tocsin_engine::{JobName, Watch};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

use self::folder::Folder;
use crate::{Handle, JobUpdate, Report};

pub(crate) struct Watchers {
    handle: Handle,
    tokio: tokio::runtime::Handle,
    tasks: HashMap<JobName, Watcher>,
}

struct Watcher {
    latest: watch::Sender<JobUpdate>,
    /// Rung for each poll. Those that come during a look are one.
    asked: Arc<Notify>,
    task: JoinHandle<()>,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What a job needs watched, and whether it polls.
fn duty(update: &JobUpdate) -> Option<(&Watch, bool)> {
    let job = &update.job;
    let watch = job
        .watch
        .as_ref()
        .filter(|_| job.enabled && !update.state.is_removed());
    watch.map(|watch| (watch, job.gate().is_some()))
}

impl Watchers {
    /// Starts watching for the jobs that are stored. Call it inside a Tokio runtime.
    pub(crate) fn start(handle: Handle) -> Result<Self, tocsin_store::Error> {
        let store = handle.store().clone();
        let mut watchers = Self {
            handle,
            tokio: tokio::runtime::Handle::current(),
            tasks: HashMap::new(),
        };
        for name in store.read(|db| db.watching_jobs())? {
            match store.read(|db| db.job(&name)) {
                Ok(Some(stored)) => watchers.update(&JobUpdate {
                    name,
                    job: stored.definition.job,
                    state: stored.state,
                }),
                Ok(None) => {}
                Err(error) => tracing::error!(job = %name, %error, "a job's files are not watched"),
            }
        }
        Ok(watchers)
    }

    /// Follows a pass's edits and removals, and passes its polls on. It never blocks.
    pub(crate) fn follow(&mut self, report: &Report) {
        report.jobs.iter().for_each(|update| self.update(update));
        for (name, _) in &report.polls {
            if let Some(watcher) = self.tasks.get(name) {
                watcher.asked.notify_one();
            }
        }
    }

    /// Ends all watching.
    pub(crate) fn stop(&mut self) {
        self.tasks.clear();
    }

    fn update(&mut self, update: &JobUpdate) {
        let Some((watch, polls)) = duty(update) else {
            self.tasks.remove(&update.name);
            return;
        };
        if let Some(watcher) = self.tasks.get(&update.name)
            && duty(&watcher.latest.borrow()) == Some((watch, polls))
        {
            watcher.latest.send_replace(update.clone());
            return;
        }
        let (latest, updates) = watch::channel(update.clone());
        let asked = Arc::new(Notify::new());
        let folder = Folder::new(self.handle.clone(), update.name.clone(), watch.clone());
        let task = if polls {
            self.tokio
                .spawn(polling::answer(folder, updates, asked.clone()))
        } else {
            self.tokio.spawn(arrivals::announce(folder, updates))
        };
        self.tasks.insert(
            update.name.clone(),
            Watcher {
                latest,
                asked,
                task,
            },
        );
    }
}
