//! Tocsin's REST API, web pages and metrics.
//!
//! `ops` holds what can be asked of a server, as plain functions. `api` puts them on HTTP: one
//! table of routes makes both the router and the OpenAPI document.

mod api;
mod ops;
mod problem;
mod public_url;
mod service;
mod web;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use axum::serve::ListenerExt;
use jiff::tz::TimeZone;
use tocsin_runtime::Handle;
use tokio::net::TcpListener;
use tokio::sync::watch;

pub use ops::jobs::READ_ONLY as READ_ONLY_JOB_KEYS;
pub use ops::tokens::new_secret;
pub use public_url::PublicUrl;

/// How long requests that are under way may take once the server is shutting down.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// How the server presents itself, and how it reads the jobs that it is sent.
#[derive(Clone)]
pub struct Config {
    /// Where a proxy shows the server.
    pub public_url: Option<PublicUrl>,
    /// The zone of jobs that name none.
    pub host_zone: TimeZone,
    /// Where the relative paths of jobs made through the API start.
    pub base_dir: PathBuf,
    /// An administrator's token. Only its hash is kept, and only in memory.
    pub admin_token: Option<String>,
}

/// Answers requests until `shutdown` completes. Open log streams do not hold that up.
pub async fn serve(
    listener: TcpListener,
    handle: Handle,
    config: Config,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let (close, closing) = watch::channel(false);
    let service = service::Service::new(handle, config, closing);
    // A followed log is many small writes, none of which should wait for the next.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server = axum::serve(listener, api::router(&service))
        .with_graceful_shutdown(async move { service.closed().await });
    let deadline = async {
        shutdown.await;
        close.send_replace(true);
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    tokio::select! {
        result = server.into_future() => result,
        () = deadline => Ok(()),
    }
}
