//! A blocking socket, presented as the asynchronous stream that the client library wants.
//!
//! The calling thread polls the library's futures, and reads the socket when they can go no further.
//! So a round trip is one write and one read, with no other thread and no runtime to collide with
//! the caller's.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use socket2::{Domain, SockAddr, TcpKeepalive, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Config;
use tokio_postgres::config::Host;

/// One of the places where the database may be.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) host: Host,
    /// Spares looking the host up.
    pub(super) ip: Option<IpAddr>,
    pub(super) port: u16,
}

impl Endpoint {
    pub(super) fn addresses(&self) -> io::Result<Vec<SockAddr>> {
        Ok(match (&self.host, self.ip) {
            (_, Some(ip)) => vec![SocketAddr::new(ip, self.port).into()],
            (Host::Tcp(name), None) => {
                let found = (name.as_str(), self.port).to_socket_addrs()?;
                found.map(SockAddr::from).collect()
            }
            (Host::Unix(folder), None) => {
                vec![SockAddr::unix(
                    folder.join(format!(".s.PGSQL.{}", self.port)),
                )?]
            }
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Tcp(name) if name.contains(':') => write!(f, "[{name}]:{}", self.port),
            Host::Tcp(name) => write!(f, "{name}:{}", self.port),
            Host::Unix(folder) => write!(f, "{}:{}", folder.display(), self.port),
        }
    }
}

/// Clones share the socket.
#[derive(Clone)]
pub(super) struct Socket(Arc<Shared>);

struct Shared {
    socket: socket2::Socket,
    inbox: Mutex<Inbox>,
    woken: Arc<Woken>,
}

struct Inbox {
    bytes: Vec<u8>,
    unread: Range<usize>,
    closed: bool,
    /// The socket's timeouts, which are seldom changed.
    bound: Duration,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Socket {
    pub(super) fn connect(to: &SockAddr, config: &Config, bound: Duration) -> io::Result<Self> {
        let socket = socket2::Socket::new(to.domain(), Type::STREAM, None)?;
        socket.connect_timeout(to, bound)?;
        if to.domain() != Domain::UNIX {
            socket.set_tcp_nodelay(true)?;
            if config.get_keepalives() {
                let interval = config.get_keepalives_interval();
                socket.set_tcp_keepalive(
                    &TcpKeepalive::new()
                        .with_time(config.get_keepalives_idle().min(Duration::from_secs(15)))
                        .with_interval(interval.unwrap_or(Duration::from_secs(5)))
                        .with_retries(config.get_keepalives_retries().unwrap_or(3)),
                )?;
            }
        }
        Ok(Self(Arc::new(Shared {
            socket,
            inbox: Mutex::new(Inbox {
                bytes: vec![0; 32 * 1024],
                unread: 0..0,
                closed: false,
                bound: Duration::ZERO,
            }),
            woken: Arc::default(),
        })))
    }

    /// Calls `poll` until it is ready. Gives `None` once the other side has been silent for `bound`.
    pub(super) fn drive<T>(
        &self,
        bound: Duration,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> io::Result<Option<T>> {
        self.set_bound(bound.max(Duration::from_millis(1)))?;
        let waker = Waker::from(self.0.woken.clone());
        loop {
            if let Poll::Ready(value) = poll(&mut Context::from_waker(&waker)) {
                return Ok(Some(value));
            }
            if self.0.woken.0.swap(false, Ordering::Relaxed) {
                continue;
            }
            match self.fill() {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    fn set_bound(&self, bound: Duration) -> io::Result<()> {
        let mut inbox = self.0.inbox.lock();
        if inbox.bound != bound {
            self.0.socket.set_read_timeout(Some(bound))?;
            self.0.socket.set_write_timeout(Some(bound))?;
            inbox.bound = bound;
        }
        Ok(())
    }

    fn fill(&self) -> io::Result<()> {
        let mut inbox = self.0.inbox.lock();
        if inbox.closed {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if inbox.unread.is_empty() {
            let length = (&self.0.socket).read(&mut inbox.bytes)?;
            inbox.unread = 0..length;
            inbox.closed = length == 0;
        }
        Ok(())
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut inbox = self.0.inbox.lock();
        if inbox.unread.is_empty() && !inbox.closed {
            return Poll::Pending;
        }
        let length = inbox.unread.len().min(into.remaining());
        into.put_slice(&inbox.bytes[inbox.unread.start..][..length]);
        inbox.unread.start += length;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            return Poll::Ready(match (&self.0.socket).write(bytes) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                // TLS would take this for a socket that is merely full.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    Err(ErrorKind::TimedOut.into())
                }
                result => result,
            });
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
