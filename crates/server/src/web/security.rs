//! What keeps other sites from using a signed-in browser.

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;

use crate::problem::{Problem, Result};
use crate::site::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: &[(&str, &str)] = &[
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, browsers would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cache-control", "no-store"),
];

/// Adds the security headers that a response does not set for itself.
pub(super) fn protect(mut response: Response) -> Response {
    for &(name, value) in HEADERS {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Refuses a request that a browser sent for another origin.
///
/// Browsers send `Sec-Fetch-Site` to HTTPS and loopback addresses, and `Origin` with every unsafe
/// request. One that has neither is not a browser's.
pub(super) fn require_same_origin(site: &Site, headers: &HeaderMap) -> Result<()> {
    let is_ours = match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => {
            let origin = origin.to_str().unwrap_or_default();
            let host = headers
                .get(header::HOST)
                .and_then(|host| host.to_str().ok());
            match site.public_url() {
                Some(url) => url.has_origin(origin),
                None => origin.split_once("://").is_some_and(|(scheme, from)| {
                    Some(from) == host && (scheme == "https" || !site.has_tls)
                }),
            }
        }
        (None, None) => true,
    };
    is_ours.then_some(()).ok_or_else(|| {
        Problem::new(
            StatusCode::FORBIDDEN,
            "the request comes from another site; behind a proxy, set --public-url to the address in the browser",
        )
    })
}

/// Returns `path` if it can only lead to one of this server's pages, and else the overview's.
pub(super) fn local_path(path: &str) -> &str {
    let route = path.split('?').next().unwrap_or_default();
    let is_local = route.starts_with('/')
        && !route.contains("//")
        && !route.contains(['\\', '%', '#'])
        && !route
            .split('/')
            .any(|segment| matches!(segment, "." | ".."))
        && path.bytes().all(|byte| byte.is_ascii_graphic());
    if is_local { path } else { "/" }
}
