//! A command and everything that it starts: its session, whatever process groups that has.

mod census;

use std::io;
use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tocsin_engine::Straggler;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

pub(crate) use self::census::{Member, members, signal};
use crate::RunPermit;
use crate::account::Account;
use crate::launch::Launch;
use crate::reaper::{self, Exit, Tally};
use crate::spawn::{self, Streams};
use crate::watchdog::{Watch, Watchdog};

/// Lets a helper such as `tee` finish writing after the command itself has exited.
const STRAGGLER_GRACE: Duration = Duration::from_millis(250);

/// A process in uninterruptible sleep outlives KILL. It does no more work, and must not hold the job.
pub(crate) const AFTER_KILL: Duration = Duration::from_secs(5);

/// Sessions that are looked at together share a listing of this age.
const SHARED_FOR: Duration = Duration::from_millis(20);

/// While a known member lives, new ones are sought this often.
const RELIST_AFTER: Duration = Duration::from_secs(1);

const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Is told, again and again, which processes keep an attempt open.
pub(crate) type Tell<'a> = &'a (dyn Fn(Vec<Straggler>) + Sync);

/// A session that is led by one command. Dropping it kills what is left.
pub(crate) struct Session {
    id: Pid,
    began: Instant,
    /// Unset once the leader has exited.
    leader: Option<oneshot::Receiver<Exit>>,
    is_over: bool,
    tally: Arc<Tally>,
    _watch: Option<Arc<Watch>>,
}

impl Session {
    /// Takes `streams`, because our copies of the command's pipe ends must be closed once it runs. This blocks.
    pub(crate) fn spawn(
        mut command: Command,
        streams: Streams,
        account: Option<&Account>,
        watchdog: Option<&Watchdog>,
        permit: Option<&RunPermit>,
        launch: &Launch,
    ) -> io::Result<Self> {
        // A watchdog can recognise the command by its pipe.
        let output = streams.output.as_ref();
        let output = output.and_then(|pipe| Some(rustix::fs::fstat(pipe).ok()?.st_ino));
        let watch = watchdog.map(|it| Arc::new(it.watch(&mut command, output, permit)));
        launch.set_watch(watch.clone());
        let started = reaper::start_session(|| {
            watch.as_deref().map_or(Ok(()), Watch::require_time_left)?;
            spawn::leader(command, streams, account, launch)
        });
        launch.set_watch(None);
        let (tally, exit) = started?;
        let id = tally.session();
        if let Some(watch) = &watch {
            watch.running(id);
        }
        Ok(Self {
            id,
            began: Instant::now(),
            leader: Some(exit),
            is_over: false,
            tally: tally.into(),
            _watch: watch,
        })
    }

    /// What its processes have used, which can still be read after its end.
    pub(crate) fn tally(&self) -> Arc<Tally> {
        self.tally.clone()
    }

    pub(crate) async fn leader_exit(&mut self) -> Exit {
        if let Some(leader) = &mut self.leader
            && let Ok(exit) = leader.await
        {
            self.leader = None;
            return exit;
        }
        std::future::pending().await
    }

    /// The leader's exit if it has happened, though the reaper may not have woken yet.
    pub(crate) fn past_exit(&mut self) -> Option<Exit> {
        reaper::collect();
        let exit = self.leader.as_mut()?.try_recv().ok()?;
        self.leader = None;
        Some(exit)
    }

    /// The leader's exit, if that is still to come, for use after the session's [`end`](Self::end).
    pub(crate) fn take_leader(&mut self) -> Option<oneshot::Receiver<Exit>> {
        self.leader.take()
    }

    /// Waits until no process is left.
    pub(crate) async fn emptied(&mut self, tell: Tell<'_>) {
        self.poll(|members| tell(stragglers(members))).await;
    }

    /// Gives the processes a moment to end, and names those that have not.
    pub(crate) async fn outlasting_grace(&mut self) -> Vec<Straggler> {
        let _ = timeout(STRAGGLER_GRACE, self.poll(|_| {})).await;
        self.stragglers()
    }

    pub(crate) fn stragglers(&self) -> Vec<Straggler> {
        stragglers(&self.members())
    }

    /// Leaves what is left to run on, unwatched.
    pub(crate) fn release(mut self) {
        self.is_over = true;
    }

    /// Ends whatever is left: TERM, then KILL after `grace` or once `forced` is ready.
    ///
    /// Until it is forced, it waits for processes that it may not signal, so that no later attempt
    /// overlaps them. Returns whether all are gone.
    pub(crate) async fn end(
        mut self,
        grace: Duration,
        forced: impl Future<Output = ()>,
        tell: Tell<'_>,
    ) -> bool {
        let (id, members) = (self.id, self.members());
        if self.is_over {
            return true;
        }
        signal(id, &members, Signal::TERM);
        // A stopped process sees TERM only once it runs again.
        signal(id, &members, Signal::CONT);
        let mut forced = pin!(forced);
        let mut is_forced = tokio::select! {
            biased;
            () = self.poll(|_| {}) => return true,
            () = &mut forced => true,
            () = sleep(grace) => false,
        };
        let kill = |members: &[Member]| signal(id, members, Signal::KILL);
        while timeout(AFTER_KILL, self.poll(kill)).await.is_err() {
            if is_forced || !self.members().iter().any(Member::is_out_of_reach) {
                tracing::warn!(session = id.as_raw_pid(), "a process has outlived KILL");
                return false;
            }
            tell(self.stragglers());
            is_forced = timeout(Duration::ZERO, &mut forced).await.is_ok();
        }
        true
    }

    fn members(&self) -> Vec<Member> {
        if self.is_over {
            // Its id may be another's by now.
            return Vec::new();
        }
        let recent = Instant::now().checked_sub(SHARED_FOR);
        members(self.id, recent.map_or(self.began, |it| it.max(self.began)))
    }

    /// Shows `each` the members until there are none. The kernel announces only our own children.
    async fn poll(&mut self, each: impl Fn(&[Member])) {
        let mut pause = Duration::from_millis(1);
        loop {
            let (members, listed) = (self.members(), Instant::now());
            if members.is_empty() {
                self.is_over = true;
                return;
            }
            each(&members);
            loop {
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
                // In its first moments a process is often about to become another program.
                let is_stale = pause < LONGEST_PAUSE || listed.elapsed() > RELIST_AFTER;
                if is_stale || !members.iter().any(Member::remains) {
                    break;
                }
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.is_over {
            signal(self.id, &self.members(), Signal::KILL);
        }
    }
}

fn stragglers(members: &[Member]) -> Vec<Straggler> {
    let straggler = |member: &Member| Straggler {
        name: member.name.clone(),
        pid: member.pid.as_raw_pid(),
    };
    members.iter().map(straggler).collect()
}
