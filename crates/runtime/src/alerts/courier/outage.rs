//! When a database's failure is worth an alert, and what that says.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tocsin_engine::{Alert, AlertKind, FloodGate, later};

use crate::alerts::wording::add_count;

/// A failure that is over sooner than this, such as a restart of PostgreSQL, is not told.
const WORTH_TELLING: Duration = Duration::from_secs(10);

/// An outage is over after this long without a failure. On a full disk, a pass that writes nothing succeeds.
const CALM: Duration = Duration::from_secs(5);

/// What one server has seen of its database. It is kept in memory, as there is nowhere else.
pub(super) struct Outages {
    node: String,
    current: Option<Outage>,
    gate: FloodGate,
}

struct Outage {
    since: Timestamp,
    works_since: Option<Timestamp>,
    is_raised: bool,
}

impl Outages {
    pub(super) fn new(node: String) -> Self {
        Self {
            node,
            current: None,
            gate: FloodGate::default(),
        }
    }

    /// Whether time alone can bring nothing to send.
    pub(super) fn is_quiet(&self) -> bool {
        self.current.is_none() && self.gate.release_at().is_none()
    }

    /// Takes the database's present state, and gives what is to be sent now.
    pub(super) fn observe(&mut self, is_failing: bool, now: Timestamp) -> Option<Alert> {
        let mut alert = match self.news(is_failing, now) {
            Some((kind, words)) => {
                let mut alert = Alert::new(kind, now, &format!("the server {} {words}", self.node));
                alert.subject = Some(self.node.clone());
                self.gate.offer(alert, now)
            }
            None => self.gate.release(now),
        }?;
        add_count(&mut alert);
        Some(alert)
    }

    /// The cause is left out, since it can hold the database's address.
    fn news(&mut self, is_failing: bool, now: Timestamp) -> Option<(AlertKind, String)> {
        if is_failing {
            let outage = self.current.get_or_insert(Outage {
                since: now,
                works_since: None,
                is_raised: false,
            });
            // The clock may have been set back.
            (outage.since, outage.works_since) = (outage.since.min(now), None);
            if outage.is_raised || now < later(outage.since, WORTH_TELLING) {
                return None;
            }
            outage.is_raised = true;
            let words = format!(
                "has been unable to use its database since {:.0}, and starts nothing; its log says why",
                outage.since
            );
            return Some((AlertKind::DatabaseFailing, words));
        }
        let outage = self.current.as_mut()?;
        let end = outage.works_since.map_or(now, |it| it.min(now));
        outage.works_since = Some(end);
        let over = self.current.take_if(|_| now >= later(end, CALM))?;
        let length = SignedDuration::from_secs(over.since.duration_until(end).as_secs().max(0));
        let words = format!(
            "can use its database again, which failed for {length:#} from {:.0}",
            over.since
        );
        (over.is_raised).then_some((AlertKind::DatabaseRestored, words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The alerts of a day, each with its second.
    fn told(is_failing: impl Fn(i64) -> bool) -> Vec<(i64, Alert)> {
        let mut outages = Outages::new("a".into());
        let observe = |second| {
            let now = Timestamp::from_second(second).expect("an instant");
            Some((second, outages.observe(is_failing(second), now)?))
        };
        (0..86_400).filter_map(observe).collect()
    }

    #[test]
    fn short_failures_are_not_told() {
        assert_eq!(told(|second| second % 60 < 10), []);
    }

    #[test]
    fn an_outage_is_told_once_and_its_end_with_its_length() {
        let told = told(|second| second < 7290 && second % 4 != 2);
        let [(11, failing), (7295, restored)] = &told[..] else {
            panic!("{told:#?}");
        };
        assert_eq!(failing.kind, AlertKind::DatabaseFailing);
        assert_eq!(
            restored.summary,
            "the server a can use its database again, which failed for 2h 1m 30s from 1970-01-01T00:00:00Z"
        );
    }

    #[test]
    fn a_flapping_database_does_not_flood_and_the_last_word_is_true() {
        for stays_down in [false, true] {
            let told = told(|at| {
                if at < 36_000 {
                    at % 60 < 30
                } else {
                    stays_down
                }
            });
            assert!(told.len() <= 2 * 10 + 4, "{} alerts", told.len());
            let (_, last) = told.last().unwrap();
            assert_eq!(last.kind == AlertKind::DatabaseFailing, stays_down);
        }
    }
}
