//! Each test waits for what must happen, and checks what came before it.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::{get, post};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

use super::*;

const NEVER: Duration = Duration::from_hours(1);
const SHORT: Duration = Duration::from_millis(500);

struct Server {
    address: SocketAddr,
    /// Each permit lets `/follow` send a line, or `/slow` answer.
    go: Arc<Semaphore>,
    /// Has a receiver for each `/flood` that is being sent, and each `/poll` that waits.
    floods: watch::Sender<()>,
    _closing: watch::Sender<bool>,
}

impl Server {
    async fn start(connections: usize, timeout: Duration) -> Self {
        Self::start_with(None, connections, timeout).await
    }

    async fn start_with(tls: Option<Arc<Tls>>, connections: usize, timeout: Duration) -> Self {
        let (go, floods) = (Arc::new(Semaphore::new(0)), watch::Sender::new(()));
        let turns = go.clone();
        let turn = move || {
            let turns = turns.clone();
            async move {
                turns.acquire().await.expect("a permit").forget();
                "line"
            }
        };
        let (line, flooding) = (turn.clone(), floods.clone());
        let follow = move || async move {
            let lines = stream::repeat(()).then(move |()| line());
            Body::from_stream(lines.map(Ok::<_, Infallible>))
        };
        let flood = move || async move {
            let pieces = stream::repeat(flooding.subscribe());
            Body::from_stream(pieces.map(|_| Ok::<_, Infallible>(vec![0_u8; 1 << 16])))
        };
        let (held, polling) = (turn.clone(), floods.clone());
        let poll = move |axum::Extension(connection): axum::Extension<Connection>| async move {
            connection.begin_to_wait();
            let _counted = polling.subscribe();
            held().await
        };
        let router = Router::new()
            .route("/", get(async || "well"))
            .route("/echo", post(async |body: String| body))
            .route("/slow", get(turn.clone()).post(turn))
            .route("/poll", get(poll))
            .route("/follow", get(follow))
            .route("/flood", get(flood));
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let address = listener.local_addr().expect("its address");
        let (_closing, closing) = watch::channel(false);
        tokio::spawn(serve(
            listener,
            tls,
            router,
            Limits {
                connections,
                waiting: connections,
                timeout,
            },
            closing,
        ));
        Self {
            address,
            go,
            floods,
            _closing,
        }
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address)
            .await
            .expect("a connection");
        stream.write_all(text.as_bytes()).await.expect("a write");
        stream
    }

    async fn get(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: here\r\n\r\n"))
            .await
    }
}

/// Reads until `words` have come, which is true, or the connection is closed.
async fn gives(stream: &mut TcpStream, words: &str) -> bool {
    let mut bytes = Vec::new();
    let read = async {
        while stream
            .read_buf(&mut bytes)
            .await
            .is_ok_and(|count| count > 0)
        {
            if String::from_utf8_lossy(&bytes).contains(words) {
                return true;
            }
        }
        false
    };
    let found = tokio::time::timeout(Duration::from_secs(60), read).await;
    found.expect("an answer or an end")
}

const HALF_A_BODY: &str = "POST /echo HTTP/1.1\r\nhost: here\r\ncontent-length: 9\r\n\r\nhalf";

#[test]
fn the_limit_follows_from_that_on_open_files() {
    let limits = [2, 256, 1024, u64::MAX].map(|files| Limits::for_files(files).connections);
    assert_eq!(limits, [1, 64, 256, 1024]);
}

#[tokio::test]
async fn a_client_that_keeps_the_server_waiting_is_dropped_and_one_that_waits_for_it_is_not() {
    let server = Server::start(100, SHORT).await;
    let (mut follower, mut slow) = (server.get("/follow").await, server.get("/slow").await);
    let mut kept_alive = server.get("/").await;
    assert!(gives(&mut kept_alive, "well").await);
    let silent = server.send("").await;
    let half_a_head = server.send("GET / HTTP/1.1\r\nho").await;
    for mut stream in [
        kept_alive,
        silent,
        half_a_head,
        server.send(HALF_A_BODY).await,
    ] {
        assert!(!gives(&mut stream, "200 OK").await);
    }
    server.go.add_permits(2);
    assert!(gives(&mut slow, "line").await);
    server.go.add_permits(1);
    assert!(gives(&mut follower, "line").await);
}

#[tokio::test]
async fn a_client_that_does_not_read_is_dropped() {
    let server = Server::start(100, SHORT).await;
    let mut stream = server.get("/flood").await;
    assert!(gives(&mut stream, "200 OK").await);
    let dropped = tokio::time::timeout(Duration::from_secs(60), server.floods.closed());
    assert!(dropped.await.is_ok());
}

#[tokio::test]
async fn at_the_limit_the_longest_idle_make_room_and_those_at_work_stay() {
    let server = Server::start(4, NEVER).await;
    let (mut follower, mut slow) = (server.get("/follow").await, server.get("/slow").await);
    let mut idle = Vec::new();
    for text in ["", HALF_A_BODY, "GET", "", ""] {
        idle.push(server.send(text).await);
    }
    assert!(gives(&mut server.get("/").await, "well").await);

    // With those two at work and the new one, only one more had a place.
    let mut newest = idle.pop().expect("five");
    for stream in &mut idle {
        assert!(!gives(stream, "200 OK").await);
    }
    let request = b"GET / HTTP/1.1\r\nhost: here\r\n\r\n";
    newest.write_all(request).await.expect("a write");
    assert!(gives(&mut newest, "well").await);
    server.go.add_permits(3);
    assert!(gives(&mut slow, "line").await && gives(&mut follower, "line").await);
}

#[tokio::test]
async fn polls_have_places_of_their_own_and_cannot_take_the_rest() {
    let server = Server::start(2, NEVER).await;
    let mut polls = Vec::new();
    for count in 1..=4 {
        polls.push(server.get("/poll").await);
        while server.floods.receiver_count() < count {
            tokio::task::yield_now().await;
        }
    }
    assert!(gives(&mut server.get("/").await, "well").await);
    server.go.add_permits(3);
    for (index, poll) in polls.iter_mut().enumerate() {
        assert_eq!(gives(poll, "line").await, index > 0);
    }
}

#[tokio::test]
async fn followers_cannot_take_every_place() {
    let server = Server::start(2, NEVER).await;
    let mut oldest = server.get("/follow").await;
    assert!(gives(&mut oldest, "200 OK").await);
    let mut newer = server.get("/follow").await;
    assert!(gives(&mut newer, "200 OK").await);
    assert!(gives(&mut server.get("/").await, "well").await);
    server.go.add_permits(1);
    assert!(!gives(&mut oldest, "line").await);
    assert!(gives(&mut newer, "line").await);
}

#[tokio::test]
async fn a_request_whose_body_is_not_read_is_at_work() {
    let server = Server::start(2, NEVER).await;
    let request = "POST /slow HTTP/1.1\r\nhost: here\r\ncontent-length: 2\r\n\r\n{}";
    let mut slow = server.send(request).await;
    let mut idle = server.get("/").await;
    assert!(gives(&mut idle, "well").await);
    assert!(gives(&mut server.get("/").await, "well").await);
    server.go.add_permits(1);
    assert!(gives(&mut slow, "line").await);
}

fn certificate() -> Option<Arc<Tls>> {
    let folder = tempfile::tempdir().expect("a folder");
    let line = "req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out certificate";
    let mut openssl = std::process::Command::new("openssl");
    let made = openssl.args(line.split(' ')).current_dir(&folder).output();
    assert!(made.expect("openssl").status.success());
    let tls = Tls::read(folder.path().join("certificate"), folder.path().join("key"));
    Some(Arc::new(tls.expect("a pair")))
}

/// Sends `bytes` on a new connection. The future gives all that comes back before it is closed.
async fn begin(server: &Server, bytes: &[u8]) -> impl Future<Output = String> + use<> {
    let mut stream = TcpStream::connect(server.address)
        .await
        .expect("a connection");
    stream.write_all(bytes).await.expect("a write");
    async move {
        let mut answer = Vec::new();
        // A reset is an end too.
        let _ = stream.read_to_end(&mut answer).await;
        String::from_utf8_lossy(&answer).into_owned()
    }
}

#[tokio::test]
async fn a_handshake_that_stalls_is_ended() {
    let server = Server::start_with(certificate(), 8, SHORT).await;
    let (silent, half) = (begin(&server, b"").await, begin(&server, &[22, 3, 1]).await);
    assert_eq!((silent.await, half.await), (String::new(), String::new()));
}

#[tokio::test]
async fn stalled_handshakes_give_way_to_a_new_connection() {
    let server = Server::start_with(certificate(), 2, NEVER).await;
    let oldest = begin(&server, &[22, 3, 1]).await;
    let _second = begin(&server, &[22, 3, 1]).await;
    let answer = begin(&server, b"GET / HTTP/1.1\r\nhost: a\r\n\r\n")
        .await
        .await;
    assert!(
        answer.starts_with("HTTP/1.1 400") && answer.contains("speaks HTTPS"),
        "{answer}"
    );
    assert_eq!(oldest.await, "");
}
