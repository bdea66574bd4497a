//! What a worker has to tell the servers under one id.

mod delivery;
mod size;
mod unsent;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tocsin_api::workers::Checkpoint;
use tocsin_engine::{Ending, Outcome};
use tocsin_worker::source::LogUpdate;
use tokio::sync::watch;

pub(crate) use self::unsent::Unsent;
use crate::spool::Place;

/// Holds each attempt from its start until a server has its result. A server gives a worker no more
/// of those than its `max_running`, and each holds no more than its log may.
pub(crate) struct Outbox {
    /// The id that its attempts were given to.
    pub(crate) worker: String,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// By their numbers.
    attempts: BTreeMap<u64, Unsent>,
    /// Those with news.
    due: BTreeSet<u64>,
}

impl Outbox {
    pub(crate) fn new(worker: String) -> Self {
        let state = watch::Sender::default();
        Self { worker, state }
    }

    pub(crate) fn open(&self, number: u64, place: Option<Place>) {
        let unsent = Unsent {
            place: place.map(Arc::new),
            ..Unsent::default()
        };
        (self.state).send_modify(|it| _ = it.attempts.insert(number, unsent));
    }

    /// Changes what is to be sent of an attempt, unless that is done with.
    pub(crate) fn change<T>(&self, number: u64, work: impl FnOnce(&mut Unsent) -> T) -> Option<T> {
        let mut done = None;
        self.state.send_if_modified(|state| {
            state.attempts.get_mut(&number).is_some_and(|unsent| {
                done = Some(work(unsent));
                unsent.has_news() && state.due.insert(number)
            })
        });
        done
    }

    /// This blocks, to write to the spool. Nothing is locked meanwhile.
    pub(crate) fn log(&self, number: u64, update: &LogUpdate) {
        let added = self.change(number, |it| {
            it.log.add(update);
            Some((it.place.clone()?, it.log.bytes()))
        });
        if let Some((place, waiting)) = added.flatten() {
            let all = || self.change(number, |it| it.log.first(usize::MAX));
            place.put_log(update, waiting, all);
        }
    }

    /// Waits until a server has stored `checkpoint` or a later one, and says whether one has.
    pub(crate) async fn save(&self, number: u64, checkpoint: Checkpoint) -> bool {
        let wanted = checkpoint.number;
        let saved = self.change(number, |it| {
            let waiting = it.checkpoint.as_ref().map_or(0, |it| it.number);
            if wanted > waiting.max(*it.saved.borrow()) {
                it.checkpoint = Some(checkpoint);
            }
            it.saved.subscribe()
        });
        match saved {
            Some(mut saved) => saved.wait_for(|it| *it >= wanted).await.is_ok(),
            None => false,
        }
    }

    pub(crate) fn end(&self, number: u64, ending: Ending) {
        if let Some(Some(place)) = self.change(number, |it| it.place.clone()) {
            place.put_result(&ending);
        }
        self.change(number, |it| it.ending = Some(ending));
    }

    pub(crate) fn has(&self, number: u64) -> bool {
        self.state.borrow().attempts.contains_key(&number)
    }

    /// How many attempts it holds.
    pub(crate) fn count(&self) -> usize {
        self.state.borrow().attempts.len()
    }

    /// Whether it holds a result that says more than that its attempt was cut short.
    pub(crate) fn has_finished_work(&self) -> bool {
        let state = self.state.borrow();
        let mut endings = state.attempts.values().filter_map(|it| it.ending.as_ref());
        endings.any(|it| it.outcome != Outcome::Lost || it.exit_code == Some(0))
    }

    /// Waits until it holds no attempt.
    pub(crate) async fn emptied(&self) {
        let _ = (self.state.subscribe().wait_for(|it| it.attempts.is_empty())).await;
    }

    /// Waits until the servers have all that it has been given.
    pub(crate) async fn flushed(&self) {
        let _ = (self.state.subscribe().wait_for(|it| it.due.is_empty())).await;
    }

    /// Drops all, since no server will take it.
    pub(crate) fn discard(&self) {
        let attempts = self.state.send_replace(State::default()).attempts;
        let places = attempts.into_values().filter_map(|it| it.place);
        places.for_each(|it| it.clear());
    }
}
