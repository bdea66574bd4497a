//! Tokens and their roles.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{DateTime, JobName, matches_glob, words};

words! {
    /// What a token may do.
    Role {
        /// Reads jobs, runs and logs.
        Viewer = "viewer",
        /// Also triggers, pauses, cancels and sends events.
        Operator = "operator",
        /// Also defines jobs and tokens.
        Admin = "admin",
        /// Sends events, and reads nothing.
        Events = "events",
        /// Sends heartbeats, and reads nothing.
        Heartbeat = "heartbeat",
        /// Takes attempts and reports on them, and reads nothing else.
        Worker = "worker",
    }
}

impl Role {
    /// Whether a token with this role may do what needs the role `needed`.
    ///
    /// A role for one task includes no other, and an operator has all such roles but a worker's.
    pub fn includes(self, needed: Self) -> bool {
        match self {
            Self::Admin => needed != Self::Worker,
            Self::Operator => !matches!(needed, Self::Admin | Self::Worker),
            Self::Viewer | Self::Events | Self::Heartbeat | Self::Worker => needed == self,
        }
    }
}

/// Which jobs the workers of a token may take. It is empty for any other role.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    /// The labels of a `worker` token's workers.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    /// Whether they also take the jobs that name no label.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default: bool,
    /// Globs of the handlers that they may register.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub handlers: BTreeSet<String>,
}

impl Grant {
    /// Whether it lets a worker take nothing.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && !self.default && self.handlers.is_empty()
    }

    /// Whether it lets a worker take all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        self.labels.is_superset(&other.labels)
            && self.handlers.is_superset(&other.handlers)
            && (self.default || !other.default)
    }

    /// Whether a worker may register the handler `name`.
    pub fn allows_handler(&self, name: &str) -> bool {
        self.handlers.iter().any(|glob| matches_glob(glob, name))
    }
}

/// All that is known of a token, which is not enough to use it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// Names it in lists, and for revoking.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The only job that a heartbeat token is good for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobName>,
    /// What a worker token may take.
    #[serde(flatten)]
    pub grant: Grant,
    /// When it was made.
    #[schemars(with = "DateTime")]
    pub created_at: Timestamp,
}

/// A token to make.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Names it in lists, and for revoking.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The only job that a `heartbeat` token is good for. By default any.
    pub job: Option<JobName>,
    /// The labels of a `worker` token's workers. They take a job whose `nodes` are all among these.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Whether its workers also take the jobs that name no label.
    #[serde(default)]
    pub default: bool,
    /// The handlers that its workers may register. `*` stands for any text, and `?` for one character.
    #[serde(default)]
    pub handlers: Vec<String>,
}

/// A token.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Token")]
pub struct Issued {
    /// What is kept of it.
    #[serde(flatten)]
    pub record: Token,
    /// Its secret, which is only in the answer that makes it.
    #[schemars(skip_serializing_if = "String::is_empty")]
    pub token: String,
}
