//! A command on its way to starting, which can hang at any stage and be given up at any stage.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tocsin_engine::Command;
use tokio::time::{sleep, timeout};

use crate::blocking::{MOST_THREADS, Share};
use crate::watchdog::Watch;

/// A start that does not hang is over well within this.
const STARTS_WITHIN: Duration = Duration::from_millis(250);

/// A child that the system lets us kill is gone well within this.
const DIES_WITHIN: Duration = Duration::from_secs(1);

/// How far a start has come.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stage {
    Waiting,
    User,
    EnvFiles,
    Inputs,
    Folder,
    Program,
}

impl Stage {
    const ALL: [Self; 6] = [
        Self::Waiting,
        Self::User,
        Self::EnvFiles,
        Self::Inputs,
        Self::Folder,
        Self::Program,
    ];

    /// Words that can follow "while".
    pub(crate) fn describe(self, action: &Command) -> String {
        let program = &action.program.name;
        match (self, &action.user, &action.cwd) {
            (Self::Waiting, ..) => {
                format!("waiting for a thread, of which its earlier starts can hold {MOST_THREADS}")
            }
            (Self::User, Some(user), _) => format!("looking up the user `{user}`"),
            (Self::EnvFiles, ..) => "reading its env_file".into(),
            (Self::Inputs, ..) => {
                format!("writing its inputs in `{}`", std::env::temp_dir().display())
            }
            (Self::Folder, _, Some(cwd)) => format!("entering `{cwd}`"),
            _ => format!("finding and loading `{program}`"),
        }
    }
}

/// Shared by whoever waits for a start, the thread that makes it, and on Linux the child itself.
#[derive(Default)]
pub(crate) struct Launch {
    stage: AtomicU8,
    /// The child's session, from when it has one until its program is loaded; otherwise 0.
    child: AtomicI32,
    is_abandoned: AtomicBool,
    watch: Mutex<Option<Arc<Watch>>>,
}

impl Launch {
    /// Does `start` on a thread, unless `interrupted` comes first. The command then never runs.
    ///
    /// One that starts in that very moment counts as started, and is for the caller to stop.
    pub(crate) async fn run<T: Send + 'static, E>(
        share: Share,
        start: impl FnOnce(&Self) -> Result<T, String> + Send + 'static,
        interrupted: impl Future<Output = E>,
    ) -> Result<Result<T, String>, (E, Stage)> {
        let launch = AbandonOnDrop(Arc::default());
        let shared = launch.0.clone();
        let mut started = pin!(async { share.run(move || start(&shared)).await? });
        let cause = tokio::select! {
            biased;
            cause = interrupted => cause,
            started = &mut started => return Ok(started),
            never = launch.0.announce() => match never {},
        };
        launch.0.is_abandoned.store(true, SeqCst);
        let stage = Stage::ALL[usize::from(launch.0.stage.load(SeqCst))];
        if matches!(stage, Stage::Folder | Stage::Program) {
            match timeout(STARTS_WITHIN, &mut started).await {
                Ok(Ok(started)) => return Ok(Ok(started)),
                Ok(Err(_)) => {}
                Err(_) => {
                    drop(launch);
                    let _ = timeout(DIES_WITHIN, started).await;
                }
            }
        }
        Err((cause, stage))
    }

    /// Notes the next stage, and says whether to go on. It takes no lock, so a child can call it.
    #[must_use]
    pub(crate) fn reach(&self, stage: Stage) -> bool {
        self.stage.store(stage as u8, SeqCst);
        !self.is_abandoned.load(SeqCst)
    }

    /// As [`reach`](Self::reach), with an error that nobody is left to read.
    pub(crate) fn enter(&self, stage: Stage) -> Result<(), String> {
        (self.reach(stage).then_some(())).ok_or_else(|| "it was given up".into())
    }

    /// A child calls this before its next stage, so it either sees that it is given up or is killed.
    pub(crate) fn set_child(&self, session: Option<Pid>) {
        self.child.store(Pid::as_raw(session), SeqCst);
    }

    pub(crate) fn set_watch(&self, watch: Option<Arc<Watch>>) {
        *self.watch.lock() = watch;
    }

    fn child(&self) -> Option<Pid> {
        Pid::from_raw(self.child.load(SeqCst))
    }

    /// Tells the watchdog of a child that hangs, which has no variables yet to be known by.
    async fn announce(&self) -> std::convert::Infallible {
        loop {
            sleep(STARTS_WITHIN).await;
            let watch = self.watch.lock().clone();
            if let Some((watch, child)) = watch.zip(self.child()) {
                watch.running(child);
                break;
            }
        }
        std::future::pending().await
    }
}

/// Gives a start up when it is dropped. A child that outlives KILL dies as it leaves the kernel.
struct AbandonOnDrop(Arc<Launch>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, SeqCst);
        if let Some(child) = self.0.child() {
            let _ = kill_process_group(child, Signal::KILL);
        }
    }
}
