//! The servers that a worker can ask, any of which will do.

mod client;
mod failure;
mod request;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tocsin_worker::Uptime;
use tokio::time::{Instant, sleep_until};

pub(crate) use self::failure::{Backoff, Failure, Kind};
pub use self::request::{Request, RequestError};
use crate::{Address, Error};

/// How long a server usually gets before the next is asked as well.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// A connection may hang where a new one to the same server does not.
const FEWEST_TRIES: usize = 3;

/// A request is given the time that it takes at this rate.
const SLOWEST_BYTES_A_SECOND: f64 = 100_000.0;

/// Far more than the assignments and inputs of one answer.
const LARGEST_ANSWER: usize = 256 << 20;

/// How a worker reaches its servers.
#[derive(Clone)]
pub struct Access {
    /// They share one database. The first is asked first.
    pub addresses: Vec<Address>,
    /// One of the role `worker`.
    pub token: String,
    /// The authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether an address beyond this machine may be plain HTTP.
    pub allows_plain_http: bool,
}

/// The servers that a worker can ask. Clones share their connections.
#[derive(Clone)]
pub struct Servers(Arc<Shared>);

struct Shared {
    all: Vec<(Address, Client)>,
    /// The one that answered last.
    current: AtomicUsize,
    authorization: HeaderValue,
}

/// A request that any server may get, any number of times.
pub(crate) struct Call {
    method: Method,
    /// The segments under `/api/v1`.
    path: Vec<String>,
    query: Option<String>,
    body: Bytes,
    /// How long the first server may hold it, and the body that asks the others not to.
    hold: Option<(Duration, Bytes)>,
    patience: Duration,
}

/// A server's answer.
pub(crate) struct Reply<T> {
    pub(crate) body: T,
    /// Just before the request that was answered was sent.
    pub(crate) sent: Uptime,
}

fn json(body: &impl Serialize) -> Bytes {
    // Only a map with keys that are not text could fail, and the server would refuse the empty body.
    serde_json::to_vec(body).unwrap_or_default().into()
}

impl Call {
    /// For the route `/workers/{worker}/{rest…}`.
    pub(crate) fn new(method: Method, worker: &str, rest: &[&str]) -> Self {
        let path = ["workers", worker].into_iter().chain(rest.iter().copied());
        Self {
            method,
            path: path.map(Into::into).collect(),
            query: None,
            body: Bytes::new(),
            hold: None,
            patience: PATIENCE,
        }
    }

    pub(crate) fn query(self, query: Option<String>) -> Self {
        Self { query, ..self }
    }

    pub(crate) fn body(self, body: &impl Serialize) -> Self {
        let body = json(body);
        Self { body, ..self }
    }

    /// Makes it a long poll. Once one server has failed, the others get `at_once` as the body.
    pub(crate) fn held(self, time: Duration, at_once: &impl Serialize) -> Self {
        let hold = Some((time, json(at_once)));
        Self { hold, ..self }
    }

    pub(crate) fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }
}

impl Servers {
    /// Checks `access`, and connects to nothing yet. This blocks, to read certificates.
    pub fn new(access: &Access) -> Result<Self, Error> {
        if access.addresses.is_empty() {
            return Err(Error::Invalid("expected a server's address".into()));
        }
        let is_exposed = |it: &&Address| !it.is_https() && !it.is_loopback();
        if let Some(address) = access.addresses.iter().find(is_exposed)
            && !access.allows_plain_http
        {
            return Err(Error::PlainHttp(address.clone()));
        }
        let token = access.token.trim();
        let is_usable = !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
        let header = HeaderValue::from_str(&format!("Bearer {token}")).ok();
        let mut authorization = header.filter(|_| is_usable).ok_or_else(|| {
            Error::Invalid("expected a token of ASCII letters, digits and punctuation".into())
        })?;
        authorization.set_sensitive(true);
        let trust = client::trust(access)?;
        let connect = |it: &Address| Ok((it.clone(), client::for_address(it, &trust)?));
        Ok(Self(Arc::new(Shared {
            all: (access.addresses.iter().map(connect)).collect::<Result<_, Error>>()?,
            current: AtomicUsize::new(0),
            authorization,
        })))
    }

    /// Tells the token from others, and gives nothing of it away.
    pub(crate) fn token_digest(&self) -> String {
        hex::encode(&Sha256::digest(self.0.authorization.as_bytes())[..16])
    }

    pub(crate) fn count(&self) -> usize {
        self.0.all.len()
    }

    /// The one that answered last.
    pub(crate) fn current(&self) -> &Address {
        &self.0.all[self.0.current.load(Ordering::Relaxed)].0
    }

    /// Asks each server in turn, until one answers or all have failed.
    ///
    /// One that is silent is not given up when the next is asked, since it may only be slow.
    pub(crate) async fn ask<T: DeserializeOwned>(&self, call: &Call) -> Result<Reply<T>, Failure> {
        let (count, first) = (self.count(), self.0.current.load(Ordering::Relaxed));
        let patience = call.patience
            + Duration::from_secs_f64(call.body.len() as f64 / SLOWEST_BYTES_A_SECOND);
        let is_arriving = &AtomicBool::new(false);
        let (mut waiting, mut failure) = (FuturesUnordered::new(), None::<Failure>);
        let tries = count.max(FEWEST_TRIES);
        for turn in 0..tries {
            let index = (first + turn) % count;
            let (wait, body) = match &call.hold {
                Some((time, _)) if turn == 0 => (*time + patience, &call.body),
                Some((_, at_once)) => (patience, at_once),
                None => (patience, &call.body),
            };
            waiting.push(async move {
                (
                    index,
                    self.send(index, call, body.clone(), is_arriving).await,
                )
            });
            // The last has no other to wait for.
            let mut until = Instant::now() + wait * if turn + 1 == tries { 2 } else { 1 };
            loop {
                let (index, answer) = tokio::select! {
                    biased;
                    Some(done) = waiting.next() => done,
                    () = sleep_until(until) => {
                        // A large answer on a slow link would otherwise be asked for again and again.
                        if !is_arriving.swap(false, Ordering::Relaxed) {
                            break;
                        }
                        until = Instant::now() + patience;
                        continue;
                    }
                };
                let failed = match answer {
                    Ok(reply) => {
                        self.settle_on(index);
                        return Ok(reply);
                    }
                    Err(failed) if failed.is_final() => return Err(failed),
                    Err(failed) => failed,
                };
                let worst = failure.take().filter(|it| it.kind >= failed.kind);
                let worst = worst.unwrap_or(failed);
                if turn + 1 >= count && waiting.is_empty() {
                    return Err(worst);
                }
                failure = Some(worst);
                if turn + 1 < count {
                    break;
                }
            }
        }
        Err(Failure::unanswered(self.current(), "it does not answer"))
    }

    fn settle_on(&self, index: usize) {
        if self.0.current.swap(index, Ordering::Relaxed) != index {
            tracing::info!(server = %self.0.all[index].0, "changed to another server");
        }
    }

    async fn send<T: DeserializeOwned>(
        &self,
        index: usize,
        call: &Call,
        body: Bytes,
        is_arriving: &AtomicBool,
    ) -> Result<Reply<T>, Failure> {
        let (address, client) = &self.0.all[index];
        let mut url = address.route(&Vec::from_iter(call.path.iter().map(String::as_str)));
        url.set_query(call.query.as_deref());
        let mut request =
            (client.request(call.method.clone(), url)).header(AUTHORIZATION, &self.0.authorization);
        if !body.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        let broken = |error| Failure::of_transport(address, &error);
        let sent = Uptime::now();
        let mut response = request.send().await.map_err(broken)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if bytes.len() + chunk.len() > LARGEST_ANSWER {
                let cause = format!("its answer is larger than {} MiB", LARGEST_ANSWER >> 20);
                return Err(Failure::unanswered(address, cause));
            }
            bytes.extend(chunk);
            is_arriving.store(response.status().is_success(), Ordering::Relaxed);
        }
        if !response.status().is_success() {
            return Err(Failure::of_status(address, response.status(), &bytes));
        }
        let text = String::from_utf8_lossy(if bytes.is_empty() { b"null" } else { &bytes });
        let body = tocsin_engine::read_json(&text).map_err(|error| {
            Failure::unanswered(address, format!("its answer cannot be read: {error}"))
        })?;
        Ok(Reply { body, sent })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_answer_that_keeps_arriving_is_waited_for() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let access = Access {
            addresses: Address::list(&format!("http://{}", listener.local_addr().unwrap()))
                .unwrap(),
            token: "token".into(),
            ca_file: None,
            allows_plain_http: false,
        };
        // It answers only the first request, and takes longer than all the tries together.
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept()?;
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 51\r\n\r\n")?;
            for _ in 0..50 {
                std::thread::sleep(Duration::from_millis(50));
                stream.write_all(b" ")?;
            }
            stream.write_all(b"7")
        });
        let call = Call::new(Method::GET, "worker", &[]).patience(Duration::from_millis(500));
        let reply = Servers::new(&access).unwrap().ask::<u8>(&call).await;
        assert_eq!(reply.unwrap().body, 7);
    }
}
