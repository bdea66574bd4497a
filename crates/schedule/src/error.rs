//! Located errors and warnings.

use std::fmt;
use std::ops::Range;

/// Why a text was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not follow its language's grammar.
    Syntax,
    /// A value lies outside what its place allows.
    OutOfRange,
    /// Two parts repeat, overlap or contradict each other.
    Conflict,
    /// The text could mean two things.
    Ambiguous,
    /// The time zone is not in the database.
    UnknownZone,
    /// The text is well formed, but not allowed here.
    Unsupported,
    /// The text is past a stated limit.
    Limit,
    /// The schedule has no occurrence at all.
    Never,
    /// The schedule, or a one-time part of it, lies in the past.
    Past,
}

/// A refusal: where in the text, what was found, and what would work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    span: Range<usize>,
    message: String,
    help: Option<String>,
}

impl Error {
    /// An error about the bytes `span` of some text.
    pub fn new(kind: ErrorKind, span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            kind,
            span,
            message: message.into(),
            help: None,
        }
    }

    /// Adds the likely fix.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// What sort of fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The faulty bytes of the text. Empty where something is missing.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// What was expected and what was found.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The likely fix.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

/// Something that is valid, and probably not what its writer meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    span: Range<usize>,
    message: String,
    help: Option<String>,
}

impl Warning {
    /// A warning about the bytes `span` of some text.
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
            help: None,
        }
    }

    /// Adds the likely fix.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// The bytes of the text that the warning is about.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// What is surprising.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The likely fix.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
