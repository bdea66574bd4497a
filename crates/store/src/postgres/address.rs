//! Where a PostgreSQL database is, and how to treat it.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::link::with_causes;
use super::socket::Endpoint;
use super::tls::{Tls, TlsParams};
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;
const PASSWORD_VARIABLE: &str = "PGPASSWORD";
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// A `postgres://` address, and how to treat the database there.
///
/// It is made by parsing the address. One without a password takes `PGPASSWORD`. Neither `Display`
/// nor `Debug` shows the password.
#[derive(Clone)]
pub struct PostgresOptions {
    pub(super) config: Config,
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) tls: Tls,
    pub(super) patience: Duration,
    /// Tells the sessions of one store from all others.
    pub(super) mark: i64,
    password_variable: Option<&'static str>,
}

impl PostgresOptions {
    /// Sets how long this process may be silent within a transaction before the database ends it
    /// and frees its locks. The default is 5 s.
    #[must_use]
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience.clamp(Duration::from_millis(1), Duration::from_hours(24));
        self
    }

    /// The environment variable that stands for the password, unless the address has its own.
    pub fn password_variable(&self) -> Option<&'static str> {
        self.password_variable
    }

    /// How long a statement may take. It may have to wait until a frozen server's locks are freed.
    pub(super) fn statement_bound(&self) -> Duration {
        (self.patience * 3).max(Duration::from_secs(15))
    }

    /// How long the database may be silent. One that works has ended the statement by then.
    pub(super) fn answer_bound(&self) -> Duration {
        self.statement_bound() + Duration::from_secs(2)
    }

    pub(super) fn connect_bound(&self) -> Duration {
        let given = self.config.get_connect_timeout();
        given.map_or(Duration::from_secs(5), |&bound| {
            bound.min(Duration::from_hours(1))
        })
    }
}

impl FromStr for PostgresOptions {
    type Err = Error;

    fn from_str(address: &str) -> Result<Self> {
        let schemes = ["postgres://", "postgresql://"];
        let Some(rest) = schemes.iter().find_map(|it| address.strip_prefix(it)) else {
            return Err(Error::Address(
                "expected it to start with postgres:// or postgresql://".into(),
            ));
        };
        // Otherwise a piece of the password would be taken for a host, and shown.
        if let Some((credentials, _)) = rest.rsplit_once('@')
            && credentials.contains(['@', '/', '?'])
        {
            return Err(Error::Address(
                "within a password or a value, write @ as %40, / as %2F and ? as %3F".into(),
            ));
        }
        let (base, query) = address.split_once('?').unwrap_or((address, ""));
        let mut tls = TlsParams::default();
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            match tls.slot(key) {
                Some(slot) => *slot = Some(percent_decode_str(value).decode_utf8_lossy().into()),
                None => others.push(pair),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|error| Error::Address(with_causes(&error)))?;
        let password_variable = config.get_password().is_none().then_some(PASSWORD_VARIABLE);
        if let Some(password) = password_variable.and_then(std::env::var_os) {
            config.password(password.as_bytes());
        }
        if config.get_application_name().is_none() {
            config.application_name("tocsin");
        }
        Ok(Self {
            endpoints: endpoints(&config),
            tls: Tls::new(&tls).map_err(Error::Address)?,
            config,
            password_variable,
            patience: Duration::from_secs(5),
            mark: 0,
        })
    }
}

fn endpoints(config: &Config) -> Vec<Endpoint> {
    let (ports, addresses) = (config.get_ports(), config.get_hostaddrs());
    let mut hosts = config.get_hosts().to_vec();
    hosts.retain(|host| *host != Host::Tcp(String::new()));
    if hosts.is_empty() {
        hosts.extend(addresses.iter().map(|ip| Host::Tcp(ip.to_string())));
    }
    if hosts.is_empty() {
        hosts.extend(SOCKET_FOLDERS.map(|folder| Host::Unix(folder.into())));
    }
    let port_each = ports.len() == hosts.len();
    let endpoint = |(index, host)| {
        let port = if port_each {
            ports.get(index)
        } else {
            ports.last()
        };
        Endpoint {
            host,
            ip: addresses.get(index).copied(),
            port: port.copied().unwrap_or(DEFAULT_PORT),
        }
    };
    hosts.into_iter().enumerate().map(endpoint).collect()
}

impl fmt::Display for PostgresOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        if let Some(user) = self.config.get_user() {
            write!(f, "{user}@")?;
        }
        let endpoints: Vec<_> = self.endpoints.iter().map(Endpoint::to_string).collect();
        let name = self.config.get_dbname().unwrap_or_default();
        write!(f, "{}/{name}", endpoints.join(",").replace('/', "%2F"))
    }
}

impl fmt::Debug for PostgresOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
