//! Stands between a worker and its server, and changes chosen messages.

use reqwest::blocking::Client;
use serde_json::Value;

use super::harness::Fleet;
use crate::site::{Request, Site, answer};

/// `ask` may change each request's body, and `tell` its answer's. Either returns `false` to lose it.
pub(super) fn meddler(
    fleet: &Fleet,
    ask: impl Fn(&Request, &mut Value) -> bool + Send + Sync + 'static,
    tell: impl Fn(&Request, &mut Value) -> bool + Send + Sync + 'static,
) -> Site {
    let pass = passage(fleet, ask, tell);
    Site::start(move |request, _| pass(request))
}

/// What a [`meddler`] answers to a request.
pub(super) fn passage<A, T>(
    fleet: &Fleet,
    ask: A,
    tell: T,
) -> impl Fn(&Request) -> Option<String> + use<A, T>
where
    A: Fn(&Request, &mut Value) -> bool,
    T: Fn(&Request, &mut Value) -> bool,
{
    let server = fleet.server_url();
    let client = Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(None);
    let client = client.build().expect("an HTTP client");
    let pass = move |request: &Request| {
        let mut body = serde_json::from_str(&request.body).unwrap_or_default();
        ask(request, &mut body).then_some(())?;
        let sent = client
            .request(
                request.method.parse().ok()?,
                server.clone() + &request.target,
            )
            .header("authorization", &request.headers["authorization"]);
        let answered = sent.json(&body).send().ok()?;
        let status = answered.status().as_u16();
        let Ok(mut body) = answered.json::<Value>() else {
            return answer(status, "", "");
        };
        tell(request, &mut body).then(|| answer(status, "", &body.to_string()))?
    };
    move |request| Some(pass(request).unwrap_or_default())
}
