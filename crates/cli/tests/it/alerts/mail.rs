//! Alerts by mail, to a local SMTP server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{FAILING, delivered, failed_once};
use crate::http::certified;
use crate::server::folder_with;
use crate::site::server_with;

/// Talks until the client quits or asks for TLS, and adds all that it says to `heard`.
fn converse(
    stream: impl Read + Write,
    greets: bool,
    offers: &str,
    heard: &mut String,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let (mut reply, mut in_data) = (
        if greets {
            "220 here\r\n".into()
        } else {
            String::new()
        },
        false,
    );
    loop {
        stream.get_mut().write_all(reply.as_bytes())?;
        let mut line = String::new();
        if stream.read_line(&mut line)? == 0 {
            return Ok(());
        }
        *heard += &line;
        in_data &= line != ".\r\n";
        reply = match line.split_whitespace().next() {
            _ if in_data => String::new(),
            Some("EHLO") => format!("250-here\r\n250 {offers}\r\n"),
            Some("AUTH") => "235 welcome\r\n".into(),
            Some("DATA") => "354 go on\r\n".into(),
            Some("STARTTLS" | "QUIT") => return stream.get_mut().write_all(b"220 very well\r\n"),
            _ => "250 ok\r\n".into(),
        };
        in_data |= line == "DATA\r\n";
    }
}

fn session(stream: TcpStream, mode: &str, tls: Arc<ServerConfig>) -> io::Result<String> {
    let mut heard = String::new();
    if mode == "none" {
        return converse(stream, true, "AUTH PLAIN", &mut heard).map(|()| heard);
    }
    if mode == "starttls" {
        converse(&stream, true, "STARTTLS", &mut String::new())?;
    }
    let secured = StreamOwned::new(
        ServerConnection::new(tls).map_err(io::Error::other)?,
        stream,
    );
    // A client may hang up without closing TLS.
    let _ = converse(secured, mode == "tls", "AUTH PLAIN", &mut heard);
    Ok(heard)
}

#[test]
fn mail_reaches_a_server_that_is_down_at_first() {
    for mode in ["none", "starttls", "tls"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let folder = folder_with(&format!(
            "{FAILING}notify = ['mail']
            [notifiers.mail.email]
            host = '127.0.0.1'\nport = {port}\ntls = '{mode}'\nuser = 'me'\npassword = '${{PASSWORD}}'
            from = 'Tocsin <tocsin@example.org>'\nto = ['a@example.org', 'b@example.org']"
        ));
        let (tls, roots) = (
            Arc::new(certified(folder.path(), "mail")),
            folder.path().join("mail.pem"),
        );
        let (come_up, is_up) = mpsc::channel();
        let smtp = std::thread::spawn(move || {
            let stream = listener
                .incoming()
                .flatten()
                .find(|_| is_up.try_recv().is_ok());
            session(stream.unwrap(), mode, tls).unwrap()
        });
        let server = server_with(
            folder,
            &[
                ("PASSWORD", "hush"),
                ("SSL_CERT_FILE", roots.to_str().unwrap()),
            ],
        );
        server.carry_out("report");
        let id = failed_once(&server, "mail")["id"]
            .as_str()
            .unwrap()
            .to_owned();
        come_up.send(()).unwrap();
        delivered(&server, "mail");
        let heard = smtp.join().unwrap();
        for part in [
            "AUTH PLAIN AG1lAGh1c2g=",
            "RCPT TO:<b@example.org>",
            &format!("Message-ID: <tocsin.{id}@example.org>"),
            "Subject: [tocsin] report failed: it exited with status 1",
            "/runs/report-1",
            "<!channel> & so on",
        ] {
            assert!(heard.contains(part), "{mode}: no {part:?} in {heard}");
        }
    }
}
