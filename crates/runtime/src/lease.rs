//! A server's lease on a PostgreSQL database, and what it knows of the other servers.

mod clock;
mod contact;
mod keeper;
mod listener;
mod permit;
mod terms;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use tocsin_engine::LostAfter;
use tocsin_store::{Error, NewNode, Node, Signal, Store, Writer};
use tocsin_worker::Uptime;

use self::clock::{DatabaseClock, Reading};
use self::contact::Contact;
pub(crate) use self::permit::Permit;
use self::terms::Terms;
pub(crate) use self::terms::times_within;
use crate::Clock;
use crate::handle::Message;
use crate::metrics::LeaseMetrics;

/// A database that does not answer must not hold up a start or a stop for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// A new node, and when it was asked for.
pub(crate) struct Admission {
    pub(crate) node: Node,
    reading: Reading,
}

impl Admission {
    pub(crate) fn ask(
        db: &mut Writer<'_>,
        new_node: &NewNode,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let asked = Uptime::now();
        let node = db.admit(new_node, now)?;
        let reading = Reading::answered_now(node.started_at, asked);
        Ok(Self { node, reading })
    }
}

/// What the scheduler shares with the threads that renew its lease and listen for signals.
pub(crate) struct Lease {
    store: Store,
    terms: Terms,
    clock: Arc<DatabaseClock>,
    pub(crate) metrics: LeaseMetrics,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    node: Node,
    contact: Contact,
    /// Of the attempts that are running or starting.
    permits: Vec<Weak<Permit>>,
    /// The lease had run out before its last renewal, and the scheduler has yet to hear of that.
    has_lapsed: bool,
    /// Why the last renewal failed.
    trouble: Option<String>,
    /// Unset from a break until the next renewal.
    listening_since: Option<Timestamp>,
    /// Counted, so that a renewal which was under way cannot undo one.
    breaks: u64,
    /// The first renewal, and its ping, are not over.
    is_introducing: bool,
    renews_now: bool,
    outbox: BTreeSet<Signal>,
    /// Slots may have been abandoned, or marked to be stopped.
    doubts_slots: bool,
    runtime: Option<mpsc::Sender<Message>>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Kept,
    Leaving,
    Over,
}

/// Keeps a lease until it is dropped, and then gives it up.
pub(crate) struct Holder(pub(crate) Arc<Lease>);

impl Holder {
    /// Returns once it is known since when the other servers have been listening.
    pub(crate) fn start(
        store: Store,
        admission: &Admission,
        length: Duration,
    ) -> Result<Self, Error> {
        let terms = Terms::new(length);
        let holder = Self(Arc::new(Lease {
            store,
            terms,
            clock: Arc::new(DatabaseClock::new(admission.reading)),
            metrics: LeaseMetrics::default(),
            state: Mutex::new(State {
                node: admission.node.clone(),
                contact: Contact::new(admission.reading),
                permits: Vec::new(),
                has_lapsed: false,
                trouble: None,
                listening_since: None,
                breaks: 0,
                is_introducing: true,
                renews_now: true,
                outbox: BTreeSet::new(),
                doubts_slots: false,
                runtime: None,
                phase: Phase::Kept,
            }),
            changed: Condvar::new(),
        }));
        holder.spawn("lease", keeper::run)?;
        holder.spawn("signals", listener::run)?;
        holder.0.wait_while(|state| state.is_introducing);
        Ok(holder)
    }

    fn spawn(&self, name: &str, run: fn(&Lease)) -> Result<(), Error> {
        let lease = self.0.clone();
        let thread = std::thread::Builder::new().name(name.into());
        (thread.spawn(move || run(&lease)).map(drop)).map_err(|error| Error::Database(error.into()))
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // After a panic attempts may still be running, so the lease is left to run out.
        if std::thread::panicking() {
            return self.0.let_run_out();
        }
        self.0.change(|state| {
            if state.phase == Phase::Kept {
                state.phase = Phase::Leaving;
            }
        });
        self.0.wait_while(|state| state.phase != Phase::Over);
    }
}

impl Lease {
    pub(crate) fn length(&self) -> Duration {
        self.terms.length
    }

    /// The database's clock.
    pub(crate) fn node_id(&self) -> tocsin_store::NodeId {
        self.state.lock().node.id
    }

    pub(crate) fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    /// Lets an attempt that starts `now` run. Call it behind the fence of the transaction that gives
    /// the attempt its slot, so that it lapses before any other server can give that attempt up.
    pub(crate) fn permit(&self, rule: LostAfter, now: Timestamp) -> Arc<Permit> {
        let mut state = self.state.lock();
        let permit = Arc::new(Permit::new(rule, now, self.terms, state.contact.last));
        state.permits.push(Arc::downgrade(&permit));
        permit
    }

    pub(crate) fn holds(&self) -> bool {
        self.state.lock().contact.holds(self.terms)
    }

    /// Whether this server has been in contact for long enough to give up on another's attempts.
    pub(crate) fn is_settled(&self) -> bool {
        self.state.lock().contact.is_settled(self.terms)
    }

    /// Whether the lease has run out and been renewed, since this was last asked.
    pub(crate) fn take_lapse(&self) -> bool {
        std::mem::take(&mut self.state.lock().has_lapsed)
    }

    /// Notes what a restored node must show.
    pub(crate) fn mark_draining(&self) {
        self.state.lock().node.draining = true;
    }

    /// Stops renewing the lease, without giving it up.
    pub(crate) fn let_run_out(&self) {
        self.change(|state| state.phase = Phase::Over);
    }

    /// Why the lease is in doubt, if it is.
    pub(crate) fn trouble(&self) -> Option<String> {
        let trouble = self.state.lock().trouble.clone();
        trouble.or_else(|| (!self.holds()).then(|| Error::LeaseEnded.to_string()))
    }

    /// Since when some server has been there to store a heartbeat.
    pub(crate) fn listening_since(&self) -> Option<Timestamp> {
        self.state.lock().listening_since
    }

    /// Notes that this server could not have stored a heartbeat just now.
    pub(crate) fn miss(&self) {
        self.state.lock().miss();
    }

    /// Tells the other servers, in the background.
    pub(crate) fn send(&self, signal: Signal) {
        self.change(|state| _ = state.outbox.insert(signal));
    }

    /// Whether slots should be looked over, since this was last asked.
    pub(crate) fn take_doubt(&self) -> bool {
        std::mem::take(&mut self.state.lock().doubts_slots)
    }

    /// From now on, each renewal and each signal leads to a pass.
    pub(crate) fn wake(&self, runtime: mpsc::Sender<Message>) {
        self.state.lock().runtime = Some(runtime);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    fn wait_while(&self, waits: fn(&mut State) -> bool) {
        (self.changed).wait_while_for(&mut self.state.lock(), waits, LONGEST_WAIT);
    }
}

impl State {
    fn miss(&mut self) {
        self.listening_since = None;
        self.breaks += 1;
    }

    fn ask_for_pass(&mut self, doubts_slots: bool) {
        self.doubts_slots |= doubts_slots;
        if let Some(runtime) = &self.runtime {
            // A runtime that has ended needs no telling.
            let _ = runtime.send(Message::Wake);
        }
    }
}
