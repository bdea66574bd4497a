//! How deep the JSON that users supply, and that is stored, may nest.

use std::fmt;

use serde::de::{DeserializeOwned, Error};
use serde_json::Value;

/// Release 0.1.0 took requests and outputs of up to 127 levels, and records put more around them.
const DEEPEST_READ: usize = 256;

/// Reads JSON that Tocsin has written, which may nest deeper than `serde_json` allows by default.
pub fn read_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    if nests_deeper(text, DEEPEST_READ) {
        let message = format!("nested deeper than the limit of {DEEPEST_READ}");
        return Err(Error::custom(message));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

fn nests_deeper(text: &str, limit: usize) -> bool {
    // Nearly every record ends here, and counting is far quicker than following its strings.
    if text.bytes().filter(|it| matches!(it, b'[' | b'{')).count() <= limit {
        return false;
    }
    let (mut bytes, mut depth, mut is_in_string) = (text.bytes(), 0_usize, false);
    while depth <= limit
        && let Some(byte) = bytes.next()
    {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > limit
}

/// A value with more lists and tables inside each other than [`TooDeep::LIMIT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooDeep(usize);

impl TooDeep {
    /// JSON readers give up at about 128 levels, and records and answers put more around a value.
    pub const LIMIT: usize = 64;

    /// Refuses `value` if it is past the limit.
    pub fn check(value: &Value) -> Result<(), Self> {
        match Self::depth(value) {
            depth if depth > Self::LIMIT => Err(Self(depth)),
            _ => Ok(()),
        }
    }

    /// How many lists and tables are inside each other. It takes no stack for them.
    pub fn depth(value: &Value) -> usize {
        let nests = |value: &&Value| value.is_array() || value.is_object();
        let (mut level, mut depth) = (Vec::from_iter(Some(value).filter(nests)), 0);
        while !level.is_empty() {
            let inner = level.into_iter().flat_map(|value| {
                let entries = value.as_object().into_iter().flat_map(|it| it.values());
                value.as_array().into_iter().flatten().chain(entries)
            });
            level = inner.filter(nests).collect();
            depth += 1;
        }
        depth
    }
}

impl fmt::Display for TooDeep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (limit, depth) = (Self::LIMIT, self.0);
        write!(
            f,
            "expected JSON nested at most {limit} deep, found {depth}"
        )
    }
}

impl std::error::Error for TooDeep {}
