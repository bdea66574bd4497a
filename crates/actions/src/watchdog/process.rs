//! The watchdog process itself.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

use super::protocol::{Commands, KEY_VARIABLE, Message, Orders, Stage};
use crate::group::AFTER_KILL;
use crate::tenure::LONGEST_SLEEP;
use crate::{Uptime, platform};

/// A program's environment cannot be read until it is loaded, so a search is repeated.
const SEARCHES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(10);

pub(super) fn run() -> io::Result<()> {
    outlast_signals()?;
    platform::set_process_name("tocsin-watchdog");
    let messages = listen()?;
    let mut orders = Orders::default();
    loop {
        let deadline = orders.deadline.filter(|_| !orders.commands.is_empty());
        let patience = deadline.map_or(Duration::MAX, |deadline| {
            deadline.since(Uptime::now()).min(LONGEST_SLEEP)
        });
        match messages.recv_timeout(patience) {
            Ok(message) => orders.apply(message),
            Err(RecvTimeoutError::Timeout) if orders.is_overdue() => {
                kill_all(std::mem::take(&mut orders.commands));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    wait_until_gone(kill_all(orders.commands));
    crate::task::remove_abandoned();
    Ok(())
}

/// The server's messages, until it dies.
fn listen() -> io::Result<mpsc::Receiver<Message>> {
    let (sender, messages) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        let mut messages = lines.filter_map(|line| Message::parse(&line));
        messages.try_for_each(|message| sender.send(message))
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

/// Returns the groups that it has sent KILL to.
fn kill_all(commands: Commands) -> Vec<Pid> {
    let mut killed = Vec::new();
    let mut starting = Vec::new();
    for (key, stage) in commands {
        match stage {
            Stage::Running { group } => killed.extend(Some(group).filter(kill)),
            Stage::Starting { output } => starting.push((format!("{KEY_VARIABLE}={key}"), output)),
            Stage::Ended => {}
        }
    }
    for _ in 0..SEARCHES {
        starting.retain(|(variable, output)| {
            let groups = platform::groups_marked(variable, *output);
            killed.extend(groups.iter().copied().filter(kill));
            groups.is_empty()
        });
        if starting.is_empty() {
            break;
        }
        sleep(PAUSE);
    }
    killed
}

/// Whether anything was there to be killed.
fn kill(group: &Pid) -> bool {
    kill_process_group(*group, Signal::KILL).is_ok()
}

/// The next server waits for us, and so for these.
fn wait_until_gone(mut groups: Vec<Pid>) {
    let deadline = Instant::now() + AFTER_KILL;
    while !groups.is_empty() && Instant::now() < deadline {
        sleep(PAUSE);
        // Zombies do no more work, and whoever adopted them may never collect them.
        let living = platform::living_groups();
        groups.retain(|group| {
            living.as_ref().is_none_or(|living| living.contains(group)) && kill(group)
        });
    }
}
