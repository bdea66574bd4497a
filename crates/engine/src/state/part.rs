//! Storing the parts of a job's state as one flat JSON object.
//!
//! serde's `flatten` would do the same, but it copies every value before it reads it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::JobState;

/// Declares a part. Each field has its key, and is left out while it has its default, unless `always`.
macro_rules! part {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $vis:vis $field:ident: $kind:ty = $key:literal $($always:ident)?,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct $name {
            $($(#[$about])* $vis $field: $kind,)+
        }

        impl $name {
            pub(crate) fn write<M: serde::ser::SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                $(if $crate::state::part!(@kept self.$field, $kind $(, $always)?) {
                    map.serialize_entry($key, &self.$field)?;
                })+
                Ok(())
            }

            /// Reads the value of `key`, if that is one of its own.
            pub(crate) fn read<'de, M: serde::de::MapAccess<'de>>(&mut self, key: &str, map: &mut M) -> Result<bool, M::Error> {
                match key {
                    $($key => self.$field = map.next_value()?,)+
                    _ => return Ok(false),
                }
                Ok(true)
            }
        }
    };
    (@kept $value:expr, $kind:ty, always) => { true };
    (@kept $value:expr, $kind:ty) => { !$value.eq(&<$kind>::default()) };
}
pub(crate) use part;

impl Serialize for JobState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.cursor.write(&mut map)?;
        self.status.write(&mut map)?;
        self.holds.write(&mut map)?;
        self.labels.write(&mut map)?;
        self.links.write(&mut map)?;
        self.backlog.write(&mut map)?;
        self.watching.write(&mut map)?;
        self.counters.write(&mut map)?;
        self.beats.write(&mut map)?;
        self.delays.write(&mut map)?;
        self.deadlines.write(&mut map)?;
        self.groups.write(&mut map)?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for JobState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Reader)
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = JobState;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("struct JobState")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<JobState, M::Error> {
        let mut state = JobState::default();
        while let Some(Key(key)) = map.next_key()? {
            let is_known = state.cursor.read(&key, &mut map)?
                || state.counters.read(&key, &mut map)?
                || state.status.read(&key, &mut map)?
                || state.backlog.read(&key, &mut map)?
                || state.delays.read(&key, &mut map)?
                || state.watching.read(&key, &mut map)?
                || state.links.read(&key, &mut map)?
                || state.beats.read(&key, &mut map)?
                || state.deadlines.read(&key, &mut map)?
                || state.holds.read(&key, &mut map)?
                || state.groups.read(&key, &mut map)?
                || state.labels.read(&key, &mut map)?;
            if !is_known {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(state)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const AT: &str = "2026-03-02T09:00:00Z";

    #[test]
    fn a_new_state_has_only_the_keys_that_are_always_written() {
        let zero = "1970-01-01T00:00:00Z";
        let expected = json!({
            "position": null, "dealt_until": zero, "created_at": zero, "scheduled_since": zero,
            "removed": false, "catching_up": false,
            "scheduled_runs": 0, "last_number": 0, "unfinished": 0, "failures": 0,
        });
        assert_eq!(json!(JobState::default()), expected);
    }

    #[test]
    fn stored_keys_come_back_as_they_were_and_unknown_ones_are_ignored() {
        let stored = json!({
            "position": null, "dealt_until": AT, "dealt_days": [AT], "created_at": AT,
            "scheduled_since": AT, "anchor": AT, "stepped_at": AT,
            "gaps": [{ "after": AT, "until": AT, "kind": "ran" }],
            "jumps": [{ "after": AT, "last": AT, "until": AT, "undo": null }],
            "pause": { "since": AT, "cause": "failure" }, "removed": true, "renamed_to": "new",
            "absence": { "since": AT, "is_told": true, "is_expired": false },
            "kept_labels": [], "catching_up": true, "polls_when_free": true,
            "polled_at": AT, "watch_fault": "gone", "watch_requests": { "expected": 1, "resets": 2 },
            "scheduled_runs": 1, "last_number": 2, "unfinished": 3, "failures": 4,
            "last_success": { "number": 1, "at": AT },
            "last_beat": { "number": 1, "at": AT, "failed": true },
            "displaced": { "by": 1, "since": AT, "count": 2 }, "is_stuck": true, "durations": [[1, 5]],
            "groups": { "4": 40 },
        });
        let mut newer: Value = stored.clone();
        newer["unknown"] = json!({ "removed": false });
        let state: JobState = serde_json::from_str(&newer.to_string()).unwrap();
        assert_eq!(json!(state), stored);
        assert_eq!(serde_json::from_value::<JobState>(newer).unwrap(), state);
    }
}
