//! Taking connections: only so many, and none that keeps the server waiting for ever.

mod handshake;
mod stalls;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use axum::serve::Listener;
use futures_util::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{Instant, sleep};

use self::handshake::Opened;
use self::stalls::WriteTimeout;
use crate::Tls;

const MOST_CONNECTIONS: u64 = 1024;
/// The polls of workers that wait have this many places of their own.
const MOST_WAITING: u64 = 16_384;
/// Connections, and those polls, may each take one in this many of the files that the process may open.
const SHARE: u64 = 4;
/// Longer than the minute for which proxies commonly keep a connection idle, so that they close it first.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(75);
/// However full the server is, a client has this long to send its request.
const GRACE: Duration = Duration::from_millis(250);
const MAX_HEAD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    connections: usize,
    waiting: usize,
    /// How long a client may take to send a head, to send a body, or to take more of an answer.
    timeout: Duration,
}

impl Limits {
    pub(crate) fn of_process() -> Self {
        Self::for_files(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX))
    }

    fn for_files(files: u64) -> Self {
        Self {
            connections: (files / SHARE).clamp(1, MOST_CONNECTIONS) as usize,
            waiting: (files / SHARE).min(MOST_WAITING) as usize,
            timeout: CLIENT_TIMEOUT,
        }
    }
}

/// What a connection is doing.
#[derive(Clone, Copy)]
enum Phase {
    /// Its client has yet to send a whole request, or to take an answer, since this instant.
    Idle(Instant),
    Answering,
    /// Its answer has no end yet, as that of a followed log.
    Streaming(Instant),
    /// Its request is held until there is something to say, as a worker's poll is.
    Waiting(Instant),
}

type SharedPhase = watch::Sender<Phase>;

/// The connection of a request, which is among its extensions.
#[derive(Clone)]
pub(crate) struct Connection(SharedPhase);

impl Connection {
    /// Says that the request is held from now until it is answered.
    pub(crate) fn begin_to_wait(&self) {
        self.0.send_replace(Phase::Waiting(Instant::now()));
    }
}

/// The connections that are open.
#[derive(Default)]
struct Open {
    tasks: JoinSet<()>,
    phases: HashMap<Id, (AbortHandle, SharedPhase)>,
}

impl Open {
    /// Waits until one has closed. `None` if there is none.
    async fn next_closed(&mut self) -> Option<()> {
        let ended = self.tasks.join_next_with_id().await?;
        let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
        self.phases.remove(&id);
        Some(())
    }

    /// Closes those that have been idle longest, until there is room for one more.
    async fn make_room(&mut self, limits: Limits) {
        while self.tasks.len() >= limits.connections {
            let phases = self.phases.values();
            let waiting = phases
                .filter(|it| matches!(*it.1.borrow(), Phase::Waiting(_)))
                .count();
            if self.tasks.len() < limits.connections + waiting.min(limits.waiting) {
                return;
            }
            let longest = self.longest_idle(limits.connections, waiting > limits.waiting);
            longest.inspect(|task| task.abort());
            // Without one, look again shortly.
            let _ = tokio::time::timeout(GRACE / 4, self.next_closed()).await;
        }
    }

    /// Streams count as idle while they have more than half the places. Their clients can resume them.
    /// So do requests that wait, if there are `too_many_waiting`.
    fn longest_idle(&self, limit: usize, too_many_waiting: bool) -> Option<&AbortHandle> {
        let phases = || {
            self.phases
                .values()
                .map(|(task, phase)| (task, *phase.borrow()))
        };
        let streams = phases().filter(|(_, phase)| matches!(phase, Phase::Streaming(_)));
        let has_many_streams = streams.count() > limit / 2;
        let idle = phases().filter_map(|(task, phase)| match phase {
            Phase::Idle(since) => Some((since, task)),
            Phase::Streaming(since) if has_many_streams => Some((since, task)),
            Phase::Waiting(since) if too_many_waiting => Some((since, task)),
            _ => None,
        });
        let (since, task) = idle.min_by_key(|&(since, _)| since)?;
        (since.elapsed() >= GRACE).then_some(task)
    }
}

/// Serves until `closing` is set, and the requests that were under way have been answered.
pub(crate) async fn serve(
    mut listener: TcpListener,
    tls: Option<Arc<Tls>>,
    router: Router,
    limits: Limits,
    closing: watch::Receiver<bool>,
) {
    let mut open = Open::default();
    let accept = async {
        loop {
            let stream = tokio::select! {
                biased;
                Some(()) = open.next_closed() => continue,
                // This one pauses after a failure, such as a lack of descriptors.
                (stream, _) = Listener::accept(&mut listener) => stream,
            };
            open.make_room(limits).await;
            let phase = SharedPhase::new(Phase::Idle(Instant::now()));
            let work = serve_connection(
                stream,
                tls.clone(),
                router.clone(),
                phase.clone(),
                limits.timeout,
                closing.clone(),
            );
            let task = open.tasks.spawn(work);
            open.phases.insert(task.id(), (task, phase));
        }
    };
    tokio::select! {
        () = accept => {}
        () = closed(closing.clone()) => {}
    }
    drop(listener);
    while open.next_closed().await.is_some() {}
}

async fn closed(mut closing: watch::Receiver<bool>) {
    // An error means that the server is gone, which is as good.
    let _ = closing.wait_for(|&closing| closing).await;
}

/// A connection counts as idle during its handshake, so slow ones give way like slow requests.
async fn serve_connection(
    stream: TcpStream,
    tls: Option<Arc<Tls>>,
    router: Router,
    phase: SharedPhase,
    timeout: Duration,
    closing: watch::Receiver<bool>,
) {
    // A followed log is many small writes, none of which should wait for the next.
    let _ = stream.set_nodelay(true);
    let stream = WriteTimeout::new(stream, timeout, phase.clone());
    let Some(tls) = tls else {
        return serve_requests(stream, router, phase, timeout, closing).await;
    };
    let opened = tokio::select! {
        // Boxed, since its state would be part of every connection for as long as that lasts.
        opened = Box::pin(handshake::open(stream, &tls, timeout)) => opened,
        () = closed(closing.clone()) => return,
    };
    phase.send_replace(Phase::Idle(Instant::now()));
    match opened {
        Ok(Opened::Secure(stream)) => serve_requests(stream, router, phase, timeout, closing).await,
        Ok(Opened::Plain(stream)) => {
            serve_requests(stream, handshake::refusal(), phase, timeout, closing).await;
        }
        Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
    }
}

async fn serve_requests(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    phase: SharedPhase,
    timeout: Duration,
    closing: watch::Receiver<bool>,
) {
    let stream = TokioIo::new(stream);
    let service =
        service_fn(move |request| answer(request, router.clone(), phase.clone(), timeout));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // It also runs between requests.
        .header_read_timeout(timeout)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(stream, service);
    let mut connection = pin!(connection);
    // What goes wrong with a connection concerns only its client.
    tokio::select! {
        _ = connection.as_mut() => return,
        () = closed(closing) => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

/// Answers one request, and keeps `phase` up to date. An error closes the connection.
async fn answer(
    mut request: Request<Incoming>,
    router: Router,
    phase: SharedPhase,
    timeout: Duration,
) -> io::Result<Response> {
    request.extensions_mut().insert(Connection(phase.clone()));
    let request = request.map(|body| {
        phase.send_replace(Phase::Answering);
        if body.is_end_stream() {
            return Body::empty();
        }
        // It is idle only while its handler waits for the body. One that reads none is at work.
        let (phase, since) = (phase.clone(), Instant::now());
        let mut chunks = Body::new(body).into_data_stream();
        Body::from_stream(stream::poll_fn(move |cx| {
            let chunk = chunks.poll_next_unpin(cx);
            phase.send_replace(match chunk {
                Poll::Pending => Phase::Idle(since),
                Poll::Ready(_) => Phase::Answering,
            });
            chunk
        }))
    });
    let is_overdue = async {
        sleep(timeout).await;
        let mut phases = phase.subscribe();
        let idle = phases.wait_for(|phase| matches!(phase, Phase::Idle(_)));
        idle.await.is_ok()
    };
    let response = TowerToHyperService::new(router).call(request);
    let Ok(response) = tokio::select! {
        response = response => response,
        true = is_overdue => return Err(io::ErrorKind::TimedOut.into()),
    };
    Ok(response.map(|body| {
        if body.size_hint().exact().is_some() {
            phase.send_replace(Phase::Idle(Instant::now()));
            return body;
        }
        phase.send_replace(Phase::Streaming(Instant::now()));
        let end = stream::poll_fn(move |_| {
            phase.send_replace(Phase::Idle(Instant::now()));
            Poll::Ready(None)
        });
        Body::from_stream(body.into_data_stream().chain(end))
    }))
}
