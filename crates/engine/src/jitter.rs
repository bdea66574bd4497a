//! A delay that looks random, and is the same after a restart.

use std::time::Duration;

use jiff::Timestamp;

use crate::JobName;

/// A whole number of milliseconds below `span`, fixed by the installation, the job and the occurrence.
///
/// The hash is written out because the standard library's may change between releases, and an
/// upgrade must not move a run.
pub(crate) fn delay(seed: u64, job: &JobName, nominal: Timestamp, span: Duration) -> Duration {
    let named = job
        .as_str()
        .bytes()
        .fold(seed, |hash, byte| mix(hash ^ u64::from(byte)));
    let hash = mix(named ^ nominal.as_millisecond().cast_unsigned());
    let span = u64::try_from(span.as_millis()).unwrap_or(u64::MAX);
    Duration::from_millis(hash.checked_rem(span).unwrap_or(0))
}

/// The SplitMix64 finaliser.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
