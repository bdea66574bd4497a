//! Timing that holds up on a busy machine.
//!
//! The runners take turns at short batches, so a slow spell hits them all alike, and the median
//! leaves out the batches that were interrupted.

use std::ops::Range;
use std::time::Instant;

const ROUNDS: usize = 201;
const BATCH: usize = 500;
/// Each call has an input of its own, so the processor cannot learn the branches.
pub const CALLS: usize = ROUNDS * BATCH;

/// Makes the calls with these numbers.
pub type Batch<'a> = dyn Fn(Range<usize>) + 'a;

/// Each runner's median time for one call, in nanoseconds. `None` stands for one that cannot run.
pub fn race<const N: usize>(runners: [Option<&Batch<'_>>; N]) -> [Option<f64>; N] {
    let mut times = [const { Vec::new() }; N];
    let mut order: [usize; N] = std::array::from_fn(|runner| runner);
    let mut rng = fastrand::Rng::with_seed(2);
    for first in (0..CALLS).step_by(BATCH) {
        rng.shuffle(&mut order);
        for runner in order {
            if let Some(run) = runners[runner] {
                let began = Instant::now();
                run(first..first + BATCH);
                times[runner].push(began.elapsed());
            }
        }
    }
    times.map(|mut times| {
        times.sort_unstable();
        Some(times.get(ROUNDS / 2)?.as_nanos() as f64 / BATCH as f64)
    })
}
