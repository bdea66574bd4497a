//! Strings in which `${NAME}` is expanded at each attempt.

use serde_json::Value;
use tocsin_engine::template::{self, Piece};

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
    /// Does `read` with references to the run allowed. They are checked once the job is known.
    pub(super) fn in_job<T>(faults: &mut Faults, read: impl FnOnce(&mut Faults) -> T) -> T {
        faults.is_in_job = true;
        let read = read(faults);
        faults.is_in_job = false;
        read
    }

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
        for piece in template::pieces(&text) {
            let span = match piece {
                Piece::Text(_) => continue,
                Piece::Reference(it) if it.is_data() && faults.references.is_some() => {
                    let (path, mut place) = (it.name.to_owned(), faults.fault(String::new()));
                    place.within(it.span);
                    (faults.references.get_or_insert_default()).push(Reference { path, place });
                    continue;
                }
                Piece::Reference(it) if it.is_about_run() && faults.is_in_job => continue,
                Piece::Reference(it) if template::is_variable(it.name) => continue,
                Piece::Reference(it) => it.span,
                Piece::Unclosed(span) => span,
            };
            faults
                .error("expected `${NAME}`, with a name of letters, digits and `_` that starts with no digit")
                .within(span)
                .help("write `$${` for a plain `${`");
            return None;
        }
        Some(Self(text))
    }

    fn schema() -> Value {
        String::schema()
    }
}

/// The template that expands to exactly `text`.
pub(crate) fn literal(text: &str) -> Value {
    template::escape(text).into()
}
