//! Where the values of a JSON5 document stand in its text.
//!
//! The `json5` crate checks the syntax and decodes the values, but it keeps no positions and
//! recurses without a limit. This module adds those two things.

use std::ops::Range;

use json5::char::{is_json5_line_terminator, is_json5_whitespace};
use json5::{ErrorCode, Position};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Diagnostic, Source};

const MAX_DEPTH: usize = 64;

/// One value of a document whose syntax is valid.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) source: &'a Source,
    start: usize,
    end: usize,
}

/// One `key: value` of an object.
pub(crate) struct Member<'a> {
    pub(crate) name: String,
    pub(crate) key: Node<'a>,
    pub(crate) value: Node<'a>,
    /// From the key to the comma after the value: the object is still valid without these bytes.
    pub(crate) extent: Range<usize>,
}

impl<'a> Node<'a> {
    /// Checks the syntax of `source`, and gives its one value.
    pub(crate) fn root(source: &'a Source) -> Result<Self, Diagnostic> {
        let mut tokens = Tokens { source, at: 0 };
        let mut depth = 0_usize;
        for token in tokens.clone() {
            depth = depth.saturating_add_signed(token.nesting());
            if depth > MAX_DEPTH {
                return Err(token.error(format!("nested deeper than the limit of {MAX_DEPTH}")));
            }
        }
        json5::from_str::<IgnoredAny>(&source.text).map_err(|error| malformed(source, &error))?;
        tokens
            .value()
            .ok_or_else(|| Diagnostic::error("expected a JSON5 value").at(source, 0..0))
    }

    pub(crate) fn span(self) -> Range<usize> {
        self.start..self.end
    }

    /// The value as it is written.
    pub(crate) fn text(self) -> &'a str {
        &self.source.text[self.span()]
    }

    pub(crate) fn is_null(self) -> bool {
        self.text() == "null"
    }

    /// The value as a `T`, or an error that says it should be `what`.
    pub(crate) fn decode<T: DeserializeOwned>(self, what: &str) -> Result<T, Diagnostic> {
        self.parse().ok_or_else(|| self.expected(what))
    }

    /// The value, if it is a `T`.
    pub(crate) fn parse<T: DeserializeOwned>(self) -> Option<T> {
        json5::from_str(self.text()).ok()
    }

    /// The value of `key`, if this is an object that has it.
    pub(crate) fn member(self, key: &str) -> Option<Self> {
        Some(self.members()?.find(|member| member.name == key)?.value)
    }

    /// The members, if this is an object.
    pub(crate) fn members(self) -> Option<impl Iterator<Item = Member<'a>>> {
        let mut tokens = self.inside('{')?;
        Some(std::iter::from_fn(move || {
            let key = tokens.value()?;
            let _colon = tokens.next();
            let value = tokens.value()?;
            let end = tokens.comma().unwrap_or(value).end;
            Some(Member {
                name: key.name(),
                key,
                value,
                extent: key.start..end,
            })
        }))
    }

    /// The items, if this is a list.
    pub(crate) fn items(self) -> Option<impl Iterator<Item = Node<'a>>> {
        let mut tokens = self.inside('[')?;
        Some(std::iter::from_fn(move || {
            let item = tokens.value()?;
            tokens.comma();
            Some(item)
        }))
    }

    pub(crate) fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.source, self.span())
    }

    pub(crate) fn expected(self, what: &str) -> Diagnostic {
        self.error(self.mismatch(what))
    }

    /// Says that the value should be `what`.
    pub(crate) fn mismatch(self, what: &str) -> String {
        let found = match self.text().chars().next() {
            Some('{') => "an object".into(),
            Some('[') => "a list".into(),
            _ => format!("`{}`", self.text()),
        };
        format!("expected {what}, found {found}")
    }

    /// A key's name. Both quoted and bare keys may hold escapes.
    fn name(self) -> String {
        let text = self.text();
        let decoded = if text.starts_with(['"', '\'']) {
            json5::from_str(text)
        } else {
            json5::from_str(&format!("'{text}'"))
        };
        decoded.unwrap_or_else(|_| text.into())
    }

    fn inside(self, opener: char) -> Option<Tokens<'a>> {
        self.text().starts_with(opener).then_some(Tokens {
            source: self.source,
            at: self.start + 1,
        })
    }

    fn nesting(self) -> isize {
        match self.text() {
            "{" | "[" => 1,
            "}" | "]" => -1,
            _ => 0,
        }
    }
}

/// The punctuation, strings and bare words of any text, without its spaces and comments.
#[derive(Clone)]
struct Tokens<'a> {
    source: &'a Source,
    at: usize,
}

impl<'a> Tokens<'a> {
    /// The next whole value, or `None` at the end of the object or list.
    fn value(&mut self) -> Option<Node<'a>> {
        let mut value = self.next()?;
        let mut depth = value.nesting();
        while depth > 0 {
            depth += self.next()?.nesting();
        }
        value.end = self.at;
        (depth == 0).then_some(value)
    }

    fn comma(&mut self) -> Option<Node<'a>> {
        let comma = self.clone().next().filter(|token| token.text() == ",")?;
        self.at = comma.end;
        Some(comma)
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let text = self.source.text.as_str();
        let rest = skip_blank(&text[self.at..]);
        let ends_word = |c| "{}[]:,/\"'".contains(c) || is_json5_whitespace(c);
        let length = match rest.chars().next()? {
            quote @ ('"' | '\'') => string_length(rest, quote),
            first if ends_word(first) => first.len_utf8(),
            _ => rest.find(ends_word).unwrap_or(rest.len()),
        };
        let start = text.len() - rest.len();
        self.at = start + length;
        Some(Node {
            source: self.source,
            start,
            end: self.at,
        })
    }
}

fn skip_blank(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(is_json5_whitespace);
        let after_comment = if let Some(comment) = text.strip_prefix("//") {
            comment.split_once(is_json5_line_terminator)
        } else if let Some(comment) = text.strip_prefix("/*") {
            comment.split_once("*/")
        } else {
            return text;
        };
        text = after_comment.map_or("", |(_, rest)| rest);
    }
}

fn string_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return at + 1;
        } else if c == '\\' {
            chars.next();
        }
    }
    text.len()
}

fn malformed(source: &Source, error: &json5::Error) -> Diagnostic {
    let text = &source.text;
    let at = error.position().map_or(text.len(), |at| offset(text, at));
    let (problem, at) = match error.code() {
        Some(ErrorCode::EofParsingObject) => {
            ("the text ends before a closing `}`".into(), text.len())
        }
        Some(ErrorCode::EofParsingArray) => {
            ("the text ends before a closing `]`".into(), text.len())
        }
        Some(ErrorCode::EofParsingValue) => {
            ("the text ends where a value should be".into(), text.len())
        }
        Some(ErrorCode::EofParsingString | ErrorCode::LineTerminatorInString) => {
            ("a string has no closing quote".into(), at)
        }
        // A bare word fails as whichever literal begins with the same letter.
        Some(ErrorCode::ExpectedValue | ErrorCode::ExpectedBool | ErrorCode::ExpectedNull) => {
            ("expected a value; text needs quotes".into(), at)
        }
        Some(code) => (code.to_string().replace("EOF parsing", "unfinished"), at),
        None => ("malformed number".to_owned(), at),
    };
    Diagnostic::error(format!("invalid JSON5: {problem}")).at(source, at..at + 1)
}

/// The inverse of [`Position::from_offset`].
fn offset(text: &str, position: Position) -> usize {
    let line_start = text
        .match_indices(is_json5_line_terminator)
        .filter(|&(at, _)| !text[at..].starts_with("\r\n"))
        .take(position.line)
        .last()
        .map_or(0, |(at, terminator)| at + terminator.len());
    let column = text[line_start..].char_indices().nth(position.column);
    column.map_or(text.len(), |(at, _)| line_start + at)
}
