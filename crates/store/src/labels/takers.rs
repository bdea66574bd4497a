//! The servers and workers that take jobs, and why none of them takes some job.

use std::collections::BTreeSet;
use std::ops::Deref;

use jiff::Timestamp;
use tocsin_engine::{Job, JobName, Runners, portable};

use super::Needs;
use crate::{Abilities, Node, Result, Worker};

/// Why a job is stranded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// Nobody has all of these.
    Needs(Needs),
    /// It names no label, the servers run nothing, and no worker takes such jobs.
    DefaultWorker,
    /// Only workers could take it, and a secret is written in it.
    Secret,
    /// The workers that could take it leave it out by its name.
    Permission,
    /// The workers that could take it cannot read its assignments.
    Features,
}

/// How the jobs that have some needs stand.
pub(super) enum Standing {
    Same(Option<Lack>),
    /// It depends on each one's name or definition.
    Varies,
}

/// What can be taken at one instant. It stays equal while a worker is replaced by one like it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Takers {
    /// The labels of each active server that has slots, and what it lacks.
    servers: BTreeSet<(BTreeSet<String>, Runners)>,
    /// What any server lacks, active or not.
    servers_lack: Runners,
    /// Those that are present, and not draining.
    workers: BTreeSet<Abilities>,
}

impl Takers {
    /// Those of `nodes` and `workers` that start attempts at `now`.
    pub fn new(nodes: Vec<Node>, workers: &[Worker], now: Timestamp) -> Self {
        let workers = workers.iter().filter(|it| it.is_active(now));
        Self {
            servers_lack: nodes.iter().fold(Runners::NONE, |all, it| all | it.lacks),
            servers: (nodes.into_iter())
                .filter(|node| node.takes(&BTreeSet::new()))
                .map(|node| (node.labels, node.lacks))
                .collect(),
            workers: workers.map(|it| it.abilities.clone()).collect(),
        }
    }

    /// Whether some server runs nothing.
    pub fn rely_on_workers(&self) -> bool {
        self.servers_lack.meet(Runners::SLOTS)
    }

    /// The runners that anybody lacks.
    pub(super) fn lacked(&self) -> Runners {
        (self.workers.iter()).fold(self.servers_lack, |all, it| all | it.lacks)
    }

    /// A job without labels is not stranded unless it needs one of these.
    pub(super) fn in_doubt(&self) -> Runners {
        let takes_any = |it: &&Abilities| it.takes(&BTreeSet::new()) && is_not_selective(it);
        let workers = self.workers.iter().filter(takes_any).map(|it| it.lacks);
        let lacks = self.servers.iter().map(|it| it.1).chain(workers);
        // Any would do. Nothing is best, and after that the rare runners, which have the high bits.
        (lacks.chain([self.servers_lack]))
            .max_by_key(|it| (!it.meet(Runners::SLOTS), it.bits().trailing_zeros()))
            .unwrap_or_default()
    }

    fn workers_for(&self, needs: &Needs) -> impl Iterator<Item = &Abilities> {
        (self.workers.iter()).filter(|it| it.takes(&needs.labels) && !it.lacks.meet(needs.runners))
    }

    pub(super) fn judge(&self, needs: &Needs) -> Standing {
        let Needs { labels, runners } = needs;
        if (labels.is_empty() && !runners.meet(self.servers_lack))
            || (self.servers.iter()).any(|it| labels.is_subset(&it.0) && !it.1.meet(*runners))
            || self.workers_for(needs).any(is_not_selective)
        {
            return Standing::Same(None);
        }
        if self.workers_for(needs).next().is_some() {
            return Standing::Varies;
        }
        let near = Vec::from_iter(self.workers.iter().filter(|it| it.takes(labels)));
        let actions = runners.bits() & !(Runners::SECRETS | Runners::SLOTS).bits();
        Standing::Same(Some(
            if near.iter().any(|it| it.lacks.bits() & actions == 0) {
                Lack::Secret
            } else if labels.is_empty()
                && near.is_empty()
                && self.servers.is_empty()
                && self.rely_on_workers()
            {
                Lack::DefaultWorker
            } else {
                // What only a worker without the labels lacks is beside the point.
                let lacked = near
                    .iter()
                    .fold(self.servers_lack, |all, it| all | it.lacks);
                Lack::Needs(Needs {
                    labels: labels.clone(),
                    runners: Runners::from_bits(actions & lacked.bits()),
                })
            },
        ))
    }

    /// For needs whose standing varies. `definition` gives that of the job's next run, if it is at hand.
    pub(super) fn judge_job<J: Deref<Target = Job>>(
        &self,
        needs: &Needs,
        name: &JobName,
        definition: impl FnOnce() -> Result<Option<J>>,
    ) -> Result<Option<Lack>> {
        let allowing = Vec::from_iter(self.workers_for(needs).filter(|it| it.allows(name)));
        if allowing.is_empty() {
            return Ok(Some(Lack::Permission));
        }
        let is_read = allowing.iter().any(|it| reads_everything(it))
            || definition()?.is_none_or(|job| {
                let mut all = allowing.iter().filter_map(|it| it.reads.as_ref());
                all.any(|reads| job.is_read_by(reads))
            });
        Ok((!is_read).then_some(Lack::Features))
    }
}

impl Worker {
    /// Whether it takes attempts at `now`.
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.is_present(now) && !self.draining
    }
}

/// Whether its labels and runners alone decide what it takes.
fn is_not_selective(worker: &Abilities) -> bool {
    worker.allow.is_none() && reads_everything(worker)
}

fn reads_everything(worker: &Abilities) -> bool {
    (worker.reads.as_ref()).is_none_or(|reads| portable::features().all(|it| reads.contains(it)))
}
