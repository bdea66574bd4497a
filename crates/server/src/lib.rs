//! Tocsin's REST API, web pages and metrics.
//! This crate is internal to Tocsin.
//!
//! They put the runtime's [`Service`] on HTTP, and know nothing else of the scheduler. One table of
//! routes makes both the router and the OpenAPI document.

mod api;
mod connections;
mod problem;
mod public_url;
mod site;
mod tls;
mod uploads;
mod web;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tocsin_runtime::service::Service;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

pub use public_url::PublicUrl;
pub use tls::Tls;

/// How long requests that are under way may take once the server is shutting down.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// With two, one large answer holds up no other.
const THREADS: usize = 2;

/// The server's own threads, so that no request takes one that starts attempts or runs handlers.
struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        // Waiting for them would block the caller's thread.
        self.0
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}

/// Answers requests until `shutdown` completes. Open log streams do not hold that up.
///
/// `public_url` is where a proxy shows the server. With `tls` it speaks only HTTPS.
pub async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    service: Arc<Service>,
    public_url: Option<PublicUrl>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let (close, closing) = watch::channel(false);
    let site = Arc::new(site::Site {
        service,
        public_url,
        uploads: Default::default(),
        has_tls: tls.is_some(),
        closing,
    });
    let listener = listener.into_std()?;
    let runtime = Builder::new_multi_thread()
        .worker_threads(THREADS)
        .thread_name("tocsin-web")
        .enable_all()
        .build()?;
    let server = runtime.spawn(async move {
        let (listener, router) = (TcpListener::from_std(listener)?, api::router(&site));
        let limits = connections::Limits::of_process();
        connections::serve(
            listener,
            tls.map(Arc::new),
            router,
            limits,
            site.closing.clone(),
        )
        .await;
        Ok(())
    });
    let _threads = Threads(Some(runtime));
    let deadline = async {
        shutdown.await;
        close.send_replace(true);
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    tokio::select! {
        result = server => result?,
        () = deadline => Ok(()),
    }
}
