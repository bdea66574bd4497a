//! A proxy in front of PostgreSQL that loses the answer to chosen commits.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use reqwest::Url;

/// A transaction that raises this notice commits, and its client sees only a broken connection.
pub(super) const LOSE_ANSWER: &str = "lose this answer";

const NOTICE: u8 = b'N';
const READY_FOR_QUERY: u8 = b'Z';

pub(super) struct Proxy {
    pub(super) url: String,
    lost: Arc<AtomicUsize>,
}

impl Proxy {
    pub(super) fn before(database: &str) -> Self {
        let mut url = Url::parse(database).expect("an address");
        let upstream = url.socket_addrs(|| None).expect("a host and a port");
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let address = listener.local_addr().expect("its number");
        url.set_ip_host(address.ip()).expect("a host");
        url.set_port(Some(address.port())).expect("a port");
        url.set_query(Some("sslmode=disable"));
        let lost = Arc::<AtomicUsize>::default();
        let counter = lost.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, lost) = (upstream.clone(), counter.clone());
                thread::spawn(move || relay(&client, &TcpStream::connect(&*upstream)?, &lost));
            }
        });
        Self {
            url: url.into(),
            lost,
        }
    }

    pub(super) fn answers_lost(&self) -> usize {
        self.lost.load(Ordering::SeqCst)
    }
}

fn relay(client: &TcpStream, database: &TcpStream, lost: &AtomicUsize) -> io::Result<()> {
    client.set_nodelay(true)?;
    database.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut BufReader::new(client), &mut &*database);
            database.shutdown(Shutdown::Both)
        });
        if pass_answers(database, client).is_ok() {
            lost.fetch_add(1, Ordering::SeqCst);
        }
        client.shutdown(Shutdown::Both)
    })
}

/// Succeeds once the database has finished a transaction whose answer was withheld.
fn pass_answers(database: &TcpStream, mut client: &TcpStream) -> io::Result<()> {
    let mut database = BufReader::new(database);
    loop {
        let message = read_message(&mut database)?;
        if message[0] == NOTICE && String::from_utf8_lossy(&message).contains(LOSE_ANSWER) {
            while read_message(&mut database)?[0] != READY_FOR_QUERY {}
            return Ok(());
        }
        client.write_all(&message)?;
    }
}

/// A byte for the kind, then a length that counts itself.
fn read_message(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = [0; 5];
    from.read_exact(&mut head)?;
    let [_, length @ ..] = head;
    let mut message = head.to_vec();
    message.resize(1 + u32::from_be_bytes(length) as usize, 0);
    from.read_exact(&mut message[head.len()..])?;
    Ok(message)
}
