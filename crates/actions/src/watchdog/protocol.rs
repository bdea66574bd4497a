//! What a server tells its watchdog: lines of a word and numbers. The end of the pipe is its death.

use std::collections::HashMap;
use std::fmt;

use rustix::process::Pid;

/// The variable that marks a command with its key.
pub(super) const KEY_VARIABLE: &str = "TOCSIN_WATCHDOG_KEY";

/// Names one command. It is random, so no other server's command has it.
pub(super) type Key = u64;

/// Where a command stands.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    /// It may exist already, but has no known group. `output` is the inode of its pipe.
    Starting {
        output: Option<u64>,
    },
    Running {
        group: Pid,
    },
    Ended,
}

#[derive(Clone, Copy)]
pub(super) struct Message(pub(super) Key, pub(super) Stage);

/// The commands that have not ended.
pub(super) type Commands = HashMap<Key, Stage>;

impl Message {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (verb, key) = (words.next()?, words.next()?.parse().ok()?);
        let stage = match verb {
            "starting" => Stage::Starting {
                output: words.next().and_then(|inode| inode.parse().ok()),
            },
            // To the system, group 1 means every process.
            "running" => Stage::Running {
                group: Pid::from_raw(words.next()?.parse().ok().filter(|&group| group > 1)?)?,
            },
            "ended" => Stage::Ended,
            _ => return None,
        };
        Some(Self(key, stage))
    }

    pub(super) fn apply(self, commands: &mut Commands) {
        match self {
            Self(key, Stage::Ended) => commands.remove(&key),
            Self(key, stage) => commands.insert(key, stage),
        };
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(key, stage) = self;
        match stage {
            Stage::Starting { output: None } => write!(f, "starting {key}"),
            Stage::Starting {
                output: Some(inode),
            } => write!(f, "starting {key} {inode}"),
            Stage::Running { group } => write!(f, "running {key} {}", group.as_raw_pid()),
            Stage::Ended => write!(f, "ended {key}"),
        }
    }
}
