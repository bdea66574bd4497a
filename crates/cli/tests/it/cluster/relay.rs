//! A relay between workers and a server that drops, delays and repeats requests and answers.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;

/// One request in this many meets a fault.
const ODDS: u32 = 3;

/// Most delays are short, and a few outlast an attempt's `lost_after`.
const DELAYS_MS: [u64; 8] = [20, 50, 100, 200, 400, 800, 1600, 4000];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    DropRequest,
    DelayRequest,
    /// A copy arrives after the delay, behind later requests, and nobody gets its answer.
    RepeatRequest,
    /// The connection stays silent for the delay, and then breaks.
    DropAnswer,
    DelayAnswer,
    /// The server answers twice, and the worker gets the second.
    RepeatAnswer,
}

impl Fault {
    pub(super) const ALL: [Self; 6] = [
        Self::DropRequest,
        Self::DelayRequest,
        Self::RepeatRequest,
        Self::DropAnswer,
        Self::DelayAnswer,
        Self::RepeatAnswer,
    ];
}

/// How often each fault has been carried out, by the last word of the route.
///
/// A poll whose answer gave out an attempt counts under `start` too.
pub(super) type Counts = BTreeMap<(String, Fault), usize>;

#[derive(Clone)]
pub(super) struct Relay {
    pub(super) url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    /// The server's host and port, while it has them.
    server: Option<String>,
    /// Unset once the faults have ended.
    random: Option<Rng>,
    /// The faults that each route has yet to meet before any comes again.
    hands: BTreeMap<String, Vec<Fault>>,
    counts: Counts,
}

impl Relay {
    pub(super) fn start(seed: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let relay = Self {
            url: format!("http://{}", listener.local_addr().expect("its number")),
            state: Arc::new(Mutex::new(State {
                server: None,
                random: Some(Rng::with_seed(seed)),
                hands: BTreeMap::new(),
                counts: Counts::new(),
            })),
        };
        let own = relay.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let relay = own.clone();
                thread::spawn(move || relay.serve(client));
            }
        });
        relay
    }

    /// Unset it before the server ends, since another program may then get its port.
    pub(super) fn lead_to(&self, url: Option<&str>) {
        self.state().server = url.map(|it| it.trim_start_matches("http://").into());
    }

    pub(super) fn end_faults(&self) {
        self.state().random = None;
    }

    pub(super) fn counts(&self) -> Counts {
        self.state().counts.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread has panicked")
    }

    fn draw(&self, route: &str) -> Option<(Fault, Duration)> {
        let State { random, hands, .. } = &mut *self.state();
        let random = random.as_mut()?;
        if random.u32(..ODDS) > 0 {
            return None;
        }
        let hand = hands.entry(route.into()).or_default();
        if hand.is_empty() {
            hand.extend(Fault::ALL);
            random.shuffle(hand);
        }
        let delay = Duration::from_millis(random.choice(DELAYS_MS)?);
        Some((hand.pop()?, delay))
    }

    /// Relays one request. The connection then ends, so that a worker's next is judged afresh.
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let (route, request) = read_request(&client)?;
        let Some((fault, delay)) = self.draw(&route) else {
            return client.write_all(&self.forward(&request)?);
        };
        if matches!(fault, Fault::DropRequest | Fault::DelayRequest) {
            sleep(delay);
        }
        let mut answer = match fault {
            Fault::DropRequest => Vec::new(),
            _ => self.forward(&request)?,
        };
        let gives_attempt = String::from_utf8_lossy(&answer).contains(r#""assignment":"#);
        match fault {
            Fault::DropRequest => {}
            Fault::DropAnswer => sleep(delay),
            Fault::DelayRequest => _ = client.write_all(&answer),
            Fault::DelayAnswer => {
                sleep(delay);
                _ = client.write_all(&answer);
            }
            Fault::RepeatAnswer => {
                answer = self.forward(&request)?;
                _ = client.write_all(&answer);
            }
            Fault::RepeatRequest => {
                _ = client.write_all(&answer);
                drop(client);
                sleep(delay);
                self.forward(&request)?;
            }
        }
        let counts = &mut self.state().counts;
        for route in [route]
            .into_iter()
            .chain(gives_attempt.then(|| "start".into()))
        {
            *counts.entry((route, fault)).or_default() += 1;
        }
        Ok(())
    }

    fn forward(&self, request: &[u8]) -> io::Result<Vec<u8>> {
        let mut server = {
            let state = self.state();
            TcpStream::connect(state.server.as_ref().ok_or(io::ErrorKind::NotConnected)?)?
        };
        server.write_all(request)?;
        let mut answer = Vec::new();
        server.read_to_end(&mut answer)?;
        Ok(answer)
    }
}

/// The last word of its route, or its method if that is a worker's id, and the request to pass on.
fn read_request(client: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let (mut client, mut head, mut length) = (BufReader::new(client), String::new(), 0);
    loop {
        let mut line = String::new();
        client.read_line(&mut line)?;
        if line.trim().is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
        head += &line;
    }
    let route = match Vec::from_iter(head.split(' ').take(2))[..] {
        ["POST", path] => path.rsplit('/').next().unwrap_or(path).into(),
        [method, _] => method.into(),
        _ => return Err(io::ErrorKind::UnexpectedEof.into()),
    };
    let mut body = vec![0; length];
    client.read_exact(&mut body)?;
    let head = head + "connection: close\r\n\r\n";
    Ok((route, [head.into_bytes(), body].concat()))
}
