//! The shapes that values take. One declaration gives a table's type, reader and JSON Schema.
//!
//! Serde would stop at the first error, and word it in Rust's terms.

mod limit;
mod scalars;

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

pub(crate) use self::limit::Limit;
pub(crate) use self::scalars::{Positive, Whole};
use crate::fault::Faults;
use crate::{Segment, nearest};

/// A type that a user's value can be read as.
pub(crate) trait Shape: Sized {
    /// Gives `None` only after reporting an error.
    fn read(value: &Value, faults: &mut Faults) -> Option<Self>;

    /// A JSON Schema without references, so that it can stand inside any other document.
    fn schema() -> Value;
}

/// The value of a key. A faulty one has been reported, and must cause no further errors.
pub(crate) enum Field<T> {
    Absent,
    Faulty,
    Given(T),
}

impl<T> Field<T> {
    pub(crate) fn is_written(&self) -> bool {
        !matches!(self, Self::Absent)
    }

    pub(crate) fn get(&self) -> Option<&T> {
        match self {
            Self::Given(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn value(&self) -> Option<T>
    where
        T: Clone,
    {
        self.get().cloned()
    }

    /// JSON's `null` stands for a key that is left out.
    pub(crate) fn read(table: &Map<String, Value>, key: &str, faults: &mut Faults) -> Self
    where
        T: Shape,
    {
        match table.get(key) {
            None | Some(Value::Null) => Self::Absent,
            Some(value) => faults
                .at(key, |faults| T::read(value, faults))
                .map_or(Self::Faulty, Self::Given),
        }
    }
}

impl Field<bool> {
    /// Whether a switch is anything but left out or `false`.
    pub(crate) fn is_on(&self) -> bool {
        !matches!(self, Self::Absent | Self::Given(false))
    }
}

/// Declares a table. Each key's comment is its description in the schema.
macro_rules! table {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[doc = $doc:literal])+ $key:ident: $shape:ty,)+ }) => {
        $(#[$meta])*
        pub(crate) struct $name {
            $($(#[doc = $doc])+ pub(crate) $key: $crate::shape::Field<$shape>,)+
        }

        impl $crate::shape::Shape for $name {
            fn read(value: &serde_json::Value, faults: &mut $crate::fault::Faults) -> Option<Self> {
                let table = $crate::shape::open_table(value, $what, &[$($crate::shape::key(stringify!($key))),+], faults)?;
                Some(Self { $($key: $crate::shape::Field::read(table, $crate::shape::key(stringify!($key)), faults),)+ })
            }

            fn schema() -> serde_json::Value {
                $crate::shape::table_schema([
                    $(($crate::shape::key(stringify!($key)), concat!($($doc),+), <$shape as $crate::shape::Shape>::schema()),)+
                ])
            }
        }
    };
}

/// Declares the words that name an enum's variants.
macro_rules! words {
    ($name:ident { $($word:literal => $variant:ident),+ $(,)? }) => {
        impl $crate::shape::Shape for $name {
            fn read(value: &serde_json::Value, faults: &mut $crate::fault::Faults) -> Option<Self> {
                match value.as_str() {
                    $(Some($word) => Some(Self::$variant),)+
                    _ => $crate::shape::expected_word(&[$($word),+], value, faults),
                }
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({ "type": "string", "enum": [$($word),+] })
            }
        }
    };
}

pub(crate) use {table, words};

/// The key that a field stands for, which may be one of Rust's keywords.
pub(crate) fn key(field: &str) -> &str {
    field.trim_start_matches("r#")
}

/// Reports that `value` is not `what`.
pub(crate) fn expected<T>(what: &str, value: &Value, faults: &mut Faults) -> Option<T> {
    let found = match value {
        Value::Object(_) => "a table".into(),
        Value::Array(items) if items.is_empty() => "an empty list".into(),
        Value::Array(_) => "a list".into(),
        Value::String(_) => format!("the string {value}"),
        _ => format!("`{value}`"),
    };
    faults.error(format!("expected {what}, found {found}"));
    None
}

pub(crate) fn expected_word<T>(words: &[&str], value: &Value, faults: &mut Faults) -> Option<T> {
    let Some(word) = value.as_str() else {
        return expected(&listed(words, "or"), value, faults);
    };
    let message = format!("expected {}, found `{word}`", listed(words, "or"));
    faults.error(message).help = did_you_mean(word, words.iter().copied());
    None
}

pub(crate) fn did_you_mean<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    nearest(word, known).map(|near| format!("did you mean `{near}`?"))
}

/// Each word in backticks, with `conjunction` before the last.
pub(crate) fn listed(words: &[&str], conjunction: &str) -> String {
    match words {
        [rest @ .., last] if !rest.is_empty() => {
            format!("`{}` {conjunction} `{last}`", rest.join("`, `"))
        }
        _ => format!("`{}`", words.concat()),
    }
}

/// For keys of other schedulers, where the nearest spelling would be the wrong advice.
fn our_word_for(key: &str) -> Option<&'static str> {
    Some(match key {
        "cron" | "every" | "interval" | "when" => "schedule",
        "cmd" | "exec" | "run" | "script" => "command",
        "dir" | "workdir" | "working_directory" => "cwd",
        "after" | "depends_on" => "needs",
        "if" | "condition" => "when",
        "continue_on_error" => "allow_failure",
        "tz" | "zone" => "timezone",
        "paused" | "disabled" => "enabled",
        _ => return None,
    })
}

/// The entries of a table, having reported each key that is not in `keys`.
pub(crate) fn open_table<'v>(
    value: &'v Value,
    what: &str,
    keys: &[&str],
    faults: &mut Faults,
) -> Option<&'v Map<String, Value>> {
    let all_keys = || format!("the keys are {}", listed(keys, "and"));
    let Some(table) = value.as_object() else {
        expected::<()>(&format!("a table for {what}"), value, faults);
        faults.errors.last_mut()?.help(all_keys());
        return None;
    };
    for key in table.keys().filter(|key| !keys.contains(&key.as_str())) {
        let ours = our_word_for(key).filter(|ours| keys.contains(ours));
        let help = match key.as_str() {
            "extends" | "unset" => "only a job or a template in a jobs file inherits keys".into(),
            _ => did_you_mean(ours.unwrap_or(key), keys.iter().copied()).unwrap_or_else(all_keys),
        };
        faults
            .error_at(key, format!("unknown key `{key}` in {what}"))
            .blame_key()
            .help(help);
    }
    Some(table)
}

pub(crate) fn table_schema<const N: usize>(keys: [(&str, &str, Value); N]) -> Value {
    let property = |(key, description, mut schema): (&str, &str, Value)| {
        schema["description"] = description.trim().into();
        (key.to_owned(), schema)
    };
    let properties: Map<_, _> = keys.into_iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

impl<T: Shape> Shape for Vec<T> {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Some(items) = value.as_array() else {
            return expected("a list", value, faults);
        };
        let read = |(index, item)| faults.inside(Segment::Index(index), |at| T::read(item, at));
        let good: Self = items.iter().enumerate().filter_map(read).collect();
        (good.len() == items.len()).then_some(good)
    }

    fn schema() -> Value {
        json!({ "type": "array", "items": T::schema() })
    }
}

/// A table whose keys the user chooses.
impl<T: Shape> Shape for BTreeMap<String, Field<T>> {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Some(table) = value.as_object() else {
            return expected("a table", value, faults);
        };
        let read = |key: &String| (key.clone(), Field::read(table, key, faults));
        Some(table.keys().map(read).collect())
    }

    fn schema() -> Value {
        json!({ "type": "object", "additionalProperties": T::schema() })
    }
}

/// A string, or a list of at least one.
pub(crate) enum Strings {
    One(String),
    List(Vec<String>),
}

impl Shape for Strings {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value {
            Value::String(_) => String::read(value, faults).map(Self::One),
            Value::Array(items) if !items.is_empty() => Vec::read(value, faults).map(Self::List),
            _ => expected("a string or a list of strings", value, faults),
        }
    }

    fn schema() -> Value {
        json!({ "type": ["string", "array"], "items": String::schema(), "minItems": 1 })
    }
}

impl Strings {
    /// Calls `work` at each string, and gives the results if there is one for all.
    pub(crate) fn each<T>(
        &self,
        faults: &mut Faults,
        mut work: impl FnMut(&str, &mut Faults) -> Option<T>,
    ) -> Option<Vec<T>> {
        match self {
            Self::One(text) => Some(vec![work(text, faults)?]),
            Self::List(texts) => {
                let visit = |(index, text): (usize, &String)| {
                    faults.inside(Segment::Index(index), |at| work(text, at))
                };
                let good: Vec<T> = texts.iter().enumerate().filter_map(visit).collect();
                (good.len() == texts.len()).then_some(good)
            }
        }
    }
}
