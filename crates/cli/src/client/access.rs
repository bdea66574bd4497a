//! Where the server is, and which token it may be shown.

use std::env;
use std::path::PathBuf;

use tocsin_config::{Diagnostic, Source};
pub(crate) use tocsin_remote::Address;

use crate::failure::Failure;
use crate::state_dir;

pub(crate) const DEFAULT_URL: &str = Address::DEFAULT;

/// The token to show, and where it was found.
pub(super) enum Token {
    Variable(String),
    File(PathBuf, String),
    /// The request is still sent, so that a server that is not running is reported as that.
    Missing(Diagnostic),
}

impl Token {
    pub(super) fn for_server(address: &Address) -> Result<Self, Failure> {
        let variable = env::var_os("TOCSIN_TOKEN").filter(|secret| !secret.is_empty());
        let token = match variable {
            Some(secret) => Self::Variable(secret.to_string_lossy().trim().into()),
            None => Self::from_file(address)?,
        };
        if token.secret().chars().any(char::is_control) {
            let message = format!("the token in {} has a control character", token.origin());
            return Err(Diagnostic::error(message).into());
        }
        Ok(token)
    }

    fn from_file(address: &Address) -> Result<Self, Failure> {
        if !address.is_loopback() {
            let error = Diagnostic::error(format!("there is no token for {address}"))
                .with_help("set TOCSIN_TOKEN; the token file is only for a server on this machine");
            return Err(Failure::Failed(error));
        }
        let read = |path: PathBuf| {
            let source = Source::read(&path)?;
            Ok(Self::File(path, source.text.trim().into()))
        };
        Ok(state_dir::token_file()
            .and_then(read)
            .unwrap_or_else(Self::Missing))
    }

    pub(super) fn secret(&self) -> &str {
        match self {
            Self::Variable(secret) | Self::File(_, secret) => secret,
            Self::Missing(_) => "",
        }
    }

    pub(super) fn origin(&self) -> String {
        match self {
            Self::File(path, _) => format!("`{}`", path.display()),
            _ => "TOCSIN_TOKEN".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse().unwrap()
    }

    #[test]
    fn a_route_keeps_the_prefix_and_its_segments_stay_text() {
        for (base, prefix) in [("", ""), ("/", ""), ("/cron", "/cron"), ("/a/b/", "/a/b")] {
            let route = address(&format!("https://example.org{base}")).route(&["tokens", "a/b?c"]);
            assert_eq!(
                route.as_str(),
                format!("https://example.org{prefix}/api/v1/tokens/a%2Fb%3Fc")
            );
        }
    }

    #[test]
    fn the_token_file_is_for_this_machine_alone() {
        for host in [
            "127.0.0.1",
            "127.8.0.1",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "LocalHost",
        ] {
            assert!(address(&format!("http://{host}:1")).is_loopback(), "{host}");
        }
        for host in [
            "192.0.2.1",
            "localhost.example.org",
            "127.0.0.1.example.org",
            "[2001:db8::1]",
        ] {
            assert!(
                Token::from_file(&address(&format!("http://{host}"))).is_err(),
                "{host}"
            );
        }
    }

    #[test]
    fn only_a_plain_http_url_is_an_address() {
        for text in [
            "",
            "localhost:7420",
            "127.0.0.1:7420",
            "ftp://a",
            "http://a:b@c",
            "http://a/?b",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
