//! The waiting workers that a pass could give attempts to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use tocsin_engine::{Assignment, Job, JobName, Runners, later};
use tocsin_store::{Abilities, ClaimState, Error, NodeId, Watcher, WorkerClaim, Writer};

use super::{ANSWER_BYTES, Key, StoredStart, WorkerPass, expiry};

struct Candidate {
    key: Key,
    id: NodeId,
    free: usize,
    busy: usize,
}

/// Workers that take the same jobs, so that one look at a queue serves them all.
struct Group {
    abilities: Arc<Abilities>,
    members: Vec<Candidate>,
}

/// A worker that is locked, and has a free slot.
pub(crate) struct Chosen {
    group: usize,
    member: usize,
    pub(crate) id: NodeId,
    pub(crate) name: String,
}

/// The workers whose polls wait at this server, and that may have use for what is ready.
pub(crate) struct Candidates<'a> {
    workers: &'a mut WorkerPass,
    groups: Vec<Group>,
    /// How many of their slots each job holds.
    held: HashMap<JobName, usize>,
    /// What the server leaves to others, and so cannot do in a worker's place.
    server_lacks: Runners,
    bytes: usize,
    /// Another server was holding one of them.
    pub(crate) is_contended: bool,
}

impl WorkerPass {
    pub(crate) fn has_polls(&self) -> bool {
        !self.kept.polls.is_empty()
    }

    /// Those that take jobs with any of these sets of labels.
    pub(crate) fn candidates(
        &mut self,
        db: &mut Writer<'_>,
        wanted: &BTreeSet<BTreeSet<String>>,
        server_lacks: Runners,
    ) -> Result<Candidates<'_>, Error> {
        let is_wanted = |abilities: &Abilities| wanted.iter().any(|it| abilities.takes(it));
        let mut is_contended = false;
        if !wanted.is_empty() && std::mem::take(&mut self.kept.doubts_slots) {
            let full =
                (self.kept.polls.iter()).filter(|(_, it)| it.free == 0 && !it.jobs.is_empty());
            for key in Vec::from_iter(full.map(|(key, _)| key.clone())) {
                is_contended |= !self.hold(db, &key)?;
            }
            self.kept.doubts_slots = is_contended;
        }
        let (mut groups, mut held) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for (key, waiting) in self.kept.polls.iter().take_while(|_| !wanted.is_empty()) {
            if !is_wanted(&waiting.abilities) || waiting.poll.reply.is_closed() {
                continue;
            }
            for job in &waiting.jobs {
                *held.entry(job.clone()).or_default() += 1;
            }
            if waiting.free > 0 {
                let members = groups.entry(waiting.abilities.clone()).or_default();
                members.push(Candidate {
                    key: key.clone(),
                    id: waiting.id,
                    free: waiting.free,
                    busy: waiting.jobs.len(),
                });
            }
        }
        let group = |(abilities, members)| Group { abilities, members };
        Ok(Candidates {
            workers: self,
            groups: groups.into_iter().map(group).collect(),
            held,
            server_lacks,
            bytes: 0,
            is_contended,
        })
    }
}

impl Candidates<'_> {
    /// What each group takes, and its free slots.
    pub(crate) fn groups(&self) -> impl Iterator<Item = (&Abilities, usize)> {
        (self.groups.iter()).map(|it| (&*it.abilities, it.members.iter().map(|it| it.free).sum()))
    }

    pub(crate) fn free(&self) -> usize {
        self.groups().map(|(_, free)| free).sum()
    }

    /// Whether the pass has written as much for workers as one should.
    pub(crate) fn is_spent(&self) -> bool {
        self.bytes >= ANSWER_BYTES
    }

    pub(crate) fn held_by(&self, job: &JobName) -> usize {
        self.held.get(job).copied().unwrap_or(0)
    }

    /// Whether the workers with `abilities` may be given the attempts of `job`.
    pub(crate) fn suits(&self, abilities: &Abilities, name: &JobName, job: &Job) -> bool {
        abilities.fits(name, job)
            && (abilities.reads.as_ref()).is_none_or(|reads| job.is_read_by(reads))
            && (abilities.runs("conditions")
                || !self.server_lacks.meet(Runners::CONDITIONS)
                || !Runners::CONDITIONS.are_needed_by(&job.action))
    }

    pub(crate) fn any_fits(&self, name: &JobName, job: &Job) -> bool {
        (self.groups.iter()).any(|group| self.suits(&group.abilities, name, job))
    }

    /// Whether a job's files let one of the free workers with `abilities` run it.
    pub(crate) fn may_run(&self, abilities: &Abilities, watcher: Option<Watcher>) -> bool {
        let groups = self.groups.iter().filter(|it| *it.abilities == *abilities);
        let mut members = groups.flat_map(|group| &group.members);
        watcher.is_none() || members.any(|it| abilities.may_run(it.id, watcher))
    }

    /// The least busy worker that can take an attempt of `job`.
    pub(crate) fn choose(
        &mut self,
        db: &mut Writer<'_>,
        name: &JobName,
        job: &Job,
    ) -> Result<Option<Chosen>, Error> {
        let watcher = match self.groups.is_empty() {
            true => None,
            false => db.watcher_of(name, job)?,
        };
        loop {
            let groups = self.groups.iter().enumerate();
            let fitting = groups.filter(|(_, group)| self.suits(&group.abilities, name, job));
            let members = fitting.flat_map(|(group, it)| {
                let members = it.members.iter().enumerate();
                let may_run = move |id| it.abilities.may_run(id, watcher);
                (members.filter(move |(_, it)| it.free > 0 && may_run(it.id)))
                    .map(move |(member, it)| (it.busy, group, member))
            });
            let Some((_, group, member)) = members.min() else {
                return Ok(None);
            };
            let candidate = &mut self.groups[group].members[member];
            self.is_contended |= !self.workers.hold(db, &candidate.key)?;
            let waiting = self.workers.kept.polls.get(&candidate.key);
            match (self.workers.held.get(&candidate.key), waiting) {
                (Some(Ok(held)), Some(waiting)) if waiting.free > 0 => {
                    candidate.free = waiting.free;
                    return Ok(Some(Chosen {
                        group,
                        member,
                        id: held.worker.id,
                        name: held.worker.name.clone(),
                    }));
                }
                _ => candidate.free = 0,
            }
        }
    }

    /// Whether an attempt is one that the server carries out in the worker's place, as it runs no user's code.
    pub(crate) fn is_left_to_server(&self, chosen: &Chosen, assignment: &Assignment) -> bool {
        let abilities = &self.groups[chosen.group].abilities;
        match assignment.condition() {
            Some(_) => !abilities.runs("conditions"),
            None if assignment.is_noop() => !abilities.runs("noop"),
            None => false,
        }
    }

    /// Makes the worker's claim on an attempt that has begun.
    pub(crate) fn give(
        &mut self,
        db: &mut Writer<'_>,
        chosen: &Chosen,
        mut assignment: Assignment,
    ) -> Result<(), Error> {
        let (group, workers) = (&mut self.groups[chosen.group], &mut *self.workers);
        let (candidate, reads) = (
            &mut group.members[chosen.member],
            group.abilities.reads.is_some(),
        );
        let (Some(Ok(held)), Some(waiting)) = (
            workers.held.get_mut(&candidate.key),
            workers.kept.polls.get_mut(&candidate.key),
        ) else {
            return Err(Error::Conflict);
        };
        if reads {
            let referred = match workers.referred.take() {
                Some(referred) => referred,
                None => Arc::new(db.job_variables()?),
            };
            assignment.referred = workers.referred.insert(referred).clone();
        }
        let start = serde_json::to_string(&StoredStart::of(&assignment, reads))?;
        let (number, (allowance, grows)) = (
            held.worker.last_number + 1,
            expiry::first_allowance(&assignment),
        );
        let task = assignment.task.as_ref();
        let claim = WorkerClaim {
            number,
            attempt: assignment.id.clone(),
            task: task.map(|it| (it.step.clone(), it.item.as_ref().map_or(0, |item| item.1))),
            state: ClaimState::Running,
            given_at: workers.now,
            began_at: None,
            allowance,
            grows,
            log_bytes: assignment.log_bytes,
            log_taken: 0,
            log_end: 0,
            checkpoint: 0,
        };
        self.bytes += start.len();
        held.claims.insert(number, claim);
        held.given.insert(number, start);
        (held.worker.last_number, held.is_changed) = (number, true);
        workers.kept.expiry.expect(later(workers.now, allowance));
        waiting.free -= 1;
        (candidate.free, candidate.busy) = (waiting.free, candidate.busy + 1);
        Ok(())
    }
}
