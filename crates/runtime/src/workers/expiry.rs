//! When a silent worker's attempts are lost. The worker's own deadline always comes first.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{Assignment, Ending, LostAfter, Outcome, RunId, earlier, later};
use tocsin_store::{ClaimState, Error, NodeId, WorkerClaim, Writer};
use tocsin_worker::Uptime;
use tocsin_worker::source::Allowance;

use super::{Held, Key, Rejection, WorkerPass, revoked};
use crate::clock::between;
use crate::{Clock, Pass};

/// By default an attempt may go without contact for as long as it has run, within these bounds.
const SHORTEST_DEFAULT: Duration = Duration::from_mins(5);
const LONGEST_DEFAULT: Duration = Duration::from_hours(1);

/// A shorter allowance would have a worker poll without a pause.
const SHORTEST: Duration = Duration::from_secs(1);

const FOREVER: Duration = WorkerClaim::FOREVER;

/// A contact is stored as this much later than it was. The polls that follow closely then write
/// nothing, and a step of the clock that is too small to be noticed does no harm.
const SLACK: Duration = Duration::from_secs(1);
const SMALLEST_STEP: Duration = Duration::from_millis(500);

/// After an outage, workers have at least this long to come back and deliver.
const AFTER_OUTAGE: Duration = Duration::from_secs(15);

/// The scheduler wakes each second, so after a longer gap it was frozen or its database hung.
const LONGEST_GAP: Duration = Duration::from_secs(3);

/// A contact that lies further ahead was stored before the clock was set back.
const FURTHEST_AHEAD: Duration = Duration::from_mins(1);

/// More wait for the next pass.
const SILENT_A_PASS: usize = 32;

/// How long an attempt may go without contact at first, and whether that grows.
pub(super) fn first_allowance(assignment: &Assignment) -> (Duration, bool) {
    match assignment.job().and_then(|job| job.lost_after) {
        Some(length) => (length.clamp(SHORTEST, FOREVER), false),
        None => (
            SHORTEST_DEFAULT,
            assignment.expiry == LostAfter::AsLongAsItRan,
        ),
    }
}

/// What the worker is told of a claim's allowance, unless that never ends.
pub(super) fn times_of(claim: &WorkerClaim) -> Option<Allowance> {
    (claim.allowance < FOREVER).then(|| crate::lease::times_within(claim.allowance))
}

/// Whether a claim's allowance is longer than it was at its start.
pub(super) fn has_grown(claim: &WorkerClaim) -> bool {
    claim.grows && claim.allowance > SHORTEST_DEFAULT
}

/// Why a worker's silence may not be what it seems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Break {
    /// No contact was stored for a while. Those that are stored still tell when attempts have ended.
    Stall,
    /// The clock has jumped, or the database may have lost some contacts.
    Doubt,
}

/// Tells when a scheduler has not kept up with the time, or its clock has jumped.
#[derive(Default)]
pub(crate) struct Steadiness(Option<(Timestamp, Uptime, Uptime)>);

impl Steadiness {
    /// Reads `clock`, and says which has happened since the last call.
    pub(crate) fn read(&mut self, clock: &dyn Clock) -> (Timestamp, Option<Break>) {
        // The thread may be held up between any two of these.
        let (before, now, after) = (Uptime::now(), clock.now(), Uptime::now());
        let Some((last, last_before, last_after)) = self.0.replace((now, before, after)) else {
            return (now, None);
        };
        let (least, most) = (before.since(last_after), after.since(last_before));
        let expected =
            earlier(later(last, least), SMALLEST_STEP)..later(last, most + SMALLEST_STEP);
        match expected.contains(&now) {
            true => (now, (most > LONGEST_GAP).then_some(Break::Stall)),
            false => (now, Some(Break::Doubt)),
        }
    }
}

#[derive(Default)]
pub(super) struct Expiry {
    /// Since when the clock and the stored contacts can be trusted. Unset until the next pass.
    steady_since: Option<Timestamp>,
    /// Since when a contact would have been stored. Likewise.
    listening_since: Option<Timestamp>,
    /// No attempt that this server knows of is lost before then.
    pub(super) check_at: Option<Timestamp>,
}

impl Expiry {
    /// When an attempt is lost, given the contact that is stored for its worker.
    fn deadline(&self, contact_at: Timestamp, allowance: Duration) -> Timestamp {
        let Some((steady, listening)) = self.steady_since.zip(self.listening_since) else {
            return Timestamp::MAX;
        };
        let is_before = |since| earlier(contact_at, SLACK) <= since;
        let mut at = later(contact_at, allowance);
        if is_before(steady) {
            // Another server may store contacts by the old clock for a moment more.
            at = at.max(later(steady, allowance + SLACK * 2));
        }
        if is_before(listening) {
            at = at.max(later(listening, AFTER_OUTAGE));
        }
        at
    }

    pub(super) fn note(&mut self, what: Break) {
        match what {
            // Were each count to start again, regular stalls would keep a dead worker's slots for ever.
            Break::Stall => self.listening_since = None,
            Break::Doubt => *self = Self::default(),
        }
    }

    pub(super) fn expect(&mut self, at: Timestamp) {
        self.check_at = Some(self.check_at.map_or(at, |known| known.min(at)));
    }

    /// The workers that have an attempt whose time is up, if this pass is one that looks.
    pub(super) fn find_silent(
        &mut self,
        db: &mut Writer<'_>,
        now: Timestamp,
        has_workers: bool,
        doubts_store: bool,
    ) -> Result<Vec<Key>, Error> {
        let is_first = self.steady_since.is_none();
        self.steady_since.get_or_insert(now);
        self.listening_since.get_or_insert(now);
        let is_due = self.check_at.take_if(|at| *at <= now).is_some();
        if !has_workers || !(is_first || is_due || doubts_store) {
            return Ok(Vec::new());
        }
        if is_first {
            db.set_contacts_back(later(now, FURTHEST_AHEAD))?;
        }
        let mut silent = Vec::new();
        self.check_at = None;
        for silence in db
            .silences()?
            .into_iter()
            .filter(|it| it.allowance < FOREVER)
        {
            let at = self.deadline(silence.contact_at, silence.allowance);
            // What is left after this pass is looked at in the next.
            self.expect(at.max(now));
            if at <= now && silent.len() < SILENT_A_PASS {
                silent.push(Key(Arc::new((silence.token, silence.own_id))));
            }
        }
        // Other servers may know already that the database's clock has been set back.
        if !silent.is_empty()
            && db
                .database_time()?
                .is_some_and(|it| later(it, SMALLEST_STEP) < now)
        {
            self.check_at = Some(later(now, SLACK));
            silent.clear();
        }
        Ok(silent)
    }
}

/// A silent worker, as it is under its lock. It may have lost its token.
pub(super) struct Silent {
    key: Key,
    id: NodeId,
    contact_at: Timestamp,
    claims: Vec<WorkerClaim>,
    pub(super) runs: Vec<RunId>,
}

impl Silent {
    pub(super) fn read(db: &mut Writer<'_>, keys: Vec<Key>) -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        for key in keys {
            if let Some((id, contact_at)) = db.last_contact(&key.0.0, &key.0.1)? {
                let mut claims = db.worker_claims(id)?;
                claims.retain(|claim| !claim.is_lost());
                let runs = claims.iter().map(|it| it.attempt.run.clone()).collect();
                all.push(Self {
                    key,
                    id,
                    contact_at,
                    claims,
                    runs,
                });
            }
        }
        Ok(all)
    }
}

impl Held {
    /// Records a contact, which renews every attempt.
    pub(super) fn touch(&mut self, now: Timestamp) {
        if self.worker.contact_at < later(now, SMALLEST_STEP) {
            (self.worker.contact_at, self.is_changed) = (later(now, SLACK), true);
        }
        for claim in self
            .claims
            .values_mut()
            .filter(|it| it.grows && !it.is_lost())
        {
            let had_run = between(claim.given_at, now);
            // In steps, so that few polls write it.
            if claim.allowance < LONGEST_DEFAULT && had_run > claim.allowance.mul_f32(1.05) {
                claim.allowance = had_run.min(LONGEST_DEFAULT);
                self.changed.insert(claim.number);
            }
        }
    }
}

impl WorkerPass {
    /// Lets the attempts of revoked tokens expire, if they never would. No report of them can come.
    pub(crate) fn follow_revocations(&mut self, db: &mut Writer<'_>) -> Result<(), Error> {
        if db.shorten_revoked_claims(FOREVER, SHORTEST_DEFAULT)? {
            self.kept.expiry.expect(self.now);
        }
        Ok(())
    }

    /// Ends the attempts of silent workers, but for those that this pass has heard of.
    pub(super) fn mark_lost(&mut self, pass: &mut Pass<'_, '_>) -> Result<(), Error> {
        let cause = "its worker was silent for longer than its `lost_after`";
        let now = self.now;
        let mut lose = |claim: &mut WorkerClaim, contact_at, cause: &str| {
            let is_due = self.kept.expiry.deadline(contact_at, claim.allowance) <= now;
            if claim.is_lost() || claim.allowance >= FOREVER || !is_due {
                return Ok(false);
            }
            claim.state = ClaimState::Lost {
                at: now,
                is_told: false,
            };
            let ending = Ending::because(Outcome::Lost, cause);
            pass.end_attempt(&claim.attempt, &ending).map(|()| true)
        };
        let mut unserved = Vec::new();
        for mut silent in std::mem::take(&mut self.silent) {
            if let Some(Ok(held)) = self.held.get_mut(&silent.key) {
                for claim in held.claims.values_mut() {
                    if lose(claim, held.worker.contact_at, cause)? {
                        held.changed.insert(claim.number);
                    }
                }
                continue;
            }
            let cause = match self.held.get(&silent.key) {
                Some(Err(Rejection::Revoked)) => revoked::CAUSE,
                _ => cause,
            };
            for mut claim in silent.claims.drain(..) {
                if lose(&mut claim, silent.contact_at, cause)? {
                    unserved.push((silent.id, claim.number));
                }
            }
        }
        // No late result can come from a worker that is not served.
        pass.db.drop_worker_claims(unserved)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicI64, Ordering};

    use super::*;

    struct Set(AtomicI64);

    impl Clock for Set {
        fn now(&self) -> Timestamp {
            Timestamp::from_second(self.0.load(Ordering::Relaxed)).expect("a valid second")
        }
    }

    #[test]
    fn a_step_of_the_clock_is_noticed_either_way() {
        let (clock, mut steadiness) = (Set(AtomicI64::new(100)), Steadiness::default());
        assert_eq!(steadiness.read(&clock).1, None);
        for second in [110, 109] {
            clock.0.store(second, Ordering::Relaxed);
            assert_eq!(steadiness.read(&clock).1, Some(Break::Doubt), "{second}");
        }
    }

    #[test]
    fn a_contact_from_before_a_break_counts_from_its_end() {
        let at = |second| Timestamp::from_second(second).expect("a valid second");
        let expiry = Expiry {
            steady_since: Some(at(1000)),
            listening_since: Some(at(1000)),
            check_at: None,
        };
        for (contact, allowance, lost) in [(1010, 60, 1070), (900, 60, 1062), (1001, 2, 1015)] {
            let found = expiry.deadline(at(contact), Duration::from_secs(allowance));
            assert_eq!(found, at(lost), "{contact} {allowance}");
        }
    }

    #[test]
    fn a_stall_gives_workers_time_to_deliver_but_starts_no_count_again() {
        let at = |second| Timestamp::from_second(second).expect("a valid second");
        let store = tocsin_store::Store::in_memory().expect("a store");
        let mut expiry = Expiry::default();
        for (what, second, lost) in [
            (Break::Doubt, 0, 3700),
            (Break::Stall, 2000, 3700),
            (Break::Stall, 4000, 4015),
            (Break::Doubt, 4010, 7612),
        ] {
            expiry.note(what);
            let look = store.write(|db| expiry.find_silent(db, at(second), true, false));
            look.expect("a look");
            assert_eq!(
                expiry.deadline(at(100), LONGEST_DEFAULT),
                at(lost),
                "{second}"
            );
        }
    }
}
