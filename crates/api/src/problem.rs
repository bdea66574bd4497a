//! Why a request came to nothing.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a request came to nothing, as RFC 9457 has it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemDetails {
    /// Always `about:blank`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The name of the HTTP status.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// What went wrong, in English.
    pub detail: String,
    /// A word for programs, where the status does not say enough: `unknown_worker`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The `span` of the first of the `errors`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Option<Span>>,
    /// The faults of the request's body.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Fault>,
}

/// An error or a warning about one value of a request.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// The value's JSON Pointer.
    pub pointer: String,
    /// What was expected and what was found.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// The faulty bytes, where the value is a string and only part of it is at fault.
    pub span: Option<Span>,
}

impl Fault {
    /// A fault of a whole value, with no fix to offer.
    pub fn new(pointer: &str, message: impl Into<String>) -> Self {
        Self {
            pointer: pointer.into(),
            message: message.into(),
            help: None,
            span: None,
        }
    }
}

/// A range of bytes, counted from 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    /// The first.
    pub start: usize,
    /// The one after the last.
    pub end: usize,
}

impl From<Range<usize>> for Span {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end }
    }
}
