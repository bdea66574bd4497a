//! The `http` table.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};
use tocsin_engine::Http;

use super::protocols::{self, HAS_HTTP};
use super::template::Template;
use crate::Segment;
use crate::fault::Faults;
use crate::shape::{Field, Shape, Whole, expected, table};

table! {
    HttpSpec, "`http`" {
        /// Where the request goes. `${NAME}` is expanded at each attempt, as in headers and body.
        url: Address,
        /// The default is POST with a body, and GET without.
        method: Verb,
        /// Headers to add.
        headers: BTreeMap<String, Field<Template>>,
        /// A string is sent as it is, and a table or a list as JSON.
        body: Body,
        /// The statuses that mean success. The default is any 2xx.
        expect: Statuses,
    }
}

pub(super) fn resolve(spec: &HttpSpec, faults: &mut Faults) -> Option<Http> {
    let headers = faults.at("headers", |faults| headers(spec, faults));
    if !spec.url.is_written() {
        faults
            .error("`http` has no `url`")
            .blame_key()
            .help("add one, such as `url = \"https://example.org/ping\"`");
    }
    let mut http = Http::new(&spec.url.get()?.0);
    http.headers = headers;
    http.body = spec.body.get().map(|body| body.0.clone());
    let usual = if http.body.is_some() { "POST" } else { "GET" };
    http.method = spec.method.get().map_or(usual, |verb| &verb.0).into();
    http.expect = spec
        .expect
        .get()
        .map(|statuses| statuses.0.clone())
        .unwrap_or_default();
    Some(http)
}

fn headers(spec: &HttpSpec, faults: &mut Faults) -> BTreeMap<String, String> {
    let (mut headers, mut seen) = (BTreeMap::new(), HashSet::new());
    for (written, value) in spec.headers.get().into_iter().flatten() {
        let problem = match &*written.to_ascii_lowercase() {
            _ if !protocols::is_header_name(written) => Some(format!(
                "expected a header's name, such as `Accept`, found {written:?}"
            )),
            "content-length" | "transfer-encoding" => Some(format!(
                "`{written}` follows from the body, and cannot be set"
            )),
            name => (!seen.insert(name.to_owned()))
                .then(|| format!("`{written}` is set twice; case does not matter")),
        };
        if let Some(message) = problem {
            faults.error_at(written, message).blame_key();
        } else if let Some(Template(value)) = value.get() {
            if !protocols::is_header_value(value) {
                faults.error_at(
                    written,
                    "a header cannot hold a line break or a control character",
                );
            }
            headers.insert(written.clone(), value.clone());
        }
    }
    headers
}

/// An http or https URL, as far as can be told before its references are expanded.
pub(crate) struct Address(pub(super) String);

impl Shape for Address {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Template(text) = Template::read(value, faults)?;
        protocols::require(HAS_HTTP, "http", faults)?;
        let starts = ["http://", "https://", "${"];
        if !starts
            .iter()
            .any(|start| text.to_ascii_lowercase().starts_with(start))
        {
            return expected(
                "a URL that starts with `http://` or `https://`",
                value,
                faults,
            );
        }
        if text.contains(char::is_control) {
            return expected(
                "a URL without line breaks or control characters",
                value,
                faults,
            );
        }
        if !text.contains("${")
            && let Some(error) = protocols::url_error(&text)
        {
            faults.error(format!("the URL is not valid: {error}"));
            return None;
        }
        Some(Self(text))
    }

    fn schema() -> Value {
        json!({ "type": "string", "examples": ["https://example.org/ping"] })
    }
}

pub(crate) struct Verb(String);

impl Shape for Verb {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let method = Some(String::read(value, faults)?.to_ascii_uppercase())
            .filter(|it| protocols::is_method(it));
        method
            .map(Self)
            .or_else(|| expected("a method, such as `POST`", value, faults))
    }

    fn schema() -> Value {
        json!({ "type": "string", "examples": ["GET", "POST", "PUT", "PATCH", "DELETE"] })
    }
}

/// A string, table or list, each of whose strings is a [`Template`].
pub(crate) struct Body(Value);

impl Shape for Body {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        if value.is_number() || value.is_boolean() {
            return expected("a string, a table or a list", value, faults);
        }
        if let Err(error) = tocsin_engine::TooDeep::check(value) {
            faults.error(error.to_string());
            return None;
        }
        check_references(value, faults);
        Some(Self(value.clone()))
    }

    fn schema() -> Value {
        json!({ "type": ["string", "object", "array"] })
    }
}

fn check_references(value: &Value, faults: &mut Faults) {
    match value {
        Value::String(_) => drop(Template::read(value, faults)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                faults.inside(Segment::Index(index), |faults| {
                    check_references(item, faults)
                });
            }
        }
        Value::Object(table) => {
            for (key, item) in table {
                faults.at(key, |faults| check_references(item, faults));
            }
        }
        _ => {}
    }
}

type Status = Whole<u16, 200, 599>;

/// A status, or a list of at least one.
pub(crate) struct Statuses(Vec<u16>);

impl Shape for Statuses {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let statuses = match value {
            Value::Number(_) => vec![Status::read(value, faults)?],
            Value::Array(items) if !items.is_empty() => Vec::read(value, faults)?,
            _ => {
                return expected(
                    "a status or a list of them, such as `[200, 404]`",
                    value,
                    faults,
                );
            }
        };
        Some(Self(statuses.iter().map(|status| status.0).collect()))
    }

    fn schema() -> Value {
        json!({ "type": ["integer", "array"], "items": Status::schema(), "minItems": 1 })
    }
}
