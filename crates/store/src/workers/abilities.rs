//! Which jobs a worker takes.

use std::collections::BTreeSet;

use tocsin_api::Grant;
use tocsin_api::workers::Registration;
use tocsin_engine::{Action, Job, JobName, Runners, matches_glob};

/// What a worker's token allows, and what it has said that it can do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Abilities {
    /// Its token's labels, and one for each of its handlers.
    pub labels: BTreeSet<String>,
    /// Whether it takes the jobs that need no label.
    pub default: bool,
    /// The kinds of action that it leaves to others. A server evaluates any `when` that it cannot.
    pub lacks: Runners,
    /// Globs of the only jobs that it takes.
    pub allow: Option<Vec<String>>,
    /// The features of an assignment that it reads. Unset if it is given only what a handler needs.
    pub reads: Option<BTreeSet<String>>,
    /// The kinds of action that it carries out, but for handlers.
    runs: BTreeSet<String>,
}

impl Abilities {
    /// Those of a worker that has registered with a token of this `grant`.
    pub fn of(registration: &Registration, grant: Grant) -> Self {
        let mut runs = registration.runs.clone();
        runs.retain(|_| registration.reads.is_some());
        let kinds = [
            ("command", Runners::COMMANDS),
            ("http", Runners::HTTP),
            ("javascript", Runners::JAVASCRIPT),
        ];
        let lacked = kinds.into_iter().filter(|(name, _)| !runs.contains(*name));
        let handlers = registration.handlers.iter();
        let handlers = handlers.map(|name| format!("{}{name}", Action::HANDLER_LABEL));
        Self {
            labels: grant.labels.into_iter().chain(handlers).collect(),
            default: grant.default,
            lacks: lacked.fold(Runners::SECRETS, |all, (_, one)| all | one),
            allow: registration.allow.clone(),
            reads: registration.reads.clone(),
            runs,
        }
    }

    /// Whether it takes any of the jobs that need `labels`.
    pub fn takes(&self, labels: &BTreeSet<String>) -> bool {
        let has_handler = || (labels.iter()).any(|it| it.starts_with(Action::HANDLER_LABEL));
        labels.is_subset(&self.labels)
            && (self.default || !labels.is_empty())
            && (!self.runs.is_empty() || has_handler())
    }

    /// Whether its `allow` lets it take a job.
    pub fn allows(&self, name: &JobName) -> bool {
        let matches = |glob: &String| matches_glob(glob, name.as_str());
        (self.allow.as_ref()).is_none_or(|globs| globs.iter().any(matches))
    }

    /// Whether it may be given the attempts of `job`.
    pub fn fits(&self, name: &JobName, job: &Job) -> bool {
        self.takes(&job.labels()) && !self.lacks.meet(Runners::of_job(job)) && self.allows(name)
    }

    /// Whether it has listed `kind` in its `runs`.
    pub fn runs(&self, kind: &str) -> bool {
        self.runs.contains(kind)
    }
}
