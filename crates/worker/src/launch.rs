//! A command on its way to starting, which can hang at any stage and be given up at any stage.

mod progress;

use std::io;
use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Signal, kill_process};
use tocsin_engine::Command;
use tokio::time::{sleep, timeout};

use self::progress::Mapped;
pub(crate) use self::progress::Progress;
use crate::blocking::{MOST_THREADS, Share};
use crate::restrictions::Restrictions;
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
    own: Progress,
    /// Takes the place of `own` once it is set.
    mapped: OnceLock<Mapped>,
    watch: Mutex<Option<Arc<Watch>>>,
    /// Set before the child is made, if it has any.
    pub(crate) restrictions: OnceLock<Restrictions>,
}

impl Launch {
    /// Does `start` on a thread, unless `interrupted` comes first. The command then never runs.
    ///
    /// One that has started by that moment counts as started, and is for the caller to stop.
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
        let is_killed = launch.0.abandon();
        let stage = launch.0.progress().stage();
        if (is_killed || matches!(stage, Stage::Folder | Stage::Program))
            && let Ok(Ok(started)) = timeout(DIES_WITHIN, &mut started).await
            && !is_killed
        {
            return Ok(Ok(started));
        }
        Err((cause, stage))
    }

    pub(crate) fn progress(&self) -> &Progress {
        self.mapped.get().map_or(&self.own, |mapped| mapped)
    }

    /// The progress from now on, for a child that has only a copy of our memory.
    pub(crate) fn map_progress(&self) -> io::Result<&Progress> {
        let mapped = Mapped::new()?;
        let _ = mapped.reach(self.own.stage());
        let mapped = self.mapped.get_or_init(|| mapped);
        // With the fence in `abandon`, one of the two sees what the other has done.
        fence(SeqCst);
        mapped
            .is_abandoned
            .fetch_or(self.own.is_abandoned.load(SeqCst), SeqCst);
        Ok(mapped)
    }

    /// Notes the next stage. If the start is given up, it fails with an error that nobody is left to read.
    pub(crate) fn enter(&self, stage: Stage) -> Result<(), String> {
        (self.progress().reach(stage).then_some(())).ok_or_else(|| "it was given up".into())
    }

    /// Says whether there was a child to kill. One that outlives KILL dies as it leaves the kernel.
    fn abandon(&self) -> bool {
        self.own.is_abandoned.store(true, SeqCst);
        fence(SeqCst);
        let progress = self.progress();
        progress.is_abandoned.store(true, SeqCst);
        let child = progress.child();
        child
            .inspect(|&it| _ = kill_process(it, Signal::KILL))
            .is_some()
    }

    pub(crate) fn set_watch(&self, watch: Option<Arc<Watch>>) {
        *self.watch.lock() = watch;
    }

    /// Tells the watchdog of a child that hangs, which has no variables yet to be known by.
    async fn announce(&self) -> std::convert::Infallible {
        loop {
            sleep(STARTS_WITHIN).await;
            let watch = self.watch.lock().clone();
            if let Some((watch, child)) = watch.zip(self.progress().child()) {
                watch.running(child);
                break;
            }
        }
        std::future::pending().await
    }
}

/// Gives a start up when it is dropped.
struct AbandonOnDrop(Arc<Launch>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.abandon();
    }
}
