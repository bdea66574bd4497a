//! Where the servers are, and what their refusals mean to a program.

use std::env::{self, VarError};
use std::path::PathBuf;

use tocsin_remote::{Access, Address, RequestError, Servers};

use crate::{Error, ErrorKind};

/// What is unset comes from the environment.
#[derive(Clone, Default)]
pub(super) struct Connection {
    pub(super) url: Option<String>,
    pub(super) token: Option<String>,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) allows_plain_http: bool,
}

fn or_variable(given: Option<String>, name: &str) -> Result<Option<String>, Error> {
    match given.map_or_else(|| env::var(name), Ok) {
        Ok(text) => Ok(Some(text).filter(|it| !it.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::invalid(format!("{name} is not valid UTF-8"))),
    }
}

impl Connection {
    /// This blocks, to read certificates.
    pub(super) fn open(self) -> Result<Servers, Error> {
        let url = or_variable(self.url, "TOCSIN_URL")?;
        let addresses = Address::list(url.as_deref().unwrap_or(Address::DEFAULT));
        let token = or_variable(self.token, "TOCSIN_TOKEN")?.ok_or_else(|| {
            Error::invalid("there is no token").with_help("set TOCSIN_TOKEN, or call `token`")
        })?;
        let variable = || env::var_os("TOCSIN_CA_FILE").filter(|it| !it.is_empty());
        let access = Access {
            addresses: addresses.map_err(|error| Error::invalid(format!("url: {error}")))?,
            token,
            ca_file: self.ca_file.or_else(|| variable().map(Into::into)),
            allows_plain_http: self.allows_plain_http,
        };
        Servers::new(&access).map_err(Error::of_remote)
    }
}

impl Error {
    pub(super) fn of_remote(error: tocsin_remote::Error) -> Self {
        use tocsin_remote::Error::{Invalid, PlainHttp, Refused, Token, Untrusted};
        match error {
            PlainHttp(_) => Self::invalid(error).with_help("use HTTPS, or call `allow_http`"),
            Untrusted(..) => Self::invalid(error)
                .with_help("name a private authority with TOCSIN_CA_FILE, or `ca_file`"),
            Invalid(_) | Refused(..) => Self::invalid(error),
            Token(..) => Self::new(ErrorKind::Denied, error),
            _ => Self::unavailable(error),
        }
    }

    pub(super) fn of_request(error: RequestError) -> Self {
        let kind = match error {
            RequestError::Refused(401 | 403, _) => ErrorKind::Denied,
            RequestError::Refused(404, _) => ErrorKind::NotFound,
            RequestError::Refused(409 | 412, _) => ErrorKind::Conflict,
            RequestError::Refused(408 | 429, _) => ErrorKind::Unavailable,
            RequestError::Refused(..) => ErrorKind::Invalid,
            RequestError::Unanswered(_) | RequestError::InDoubt(_) => ErrorKind::Unavailable,
        };
        Self::new(kind, error)
    }
}
