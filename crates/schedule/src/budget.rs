//! Measuring work without a clock.

use std::cell::Cell;

thread_local! {
    static STEPS: Cell<u64> = const { Cell::new(0) };
}

/// An amount of work, which whatever this thread asks of any schedule uses up.
///
/// A step is about the work of finding one occurrence. No result depends on a budget, except how
/// far [`Schedule::skip_within`](crate::Schedule::skip_within) goes.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    start: u64,
    steps: u64,
}

impl Budget {
    /// One that is never spent.
    pub fn unlimited() -> Self {
        Self::of(u64::MAX)
    }

    /// This many steps from now.
    pub fn of(steps: u64) -> Self {
        let start = STEPS.get();
        Self { start, steps }
    }

    /// The steps that this thread has taken since it was made.
    pub fn used(&self) -> u64 {
        STEPS.get().saturating_sub(self.start)
    }

    /// Whether none is left.
    pub fn is_spent(&self) -> bool {
        self.used() >= self.steps
    }

    /// Counts work against every budget of this thread.
    pub fn charge(steps: u64) {
        STEPS.set(STEPS.get().saturating_add(steps));
    }
}
