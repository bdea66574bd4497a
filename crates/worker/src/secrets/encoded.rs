//! The forms that a value takes in a URL, in JSON, in a shell's trace or in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use tocsin_engine::secrecy::SHORTEST_ANYWHERE;
use url::Url;

/// A line of a secret with fewer letters and digits is its punctuation.
const LETTERS_OF_A_LINE: usize = 4;

/// Only a secret up to this long is sought in more forms than itself and base64.
const LONGEST_IN_ALL_FORMS: usize = 16 << 10;

/// The punctuation that common encoders leave alone: RFC 3986's, the same for a path,
/// `encodeURIComponent`'s and a form's.
const UNRESERVED: [&str; 4] = ["-._~", "-._~/", "-._~!*'()", "-._*"];

/// Whatever a program is likely to make of `value` when it prints it.
pub(super) fn all_forms(value: &str) -> Vec<String> {
    let value = value.trim();
    if value.is_empty() {
        return Vec::new();
    }
    let mut all = in_base64(value);
    all.push(value.into());
    if value.len() <= LONGEST_IN_ALL_FORMS {
        all.extend(forms(value));
        all.extend(in_shell(value));
        // A URL's password is used as it is meant, not as it is written.
        let decoded = percent_decode_str(value).decode_utf8();
        if let Some(decoded) = decoded.ok().filter(|it| it != value) {
            all.extend(in_base64(&decoded));
            all.push(decoded.into());
        }
    }
    let is_telling = |line: &&str| line.matches(char::is_alphanumeric).count() >= LETTERS_OF_A_LINE;
    all.extend(
        value
            .lines()
            .map(str::trim)
            .filter(is_telling)
            .map(Into::into),
    );

    all
}

/// As `set -x`, `export -p` and `printf %q` quote it.
fn in_shell(value: &str) -> [String; 4] {
    let escaped = |is_special: fn(char) -> bool| {
        let each = value
            .chars()
            .flat_map(|c| [is_special(c).then_some('\\'), Some(c)]);
        each.flatten().collect()
    };
    [
        value.replace('\'', r"'\''"),
        value.replace('\'', r#"'"'"'"#),
        escaped(|c| "\"$`\\".contains(c)),
        escaped(|c| " !\"$&'()*,;<>?[\\]^`{|}".contains(c)),
    ]
}

/// Alone, as `echo` gives it, and at each of the three offsets that it can have in a longer text.
fn in_base64(value: &str) -> Vec<String> {
    let mut forms = vec![
        STANDARD.encode(value),
        STANDARD.encode(format!("{value}\n")),
    ];
    for offset in 0..3 {
        // The characters at the edges also depend on the neighbours.
        let own = (offset * 8usize).div_ceil(6)..(offset + value.len()) * 8 / 6;
        if own.len() >= SHORTEST_ANYWHERE {
            forms.push(STANDARD.encode(" ".repeat(offset) + value)[own].into());
        }
    }
    let for_urls = |form: &String| form.replace('+', "-").replace('/', "_").replace('=', "");
    let url_safe: Vec<_> = forms
        .iter()
        .map(for_urls)
        .filter(|it| it.len() >= SHORTEST_ANYWHERE)
        .collect();
    [forms, url_safe].concat()
}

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
    forms.extend(in_url_parts(value).into_iter().flatten());
    forms
}

/// What a script's `URL` makes of `value`, as a whole address and in each part that it can set.
fn in_url_parts(value: &str) -> Option<Vec<String>> {
    let mut url = Url::parse("http://host").ok()?;
    url.set_password(Some(value)).ok()?;
    url.set_path(&format!("-{value}"));
    url.set_query(Some(value));
    url.set_fragment(Some(value));
    let whole = Url::parse(value).ok().filter(Url::has_host);
    let parts = [
        url.password(),
        url.path().strip_prefix("/-"),
        url.query(),
        url.fragment(),
        whole.as_ref().map(Url::as_str),
    ];
    // A shorter one has lost characters, and may be any common word.
    let kept = (parts.into_iter().flatten()).filter(|part| part.len() >= value.len());
    Some(kept.map(Into::into).collect())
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
    (!is_dots || before.contains(['?', '#'])).then(|| as_component(&value))
}

/// With all but RFC 3986's unreserved characters percent-encoded.
pub(super) fn as_component(value: &str) -> String {
    percent_encoded(value, UNRESERVED[0], |byte| format!("%{byte:02X}"))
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
