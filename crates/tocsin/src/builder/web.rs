//! Serving the API and the pages.

use std::path::PathBuf;

use tocsin_server::{PublicUrl, Tls};
use tokio::net::TcpListener;

use crate::{Builder, Error};

#[derive(Default)]
pub(super) struct Web {
    /// With the administrator's token.
    pub(super) listener: Option<(TcpListener, String)>,
    pub(super) public_url: Option<PublicUrl>,
    /// The files of the certificate and of its key.
    tls: Option<(PathBuf, PathBuf)>,
}

impl Web {
    pub(super) fn read_tls(&self) -> Result<Option<Tls>, Error> {
        match self.tls.clone() {
            None => Ok(None),
            Some(_) if self.listener.is_none() => {
                Err(Error::invalid("`tls` needs a call to `web`"))
            }
            Some((certificate, key)) => Tls::read(certificate, key)
                .map(Some)
                .map_err(Error::invalid),
        }
    }

    /// Where the links in alerts start.
    pub(super) fn base_url(&self) -> Option<String> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let own = || {
            Some(format!(
                "{scheme}://{}",
                self.listener.as_ref()?.0.local_addr().ok()?
            ))
        };
        self.public_url
            .as_ref()
            .map(ToString::to_string)
            .or_else(own)
    }
}

impl Builder {
    /// Serves the REST API, the pages and the metrics of `tocsin serve` on `listener`.
    ///
    /// `admin_token` is an administrator's token, of ASCII letters, digits and punctuation.
    pub fn web(mut self, listener: TcpListener, admin_token: impl Into<String>) -> Self {
        let token = admin_token.into();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let message = "expected a token of ASCII letters, digits and punctuation";
            return self.refuse(Error::invalid(message));
        }
        self.web.listener = Some((listener, token));
        self
    }

    /// Makes [`web`](Self::web) speak HTTPS, with a chain of certificates and its private key in PEM.
    ///
    /// New connections get a renewed pair within a second. One that cannot be used is logged, and
    /// the last good one stays in force.
    pub fn tls(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.web.tls = Some((certificate.into(), key.into()));
        self
    }

    /// The address that users reach the pages at, if it is not the listener's. Alerts link to it.
    pub fn public_url(mut self, url: impl AsRef<str>) -> Self {
        match url.as_ref().parse() {
            Ok(url) => self.web.public_url = Some(url),
            Err(error) => return self.refuse(Error::invalid(format!("public_url: {error}"))),
        }
        self
    }
}
