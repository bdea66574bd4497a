//! The styles, scripts and icon, which are part of the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use sha2::{Digest, Sha256};

use crate::site::Site;

const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $media_type:expr) => {
        (
            $name,
            $media_type,
            include_str!(concat!("../../assets/", $name)),
        )
    };
}

const ASSETS: &[(&str, &str, &str)] = &[
    asset!("actions.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("editor-cleo.js", SCRIPT),
    asset!("editor-dom.js", SCRIPT),
    asset!("editor-draft.js", SCRIPT),
    asset!("editor-faults.js", SCRIPT),
    asset!("editor-fields.js", SCRIPT),
    asset!("editor-preview.js", SCRIPT),
    asset!("editor-values.js", SCRIPT),
    asset!("editor.css", CSS),
    asset!("editor.js", SCRIPT),
    asset!("backfill.js", SCRIPT),
    asset!("graph.css", CSS),
    asset!("timeline.js", SCRIPT),
    asset!("icon.svg", "image/svg+xml"),
    asset!("live.js", SCRIPT),
    asset!("log.js", SCRIPT),
    asset!("maintenance.js", SCRIPT),
    asset!("overview.css", CSS),
    asset!("overview.js", SCRIPT),
    asset!("tocsin.css", CSS),
    asset!("tocsin.js", SCRIPT),
    asset!("pages.css", CSS),
    asset!("pages.js", SCRIPT),
    asset!("patch.js", SCRIPT),
    asset!("vendor/idiomorph/idiomorph.js", SCRIPT),
];

/// Browsers ask each time whether their copy is current, so an upgrade shows at once.
pub(super) fn routes() -> Router<Arc<Site>> {
    ASSETS
        .iter()
        .fold(Router::new(), |router, &(name, media_type, text)| {
            let tag = format!("\"{}\"", hex::encode(&Sha256::digest(text)[..12]));
            let answer = move |request: HeaderMap| async move {
                let held = request
                    .get(header::IF_NONE_MATCH)
                    .and_then(|tags| tags.to_str().ok());
                let is_current = held.is_some_and(|tags| tags.contains(&tag));
                let headers = [
                    (header::ETAG, tag.as_str()),
                    (header::CACHE_CONTROL, "no-cache"),
                    (header::CONTENT_TYPE, media_type),
                ];
                if is_current {
                    (StatusCode::NOT_MODIFIED, headers).into_response()
                } else {
                    (headers, text).into_response()
                }
            };
            router.route(&format!("/assets/{name}"), get(answer))
        })
}
