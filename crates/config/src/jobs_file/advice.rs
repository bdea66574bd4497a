//! The classic mistakes in a job's schedules, as warnings of its file.

use jiff::Timestamp;
use serde_json::Value;
use tocsin_engine::Job;
use tocsin_schedule::Schedule;

use crate::fault::{Faults, Segment};

/// `spec` is the table from which `job` was read.
pub(super) fn advise(spec: &Value, job: &Job, now: Timestamp, faults: &mut Faults) {
    faults.at("schedule", |faults| {
        for (index, member) in job.schedule.iter().flat_map(Schedule::members).enumerate() {
            let advice = member.advice(now);
            if spec["schedule"].is_array() {
                faults.inside(Segment::Index(index), |faults| faults.warn_of(&advice));
            } else {
                faults.warn_of(&advice);
            }
        }
    });
}
