//! The kinds of action that not every process can carry out.

use std::ops::BitOr;

use crate::{Action, Job};

/// A set of them. Its bits are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Runners(u32);

impl Runners {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Commands.
    pub const COMMANDS: Self = Self(1);
    /// Requests.
    pub const HTTP: Self = Self(2);
    /// Scripts.
    pub const JAVASCRIPT: Self = Self(4);
    /// The `when` of a step.
    pub const CONDITIONS: Self = Self(8);
    /// Room for an attempt of any kind, which a server that runs nothing lacks.
    pub const SLOTS: Self = Self(1 << 28);
    /// Actions with a secret written in them, which is never sent to a worker.
    pub const SECRETS: Self = Self(1 << 30);

    /// Those that `job` needs.
    pub fn of_job(job: &Job) -> Self {
        let if_so = |holds, one| if holds { one } else { Self::NONE };
        Self::of(&job.action)
            | if_so(job.heartbeat().is_none(), Self::SLOTS)
            | if_so(job.holds_secret(), Self::SECRETS)
    }

    /// The name of each kind of action, which is that of its Cargo feature.
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            (Self::COMMANDS, "commands"),
            (Self::HTTP, "http"),
            (Self::JAVASCRIPT, "javascript"),
            (Self::CONDITIONS, "conditions"),
        ];
        all.into_iter()
            .filter_map(|(one, name)| self.meet(one).then_some(name))
            .collect()
    }

    /// Whether `action` needs any of these.
    pub fn are_needed_by(self, action: &Action) -> bool {
        self != Self::NONE && self.meet(Self::of(action))
    }

    /// Whether the sets have one in common.
    pub fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The set that has these [`bits`](Self::bits).
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// The set as a number.
    pub fn bits(self) -> u32 {
        self.0
    }
}

impl BitOr for Runners {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
