//! Checks and evaluates the CEL expressions of Tocsin's steps, within limits.
//! This crate is internal to Tocsin.
//!
//! The `cel` crate parses and evaluates. It recurses, and can panic, so each call here has a thread
//! of its own, with a large stack.

#[cfg(feature = "cel")]
mod evaluate;
#[cfg(feature = "cel")]
mod inspect;
#[cfg(feature = "cel")]
mod meter;
#[cfg(feature = "cel")]
mod patterns;
#[cfg(feature = "cel")]
mod syntax;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::Value;

/// What is wrong with an expression, whatever its variables hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// What was expected, and what was found.
    pub message: String,
    /// The bytes at fault.
    pub span: Range<usize>,
    /// The likely fix.
    pub help: Option<String>,
}

/// A name or a text in an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// Without any quotes.
    pub text: String,
    /// Its bytes.
    pub span: Range<usize>,
}

/// One use of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The variable, and the keys that follow it for as long as they are written out.
    pub path: Vec<Word>,
    /// The string that it is compared with by `==` or `!=`, if that is written out.
    pub compared_with: Option<Word>,
    /// What it must be to make sense where it stands, if that shows.
    pub taken_for: Option<Sort>,
}

/// Values that can be compared with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// `true` and `false`.
    Boolean,
    /// Numbers, whole or not.
    Number,
    /// Strings.
    String,
}

/// What an expression can read.
#[derive(Clone, Debug)]
pub struct Variables<'a> {
    /// Steps, each with its output.
    pub inputs: Vec<(&'a str, &'a Value)>,
    /// The run's parameters.
    pub params: &'a Value,
    /// The run.
    pub run: &'a Value,
}

/// Checks an expression's syntax and functions, and gives its uses of variables, which may be unknown.
///
/// # Errors
/// Its first mistake.
pub fn references(expression: &str) -> Result<Vec<Reference>, Mistake> {
    on_own_thread(|| inspect::references(expression))
        .unwrap_or_else(|cause| Err(Mistake::new(cause, 0..expression.len())))
}

/// Evaluates an expression. It blocks, and gives up soon after `stop` is set.
///
/// # Errors
/// Why it is neither true nor false.
pub fn evaluate(
    expression: &str,
    variables: &Variables<'_>,
    stop: Arc<AtomicBool>,
) -> Result<bool, String> {
    on_own_thread(|| evaluate::evaluate(expression, variables, stop))?
}

impl Mistake {
    fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self {
            message: message.into(),
            span,
            help: None,
        }
    }
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    const STACK_BYTES: usize = 32 << 20;
    let builder = std::thread::Builder::new().name("condition".into());
    std::thread::scope(|scope| {
        let thread = builder.stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        (thread.join()).map_err(|_| "the CEL library cannot handle this expression".into())
    })
}

#[cfg(not(feature = "cel"))]
const LACKING: &str = "this program was built without Tocsin's Cargo feature `conditions`";

#[cfg(not(feature = "cel"))]
mod inspect {
    use super::{LACKING, Mistake, Reference};

    pub(super) fn references(expression: &str) -> Result<Vec<Reference>, Mistake> {
        Err(Mistake::new(LACKING, 0..expression.len()))
    }
}

#[cfg(not(feature = "cel"))]
mod evaluate {
    use super::{Arc, AtomicBool, LACKING, Variables};

    pub(super) fn evaluate(_: &str, _: &Variables<'_>, _: Arc<AtomicBool>) -> Result<bool, String> {
        Err(LACKING.into())
    }
}
