//! The REST API, as the client commands call it.

mod access;
mod answer;
mod authorities;
mod error;
mod log;

use std::path::Path;
use std::time::Duration;

use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::HeaderValue;
use reqwest::{Method, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tocsin_api::Page;
use tocsin_config::Diagnostic;

use self::access::Token;
pub(crate) use self::access::{Address, DEFAULT_URL};
pub(crate) use self::answer::Answer;
pub(crate) use self::error::Error;
pub(crate) use self::log::LogStream;
use crate::failure::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// The most items that the API gives at a time.
pub(crate) const MAX_PAGE: usize = 1000;

pub(crate) struct Client {
    http: reqwest::blocking::Client,
    address: Address,
    token: Token,
}

impl Client {
    pub(crate) fn new(address: Address, ca_file: Option<&Path>) -> Result<Self, Failure> {
        let token = Token::for_server(&address)?;
        // The only error is that a provider is installed already.
        #[expect(
            deprecated,
            reason = "the post-quantum provider needs a far heavier C build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::blocking::Client::builder()
            .user_agent(concat!("tocsin/", env!("CARGO_PKG_VERSION")))
            // A redirect would turn a POST into a GET, and the command would seem to have worked.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(None);
        if address.is_loopback() {
            http = http.no_proxy();
        }
        if !address.is_https() {
            // Reading the host's certificates takes time, and fails in a bare container.
            http = http.tls_certs_only([]);
        } else if let Some(path) = ca_file {
            http = http.tls_certs_only(authorities::read(path)?);
        }
        let http = http.build().map_err(|error| {
            let cause = error::root_cause(&error);
            Failure::Failed(Diagnostic::error(format!("cannot set up HTTP: {cause}")))
        })?;
        Ok(Self {
            http,
            address,
            token,
        })
    }

    /// A request for the route whose segments under `/api/v1` are `path`.
    pub(crate) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http
            .request(method, self.address.route(path))
            .bearer_auth(self.token.secret())
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.fetch(self.request(Method::GET, path))
    }

    pub(crate) fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.post_once(path, body, None)
    }

    /// Posts with an idempotency key, if there is one.
    pub(crate) fn post_once<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
        key: Option<HeaderValue>,
    ) -> Result<T, Error> {
        let request = self.request(Method::POST, path).json(body);
        self.fetch(match key {
            Some(key) => request.header("Idempotency-Key", key),
            None => request,
        })
    }

    /// Posts to a route that takes no body.
    pub(crate) fn order<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.fetch(self.request(Method::POST, path))
    }

    /// Sends a request whose answer is JSON.
    pub(crate) fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let body = self
            .send(request)?
            .text()
            .map_err(|error| Error::interrupted(&error))?;
        tocsin_engine::read_json(&body).map_err(|error| Error::foreign(&self.address, &error))
    }

    /// Sends a request that is answered promptly.
    pub(crate) fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        self.stream(request.timeout(ANSWER_TIMEOUT))
    }

    /// Sends a request whose answer may take any time.
    pub(crate) fn stream(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request
            .send()
            .map_err(|error| Error::unanswered(&self.address, &error))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(Error::refused(response, &self.address, &self.token))
        }
    }

    /// Every item of a list, fetched `page_size` at a time as the iterator reaches them.
    ///
    /// A filter without a value is left out.
    pub(crate) fn list<'a, T: DeserializeOwned + 'a>(
        &'a self,
        route: &'a str,
        filters: Vec<(&'a str, Option<&'a str>)>,
        page_size: usize,
    ) -> impl Iterator<Item = Result<T, Error>> + 'a {
        let mut items = Vec::new().into_iter();
        let mut cursor = None::<String>;
        let mut more = true;
        std::iter::from_fn(move || {
            while items.len() == 0 && std::mem::take(&mut more) {
                let request = self
                    .request(Method::GET, &[route])
                    .query(&filters)
                    .query(&[("limit", page_size.min(MAX_PAGE))])
                    .query(&[("cursor", &cursor)]);
                match self.fetch::<Page<T>>(request) {
                    Ok(page) => {
                        more = page.next_cursor.is_some();
                        (items, cursor) = (page.items.into_iter(), page.next_cursor);
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            items.next().map(Ok)
        })
    }
}
