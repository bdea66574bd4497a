//! A process that kills this one's commands when this one dies, or is frozen while they expire.

mod process;
mod protocol;
mod register;

use std::fs::{File, TryLockError};
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Weak};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::oneshot;

use self::protocol::{KEY_VARIABLE, Key, Message, Orders, SERVER_SESSION, Stage};
use crate::launch::Launch;
use crate::reaper::{self, Exit};
use crate::{RunPermit, Uptime, platform, spawn};

/// Longer than a watchdog waits for what it has killed.
const PREDECESSOR_WAIT: Duration = Duration::from_secs(15);

/// A watchdog that leaves its pipe full for this long is replaced.
const STUCK_AFTER: Duration = Duration::from_secs(2);

/// Keeps a watchdog that cannot start from using up the machine.
const BETWEEN_STARTS: Duration = Duration::from_secs(1);

const POLL: Duration = Duration::from_millis(5);

/// A process that kills this one's commands when this one dies, by whatever means, or is frozen
/// past the end of a command's [`RunPermit`].
///
/// It is the running program started again with the argument [`Watchdog::SUBCOMMAND`], which must
/// lead to [`Watchdog::main`]. It is replaced if it dies. Starting it also starts
/// [`adopt_orphans`](crate::adopt_orphans).
#[derive(Debug)]
pub struct Watchdog {
    link: Arc<Mutex<Link>>,
}

/// The last that was told for one command. It is read while spawning, which the holder of the link may be waiting for.
type Deadline = Arc<Mutex<Option<Uptime>>>;

#[derive(Debug)]
struct Link {
    /// Unset while a replacement is due.
    process: Option<(Pid, PipeWriter)>,
    /// What a replacement has to be told.
    orders: Orders,
    /// Shared with the process, so it stays locked until both of us are gone.
    lock: Option<File>,
}

impl Watchdog {
    /// The argument that makes the program a watchdog.
    pub const SUBCOMMAND: &str = "watchdog";

    /// Starts one for a process that has no successor to hold back.
    pub fn start() -> io::Result<Self> {
        Self::holding(None)
    }

    /// Starts one for the server that has opened the SQLite file `database`.
    ///
    /// It first [outlasts](Self::outlast) the previous server's.
    pub fn for_database(database: &Path) -> io::Result<Self> {
        Self::for_file(&database.canonicalize()?.with_added_extension("watchdog"))
    }

    /// Starts one that keeps the file `path` locked, once it has [outlasted](Self::outlast) any other.
    pub fn for_file(path: &Path) -> io::Result<Self> {
        Self::holding(Some(take_over(path)?))
    }

    /// Blocks until the watchdog that held `path` has finished, and fails after 15 s. If that was killed
    /// together with its server, this kills their commands.
    pub fn outlast(path: &Path) -> io::Result<()> {
        take_over(path).map(drop)
    }

    /// Is the watchdog: listens on standard input until that ends, then kills what it was told of.
    pub fn main() -> io::Result<()> {
        process::run()
    }

    fn holding(lock: Option<File>) -> io::Result<Self> {
        let mut link = Link {
            process: None,
            orders: Orders::default(),
            lock,
        };
        let exit = link.start_process()?;
        let link = Arc::new(Mutex::new(link));
        let weak = Arc::downgrade(&link);
        std::thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || keep_alive(&weak, exit))?;
        Ok(Self { link })
    }

    /// Announces a command before it starts, and marks it, so that no instant leaves it unwatched.
    pub(crate) fn watch(
        &self,
        command: &mut Command,
        output: Option<u64>,
        permit: Option<&RunPermit>,
    ) -> Watch {
        let watch = Watch {
            link: self.link.clone(),
            deadline: Deadline::default(),
            key: fastrand::u64(..),
        };
        command.env(KEY_VARIABLE, watch.key.to_string());
        watch.tell(Stage::Starting { output });
        if let Some(permit) = permit {
            permit.enforce_by(Alarm {
                link: Arc::downgrade(&self.link),
                deadline: watch.deadline.clone(),
                key: watch.key,
            });
        }
        watch
    }
}

/// A way to tell the watchdog when to kill one command, even though this process lives.
#[derive(Debug)]
pub(crate) struct Alarm {
    link: Weak<Mutex<Link>>,
    deadline: Deadline,
    key: Key,
}

impl Alarm {
    pub(crate) fn set(&self, deadline: Uptime) {
        *self.deadline.lock() = Some(deadline);
        if let Some(link) = self.link.upgrade() {
            link.lock().tell(Message::Until(self.key, deadline));
        }
    }
}

/// The watchdog's interest in one command, which ends when this is dropped.
pub(crate) struct Watch {
    link: Arc<Mutex<Link>>,
    deadline: Deadline,
    key: Key,
}

impl Watch {
    pub(crate) fn running(&self, session: Pid) {
        self.tell(Stage::Running { session });
    }

    /// A process that has just thawed must not start what the watchdog would have killed.
    pub(crate) fn require_time_left(&self) -> io::Result<()> {
        if self.deadline.lock().is_some_and(|at| at <= Uptime::now()) {
            return Err(io::Error::other("the server's lease has ended"));
        }
        Ok(())
    }

    fn tell(&self, stage: Stage) {
        self.link.lock().tell(Message::Command(self.key, stage));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.tell(Stage::Ended);
    }
}

impl Link {
    fn tell(&mut self, message: Message) {
        self.orders.apply(message);
        self.send(message);
    }

    fn start_process(&mut self) -> io::Result<oneshot::Receiver<Exit>> {
        let exit = self.spawn().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot start the watchdog: {error}"))
        })?;
        for message in self.orders.messages() {
            self.send(message);
        }
        Ok(exit)
    }

    fn spawn(&mut self) -> io::Result<oneshot::Receiver<Exit>> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        let lock = self.lock.as_ref().map(File::try_clone).transpose()?;
        let own = platform::living(rustix::process::getpid());
        let mut command = Command::new(platform::own_program()?);
        // In our session it would die with us, where we are ourselves another server's command.
        spawn::take_session(&mut command)
            .arg0("tocsin")
            .arg(Watchdog::SUBCOMMAND)
            .envs(own.map(|own| (SERVER_SESSION, own.session.to_string())))
            .stdin(reader)
            .stdout(lock.map_or_else(Stdio::null, Stdio::from))
            .stderr(Stdio::null());
        let (pid, exit) = reaper::start(|| spawn::fork(command, &Launch::default()))?;
        self.process = Some((pid, writer));
        Ok(exit)
    }

    fn send(&mut self, message: Message) {
        let Some((pid, pipe)) = &mut self.process else {
            return;
        };
        // A pipe takes a short write whole, or not at all.
        let line = format!("{message}\n");
        let deadline = Instant::now() + STUCK_AFTER;
        // Any other error means that it has died, and `keep_alive` hears of that.
        while pipe
            .write_all(line.as_bytes())
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            if Instant::now() > deadline {
                // Killed first, or it would take the closed pipe for our death.
                let _ = kill_process(*pid, Signal::KILL);
                self.process = None;
                return;
            }
            sleep(POLL);
        }
    }
}

fn keep_alive(link: &Weak<Mutex<Link>>, first: oneshot::Receiver<Exit>) {
    let mut started = Ok(first);
    let mut next_start = Instant::now();
    loop {
        let cause = match started {
            Ok(exit) => {
                let _ = exit.blocking_recv();
                "the watchdog has died".into()
            }
            Err::<_, io::Error>(error) => error.to_string(),
        };
        sleep(next_start.saturating_duration_since(Instant::now()));
        let Some(link) = link.upgrade() else { return };
        started = link.lock().start_process();
        next_start = Instant::now() + BETWEEN_STARTS;
        tracing::warn!("{cause}; starting another");
    }
}

fn take_over(path: &Path) -> io::Result<File> {
    let taken = lock(path).and_then(|file| {
        process::kill_all(register::survivors(&file)?);
        Ok(file)
    });
    taken.map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot lock {}: {error}", path.display()),
        )
    })
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    if file.try_lock().is_ok() {
        return Ok(file);
    }
    tracing::info!("waiting for the previous server's watchdog to finish");
    let deadline = Instant::now() + PREDECESSOR_WAIT;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(POLL),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other(
                    "the previous server's watchdog still holds it, so that server's commands may be running; \
                     look for a stopped `tocsin watchdog` process, and let it continue",
                ));
            }
        }
    }
}
