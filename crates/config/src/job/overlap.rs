//! `overlap` and `max_running`: how many of a job's runs go at once.

use std::num::NonZeroU32;

use tocsin_engine::{Job, Overlap};

use super::spec::JobSpec;
use crate::fault::Faults;

pub(super) fn set(job: &mut Job, spec: &JobSpec, faults: &mut Faults) {
    job.max_running = (spec.max_running.get()).and_then(|most| NonZeroU32::new(most.0));
    job.overlap = match (spec.overlap.value(), job.max_running) {
        (overlap, None) => overlap.unwrap_or_default(),
        (None | Some(Overlap::Allow), Some(_)) => Overlap::Allow,
        (Some(overlap), Some(_)) => {
            faults
                .error_at("overlap", "with `max_running`, `overlap` can only be `allow`")
                .inapplicable()
                .help("leave out `overlap` to queue every run, or `max_running` to run one at a time by this rule");
            overlap
        }
    };
}
