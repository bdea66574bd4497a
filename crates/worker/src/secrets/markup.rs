//! Writing a run's data into a body that is text, so that it stays one value there.

use serde_json::Value;
use tocsin_engine::Param;

use super::encoded;

/// The language of a body that is given as a string.
#[derive(Clone, Copy)]
pub(crate) enum Markup {
    Json,
    Form,
    Xml,
}

impl Markup {
    /// That of a `Content-Type`, unless it has no escapes.
    pub(crate) fn of(content_type: &str) -> Option<Self> {
        let essence = content_type.split(';').next()?.trim().to_ascii_lowercase();
        match essence.rsplit(['/', '+']).next()? {
            "json" | "x-ndjson" => Some(Self::Json),
            "x-www-form-urlencoded" => Some(Self::Form),
            "xml" | "html" => Some(Self::Xml),
            _ => None,
        }
    }

    /// `value` as it is to follow the text `before`.
    pub(super) fn quote(self, before: &str, value: &Value) -> String {
        match self {
            Self::Json if is_in_string(before) => {
                let quoted = Value::from(Param::text(value)).to_string();
                quoted[1..quoted.len() - 1].into()
            }
            Self::Json => value.to_string(),
            Self::Form => encoded::as_component(&Param::text(value)),
            Self::Xml => (Param::text(value).replace('&', "&amp;"))
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;")
                .replace('\'', "&#39;"),
        }
    }
}

/// Whether the start of a JSON text ends inside a string.
fn is_in_string(json: &str) -> bool {
    let (mut is_inside, mut bytes) = (false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_inside = !is_inside,
            _ => {}
        }
    }
    is_inside
}
