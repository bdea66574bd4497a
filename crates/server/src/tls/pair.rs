//! Reading and checking a certificate and its key.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{Error, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::BasicConstraints;

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Pair {
    pub(super) certificate: PathBuf,
    pub(super) key: PathBuf,
}

#[derive(PartialEq, Eq)]
pub(super) struct Contents {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Pair {
    pub(super) fn read(&self) -> Result<Contents, String> {
        Ok(Contents {
            certificate: read("certificate", &self.certificate)?,
            key: read("key", &self.key)?,
        })
    }

    /// No message quotes a file, since either may hold the key.
    pub(super) fn configure(&self, contents: &Contents) -> Result<Arc<ServerConfig>, String> {
        let (certificate_file, key_file) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_slice_iter(&contents.certificate);
        let chain: Vec<_> = (chain.collect::<Result<_, _>>())
            .map_err(|_| format!("{certificate_file} is cut short or damaged"))?;
        let own = (chain.first().cloned()).ok_or_else(|| {
            format!("expected a certificate in PEM in {certificate_file}, found none")
        })?;
        let key = PrivateKeyDer::from_pem_slice(&contents.key).map_err(|error| match error {
            pem::Error::NoItemsFound => format!(
                "expected a private key in PEM, without a passphrase, in {key_file}, found none"
            ),
            _ => format!("{key_file} is cut short, damaged, or has a passphrase"),
        })?;
        #[expect(
            deprecated,
            reason = "the post-quantum provider needs a far heavier C build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| match error {
            Error::InconsistentKeys(_) => format!(
                "the key in {key_file} is not that of the first certificate in {certificate_file}"
            ),
            Error::InvalidCertificate(cause) => format!(
                "expected an X.509 version 3 certificate first in {certificate_file}: {cause}"
            ),
            error => format!(
                "expected a key of RSA with 2048 to 4096 bits, P-256, P-384 or Ed25519 in {key_file}: {error}"
            ),
        })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        self.warn_of(&own);
        Ok(Arc::new(config))
    }

    /// The server can use such a certificate, so only its clients would show what is wrong.
    fn warn_of(&self, own: &CertificateDer<'_>) {
        let Ok(Certificate {
            tbs_certificate: own,
            ..
        }) = Certificate::from_der(own)
        else {
            return;
        };
        let (file, end) = (self.certificate.display(), own.validity.not_after);
        if end.to_system_time() < SystemTime::now() {
            tracing::warn!(%file, "the certificate expired at {end}");
        }
        if matches!(own.get::<BasicConstraints>(), Ok(Some((_, it))) if it.ca) {
            tracing::warn!(
                %file,
                "the certificate is an authority's, which `tocsin` and Firefox refuse from a server; make it with basicConstraints=CA:FALSE"
            );
        }
    }
}

fn read(what: &str, path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let length =
        File::open(path).and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let path = path.display();
    match length {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(format!("expected a {what} of at most 1 MiB in {path}")),
        Err(error) => Err(format!("cannot read the {what} {path}: {error}")),
    }
}
