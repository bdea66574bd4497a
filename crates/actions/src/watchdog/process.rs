//! The watchdog process itself.

use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

use super::protocol::{Commands, KEY_VARIABLE, Message, Stage};
use crate::group::AFTER_KILL;
use crate::platform;

/// A program's environment cannot be read until it is loaded, so a search is repeated.
const SEARCHES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(10);

pub(super) fn run() -> io::Result<()> {
    outlast_signals()?;
    platform::set_process_name("tocsin-watchdog");
    let mut commands = Commands::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        if let Some(message) = Message::parse(&line) {
            message.apply(&mut commands);
        }
    }
    let groups = kill_all(commands);
    wait_until_gone(groups);
    Ok(())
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
