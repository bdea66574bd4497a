//! How often each `count` has been asked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::model::Millis;
use super::window::Window;

/// Ended parents whose tallies are kept, since a look back asks inside them again.
const ENDED_PARENTS_KEPT: usize = 4;

/// A counter's number, and the parent window in which it counts.
type Key = (u32, Option<Window>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(Key, u32)>", into = "Vec<(Key, u32)>")]
pub(super) struct Counters(BTreeMap<Key, u32>);

impl Counters {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts one ask, and gives the number of those before it.
    pub(super) fn tally(&mut self, counter: u32, parent: Option<Window>) -> u32 {
        let asks = self.0.entry((counter, parent)).or_default();
        std::mem::replace(asks, asks.saturating_add(1))
    }

    /// Counts `times` the ask that led to `after`. `None` if that was counted twice anywhere.
    pub(super) fn repeat(&mut self, after: &Self, times: u32) -> Option<()> {
        let repeated = after.0.iter().map(|(key, &asks)| {
            let before = self.0.get(key).copied().unwrap_or(0);
            let more = Some(asks - before).filter(|&more| more <= 1)?;
            Some((*key, before.saturating_add(more * times)))
        });
        self.0 = repeated.collect::<Option<_>>()?;
        Some(())
    }

    /// The tally of a counter that has no parent.
    pub(super) fn total(&self, counter: u32) -> u32 {
        self.0.get(&(counter, None)).copied().unwrap_or(0)
    }

    /// Keeps a stored cursor small, however long its job has run.
    pub(super) fn forget_ended(&mut self, at: Millis) {
        let ends = self.0.keys().filter_map(|(_, parent)| Some((*parent)?.to));
        let mut ended: Vec<_> = ends.filter(|&end| end <= at).collect();
        ended.sort_unstable();
        ended.dedup();
        if let Some(&cutoff) = ended.iter().nth_back(ENDED_PARENTS_KEPT) {
            self.0
                .retain(|(_, parent), _| parent.is_none_or(|parent| parent.to > cutoff));
        }
    }
}

impl From<Vec<(Key, u32)>> for Counters {
    fn from(tallies: Vec<(Key, u32)>) -> Self {
        Self(tallies.into_iter().collect())
    }
}

impl From<Counters> for Vec<(Key, u32)> {
    fn from(counters: Counters) -> Self {
        counters.0.into_iter().collect()
    }
}
