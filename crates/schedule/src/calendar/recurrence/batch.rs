//! The wall times of one period, addressed by position so that they are never listed.

use std::collections::BTreeSet;

/// Each of `offsets` after each of `bases`, in ascending order.
pub(super) struct Batch<'a> {
    pub(super) bases: Bases<'a>,
    pub(super) offsets: &'a [u32],
    /// The positions that are kept, ascending, if not all are.
    pub(super) picks: Option<Vec<usize>>,
}

pub(super) enum Bases<'a> {
    Midnights(Vec<i64>),
    Grid { first: i64, step: i64, count: usize },
    Listed { midnight: i64, times: &'a [u32] },
}

impl Batch<'_> {
    pub(super) fn len(&self) -> usize {
        let bases = match &self.bases {
            Bases::Midnights(days) => days.len(),
            Bases::Grid { count, .. } => *count,
            Bases::Listed { times, .. } => times.len(),
        };
        self.picks
            .as_ref()
            .map_or(bases * self.offsets.len(), Vec::len)
    }

    /// The wall time at `position`, which is less than the length.
    pub(super) fn get(&self, position: usize) -> i64 {
        let position = self
            .picks
            .as_ref()
            .map_or(position, |picks| picks[position]);
        let (index, offset) = (position / self.offsets.len(), position % self.offsets.len());
        let base = match &self.bases {
            Bases::Midnights(days) => days[index],
            Bases::Grid { first, step, .. } => first + step * index as i64,
            Bases::Listed { midnight, times } => midnight + i64::from(times[index]),
        };
        base + i64::from(self.offsets[offset])
    }

    /// How many of the times come before `wall`.
    pub(super) fn count_before(&self, wall: i64) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < wall {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}

/// The indices that `positions` name in a list of `length`. `None` if there are no positions.
pub(super) fn picks(positions: &BTreeSet<i32>, length: usize) -> Option<Vec<usize>> {
    if positions.is_empty() {
        return None;
    }
    let reach = i32::try_from(length).unwrap_or(i32::MAX);
    let index = |position: &i32| match position.unsigned_abs() as usize {
        distance if *position > 0 => distance - 1,
        distance => length - distance,
    };
    let mut picks: Vec<_> = positions.range(-reach..=reach).map(index).collect();
    picks.sort_unstable();
    picks.dedup();
    Some(picks)
}
