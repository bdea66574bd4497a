//! The watchdog process itself.

use std::io::{self, BufRead, BufReader};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tokio::signal::unix::{SignalKind, signal};

use super::protocol::{Commands, KEY_VARIABLE, Message, Orders, SERVER_SESSION, Stage};
use super::register::Register;
use crate::permit::LONGEST_SLEEP;
use crate::session::{self, AFTER_KILL};
use crate::{Uptime, platform};

/// A program's environment cannot be read until it is loaded, so a search is repeated.
const SEARCHES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(10);

/// Messages wait this long for more, so that a crowd of starts does not wake us for each.
const GATHER: Duration = Duration::from_millis(2);

pub(super) fn run() -> io::Result<()> {
    outlast_signals()?;
    platform::set_process_name("tocsin-watchdog");
    let messages = listen()?;
    let mut orders = Orders::default();
    let mut register = Register::on_standard_output()?;
    loop {
        let patience = orders.next_look.map_or(Duration::MAX, |deadline| {
            deadline.since(Uptime::now()).min(LONGEST_SLEEP)
        });
        match messages.recv_timeout(patience) {
            Ok(message) => {
                if let Message::Command(key, stage) = message {
                    register.note(key, stage);
                }
                orders.apply(message);
            }
            Err(RecvTimeoutError::Timeout) => kill_all(orders.take_overdue()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    kill_all(orders.commands);
    register.clear();
    crate::task::remove_abandoned();
    Ok(())
}

/// The server's messages, until it dies.
fn listen() -> io::Result<mpsc::Receiver<Message>> {
    let (sender, messages) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let (mut input, mut line) = (BufReader::new(io::stdin()), String::new());
        while input.read_line(&mut line).is_ok_and(|read| read > 0) {
            Message::parse(line.trim_end()).map_or(Ok(()), |message| sender.send(message))?;
            line.clear();
            if input.buffer().is_empty() {
                sleep(GATHER);
            }
        }
        Ok::<_, mpsc::SendError<_>>(())
    })?;
    Ok(messages)
}

/// A service manager may signal every process at once, and the server then still has to drain.
fn outlast_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let _context = runtime.enter();
    // Tokio never removes a handler.
    [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::quit(),
    ]
    .into_iter()
    .try_for_each(|kind| signal(kind).map(drop))
}

/// Sends KILL until nothing is left, since a process may be starting another just then. The next
/// server waits for us, and so for these.
pub(super) fn kill_all(commands: Commands) {
    let mut sessions = Vec::new();
    let mut starting = Vec::new();
    for (key, stage) in commands {
        match stage {
            Stage::Running { session } => sessions.push(session),
            Stage::Starting { output } => starting.push((format!("{KEY_VARIABLE}={key}"), output)),
            Stage::Ended => {}
        }
    }
    let deadline = Instant::now() + AFTER_KILL;
    for round in 1.. {
        starting.retain(|(variable, output)| {
            let mut found = platform::sessions_marked(variable, *output);
            // A command that has yet to take a session is in its server's.
            found.retain(|session| std::env::var(SERVER_SESSION) != Ok(session.to_string()));
            sessions.extend(&found);
            found.is_empty() && round < SEARCHES
        });
        let now = Instant::now();
        sessions.retain(|&session| kill(session, now));
        if (sessions.is_empty() && starting.is_empty()) || now > deadline {
            return;
        }
        sleep(PAUSE);
    }
}

/// Whether anything was there to be killed.
fn kill(id: Pid, since: Instant) -> bool {
    let members = session::members(id, since);
    if !members.is_empty() {
        session::signal(id, &members, Signal::KILL);
    }
    !members.is_empty()
}
