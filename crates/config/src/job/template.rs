//! Strings in which `${NAME}` is expanded at each attempt.

use serde_json::Value;

use crate::fault::Faults;
use crate::shape::Shape;

/// A string whose references are well formed. It stays unexpanded, so that no secret is stored.
pub(crate) struct Template(pub(crate) String);

impl Shape for Template {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let text = String::read(value, faults)?;
        for (start, opener) in text.match_indices("${") {
            if text[..start].ends_with('$') {
                continue;
            }
            let rest = &text[start + opener.len()..];
            let name = rest.split_once('}').map(|(name, _)| name);
            if !name.is_some_and(is_name) {
                let end = start + opener.len() + name.map_or(rest.len(), |name| name.len() + 1);
                faults
                    .error("expected `${NAME}`, with a name of letters, digits and `_` that starts with no digit")
                    .within(start..end)
                    .help("write `$${` for a plain `${`");
                return None;
            }
        }
        Some(Self(text))
    }

    fn schema() -> Value {
        String::schema()
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
