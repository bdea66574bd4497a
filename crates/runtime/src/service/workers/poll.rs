//! Waiting for a pass to give a worker something, and adding the inputs and checkpoints to that.

use serde_json::Value;
use tocsin_api::workers::{Poll, Polled, Seconds, Start, WorkerId};
use tocsin_engine::{Ending, Outcome, read_json};
use tocsin_store::{Error, Store};
use tocsin_worker::source::Allowance;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::{call, key_of, unanswered};
use crate::handle::Message;
use crate::inputs::{Held, LINGER, Outputs};
use crate::service::{Caller, Result, Service, in_turn};
use crate::workers::{ANSWER_BYTES, Call, Item, Key, NewPoll, Orders, StoredStart};

/// An attempt's number and times, and its start unless that is damaged.
type Given = (u64, Option<Allowance>, Option<StoredStart>);

pub(in crate::service) async fn poll(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    poll: Poll,
) -> Result<Polled> {
    let (key, is_watcher) = (key_of(caller, id)?, poll.watches.is_some());
    let orders = wait_for_orders(service, &key, poll).await?;
    let given = orders.start.into_iter();
    let given = given.map(|(number, times, text)| (number, times, read_json(&text).ok()));
    let Completed { starts, failed, .. } = complete(service, given.collect()).await?;
    if !failed.is_empty() {
        call(service, &key, |reply| Call::Report(failed, None, reply)).await?;
    }
    Ok(Polled {
        now: service.now(),
        held: Seconds(orders.held),
        start: starts,
        stop: orders.stop,
        extend: orders.extend,
        watches: is_watcher.then(|| *service.handle.watch_news.borrow()),
    })
}

async fn wait_for_orders(service: &Service, key: &Key, poll: Poll) -> Result<Orders> {
    let (reply, mut answers) = mpsc::unbounded_channel();
    let arrived = (service.now(), Instant::now());
    let new_poll = NewPoll {
        received: poll.received,
        stopping: poll.stopping.into_iter().collect(),
        arrived,
        reply,
    };
    (service.handle).send(Message::Worker(key.clone(), Call::Poll(new_poll)));
    let first = answers.recv().await.ok_or_else(unanswered)??;
    let Some(patience) = first.patience else {
        return Ok(first);
    };
    let until = arrived.1 + patience.min(poll.wait.0);
    let mut news = service.handle.watch_news.subscribe();
    let better = async {
        tokio::select! {
            biased;
            better = answers.recv() => better,
            _ = news.wait_for(|it| Some(*it) != poll.watches), if poll.watches.is_some() => None,
        }
    };
    // What a pass gives from here on is in the answer to the next poll.
    match timeout_at(until, better).await {
        Ok(Some(better)) => Ok(better?),
        Ok(None) | Err(_) => Ok(first),
    }
}

#[derive(Default)]
struct Completed {
    starts: Vec<Start>,
    /// The ends of those that cannot be started.
    failed: Vec<Item>,
    outputs: Vec<Held>,
}

impl Completed {
    /// It may stop early, since the next poll is given the rest.
    fn read(given: Vec<Given>, store: &Store, outputs: &mut Outputs) -> Result<Self, Error> {
        let (mut all, mut bytes) = (Self::default(), 0);
        for (number, times, stored) in given {
            if bytes >= ANSWER_BYTES {
                break;
            }
            let start = match stored {
                Some(stored) => {
                    let (id, task) = (&stored.id, stored.task.as_deref());
                    let (inputs, held) = outputs.read_for(store, id, task)?;
                    all.outputs.extend(held.map(Some));
                    bytes += inputs.values().map(|it| it.json().len()).sum::<usize>();
                    let checkpoint: Result<Option<Value>, String> = match id.number {
                        1 => Ok(None),
                        _ => match store.read(|db| db.checkpoint(id, task)) {
                            Err(Error::Unreadable(_)) => {
                                Err("its stored checkpoint cannot be read".into())
                            }
                            read => Ok(read?),
                        },
                    };
                    bytes += checkpoint
                        .iter()
                        .flatten()
                        .map(|it| it.to_string().len())
                        .sum::<usize>();
                    stored.complete(inputs, checkpoint)
                }
                None => {
                    let cause = "its stored start cannot be read";
                    Err(Box::new(Ending::because(Outcome::Lost, cause)))
                }
            };
            match start {
                Ok(start) => all.starts.push(Start {
                    number,
                    stop_after: times.map(|it| Seconds(it.stop)),
                    kill_after: times.map(|it| Seconds(it.kill)),
                    ..start
                }),
                Err(ending) => all.failed.push(Item {
                    number,
                    ending: Some(*ending),
                    ..Item::default()
                }),
            }
        }
        Ok(all)
    }
}

async fn complete(service: &Service, given: Vec<Given>) -> Result<Completed> {
    let stored = || given.iter().filter_map(|it| it.2.as_ref());
    let has_tasks = stored().any(|it| it.task.is_some());
    if !has_tasks && stored().all(|it| it.id.number == 1) {
        // Nothing is read for the first attempt of a job without steps.
        return Ok(Completed::read(
            given,
            &service.store,
            &mut Outputs::default(),
        )?);
    }
    let mut shared = match has_tasks {
        true => Some(service.outputs.clone().lock_owned().await),
        false => None,
    };
    let store = service.store.clone();
    let read = move || {
        let mut own = Outputs::default();
        let outputs = shared.as_deref_mut().unwrap_or(&mut own);
        Ok(Completed::read(given, &store, outputs)?)
    };
    let mut completed = in_turn(&service.readers, read).await?;
    let outputs = std::mem::take(&mut completed.outputs);
    if !outputs.is_empty() {
        tokio::spawn(async move {
            tokio::time::sleep(LINGER).await;
            drop(outputs);
        });
    }
    Ok(completed)
}
