//! The HTTP client for one address.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, redirect};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

use super::Access;
use crate::{Address, Error};

/// Under the 5 s after which many proxies hang up, so that no request meets a closing connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Whom to trust. This blocks, to read certificates.
pub(super) fn trust(access: &Access) -> Result<ClientConfig, Error> {
    // The process's default provider is for the program to choose, so this client has its own.
    #[expect(deprecated, reason = "the one provider that is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Invalid(format!("cannot set up TLS: {error}")))?;
    let tls =
        match &access.ca_file {
            Some(file) => tls.with_root_certificates(authorities(file).map_err(|cause| {
                Error::Invalid(format!("cannot use {}: {cause}", file.display()))
            })?),
            None if access.addresses.iter().any(Address::is_https) => {
                let system = Verifier::new(provider).map_err(|error| {
                    Error::Invalid(format!("cannot read the system's certificates: {error}"))
                })?;
                (tls.dangerous()).with_custom_certificate_verifier(Arc::new(system))
            }
            // A bare container has no certificates, and still has plain HTTP.
            None => tls.with_root_certificates(RootCertStore::empty()),
        };
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec!["http/1.1".into()];
    Ok(tls)
}

fn authorities(file: &Path) -> Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&std::fs::read(file)?) {
        roots.add(certificate?)?;
    }
    match roots.is_empty() {
        true => Err("expected a certificate in PEM form".into()),
        false => Ok(roots),
    }
}

pub(super) fn for_address(address: &Address, trust: &ClientConfig) -> Result<Client, Error> {
    let mut client = Client::builder()
        .tls_backend_preconfigured(trust.clone())
        .user_agent(concat!("tocsin/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .redirect(redirect::Policy::none());
    // A proxy that is set for the jobs' sake could read the token, and answer with commands.
    if !address.is_https() || address.is_loopback() {
        client = client.no_proxy();
    }
    (client.build()).map_err(|error| Error::Invalid(format!("cannot set up HTTP: {error}")))
}
