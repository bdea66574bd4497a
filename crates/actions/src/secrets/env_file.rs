//! Files of `NAME=value` lines.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{Error, is_name};

const MAX_BYTES: u64 = 1 << 20;
const BLANKS: [char; 2] = [' ', '\t'];

pub(super) fn read(path: &Path) -> Result<BTreeMap<String, String>, Error> {
    let bytes = contents(path).map_err(|cause| Error::Unreadable {
        path: path.into(),
        cause,
    })?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n");
    let fault = |at: usize, problem| Error::Malformed {
        path: path.into(),
        line: text[..at].matches('\n').count() + 1,
        problem,
    };
    if let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        return Err(fault(
            at,
            "found bytes that are not text; save the file as UTF-8",
        ));
    }

    let mut variables = BTreeMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        rest = if rest.starts_with('#') {
            split_line(rest).1
        } else {
            let (name, value, after) =
                assignment(rest).map_err(|problem| fault(text.len() - rest.len(), problem))?;
            variables.insert(name.into(), value);
            after
        }
        .trim_start();
    }
    Ok(variables)
}

fn contents(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    let mut limited = File::open(path)?.take(MAX_BYTES + 1);
    limited.read_to_end(&mut bytes)?;
    if limited.limit() == 0 {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    Ok(bytes)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The name and value at the start of `text`, and the lines after them.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    let (left, right) = text
        .split_once('=')
        .filter(|(left, _)| !left.contains('\n'))
        .ok_or("expected `NAME=value`, found no `=`")?;
    let name = left.strip_prefix("export ").unwrap_or(left).trim();
    if !is_name(name) {
        return Err(
            "expected a name before `=`: letters, digits and `_`, not starting with a digit",
        );
    }
    let unpadded = right.trim_start_matches(BLANKS);
    let Some(quote @ ('"' | '\'')) = unpadded.chars().next() else {
        let (line, rest) = split_line(right);
        let comment = line
            .match_indices('#')
            .find(|(at, _)| line[..*at].ends_with(BLANKS));
        let value = comment.map_or(line, |(at, _)| &line[..at]);
        return Ok((name, value.trim_matches(BLANKS).into(), rest));
    };
    let (value, after) =
        quoted(&unpadded[1..], quote).ok_or("the value's quote is never closed")?;
    let (trailing, rest) = split_line(after);
    match trailing.trim_start().chars().next() {
        None | Some('#') => Ok((name, value, rest)),
        Some(_) => Err("expected the end of the line after the value's closing quote"),
    }
}

/// The value up to its closing quote, and what follows that.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == quote => return Some((value, chars.as_str())),
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            c => value.push(c),
        }
    }
}
