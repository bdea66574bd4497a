//! The address at which a proxy shows the server.

use std::fmt;
use std::str::FromStr;

use axum::http::Uri;

/// The address at which a proxy shows the server, such as `https://example.org/tocsin`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl {
    origin: String,
    prefix: String,
}

impl PublicUrl {
    /// The path before every route: empty, or like `/tocsin`.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(crate) fn is_https(&self) -> bool {
        self.origin.starts_with("https:")
    }

    /// Whether this is where an `Origin` header says that a request comes from.
    pub(crate) fn has_origin(&self, origin: &str) -> bool {
        url::Url::parse(&self.origin).is_ok_and(|url| url.origin().ascii_serialization() == origin)
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = |what: &str| format!("expected {what}, found `{}`", text.escape_debug());
        let uri = text.parse::<Uri>().unwrap_or_default();
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            return Err(expected("an address such as `https://example.org/tocsin`"));
        };
        if text.contains(['?', '#', '@']) {
            return Err(expected("an address without a user, a query or a fragment"));
        }
        let prefix = uri.path().trim_end_matches('/');
        let is_plain = |segment: &str| {
            !matches!(segment, "" | "." | "..")
                && segment
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
        };
        if !prefix.split('/').skip(1).all(is_plain) {
            return Err(expected("a path of letters, digits, `-`, `.`, `_` and `~`"));
        }
        Ok(Self {
            origin: format!("{scheme}://{authority}"),
            prefix: prefix.to_owned(),
        })
    }
}

/// The address without a slash at its end.
impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.prefix)
    }
}
