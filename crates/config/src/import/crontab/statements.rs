//! Cutting a shell line at its outermost `;`, `&&` and `||`.

use std::ops::Range;

/// Quotes and substitutions inside each other.
const MAX_DEPTH: usize = 32;

/// What stands before a piece.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joint {
    /// Nothing, or `;`.
    Start,
    And,
    Or,
}

/// A pipeline, which may be a single command or a compound one.
pub(super) struct Piece<'a> {
    pub(super) joint: Joint,
    pub(super) span: Range<usize>,
    /// As they are written, with their quotes.
    pub(super) words: Vec<&'a str>,
    pub(super) is_pipeline: bool,
}

/// `None` unless the structure is sure: there is no `&`, `case` or here-document, and all is closed.
pub(super) fn pieces(line: &str) -> Option<Vec<Piece<'_>>> {
    if line.contains("<<") || line.contains("$'") || line.ends_with("\\ ") {
        return None;
    }
    let mut pieces: Vec<Piece<'_>> = Vec::new();
    let (mut at, mut joint) = (0, Some(Joint::Start));
    let (mut depth, mut is_command, mut is_in_test) = (0_usize, true, false);
    loop {
        at += line[at..].len() - line[at..].trim_start_matches([' ', '\t']).len();
        let rest = &line[at..];
        if rest.is_empty() || rest.starts_with('#') {
            let is_closed = depth == 0 && joint.is_none_or(|it| it == Joint::Start);
            return is_closed.then_some(pieces);
        }
        let operators = ["&&", "||", ";", "|", "&", "(", ")"];
        let operator = operators.into_iter().find(|it| rest.starts_with(it));
        let length = operator.map_or_else(|| word_length(rest), |it| Some(it.len()))?;
        let (token, span) = (&rest[..length], at..at + length);
        at = span.end;
        let is_outermost = depth == 0;
        match token {
            "]]" if is_in_test => (depth, is_in_test) = (depth - 1, false),
            _ if is_in_test => {}
            "&" => return None,
            "case" if is_command => return None,
            "[[" if is_command => (depth, is_in_test) = (depth + 1, true),
            "(" => depth += 1,
            "{" | "if" | "for" | "while" | "until" if is_command => depth += 1,
            ")" => depth = depth.checked_sub(1)?,
            "}" | "fi" | "done" if is_command => depth = depth.checked_sub(1)?,
            _ => {}
        }
        let leads = [
            "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done",
        ];
        is_command = operator.is_some() || (is_command && leads.contains(&token));
        let next = match token {
            ";" => Some(Joint::Start),
            "&&" => Some(Joint::And),
            "||" => Some(Joint::Or),
            _ => None,
        };
        if let Some(next) = next.filter(|_| is_outermost) {
            if joint.replace(next).is_some() {
                return None;
            }
            continue;
        }
        pieces.extend(joint.take().map(|joint| Piece {
            joint,
            span: span.clone(),
            words: Vec::new(),
            is_pipeline: false,
        }));
        let piece = pieces.last_mut()?;
        piece.span.end = span.end;
        piece.words.push(token);
        piece.is_pipeline |= is_outermost && token == "|";
    }
}

/// The length of the word, or redirection, with which `text` starts.
fn word_length(text: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(byte) = bytes.get(at).filter(|it| !b" \t;&|()".contains(it)) {
        at = match (byte, bytes.get(at + 1)) {
            (b'<' | b'>', Some(b'&' | b'|')) => at + 2,
            _ => past(bytes, at, false, 0)?,
        };
    }
    Some(at)
}

/// Where the byte at `at` ends, with all that it escapes, quotes or opens.
fn past(bytes: &[u8], at: usize, is_quoted: bool, depth: usize) -> Option<usize> {
    let (mut at, closer) = match (bytes.get(at)?, bytes.get(at + 1)) {
        _ if depth > MAX_DEPTH => return None,
        (b'\\', next) => return next.map(|_| at + 2),
        (b'\'', _) if !is_quoted => {
            return Some(at + 2 + bytes[at + 1..].iter().position(|&it| it == b'\'')?);
        }
        (b'$', Some(b'(')) => (at + 2, b')'),
        (b'$', Some(b'{')) => (at + 2, b'}'),
        (b'(', _) if !is_quoted => (at + 1, b')'),
        (&quote @ (b'"' | b'`'), _) => (at + 1, quote),
        _ => return Some(at + 1),
    };
    let is_quoted = closer == b'"' || (closer == b'}' && is_quoted);
    while *bytes.get(at)? != closer {
        at = past(bytes, at, is_quoted, depth + 1)?;
    }
    Some(at + 1)
}
