//! libFuzzer's mutations, and one that makes long lists and deep nests, which they seldom do.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;

/// Ordinary mutations add at most this many bytes, since short inputs run faster.
const GROWTH: usize = 32;

/// Changes the input `buffer[..size]`, and gives its new size, which is at most `max_size`.
pub fn mutate(buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut dice = Rng::with_seed(seed.into());
    if size == 0 || dice.u8(..64) > 0 {
        return fuzzer_mutate(buffer, size, max_size.min(size + GROWTH));
    }
    let longer = repeat(&buffer[..size], &mut dice);
    let size = longer.len().min(max_size);
    buffer[..size].copy_from_slice(&longer[..size]);
    size
}

/// Repeats two pieces equally often, so that what the first opens the second may close.
fn repeat(input: &[u8], dice: &mut Rng) -> Vec<u8> {
    let mut cuts = [(); 4].map(|()| dice.usize(..=input.len()));
    cuts.sort_unstable();
    let [a, b, c, d] = cuts;
    let most = 1 << dice.u8(1..=9);
    let times = dice.usize(2..=most);
    let (opening, closing) = (input[a..b].repeat(times), input[c..d].repeat(times));
    [&input[..a], &opening, &input[b..c], &closing, &input[d..]].concat()
}
