//! The start of a connection to a server that speaks HTTPS.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header;
use tokio_rustls::server::TlsStream;

use super::stalls::WriteTimeout;
use crate::Tls;
use crate::problem::Problem;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte of a TLS handshake.
const HANDSHAKE_RECORD: u8 = 22;

pub(super) enum Opened {
    Secure(Box<TlsStream<WriteTimeout>>),
    /// Its client does not speak TLS, and gets only [`refusal`].
    Plain(WriteTimeout),
}

pub(super) async fn open(
    stream: WriteTimeout,
    tls: &Arc<Tls>,
    client_timeout: Duration,
) -> io::Result<Opened> {
    let opening = async {
        if stream.peek().await? != Some(HANDSHAKE_RECORD) {
            return Ok(Opened::Plain(stream));
        }
        let stream = tls.acceptor().await.accept(stream).await?;
        Ok(Opened::Secure(Box::new(stream)))
    };
    tokio::time::timeout(TIMEOUT.min(client_timeout), opening).await?
}

/// A redirect would let a client go on sending its token in the clear, and seem to work.
pub(super) fn refusal() -> Router {
    Router::new().fallback(async || {
        let problem = Problem::bad_request("this port speaks HTTPS; use an address with https://");
        ([(header::CONNECTION, "close")], problem)
    })
}
