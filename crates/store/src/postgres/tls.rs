//! TLS, with the meanings that libpq gives to `sslmode` and `sslrootcert`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The parameters of an address that concern TLS.
#[derive(Default)]
pub(super) struct TlsParams {
    mode: Option<String>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsParams {
    pub(super) fn slot(&mut self, key: &str) -> Option<&mut Option<String>> {
        match key {
            "sslmode" => Some(&mut self.mode),
            "sslrootcert" => Some(&mut self.roots),
            "sslcert" => Some(&mut self.certificate),
            "sslkey" => Some(&mut self.key),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Tls {
    tries: &'static [SslMode],
    connector: MakeRustlsConnect,
}

impl Tls {
    pub(super) fn new(params: &TlsParams) -> Result<Self, String> {
        let system = params.roots.as_deref() == Some("system");
        let default = if system { "verify-full" } else { "prefer" };
        let mode = params.mode.as_deref().unwrap_or(default);
        let tries: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            other => {
                return Err(format!(
                    "expected disable, allow, prefer, require, verify-ca or verify-full for sslmode, found `{other}`"
                ));
            }
        };
        // Anyone can get a certificate from a public authority, so only its name proves anything.
        if system && mode != "verify-full" {
            return Err(format!(
                "sslrootcert=system needs sslmode=verify-full, found {mode}"
            ));
        }
        let roots = match &params.roots {
            _ if mode == "disable" => Vec::new(),
            Some(_) if system => rustls_native_certs::load_native_certs().certs,
            Some(path) => certificates("sslrootcert", path.as_ref())?,
            None => match default_roots() {
                Some(path) => certificates("sslrootcert", &path)?,
                None => Vec::new(),
            },
        };
        if roots.is_empty() && mode.starts_with("verify") {
            return Err(format!(
                "sslmode={mode} needs certificates to trust; add sslrootcert=FILE, or sslrootcert=system"
            ));
        }
        let config = client_config(params, roots, mode == "verify-full")?;
        Ok(Self {
            tries,
            connector: MakeRustlsConnect::new(config),
        })
    }

    /// The ways to connect, in the order in which they are tried.
    pub(super) fn tries(&self) -> &'static [SslMode] {
        self.tries
    }

    pub(super) fn connector(&self) -> MakeRustlsConnect {
        self.connector.clone()
    }
}

fn default_roots() -> Option<PathBuf> {
    let path = std::env::home_dir()?.join(".postgresql/root.crt");
    path.exists().then_some(path)
}

fn certificates(param: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match read {
        Ok(found) if found.is_empty() => Err(format!(
            "expected PEM certificates in the {param} {}, found none",
            path.display()
        )),
        Ok(found) => Ok(found),
        Err(error) => Err(format!(
            "cannot read the {param} {}: {error}",
            path.display()
        )),
    }
}

fn client_config(
    params: &TlsParams,
    trusted: Vec<CertificateDer<'static>>,
    check_name: bool,
) -> Result<ClientConfig, String> {
    #[expect(deprecated, reason = "the same provider as for HTTP actions")]
    let provider = crypto::ring::default_provider();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier {
        trusted,
        roots,
        check_name,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (&params.certificate, &params.key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|error| format!("cannot read the sslkey {key}: {error}"))?;
            builder
                .with_client_auth_cert(certificates("sslcert", certificate.as_ref())?, key)
                .map_err(|error| format!("cannot use sslcert with sslkey: {error}"))?
        }
        _ => return Err("expected both sslcert and sslkey, found only one".into()),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted but the server is not identified.
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trusted.is_empty() {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(presented)?;
        let (roots, algorithms) = (&self.roots, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            algorithms,
        ) {
            // A self-signed certificate is usually marked as an authority, which rustls refuses in
            // a server's after it has checked the dates. libpq takes it if it is itself trusted.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.contains(presented) => {}
            result => result?,
        }
        if self.check_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
