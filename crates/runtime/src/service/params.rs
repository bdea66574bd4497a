//! Checking the values that a caller gives for a job's parameters.

use tocsin_api::Fault;
use tocsin_engine::{Job, ParamFault, Params, ResolvedParams};

use crate::service::{Result, ServiceError};

pub(super) fn resolve(job: &Job, given: &Params) -> Result<ResolvedParams> {
    let located = |ParamFault { name, message }| {
        let step = name.map(|it| format!("/{}", it.replace('~', "~0").replace('/', "~1")));
        Fault::new(&format!("/params{}", step.unwrap_or_default()), message)
    };
    (job.resolve_params(given))
        .map_err(|faults| ServiceError::Invalid(faults.into_iter().map(located).collect()))
}
