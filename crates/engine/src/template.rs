//! Texts with `${NAME}` in them, which are stored as written and expanded at each attempt.

use std::ops::Range;

const OPENER: &str = "${";

/// A part of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// It stands for itself. `$${` has become `${`.
    Text(&'a str),
    /// `${…}`, whatever stands between the braces.
    Reference(Reference<'a>),
    /// From a `${` that no `}` follows, to the end.
    Unclosed(Range<usize>),
}

/// A `${…}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    /// What stands between the braces.
    pub name: &'a str,
    /// Where it stands, with its `$` and braces.
    pub span: Range<usize>,
}

impl Reference<'_> {
    /// Whether it could name a run's data, as `${params.region}` and `${run.date}` do.
    pub fn is_about_run(&self) -> bool {
        let mut keys = self.name.split('.');
        matches!(keys.next(), Some("params" | "run"))
            && self.name.contains('.')
            && keys.all(|key| !key.is_empty())
    }

    /// Whether it could name a task's data, as `${item.id}`, `${inputs.build}` and `${run.steps.…}` do.
    pub fn is_data(&self) -> bool {
        let mut keys = self.name.split('.');
        let is_of_task = match keys.next() {
            Some("run") => keys.next() == Some("steps"),
            root => matches!(root, Some("item" | "inputs")),
        };
        is_of_task && keys.all(|key| !key.is_empty())
    }
}

/// The parts of `template`, in order.
pub fn pieces(template: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (at, template.get(at..).filter(|rest| !rest.is_empty())?);
        let (length, piece) = match rest.find(OPENER) {
            None => (rest.len(), Piece::Text(rest)),
            Some(0) => match rest.find('}') {
                Some(end) => {
                    let (name, span) = (&rest[OPENER.len()..end], start..start + end + 1);
                    (end + 1, Piece::Reference(Reference { name, span }))
                }
                None => (rest.len(), Piece::Unclosed(start..template.len())),
            },
            // The opener's own `$` is left out, so its brace goes on as text.
            Some(found) if rest[..found].ends_with('$') => (found + 1, Piece::Text(&rest[..found])),
            Some(found) => (found, Piece::Text(&rest[..found])),
        };
        at += length;
        Some(piece)
    })
}

/// The references in `template`.
pub fn references(template: &str) -> impl Iterator<Item = Reference<'_>> {
    pieces(template).filter_map(|piece| match piece {
        Piece::Reference(reference) => Some(reference),
        _ => None,
    })
}

/// Whether a shell, and so a reference, could name such a variable.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The template that expands to exactly `text`.
pub fn escape(text: &str) -> String {
    text.replace(OPENER, "$${")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(template: &str) -> String {
        let show = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Reference(it) => format!("<{} {:?}>", it.name, it.span),
            Piece::Unclosed(span) => format!("<{span:?}>"),
        };
        pieces(template).map(show).collect()
    }

    #[test]
    fn references_are_found_with_their_spans() {
        assert_eq!(shown("é${A}${item.$id}$"), "é<A 2..6><item.$id 6..17>$");
        assert_eq!(shown("$${A} $$${B} ${}"), "${A} $${B} < 13..16>");
        assert_eq!(shown("a ${B"), "a <2..5>");
    }

    #[test]
    fn an_escaped_text_has_no_references() {
        for text in ["${A}", "$${A}", "${${", "$", "}${"] {
            assert_eq!(shown(&escape(text)), text);
        }
    }
}
