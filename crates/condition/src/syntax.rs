//! From text to a tree of bounded size, and from a node back to its place in the text.

use std::ops::Range;

use cel::common::ast::SourceInfo;
use cel::parser::Parser;
use cel::{Env, IdedExpr, ParseError};

use crate::Mistake;

const MAX_BYTES: usize = 2048;
const MAX_DEPTH: u16 = 32;

/// CEL's standard functions, without its optional values.
pub(crate) fn standard_library() -> Env {
    Env::default().with_optional_support(false).with_stdlib()
}

pub(crate) fn parse(text: &str) -> Result<(IdedExpr, SourceInfo), Mistake> {
    if text.len() > MAX_BYTES {
        let found = text.len();
        let message = format!("expected an expression of at most {MAX_BYTES} bytes, found {found}");
        return Err(Mistake::new(message, 0..found));
    }
    let parser = Parser::new().max_recursion_depth(MAX_DEPTH);
    let parsed = parser.error_recovery_limit(1).parse_with_source_info(text);
    parsed.map_err(|errors| match errors.errors.first() {
        Some(error) => mistake(error, text),
        None => Mistake::new("invalid CEL", 0..text.len()),
    })
}

fn mistake(error: &ParseError, text: &str) -> Mistake {
    if error.msg.contains("Recursion limit") {
        let message = format!("the expression is nested deeper than the limit of {MAX_DEPTH}");
        return Mistake::new(message, 0..text.len());
    }
    let [line, column] = [error.pos.0, error.pos.1].map(|it| it.max(1).unsigned_abs() - 1);
    let line_start = text.split_inclusive('\n').take(line).map(str::len).sum();
    let mut chars = text[line_start..].char_indices();
    let at = chars.nth(column).map(|(at, _)| line_start + at);
    // The parser lists every token that could follow, by its name in the grammar.
    let what = error.msg.trim_start_matches("Syntax error: ");
    let what = what.split(" expecting ").next().unwrap_or(what);
    let (what, span) = match at.filter(|_| !what.contains("'<EOF>'")) {
        Some(at) => (what, token_at(text, at)),
        None => ("it ends too soon", 0..text.len()),
    };
    let help = match &text[span.clone()] {
        "=" => Some("compare with `==`"),
        "and" | "&" => Some("write `&&`"),
        "or" | "|" => Some("write `||`"),
        "$" => Some("write the name alone, as in `params.region`"),
        _ if text.starts_with("not ") => Some("write `!` for `not`"),
        _ => None,
    };
    Mistake {
        help: help.map(Into::into),
        ..Mistake::new(format!("invalid CEL: {what}"), span)
    }
}

/// The word, or else the character, that starts at a byte.
pub(crate) fn token_at(text: &str, at: usize) -> Range<usize> {
    let start = text.floor_char_boundary(at);
    let rest = &text[start..];
    let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    start..text.ceil_char_boundary(start + word.unwrap_or(rest.len()).max(1))
}
