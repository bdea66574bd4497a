//! The names in the portable form, each with its feature.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{DeserializeOwned, Deserializer, Visitor};

use super::{Portable, features};
use crate::secrecy::Written;
use crate::*;

/// A deserializer that fails with the names of the fields or variants that it is asked for.
struct Probe;

#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
struct Names(&'static [&'static str]);

impl serde::de::Error for Names {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(&[])
    }
}

impl<'de> Deserializer<'de> for Probe {
    type Error = Names;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Names> {
        Err(Names(&[]))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Names> {
        Err(Names(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Names> {
        Err(Names(variants))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// Compares the names of `T` with `listed`, and returns the features that those are under.
fn named<T: DeserializeOwned>(listed: &[(&'static str, &str)]) -> Vec<&'static str> {
    let Names(found) = T::deserialize(Probe).err().expect("the probe always fails");
    assert_eq!(
        BTreeSet::from_iter(found.iter().copied()),
        BTreeSet::from_iter(listed.iter().flat_map(|it| it.1.split_whitespace())),
        "{} has changed: add a feature to portable/features.rs, and list the new name under it here",
        std::any::type_name::<T>(),
    );
    listed.iter().map(|it| it.0).collect()
}

#[test]
#[rustfmt::skip]
fn every_field_and_variant_of_the_portable_form_has_a_feature() {
    let used = [
        named::<Portable>(&[
            ("assignment", "features id first_id action env_file masked referred timeout expiry log_bytes \
                scheduled_at dates trigger params fault due_at is_in_crowd seed payload event file \
                is_file_in_cwd version"),
            ("task", "task"),
        ]),
        named::<AttemptId>(&[("assignment", "run number")]),
        named::<EnvFile>(&[("assignment", "path format required overrides_env")]),
        named::<EnvFormat>(&[("assignment", "compose systemd")]),
        named::<Written>(&[("assignment", "variables literals templates")]),
        named::<LostAfter>(&[("assignment", "AsLongAsItRan Fixed")]),
        named::<Dates>(&[("assignment", "date previous_at previous_date")]),
        named::<Trigger>(&[("assignment", "schedule manual backfill event")]),
        named::<Event>(&[("assignment", "type outcome source file user")]),
        named::<tocsin_schedule::EventKind>(&[("assignment", "file_arrives session_ends")]),
        named::<tocsin_schedule::EventOutcome>(&[("assignment", "success failure")]),
        named::<FileVersion>(&[("assignment", "stamp content")]),
        named::<FileStamp>(&[("assignment", "size modified changed")]),
        named::<Content>(&[("assignment", "unknown unreadable digest")]),
        // A heartbeat has no attempt to give, and a workflow gives its steps' actions.
        named::<Action>(&[
            ("assignment", "noop heartbeat workflow"),
            ("command", "command"), ("http", "http"), ("javascript", "javascript"), ("handler", "handler"),
        ]),
        named::<Command>(&[
            ("command", "program cwd env stdin user inherit_env background exit_codes"),
            ("limits", "limits"), ("nice", "nice"), ("umask", "umask"),
        ]),
        named::<Limits>(&[("limits", "memory cpu_time open_files")]),
        named::<Program>(&[("command", "name args")]),
        named::<Inherit>(&[("assignment", "all only")]),
        named::<Background>(&[("command", "wait stop keep")]),
        named::<ExitCodes>(&[("command", "success skip fatal")]),
        named::<Http>(&[("http", "url method headers body expect")]),
        named::<JavaScript>(&[("javascript", "code cwd env inherit_env memory")]),
        named::<Code>(&[("javascript", "file source")]),
        named::<Task>(&[
            ("task", "step item attempt is_last earlier_attempts reruns states wants not_kept inputs"),
            ("when", "condition"),
        ]),
        named::<Input>(&[("task", "step index tasks item bytes is_null edition")]),
        named::<StepState>(&[("task", "pending queued running retrying waiting succeeded failed cancelled skipped")]),
    ];
    assert_eq!(BTreeSet::from_iter(used.concat()), features().collect());
}
