//! Looking up hosts' names, which hangs when a name server does.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::sync::Semaphore;

use crate::blocking::Share;

/// One for each look-up under way, since any number of hosts may have one name server.
static PLACES: Semaphore = Semaphore::const_new(256);

/// The addresses of `host`.
pub(crate) async fn addresses(host: String, port: u16) -> io::Result<Vec<SocketAddr>> {
    let (share, mut place) = (Share::of("host", &host), None);
    loop {
        let host = host.clone();
        let found = share.run(move || {
            // Taken on the thread, or the look-ups that wait for one host would hold them all.
            let _place = place.or_else(|| PLACES.try_acquire().ok())?;
            Some((host, port).to_socket_addrs().map(Iterator::collect))
        });
        match found.await.map_err(io::Error::other)? {
            Some(found) => return found,
            None => place = PLACES.acquire().await.ok(),
        }
    }
}

/// Takes the place of the HTTP client's own, which uses Tokio's pool.
#[cfg(feature = "http")]
pub(crate) struct Resolver;

#[cfg(feature = "http")]
impl reqwest::dns::Resolve for Resolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        Box::pin(async move {
            let found = addresses(name.as_str().into(), 0).await?;
            Ok(Box::new(found.into_iter()) as reqwest::dns::Addrs)
        })
    }
}
