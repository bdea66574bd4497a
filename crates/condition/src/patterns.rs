//! `matches`. A search cannot be interrupted, so the sizes of its pattern and its text are limited.

use cel::ExecutionError;
use cel::common::types::{CelBool, CelString};
use cel::common::value::CowVal;
use regex_lite::{Regex, RegexBuilder};

pub(crate) const NAME: &str = "matches";

/// About 1,000 characters and classes, once repetitions are written out.
const MAX_COMPILED_BYTES: usize = 32 << 10;
const MAX_TEXT_BYTES: usize = 256 << 10;

pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > MAX_COMPILED_BYTES {
        return Err("the regular expression is too large".into());
    }
    let built = RegexBuilder::new(pattern)
        .size_limit(MAX_COMPILED_BYTES)
        .build();
    built.map_err(|error| format!("invalid regular expression: {error}"))
}

pub(crate) fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let string = |index: usize| Some(args.get(index)?.downcast_ref::<CelString<'_>>()?.inner());
    let found = match (string(0), string(1)) {
        (Some(text), _) if text.len() > MAX_TEXT_BYTES => Err(format!(
            "expected at most {} KiB of text",
            MAX_TEXT_BYTES >> 10
        )),
        (Some(text), Some(pattern)) => compile(pattern).map(|it| it.is_match(text)),
        _ => Err("expected two strings".into()),
    };
    let found = found.map_err(|cause| ExecutionError::function_error(NAME, cause))?;
    Ok(CowVal::owned(CelBool::from(found)))
}
