//! The labels that match jobs to servers.

use serde_json::{Value, json};
use tocsin_engine::{Action, Job};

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

fn described(noun: &str, most: usize) -> String {
    format!("a {noun} of 1 to {most} ASCII letters, digits or any of `{PUNCTUATION}`")
}

/// Checks a name by the rule for a job's `nodes`.
///
/// # Errors
/// What a label may hold.
pub fn parse_label(text: &str) -> Result<String, String> {
    if is_label(text) {
        Ok(text.to_owned())
    } else {
        Err(format!(
            "expected {}, found {text:?}",
            described("label", MAX_LENGTH)
        ))
    }
}

/// Checks a label that a server is given.
///
/// # Errors
/// What a label may hold, or that this one would get its bearer the jobs of a handler.
pub fn parse_own_label(text: &str) -> Result<String, String> {
    let prefix = Action::HANDLER_LABEL;
    match text.starts_with(prefix) {
        true => Err(format!(
            "labels that start with `{prefix}` are reserved for the processes that have that handler, found {text:?}"
        )),
        false => parse_label(text),
    }
}

/// Checks a glob of handlers' names.
///
/// # Errors
/// What it may hold.
pub fn parse_handler_glob(text: &str) -> Result<String, String> {
    if text.len() <= HandlerName::MAX_LENGTH && is_label(&text.replace(['*', '?'], "_")) {
        Ok(text.to_owned())
    } else {
        Err(format!(
            "expected {}, with `*` for any text and `?` for one character, found {text:?}",
            described("handler's name", HandlerName::MAX_LENGTH)
        ))
    }
}

/// Reports a job that asks for too many labels.
pub(super) fn check_count(job: &Job, faults: &mut Faults) {
    let count = job.labels().len();
    if count > MAX_COUNT {
        let key = if job.nodes.is_empty() {
            "steps"
        } else {
            "nodes"
        };
        let fault = faults.error_at(
            key,
            format!("expected at most {MAX_COUNT} labels, found {count}"),
        );
        if count > job.nodes.len() {
            fault.help("each of the job's handlers counts as one");
        }
    }
}

impl Shape for Label {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value.as_str() {
            Some(text) if is_label(text) => Some(Self(text.to_owned())),
            _ => expected(&described("label", MAX_LENGTH), value, faults),
        }
    }

    fn schema() -> Value {
        schema(MAX_LENGTH)
    }
}

/// A handler's name, which becomes part of a label.
pub(crate) struct HandlerName(pub(crate) String);

impl HandlerName {
    const MAX_LENGTH: usize = MAX_LENGTH - Action::HANDLER_LABEL.len();
}

impl Shape for HandlerName {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value.as_str() {
            Some(text) if is_label(text) && text.len() <= Self::MAX_LENGTH => {
                Some(Self(text.into()))
            }
            _ => expected(&described("name", Self::MAX_LENGTH), value, faults),
        }
    }

    fn schema() -> Value {
        schema(Self::MAX_LENGTH)
    }
}

fn schema(most: usize) -> Value {
    json!({ "type": "string", "pattern": format!("^[A-Za-z0-9_.:/=-]{{1,{most}}}$") })
}
