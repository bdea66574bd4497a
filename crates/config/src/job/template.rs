//! Strings in which `${NAME}` is expanded at each attempt.

use serde_json::Value;

use crate::Fault;
use crate::fault::Faults;
use crate::shape::Shape;

/// A string whose references are well formed. It stays unexpanded, so that no secret is stored.
pub(crate) struct Template(pub(crate) String);

/// A step's `${item…}` or `${inputs…}`, which can be checked only once the graph is known.
pub(crate) struct Reference {
    /// What stands between the braces.
    pub(crate) path: String,
    /// Where it stands, without a message.
    pub(crate) place: Fault,
}

impl Template {
    /// Does `read` with references to items and inputs allowed, and gives those that it met.
    pub(super) fn in_step<T>(
        faults: &mut Faults,
        read: impl FnOnce(&mut Faults) -> T,
    ) -> (T, Vec<Reference>) {
        faults.references = Some(Vec::new());
        (read(faults), faults.references.take().unwrap_or_default())
    }
}

impl Shape for Template {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let text = String::read(value, faults)?;
        for (start, opener) in text.match_indices("${") {
            if text[..start].ends_with('$') {
                continue;
            }
            let rest = &text[start + opener.len()..];
            let name = rest.split_once('}').map(|(name, _)| name);
            let end = start + opener.len() + name.map_or(rest.len(), |name| name.len() + 1);
            if let Some(path) = name.filter(|name| is_data(name) && faults.references.is_some()) {
                let mut place = faults.fault(String::new());
                place.within(start..end);
                let path = path.to_owned();
                faults
                    .references
                    .get_or_insert_default()
                    .push(Reference { path, place });
            } else if !name.is_some_and(is_variable) {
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

fn is_data(name: &str) -> bool {
    let mut keys = name.split('.');
    matches!(keys.next(), Some("item" | "inputs")) && keys.all(|key| !key.is_empty())
}

/// Whether a shell, and so a reference, could name such a variable.
pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The template that expands to exactly `text`.
pub(crate) fn literal(text: &str) -> Value {
    text.replace("${", "$${").into()
}
