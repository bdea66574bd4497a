//! Which jobs' files this server's worker watches, kept in step with the definitions.

mod claims;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tocsin_engine::JobName;
use tocsin_store::{Node, NodeId};
use tocsin_worker::source::Order;
use tocsin_worker::watch::{Duty, WatchId};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

pub(crate) use self::claims::stored;
use crate::source::{LocalSource, Watched};
use crate::{Handle, JobUpdate, Report};

/// This server's watchers. Its own passes are followed at once, and other servers' by [`claims`].
pub(crate) struct Watchers {
    tasks: Arc<Mutex<Tasks>>,
    /// Unset on SQLite, where no other server could watch.
    claimant: Option<JoinHandle<()>>,
    /// Rung when there may be files to claim.
    claim_bell: Arc<Notify>,
    /// Whether a job with `watch` has been in a pass since the last edit.
    has_seen_watch: bool,
}

struct Tasks {
    source: Arc<LocalSource>,
    /// How many watches there have been.
    count: u64,
    /// This server. Unset once watching has ended.
    node: Option<Node>,
    /// The jobs whose files it has claimed, each with the version that was last read, if that still counts.
    claimed: HashMap<JobName, Option<i64>>,
    running: HashMap<JobName, Watcher>,
}

/// Dropping it ends the watch.
struct Watcher {
    source: Arc<LocalSource>,
    duty: Arc<Duty>,
    /// The poll that the job waits for, and the last one that was passed on.
    polled_at: Option<Timestamp>,
    asked_at: Option<Timestamp>,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.source.unwatch(&self.duty.id.job);
    }
}

/// What a job needs watched, if anything.
pub(crate) fn duty(JobUpdate { name, job, state }: &JobUpdate, number: u64) -> Option<Duty> {
    let watch = (job.watch.as_ref()).filter(|_| job.enabled && state.is_defined())?;
    let (polls, start) = (job.gate().is_some(), job.start.unwrap_or(Timestamp::MIN));
    Some(Duty {
        id: WatchId {
            job: name.clone(),
            number,
        },
        watch: watch.clone(),
        polls,
        schedule: polls.then(|| job.schedule.clone()).flatten(),
        next_poll: polls.then(|| state.next_run(job)).flatten(),
        takes_files: (state.takes_files(job, start))
            .then(|| start..=job.until.unwrap_or(Timestamp::MAX)),
        requests: state.watch_requests(),
    })
}

impl Watchers {
    /// Starts watching, as `node`, for the jobs that are stored. Call it inside a Tokio runtime.
    pub(crate) fn start(
        source: Arc<LocalSource>,
        node: &Node,
    ) -> Result<Self, tocsin_store::Error> {
        let (handle, store) = (source.handle.clone(), source.handle.store.clone());
        let tasks = Arc::new(Mutex::new(Tasks {
            source,
            count: 0,
            node: Some(node.clone()),
            claimed: HashMap::new(),
            running: HashMap::new(),
        }));
        let claim_bell = Arc::new(Notify::new());
        let claimant = store
            .is_shared()
            .then(|| tokio::spawn(claims::keep(handle, tasks.clone(), claim_bell.clone())));
        if claimant.is_none() {
            for name in store.read(|db| db.watching_jobs())? {
                if let Some(update) = store.read(|db| claims::stored(db, name))? {
                    let mut tasks = tasks.lock();
                    tasks.update(&update);
                    tasks.source.handle.announce_watches();
                }
            }
        }
        Ok(Self {
            tasks,
            claimant,
            claim_bell,
            has_seen_watch: false,
        })
    }

    /// Follows a pass that `node` has made: its edits, its removals and its polls. It never blocks.
    pub(crate) fn follow(&mut self, report: &Report, node: &Node) {
        let mut tasks = self.tasks.lock();
        // Claims end with a lease, and the next lease is another node's.
        if tasks.node_id().is_some_and(|id| id != node.id) {
            tasks.keep_only(|_| false);
            tasks.node = Some(node.clone());
        }
        for update in &report.jobs {
            if let Some(version) = tasks.claimed.get_mut(&update.name) {
                // Another server may have changed the job since this pass.
                *version = None;
            } else if self.claimant.is_some() {
                continue;
            }
            tasks.update(update);
        }
        for (name, _) in &report.polls {
            if let Some(watcher) = tasks.running.get_mut(name) {
                watcher.ask();
            }
        }
        self.has_seen_watch |= report.jobs.iter().any(|it| it.job.watch.is_some());
        if report.has_edits {
            if std::mem::take(&mut self.has_seen_watch) {
                tasks.source.handle.announce_watches();
            }
            self.claim_bell.notify_one();
        }
    }

    /// Ends all watching.
    pub(crate) fn stop(&mut self) {
        self.claimant.iter().for_each(JoinHandle::abort);
        let mut tasks = self.tasks.lock();
        tasks.node = None;
        tasks.keep_only(|_| false);
    }
}

impl Handle {
    /// Ends the polls of the workers that watch, so that they ask what there is for them.
    fn announce_watches(&self) {
        // Counted from the time, so that a restart does not repeat a number.
        let now = u64::try_from(self.now().as_millisecond()).unwrap_or_default();
        self.watch_news.send_modify(|it| *it = now.max(*it + 1));
    }
}

impl Drop for Watchers {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Watcher {
    fn ask(&mut self) {
        self.asked_at = self.polled_at;
        self.source.order(Order::Poll(self.duty.id.job.clone()));
    }
}

impl Tasks {
    fn node_id(&self) -> Option<NodeId> {
        self.node.as_ref().map(|node| node.id)
    }

    fn keep_only(&mut self, is_kept: impl Fn(&JobName) -> bool) {
        self.claimed.retain(|name, _| is_kept(name));
        self.running.retain(|name, _| is_kept(name));
    }

    fn update(&mut self, update: &JobUpdate) {
        let runs = |node: &&Node| !node.draining && !node.runs_nothing() && node.fits(&update.job);
        let node = self.node.as_ref().filter(runs);
        let Some((mut duty, node)) = duty(update, self.count + 1).zip(node) else {
            self.running.remove(&update.name);
            return;
        };
        let polled_at = update.state.polled_at();
        if let Some(watcher) = self.running.get_mut(&update.name)
            && (&watcher.duty.watch, watcher.duty.polls) == (&duty.watch, duty.polls)
        {
            (duty.id.number, watcher.polled_at) = (watcher.duty.id.number, polled_at);
            if *watcher.duty != duty {
                watcher.duty = Arc::new(duty);
                self.source.order(Order::Watch(watcher.duty.clone()));
            }
            return;
        }
        self.running.remove(&update.name);
        self.count += 1;
        self.source.watch(Watched {
            id: duty.id.clone(),
            watch: duty.watch.clone(),
            claim: self.source.handle.store.is_shared().then_some(node.id),
            last: Default::default(),
        });
        let watcher = Watcher {
            source: self.source.clone(),
            duty: Arc::new(duty),
            polled_at,
            asked_at: None,
        };
        self.source.order(Order::Watch(watcher.duty.clone()));
        self.running.insert(update.name.clone(), watcher);
    }
}
