//! The calls that wait for a pass. Workers take turns, so one that sends much holds up no other.

use std::collections::{BTreeMap, VecDeque};

use super::{Call, Item, Key};

/// A pass takes no further report once it has this much work, which is counted as [`Item::weight`] does.
pub(crate) const WEIGHT_A_PASS: usize = 1000;

/// That of locking a worker and reading its claims.
const CALL_WEIGHT: usize = 8;

/// They are taken besides the reports, since a start may be waiting for one.
const POLLS_A_PASS: usize = 128;

#[derive(Default)]
pub(super) struct Calls {
    polls: VecDeque<(Key, Call)>,
    /// Each worker's other calls, in order. None is empty.
    others: BTreeMap<Key, VecDeque<Call>>,
    /// The keys of `others`, in their turns.
    turns: VecDeque<Key>,
}

impl Calls {
    pub(super) fn push(&mut self, key: Key, call: Call) {
        if matches!(call, Call::Poll(_)) {
            return self.polls.push_back((key, call));
        }
        let own = self.others.entry(key.clone()).or_default();
        own.push_back(call);
        if own.len() == 1 {
            self.turns.push_back(key);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.polls.is_empty() && self.turns.is_empty()
    }

    /// Those for one pass.
    pub(super) fn take(&mut self) -> Vec<(Key, Call)> {
        let count = self.polls.len().min(POLLS_A_PASS);
        let (mut taken, mut weight) = (Vec::from_iter(self.polls.drain(..count)), 0);
        while weight < WEIGHT_A_PASS
            && let Some(key) = self.turns.pop_front()
            && let Some(mut own) = self.others.remove(&key)
            && let Some(call) = own.pop_front()
        {
            weight += CALL_WEIGHT;
            if let Call::Report(items, ..) = &call {
                weight += items.iter().map(Item::weight).sum::<usize>();
            }
            if !own.is_empty() {
                self.others.insert(key.clone(), own);
                self.turns.push_back(key.clone());
            }
            taken.push((key, call));
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_worker_that_sends_much_waits_its_turn() {
        let mut calls = Calls::default();
        for (token, bytes) in [
            ("loud", 8 << 20),
            ("loud", 8 << 20),
            ("loud", 0),
            ("quiet", 0),
        ] {
            let id = "0123456789abcdef".parse().expect("an id");
            let items = vec![Item {
                bytes,
                ..Item::default()
            }];
            let reply = tokio::sync::oneshot::channel().0;
            calls.push(
                Key(Arc::new((token.into(), id))),
                Call::Report(items, None, reply),
            );
        }
        for expected in ["loud", "quiet loud", "loud"] {
            let taken = calls.take();
            let tokens = Vec::from_iter(taken.iter().map(|(key, _)| key.0.0.as_str()));
            assert_eq!(tokens.join(" "), expected);
        }
        assert!(calls.is_empty());
    }
}
