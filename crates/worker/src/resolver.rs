//! Looking up hosts' names, which hangs when a name server does.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use crate::blocking::Share;

/// The addresses of `host`.
pub(crate) async fn addresses(host: String, port: u16) -> io::Result<Vec<SocketAddr>> {
    let share = Share::of("host", &host);
    let found = share.run(move || Ok((host, port).to_socket_addrs()?.collect()));
    found.await.map_err(io::Error::other)?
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
