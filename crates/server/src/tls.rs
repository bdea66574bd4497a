//! The certificate in force, which follows its files.

mod pair;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use rustls::ServerConfig;
use tokio::sync::Mutex;
use tokio_rustls::TlsAcceptor;

use self::pair::{Contents, Pair};

/// The files are read again for a new connection, but no more often than this.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A connection waits this long for the read, since a network folder may hang.
const LOOK_TIMEOUT: Duration = Duration::from_millis(200);

/// A certificate and its key, with which a server speaks HTTPS.
pub struct Tls {
    pair: Pair,
    config: RwLock<Arc<ServerConfig>>,
    /// It stays locked during a read, so one that hangs is the only one.
    last_look: Arc<Mutex<Look>>,
}

struct Look {
    at: Instant,
    found: Result<Contents, String>,
}

impl Tls {
    /// Reads a chain of certificates, the server's own first, and its private key, both in PEM.
    ///
    /// # Errors
    /// What is wrong, and with which file.
    pub fn read(certificate: PathBuf, key: PathBuf) -> Result<Self, String> {
        let pair = Pair { certificate, key };
        let contents = pair.read()?;
        Ok(Self {
            config: RwLock::new(pair.configure(&contents)?),
            last_look: Arc::new(Mutex::new(Look {
                at: Instant::now(),
                found: Ok(contents),
            })),
            pair,
        })
    }

    /// For one handshake, with the newest pair that can be used.
    pub(crate) async fn acceptor(self: &Arc<Self>) -> TlsAcceptor {
        if let Ok(mut look) = self.last_look.clone().try_lock_owned()
            && look.at.elapsed() >= LOOK_EVERY
        {
            let tls = self.clone();
            let renewal = tokio::task::spawn_blocking(move || tls.renew(&mut look));
            let _ = tokio::time::timeout(LOOK_TIMEOUT, renewal).await;
        }
        self.config.read().clone().into()
    }

    /// Contents are compared, since a renewal may swap a link or keep a file's time.
    fn renew(&self, look: &mut Look) {
        let found = self.pair.read();
        if found != look.found {
            let contents = found.as_ref().map_err(Clone::clone);
            match contents.and_then(|contents| self.pair.configure(contents)) {
                Ok(config) => {
                    *self.config.write() = config;
                    let file = self.pair.certificate.display();
                    tracing::info!(%file, "a new certificate is in force");
                }
                Err(error) => tracing::warn!("the last good certificate stays in force: {error}"),
            }
        }
        let at = Instant::now();
        *look = Look { at, found };
    }
}
