//! The two ways in which a search can run, and bit sets read either way.

/// Forwards or backwards in time, fixed at compile time.
pub(super) trait Direction {
    const IS_FORWARD: bool;
    const STEP: i64 = if Self::IS_FORWARD { 1 } else { -1 };

    fn pick<T>(forward: T, backward: T) -> T {
        if Self::IS_FORWARD { forward } else { backward }
    }

    /// Whichever of the two the search meets first.
    fn nearer(a: i64, b: i64) -> i64 {
        Self::pick(a.min(b), a.max(b))
    }

    /// Whichever of the two the search meets last.
    fn further(a: i64, b: i64) -> i64 {
        Self::pick(a.max(b), a.min(b))
    }

    /// The member of `set` that the search meets first.
    fn first(set: u64) -> Option<u32> {
        (set != 0).then(|| Self::pick(set.trailing_zeros(), 63 - set.leading_zeros()))
    }

    /// The members of `set` at or beyond `member`.
    fn starting_at(set: u64, member: u32) -> u64 {
        set & Self::pick(u64::MAX << member, u64::MAX >> (63 - member))
    }

    /// The members of `set` strictly beyond `member`.
    fn beyond(set: u64, member: u32) -> u64 {
        Self::starting_at(set, member) & !(1 << member)
    }
}

pub(super) struct Forward;
pub(super) struct Backward;

impl Direction for Forward {
    const IS_FORWARD: bool = true;
}

impl Direction for Backward {
    const IS_FORWARD: bool = false;
}

/// The members of a bit set, lowest first.
pub(crate) fn members(set: impl Into<u64>) -> impl Iterator<Item = u32> + Clone {
    let mut rest = set.into();
    std::iter::from_fn(move || {
        let member = Forward::first(rest)?;
        rest &= rest - 1;
        Some(member)
    })
}
