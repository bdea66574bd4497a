//! The polls that wait, and what they are answered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::workers::{Extension, Seconds, StopOrder, StopReason};
use tocsin_engine::{JobName, earlier};
use tocsin_store::{Abilities, ClaimState, Error, NodeId, Worker, WorkerClaim, Writer};
use tocsin_worker::source::Allowance;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{Held, Key, Rejection, WorkerPass, expiry};
use crate::clock::between;

/// An answer takes no further start once it has this many bytes. The next poll gets the rest.
pub(crate) const ANSWER_BYTES: usize = 8 << 20;

/// A poll that has arrived.
pub(crate) struct NewPoll {
    pub(crate) received: u64,
    pub(crate) stopping: BTreeSet<u64>,
    /// When, by the scheduler's clock and by one that is never set.
    pub(crate) arrived: (Timestamp, Instant),
    /// It is closed once the client has gone. A poll that is dropped here has no more to wait for.
    pub(crate) reply: mpsc::UnboundedSender<Result<Orders, Rejection>>,
}

/// An answer to a poll.
pub(crate) struct Orders {
    pub(crate) held: Duration,
    /// Each attempt's number, times and stored start.
    pub(crate) start: Vec<(u64, Option<Allowance>, String)>,
    pub(crate) stop: Vec<StopOrder>,
    pub(crate) extend: Vec<Extension>,
    /// For how long a better answer may be waited for. Unset if this one is final.
    pub(crate) patience: Option<Duration>,
}

/// A poll, with what was last read of its worker. That is read again, under lock, before it gets anything.
pub(super) struct Waiting {
    pub(super) poll: NewPoll,
    has_answer: bool,
    pub(super) id: NodeId,
    last_number: u64,
    pub(super) abilities: Arc<Abilities>,
    pub(super) free: usize,
    /// The job of each slot that it holds.
    pub(super) jobs: Vec<JobName>,
}

impl Waiting {
    pub(super) fn follow(&mut self, held: &Held) {
        self.last_number = held.worker.last_number;
        self.jobs = held
            .running()
            .map(|it| it.attempt.run.job.clone())
            .collect();
        // A function that cannot be killed takes up room even after it is lost.
        let lingers = |it: &&WorkerClaim| it.is_lost() && self.poll.stopping.contains(&it.number);
        let busy = self.jobs.len() + held.claims.values().filter(lingers).count();
        self.free = match held.worker.draining {
            true => 0,
            false => held.worker.max_running.saturating_sub(busy),
        };
    }
}

impl Held {
    /// What the worker must be told. `None` if that is nothing, and its poll `has_answer` for such a case.
    fn orders(
        &mut self,
        db: &mut Writer<'_>,
        Waiting {
            poll, has_answer, ..
        }: &Waiting,
        now: Timestamp,
    ) -> Result<Option<Orders>, Error> {
        let mut stop = Vec::new();
        for claim in self.claims.values_mut() {
            let number = claim.number;
            let reason = match &mut claim.state {
                ClaimState::Cancelled => StopReason::Cancelled,
                // Only once, since it may never have had the attempt. If it has, its own clock tells it too.
                ClaimState::Lost { is_told, .. } if !*is_told => {
                    *is_told = true;
                    self.changed.insert(number);
                    if number > poll.received {
                        continue;
                    }
                    StopReason::Lost
                }
                ClaimState::Running | ClaimState::Lost { .. } => continue,
            };
            if !poll.stopping.contains(&number) {
                stop.push(StopOrder { number, reason });
            }
        }
        let is_final = !stop.is_empty() || self.running().any(|it| it.number > poll.received);
        if *has_answer && !is_final {
            return Ok(None);
        }
        self.touch(now);

        let (mut start, mut bytes) = (Vec::new(), 0);
        for claim in self.running().filter(|it| it.number > poll.received) {
            if bytes >= ANSWER_BYTES {
                break;
            }
            let text = match self.given.get(&claim.number) {
                Some(text) => text.clone(),
                None => (db.worker_start(self.worker.id, claim.number)?).unwrap_or_default(),
            };
            bytes += text.len();
            start.push((claim.number, expiry::times_of(claim), text));
        }
        let grown =
            (self.running()).filter(|it| it.number <= poll.received && expiry::has_grown(it));
        let extend = grown.filter_map(|claim| {
            expiry::times_of(claim).map(|times| Extension {
                number: claim.number,
                stop_after: Seconds(times.stop),
                kill_after: Seconds(times.kill),
            })
        });
        let quarters = (self.running().filter_map(expiry::times_of)).map(|times| times.stop / 4);
        Ok(Some(Orders {
            held: between(poll.arrived.0, now).min(poll.arrived.1.elapsed()),
            start,
            stop,
            extend: extend.collect(),
            patience: (!is_final).then(|| quarters.fold(Worker::LONGEST_POLL, Duration::min)),
        }))
    }
}

impl WorkerPass {
    /// Lets a poll wait, in place of any earlier one of its worker.
    pub(super) fn take_poll(&mut self, key: Key, poll: NewPoll) {
        let Some(Ok(held)) = self.held.get_mut(&key) else {
            return;
        };
        // It knows of attempts that the database does not, so this is an older copy of that.
        if poll.received > held.worker.last_number {
            // Whoever asked may have stopped waiting.
            let reject = move || drop(poll.reply.send(Err(Rejection::Unknown)));
            return self.answers.push(Box::new(reject));
        }
        held.touch(self.now);
        let waiting = Waiting {
            poll,
            has_answer: false,
            id: held.worker.id,
            last_number: held.worker.last_number,
            abilities: Arc::new(held.worker.abilities.clone()),
            free: 0,
            jobs: Vec::new(),
        };
        let polls = &mut self.kept.polls;
        polls.insert(key, waiting);
        if polls.len() > self.kept.polls_kept * 2 {
            polls.retain(|_, it| !it.poll.reply.is_closed());
            self.kept.polls_kept = polls.len();
        }
    }

    /// Brings the polls of the workers that are held up to date.
    pub(super) fn refresh_polls(&mut self) {
        for (key, held) in &self.held {
            if let (Some(waiting), Ok(held)) = (self.kept.polls.get_mut(key), held) {
                waiting.follow(held);
            }
        }
    }

    /// Locks the worker of a waiting poll, unless this pass has it. `false` if another server holds it.
    pub(super) fn hold(&mut self, db: &mut Writer<'_>, key: &Key) -> Result<bool, Error> {
        if !self.held.contains_key(key) {
            let found = match db.lock_worker_if_free(&key.0.0, &key.0.1)? {
                Some(found) => found,
                None => match db.worker(&key.0.0, &key.0.1)? {
                    tocsin_store::FoundWorker::Known(_) => return Ok(false),
                    gone => gone,
                },
            };
            let held = Held::read(db, found)?;
            if let (Some(waiting), Ok(held)) = (self.kept.polls.get_mut(key), &held) {
                waiting.follow(held);
            }
            self.held.insert(key.clone(), held);
        }
        Ok(true)
    }

    /// Holds the workers for whose polls something may have changed.
    fn follow_news(&mut self, db: &mut Writer<'_>) -> Result<(), Error> {
        self.kept.polls.retain(|_, it| !it.poll.reply.is_closed());
        if self.kept.polls.is_empty() {
            return Ok(());
        }
        let news = db.worker_news(earlier(self.now, Worker::LONGEST_POLL * 2))?;
        let news: BTreeMap<_, _> = news.into_iter().map(|it| (it.id, it)).collect();
        let changed = self.kept.polls.iter().filter(|(_, waiting)| {
            (news.get(&waiting.id))
                .is_none_or(|it| it.has_stops || it.last_number > waiting.last_number)
        });
        for key in Vec::from_iter(changed.map(|(key, _)| key.clone())) {
            // This very pass may have asked for the stop.
            if self.hold(db, &key)?
                && let Some(Ok(held)) = self.held.get_mut(&key)
            {
                let asked: BTreeSet<_> = db.stops_asked_of(held.worker.id)?.into_iter().collect();
                let running = held.claims.values_mut().filter(|it| !it.is_lost());
                for claim in running.filter(|it| asked.contains(&it.attempt)) {
                    claim.state = ClaimState::Cancelled;
                }
            }
            if !news.contains_key(&self.kept.polls[&key].id)
                && db.worker(&key.0.0, &key.0.1)? == tocsin_store::FoundWorker::Revoked
            {
                self.reject(&key, Rejection::Revoked);
            }
        }
        Ok(())
    }

    fn reject(&mut self, key: &Key, why: Rejection) {
        if let Some(waiting) = self.kept.polls.remove(key) {
            let reject = move || drop(waiting.poll.reply.send(Err(why)));
            self.answers.push(Box::new(reject));
        }
    }

    pub(super) fn answer_polls(
        &mut self,
        db: &mut Writer<'_>,
        has_news: bool,
    ) -> Result<(), Error> {
        if has_news {
            self.follow_news(db)?;
        }
        for (key, held) in &mut self.held {
            let Some(waiting) = self.kept.polls.get_mut(key) else {
                continue;
            };
            // An answer is a contact, which would renew the attempts of a worker that may be dead.
            if waiting.poll.reply.is_closed() {
                self.kept.polls.remove(key);
                continue;
            }
            let answer = match held {
                Ok(held) => held.orders(db, waiting, self.now)?.map(Ok),
                Err(why) => Some(Err(*why)),
            };
            let Some(answer) = answer else { continue };
            waiting.has_answer = true;
            let reply = waiting.poll.reply.clone();
            if !answer.as_ref().is_ok_and(|it| it.patience.is_some()) {
                self.kept.polls.remove(key);
            }
            self.answers
                .push(Box::new(move || drop(reply.send(answer))));
        }
        Ok(())
    }
}
