//! From a TOML tree to JSON, and from a fault in that JSON back to the text.

use std::ops::Range;

use serde_json::{Number, Value};
use tocsin_engine::TooDeep;
use toml::Spanned;
use toml::de::DeValue;

use crate::fault::Faults;
use crate::{Fault, Segment};

pub(super) type Node<'a> = Spanned<DeValue<'a>>;

/// Dates become strings. A number that JSON cannot hold is an error, and becomes `null`.
pub(super) fn to_json(node: &Node<'_>, faults: &mut Faults) -> Value {
    let number = match node.get_ref() {
        // Dotted keys and inline tables multiply each other, past what the stack could take.
        DeValue::Array(_) | DeValue::Table(_) if faults.depth() > 2 * TooDeep::LIMIT => {
            let limit = TooDeep::LIMIT;
            faults.error(format!("nested deeper than the limit of {limit}"));
            return Value::Null;
        }
        DeValue::String(text) => return text.as_ref().into(),
        DeValue::Boolean(flag) => return (*flag).into(),
        DeValue::Datetime(date) => return date.to_string().into(),
        DeValue::Array(items) => {
            let item = |(index, item)| faults.inside(Segment::Index(index), |at| to_json(item, at));
            return items.iter().enumerate().map(item).collect();
        }
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| {
                let value = faults.at(key.get_ref(), |at| to_json(value, at));
                (key.get_ref().to_string(), value)
            });
            return Value::Object(entries.collect());
        }
        DeValue::Integer(whole) => i64::from_str_radix(whole.as_str(), whole.radix())
            .ok()
            .map(Number::from),
        DeValue::Float(float) => float.as_str().parse().ok().and_then(Number::from_f64),
    };
    if number.is_none() {
        faults.error("this number is out of range");
    }
    number.map_or(Value::Null, Value::Number)
}

/// The bytes of `text` that `fault` is about. Its path starts at `node`, whose key is at `key`.
pub(super) fn locate(
    text: &str,
    mut key: Range<usize>,
    mut node: &Node<'_>,
    fault: &Fault,
) -> Range<usize> {
    for segment in &fault.path {
        let child = match (segment, node.get_ref()) {
            (Segment::Key(name), DeValue::Table(table)) => table
                .get_key_value(name.as_str())
                .map(|(key, value)| (key.span(), value)),
            (Segment::Index(index), DeValue::Array(items)) => {
                items.get(*index).map(|item| (item.span(), item))
            }
            _ => None,
        };
        let Some(child) = child else { break };
        (key, node) = child;
    }
    match (node.get_ref(), &fault.span) {
        _ if fault.on_key => key,
        (DeValue::String(_), Some(inner)) => {
            let written = &text[node.span()];
            let offset = |decoded| node.span().start + written_offset(written, decoded);
            offset(inner.start)..offset(inner.end)
        }
        _ => node.span(),
    }
}

/// Where the byte `decoded` of a string's value stands in the string as written, with its quotes.
fn written_offset(written: &str, decoded: usize) -> usize {
    let has_escapes = written.starts_with('"');
    let is_multi_line = written.starts_with("\"\"\"") || written.starts_with("'''");
    let quotes = if is_multi_line { 3 } else { 1 };
    let end = written.len() - quotes;
    let body = &written[quotes..end];
    let mut rest = body.strip_prefix('\n').unwrap_or(body);
    let mut passed = 0;
    while let Some(first) = rest.chars().next() {
        let (length, gives) = match first {
            '\\' if has_escapes => escape(rest),
            _ => (first.len_utf8(), first.len_utf8()),
        };
        if passed + gives > decoded {
            break;
        }
        passed += gives;
        rest = &rest[length..];
    }
    end - rest.len()
}

/// The bytes of the valid escape that starts `text`, and the bytes that it stands for.
fn escape(text: &str) -> (usize, usize) {
    let digits = match text.as_bytes()[1] {
        b'x' => 2,
        b'u' => 4,
        b'U' => 8,
        b' ' | b'\t' | b'\r' | b'\n' => {
            return (text.len() - text[1..].trim_ascii_start().len(), 0);
        }
        _ => return (2, 1),
    };
    let code = u32::from_str_radix(&text[2..2 + digits], 16).ok();
    let character = code.and_then(char::from_u32);
    (2 + digits, character.map_or(1, char::len_utf8))
}
