//! The classic mistakes in a job's schedules, as warnings of its file.

use jiff::Timestamp;
use serde_json::Value;
use tocsin_engine::Job;
use tocsin_schedule::Schedule;

use crate::fault::{Faults, Segment};

/// `spec` is the table from which `job` was read.
pub(super) fn advise(spec: &Value, job: &Job, now: Timestamp, faults: &mut Faults) {
    let warn = |member: &Schedule, faults: &mut Faults| {
        for warning in member.advice(now) {
            let fault = faults.warning(warning.message()).within(warning.span());
            fault.help = warning.help().map(Into::into);
        }
    };
    faults.at("schedule", |faults| {
        for (index, member) in job.schedule.iter().flat_map(Schedule::members).enumerate() {
            if spec["schedule"].is_array() {
                faults.inside(Segment::Index(index), |faults| warn(member, faults));
            } else {
                warn(member, faults);
            }
        }
    });
}
