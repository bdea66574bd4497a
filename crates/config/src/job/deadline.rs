//! `deadline`: by when each occurrence must have succeeded.

use std::time::Duration;

use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tocsin_engine::{Deadline, DeadlineRule};

use super::spec::JobSpec;
use crate::fault::Faults;
use crate::parse_duration;
use crate::shape::{Shape, expected};

impl Shape for DeadlineRule {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        const WHAT: &str =
            "a duration longer than zero, such as `2h`, or a time of day, such as `07:00`";
        let rule = value
            .as_str()
            .and_then(|text| match text.matches(':').count() {
                0 => (parse_duration(text).ok().filter(|it| !it.is_zero())).map(Self::After),
                1 => Time::strptime("%H:%M", text).ok().map(Self::At),
                _ => Time::strptime("%H:%M:%S", text).ok().map(Self::At),
            });
        rule.or_else(|| expected(WHAT, value, faults))
    }

    fn schema() -> Value {
        let time = json!({
            "type": "string",
            "pattern": "^([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$",
            "examples": ["07:00"],
        });
        json!({ "anyOf": [Duration::schema(), time] })
    }
}

pub(super) fn resolve(spec: &JobSpec, zone: &TimeZone) -> Option<Deadline> {
    Some(Deadline {
        rule: spec.deadline.value()?,
        zone: zone.clone(),
    })
}
