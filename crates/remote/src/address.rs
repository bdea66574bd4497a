//! Where a server is.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use reqwest::Url;

/// A server's URL, which may have a path prefix.
#[derive(Clone, Debug)]
pub struct Address(Url);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| format!("expected an http or https URL, such as {}", Self::DEFAULT))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "expected a URL without a user or password; the token goes in TOCSIN_TOKEN".into(),
            );
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err("expected a URL without `?` or `#`".into());
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl Address {
    /// Where a server listens unless it is told otherwise.
    pub const DEFAULT: &str = "http://127.0.0.1:7420";

    /// Reads one or more, with commas between them.
    pub fn list(text: &str) -> Result<Vec<Self>, String> {
        text.split(',').map(|it| it.trim().parse()).collect()
    }

    /// The route whose segments under `/api/v1` are `path`.
    pub fn route(&self, path: &[&str]) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        url
    }

    /// Whether it is reached through TLS.
    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Whether it is on this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default();
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
    }
}
