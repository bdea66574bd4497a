//! How deep the JSON that users supply may nest.

use std::fmt;

use serde_json::Value;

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
