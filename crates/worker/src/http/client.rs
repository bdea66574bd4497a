//! The one client behind every request, and its rules for redirects.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response, StatusCode, Url, redirect};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;
use tokio::sync::OnceCell;

use crate::blocking::Share;
use crate::resolver::Resolver;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Under the 5 s after which many servers hang up, so that no request meets a closing connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 10;

/// What to send. Its errors never show a URL or a header's value, since they may be secrets.
pub(crate) struct Request {
    method: Method,
    url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Vec<u8>>,
}

impl Request {
    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn new(method: &str, url: &str) -> Result<Self, String> {
        // The parser would drop some of them without a word.
        if url.contains(char::is_control) {
            return Err("the URL holds a line break or a control character".into());
        }
        let url = Url::parse(url).map_err(|error| format!("the URL is not valid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("expected a URL that starts with `http://` or `https://`".into());
        }
        let method = (method.to_ascii_uppercase().parse())
            .map_err(|_| format!("expected a method, such as `POST`, found {method:?}"))?;
        Ok(Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
        })
    }

    pub(crate) fn add_header(&mut self, written: &str, value: &str) -> Result<(), String> {
        let name: HeaderName = (written.parse()).map_err(|_| {
            format!("expected a header's name, such as `Accept`, found {written:?}")
        })?;
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
            format!("the header `{written}` holds a line break or a control character")
        })?;
        // These follow from the body, and a wrong one would spoil a shared connection.
        if name != header::CONTENT_LENGTH && name != header::TRANSFER_ENCODING {
            self.headers
                .try_append(name, value)
                .map_err(|_| "there are too many headers")?;
        }
        Ok(())
    }
}

/// Clones share their connections. Nothing is set up until the first request.
#[derive(Clone, Debug, Default)]
pub(crate) struct Client(Arc<OnceCell<Built>>);

#[derive(Debug)]
struct Built {
    client: reqwest::Client,
    /// Why nobody can be trusted. A bare container has no certificates, and still has plain HTTP.
    no_roots: Option<String>,
}

impl Client {
    /// Sends `request`, and follows each redirect whose status `follows` accepts.
    pub(crate) async fn send(
        &self,
        request: Request,
        follows: impl Fn(StatusCode) -> bool,
    ) -> Result<Response, String> {
        let build = || async { Share::of("certificates", ()).run(Built::new).await? };
        let built = self.0.get_or_try_init(build).await?;
        let mut builder = built
            .client
            .request(request.method, request.url)
            .headers(request.headers);
        if let Some(body) = request.body {
            builder = builder.body(body);
        }
        let mut request = builder.build().map_err(describe)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = built.execute(&request).await?;
            let status = response.status();
            match response.headers().get(header::LOCATION) {
                Some(location)
                    if matches!(status.as_u16(), 301..=303 | 307 | 308) && follows(status) =>
                {
                    redirect(&mut request, status, location)?;
                }
                _ => return Ok(response),
            }
        }
        Err(format!("there were more than {MAX_REDIRECTS} redirects"))
    }
}

impl Built {
    /// This blocks, to read the system's certificates.
    fn new() -> Result<Self, String> {
        // The process's default provider is for the program to choose, so this client has its own.
        #[expect(deprecated, reason = "the one provider that is built")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let (tls, no_roots) = match Verifier::new(provider) {
            Ok(system) => (
                tls.dangerous()
                    .with_custom_certificate_verifier(Arc::new(system)),
                None,
            ),
            Err(error) => (
                tls.with_root_certificates(RootCertStore::empty()),
                Some(error.to_string()),
            ),
        };
        let mut tls = tls.with_no_client_auth();
        tls.alpn_protocols = vec!["http/1.1".into()];
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("tocsin/", env!("CARGO_PKG_VERSION")))
            .dns_resolver(Arc::new(Resolver))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .redirect(redirect::Policy::none())
            .no_gzip()
            .build()
            .map_err(describe)?;
        Ok(Self { client, no_roots })
    }

    async fn execute(&self, request: &reqwest::Request) -> Result<Response, String> {
        if let (Some(cause), "https") = (&self.no_roots, request.url().scheme()) {
            return Err(format!(
                "cannot use TLS: {cause}; install the system's certificates, or set SSL_CERT_FILE"
            ));
        }
        let mut copy = request
            .try_clone()
            .ok_or("the request cannot be repeated")?;
        add_implied_headers(&mut copy);
        self.client.execute(copy).await.map_err(|error| {
            match (error.is_connect(), error.is_timeout()) {
                (true, true) => format!(
                    "cannot connect within {}",
                    humantime::format_duration(CONNECT_TIMEOUT)
                ),
                (true, false) => format!("cannot connect: {}", describe(error)),
                (false, _) => format!("there was no answer: {}", describe(error)),
            }
        })
    }
}

/// These follow from the request, so each redirect has its own.
fn add_implied_headers(request: &mut reqwest::Request) {
    let method = request.method().clone();
    let length = match request.body().and_then(reqwest::Body::as_bytes) {
        Some(body) => Some(body.len()),
        None if method.is_safe() || method == Method::DELETE => None,
        // IIS and Azure answer 411 without it.
        None => Some(0),
    };
    let headers = request.headers_mut();
    if let Some(length) = length {
        headers.insert(header::CONTENT_LENGTH, length.into());
    }
    // A part of a compressed body cannot be decoded, and a `HEAD` asks for the plain one's length.
    let offer = if headers.contains_key(header::RANGE) || method == Method::HEAD {
        "identity"
    } else {
        // Servers disagree on what `deflate` means.
        "gzip, br"
    };
    headers
        .entry(header::ACCEPT_ENCODING)
        .or_insert(HeaderValue::from_static(offer));
}

/// Turns `request` into the one that a redirect asks for.
fn redirect(
    request: &mut reqwest::Request,
    status: StatusCode,
    location: &HeaderValue,
) -> Result<(), String> {
    let target = (request
        .url()
        .join(&String::from_utf8_lossy(location.as_bytes())))
    .map_err(|error| format!("the redirect's address is not valid: {error}"))?;
    let (from, to) = (request.url().scheme(), target.scheme());
    if to != "https" && to != from {
        return Err(format!("refused a redirect from {from} to {to}"));
    }
    let becomes_get = match status.as_u16() {
        301 | 302 => request.method() == Method::POST,
        303 => request.method() != Method::HEAD,
        _ => false,
    };
    if becomes_get {
        *request.method_mut() = Method::GET;
        *request.body_mut() = None;
        for name in [
            header::CONTENT_TYPE,
            header::CONTENT_ENCODING,
            header::CONTENT_LANGUAGE,
            header::CONTENT_LOCATION,
        ] {
            request.headers_mut().remove(name);
        }
    }
    // Any header may be a credential, and so may any part of a body.
    if target.origin() != request.url().origin() {
        if request.body().is_some() {
            let origin = target.origin().ascii_serialization();
            return Err(format!(
                "refused a redirect that would send the body to another origin, {origin}; if it is trusted, use its address"
            ));
        }
        request.headers_mut().clear();
    }
    *request.url_mut() = target;
    Ok(())
}

/// The root cause, which is the telling one. It never holds the URL.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_client_leaves_the_choice_of_a_provider_to_the_program() {
        super::Built::new().expect("a client");
        assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    }
}
