//! The labels that match jobs to servers.

use serde_json::{Value, json};

use crate::fault::Faults;
use crate::shape::{Shape, expected};

const MAX_LENGTH: usize = 64;
/// PostgreSQL indexes a job's labels as one text, which must be short.
const MAX_COUNT: usize = 32;
const PUNCTUATION: &str = "_-.:/=";

/// A label, as a job's `nodes` and a server's `--label` give it.
pub(crate) struct Label(pub(crate) String);

fn is_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || PUNCTUATION.contains(c);
    (1..=MAX_LENGTH).contains(&text.len()) && text.chars().all(is_allowed)
}

fn a_label() -> String {
    format!("a label of 1 to {MAX_LENGTH} ASCII letters, digits or any of `{PUNCTUATION}`")
}

/// Checks a server's label by the rule for a job's `nodes`.
///
/// # Errors
/// What a label may hold.
pub fn parse_label(text: &str) -> Result<String, String> {
    if is_label(text) {
        Ok(text.to_owned())
    } else {
        Err(format!("expected {}, found {text:?}", a_label()))
    }
}

/// Reports a job that asks for too many labels.
pub(super) fn check_count(count: usize, faults: &mut Faults) {
    if count > MAX_COUNT {
        faults.error_at(
            "nodes",
            format!("expected at most {MAX_COUNT} labels, found {count}"),
        );
    }
}

impl Shape for Label {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value.as_str() {
            Some(text) if is_label(text) => Some(Self(text.to_owned())),
            _ => expected(&a_label(), value, faults),
        }
    }

    fn schema() -> Value {
        json!({ "type": "string", "pattern": format!("^[A-Za-z0-9_.:/=-]{{1,{MAX_LENGTH}}}$") })
    }
}
