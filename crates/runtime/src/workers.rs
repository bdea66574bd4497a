//! The scheduler's side of workers in other processes.
//!
//! All that matters about a worker is in the store. In memory there are only the calls that wait for
//! a pass, and the polls that wait for an attempt.

mod calls;
mod candidates;
mod expiry;
mod polls;
mod reasons;
mod reboot;
mod reports;
mod revoked;
mod start;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tocsin_api::workers::{RefusedItem, WorkerId};
use tocsin_engine::RunId;
use tocsin_store::{Error, FoundWorker, Worker, WorkerClaim, Writer};
use tocsin_worker::secrets::Mask;
use tokio::sync::oneshot;

use self::calls::Calls;
pub(crate) use self::calls::WEIGHT_A_PASS;
pub(crate) use self::candidates::Candidates;
use self::expiry::Expiry;
pub(crate) use self::expiry::{Break, Steadiness};
use self::polls::Waiting;
pub(crate) use self::polls::{ANSWER_BYTES, NewPoll, Orders};
pub(crate) use self::reboot::reboot_jobs;
pub(crate) use self::reports::Item;
pub(crate) use self::start::StoredStart;
use crate::Pass;

/// Names a worker: the hash of its token, and the id that it has given itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub(crate) Arc<(String, WorkerId)>);

/// Why a worker is not served.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rejection {
    Unknown,
    Revoked,
}

/// It is dropped if the pass fails.
pub(crate) type Reply<T> = oneshot::Sender<Result<T, Rejection>>;

/// What a worker asks of a pass.
pub(crate) enum Call {
    Poll(NewPoll),
    /// With the mask for its logs, unless the worker masks them itself.
    Report(Vec<Item>, Option<Mask>, Reply<Vec<RefusedItem>>),
    /// With the highest number that it has received, if it knows.
    Leave(Option<u64>, Reply<()>),
}

impl Call {
    fn reject(self, why: Rejection) {
        // Whoever asked may have stopped waiting.
        match self {
            Self::Poll(poll) => drop(poll.reply.send(Err(why))),
            Self::Report(_, _, reply) => drop(reply.send(Err(why))),
            Self::Leave(_, reply) => _ = reply.send(Err(why)),
        }
    }
}

/// What a scheduler keeps of workers between passes.
#[derive(Default)]
pub(crate) struct Workers {
    calls: Calls,
    polls: BTreeMap<Key, Waiting>,
    /// How many polls were left when those without a client were last dropped.
    polls_kept: usize,
    /// Another server may have freed slots of the workers that seem full.
    doubts_slots: bool,
    expiry: Expiry,
}

impl Workers {
    pub(crate) fn push(&mut self, key: Key, call: Call) {
        self.calls.push(key, call);
    }

    pub(crate) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether a call frees slots of a worker that has no poll here to fill them.
    pub(crate) fn lacks_poll_for(&self, key: &Key, call: &Call) -> bool {
        matches!(call, Call::Report(items, ..) if items.iter().any(|it| it.ending.is_some()))
            && !self.polls.contains_key(key)
    }

    pub(crate) fn doubt_slots(&mut self) {
        self.doubts_slots = true;
    }

    /// Notes that workers may have been unable to make contact, or that the clock has jumped.
    pub(crate) fn unsettle(&mut self, what: Break) {
        self.expiry.note(what);
    }
}

/// A worker that a pass has locked, with the changes that it has yet to store.
struct Held {
    worker: Worker,
    is_changed: bool,
    claims: BTreeMap<u64, WorkerClaim>,
    changed: BTreeSet<u64>,
    dropped: Vec<u64>,
    /// The starts of the claims that this pass has made.
    given: BTreeMap<u64, String>,
}

impl Held {
    fn read(db: &mut Writer<'_>, found: FoundWorker) -> Result<Result<Self, Rejection>, Error> {
        let worker = match found {
            FoundWorker::Known(worker) => *worker,
            FoundWorker::Unknown | FoundWorker::Left => return Ok(Err(Rejection::Unknown)),
            FoundWorker::Revoked => return Ok(Err(Rejection::Revoked)),
        };
        let claims = db.worker_claims(worker.id)?.into_iter();
        Ok(Ok(Self {
            worker,
            is_changed: false,
            claims: claims.map(|claim| (claim.number, claim)).collect(),
            changed: BTreeSet::new(),
            dropped: Vec::new(),
            given: BTreeMap::new(),
        }))
    }

    fn running(&self) -> impl Iterator<Item = &WorkerClaim> {
        self.claims.values().filter(|claim| !claim.is_lost())
    }
}

/// The workers' part of one pass. It waits for their locks before the pass takes any job.
pub(crate) struct WorkerPass {
    kept: Workers,
    now: Timestamp,
    calls: Vec<(Key, Call)>,
    held: BTreeMap<Key, Result<Held, Rejection>>,
    /// Those that seem to have been silent for too long.
    silent: Vec<expiry::Silent>,
    /// Those that leave after their token was revoked.
    leavers: BTreeMap<Key, revoked::Leaver>,
    /// The variables that any job refers to, once they have been read.
    referred: Option<Arc<BTreeSet<String>>>,
    /// To be sent once the pass is committed.
    answers: Vec<Box<dyn FnOnce()>>,
}

impl WorkerPass {
    /// If it is dropped, as when the pass fails, every call and poll is told to try again.
    pub(crate) fn new(kept: Workers, now: Timestamp) -> Self {
        Self {
            kept,
            now,
            calls: Vec::new(),
            held: BTreeMap::new(),
            silent: Vec::new(),
            leavers: BTreeMap::new(),
            referred: None,
            answers: Vec::new(),
        }
    }

    /// Tells every call and poll to try again, which a worker does at another server.
    pub(crate) fn turn_away(&mut self) {
        self.kept = Workers::default();
    }

    /// Locks the workers that have called or gone silent. Returns the runs that [`apply`](Self::apply) needs.
    pub(crate) fn begin(
        &mut self,
        db: &mut Writer<'_>,
        has_workers: bool,
        doubts_store: bool,
    ) -> Result<BTreeSet<RunId>, Error> {
        self.calls = self.kept.calls.take();
        let silent = (self.kept.expiry).find_silent(db, self.now, has_workers, doubts_store)?;
        let callers = self.calls.iter().map(|(key, _)| key);
        for key in BTreeSet::from_iter(callers.chain(&silent)) {
            let found = db.lock_worker(&key.0.0, &key.0.1)?;
            self.held.insert(key.clone(), Held::read(db, found)?);
        }
        self.silent = expiry::Silent::read(db, silent)?;

        let mut runs = BTreeSet::new();
        for (key, call) in &self.calls {
            if let (Call::Leave(..), Some(Err(Rejection::Revoked))) = (call, self.held.get(key))
                && let Some(leaver) = revoked::Leaver::read(db, key)?
            {
                runs.extend(leaver.runs());
                self.leavers.insert(key.clone(), leaver);
            }
            let Some(Ok(held)) = self.held.get(key) else {
                continue;
            };
            let run = |claim: &WorkerClaim| claim.attempt.run.clone();
            match call {
                Call::Poll(_) => {}
                Call::Report(items, ..) => runs.extend(items.iter().filter_map(|item| {
                    let claim = held.claims.get(&item.number)?;
                    (claim.is_lost() || item.changes_record()).then(|| run(claim))
                })),
                Call::Leave(..) => runs.extend(held.running().map(run)),
            }
        }
        runs.extend(self.silent.iter().flat_map(|it| it.runs.iter().cloned()));
        Ok(runs)
    }

    /// Carries out the calls, and then marks lost what nobody has spoken for.
    pub(crate) fn apply(&mut self, pass: &mut Pass<'_, '_>) -> Result<(), Error> {
        for (key, call) in std::mem::take(&mut self.calls) {
            let held = match self.held.get_mut(&key) {
                Some(Ok(held)) => held,
                other => {
                    let why = other.and_then(|it| it.as_ref().err().copied());
                    let why = why.unwrap_or(Rejection::Unknown);
                    match (call, why) {
                        (Call::Leave(received, reply), Rejection::Revoked) => {
                            if let Some(leaver) = self.leavers.remove(&key) {
                                leaver.leave(pass, received)?;
                            }
                            self.answers.push(Box::new(move || _ = reply.send(Ok(()))));
                        }
                        (call, _) => self.answers.push(Box::new(move || call.reject(why))),
                    }
                    continue;
                }
            };
            match call {
                Call::Poll(poll) => self.take_poll(key, poll),
                Call::Report(items, mask, reply) => {
                    let refused = held.take_report(pass, items, mask.as_ref())?;
                    // Its poll may be waiting at another server.
                    pass.report.has_freed_worker |=
                        !held.dropped.is_empty() && !self.kept.polls.contains_key(&key);
                    self.answers
                        .push(Box::new(move || drop(reply.send(Ok(refused)))));
                }
                Call::Leave(received, reply) => {
                    held.leave(pass, received)?;
                    self.held.insert(key, Err(Rejection::Unknown));
                    self.answers.push(Box::new(move || _ = reply.send(Ok(()))));
                }
            }
        }
        self.mark_lost(pass)?;
        self.refresh_polls();
        Ok(())
    }

    /// Decides which polls to answer, and stores what has changed.
    ///
    /// With `has_news`, attempts may have been cancelled or tokens revoked.
    pub(crate) fn save(&mut self, db: &mut Writer<'_>, has_news: bool) -> Result<(), Error> {
        self.answer_polls(db, has_news)?;
        let held = || self.held.values().flatten();
        for held in held().filter(|it| it.is_changed) {
            db.save_worker(&held.worker)?;
        }
        db.add_worker_claims(held().flat_map(|held| {
            (held.given.iter()).filter_map(|(number, start)| {
                Some((held.worker.id, held.claims.get(number)?, start.as_str()))
            })
        }))?;
        db.save_worker_claims(held().flat_map(|held| {
            (held.changed.iter()).filter_map(|it| Some((held.worker.id, held.claims.get(it)?)))
        }))?;
        db.drop_worker_claims(
            held().flat_map(|held| held.dropped.iter().map(|&it| (held.worker.id, it))),
        )
    }

    /// When a pass must next look for silent workers.
    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.kept.expiry.check_at
    }

    /// Sends the answers, once the pass is on disk.
    pub(crate) fn committed(self) -> Workers {
        self.answers.into_iter().for_each(|answer| answer());
        self.kept
    }
}
