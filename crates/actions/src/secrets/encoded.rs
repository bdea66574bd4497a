//! The forms that a value takes in a URL or in JSON.

use reqwest::Url;

/// The punctuation that common encoders leave alone: RFC 3986's, the same for a path,
/// `encodeURIComponent`'s and a form's.
const UNRESERVED: [&str; 4] = ["-._~", "-._~/", "-._~!*'()", "-._*"];

/// `value` itself, and what a server that repeats it is likely to make of it.
pub(super) fn forms(value: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let mut forms = vec![value.into(), json.into(), json.replace('/', "\\/")];
    for kept in UNRESERVED {
        for escape in [
            |byte: u8| format!("%{byte:02X}"),
            |byte: u8| format!("%{byte:02x}"),
        ] {
            let encoded = percent_encoded(value, kept, escape);
            forms.extend([encoded.replace("%20", "+"), encoded]);
        }
    }
    // As we send it ourselves, in a path and in a query.
    for start in ["http://host/-", "http://host/?"] {
        let url = Url::parse(&format!("{start}{value}")).ok();
        forms.extend(url.and_then(|url| url.as_str().strip_prefix(start).map(String::from)));
    }
    forms
}

/// `value` as it is if it begins a URL, and else as one segment of a path or one value in a query.
///
/// `None` if the segment would be `.` or `..`, which are resolved however they are encoded.
pub(super) fn in_url(before: &str, value: String) -> Option<String> {
    if before.is_empty() {
        return Some(value);
    }
    let begun = before.rsplit_once('/').map_or(before, |(_, last)| last);
    let is_dots = !value.is_empty() && matches!(format!("{begun}{value}").as_str(), "." | "..");
    (!is_dots || before.contains(['?', '#']))
        .then(|| percent_encoded(&value, UNRESERVED[0], |byte| format!("%{byte:02X}")))
}

fn percent_encoded(value: &str, kept: &str, escape: fn(u8) -> String) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) {
            char::from(byte).to_string()
        } else {
            escape(byte)
        }
    };
    value.bytes().map(encode).collect()
}
