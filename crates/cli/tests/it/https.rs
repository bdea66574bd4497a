//! A server that speaks HTTPS, with certificates that openssl makes.

use std::fs;
use std::process::Command;

use reqwest::Certificate;
use reqwest::blocking::Client;
use tempfile::TempDir;

use crate::process::eventually;
use crate::server::{Server, TOKEN, folder_with, serve_command};
use crate::support::{Finished, command, finish};

const JOBS: &str = r#"jobs.long.command = "seq 50000""#;
const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

fn openssl(folder: &TempDir, line: &str) {
    finish(
        Command::new("openssl")
            .args(line.split_whitespace())
            .current_dir(folder),
    )
    .exits(0);
}

/// Makes the authority `NAME-ca.crt`, and from it `NAME.crt` and `NAME.key` for 127.0.0.1.
pub(crate) fn certify(folder: &TempDir, name: &str, key: &str) {
    let new = "req -x509 -nodes -days 2 -newkey";
    let authority =
        format!("{new} {EC} -subj /CN={name}-ca -keyout {name}-ca.key -out {name}-ca.crt");
    openssl(folder, &authority);
    let own = format!(
        "{new} {key} -subj /CN={name} -keyout {name}.key -out {name}.crt \
         -CA {name}-ca.crt -CAkey {name}-ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    );
    openssl(folder, &own);
}

fn serve(folder: TempDir) -> Server {
    Server::start_in(folder, |serve| {
        serve.args(["--tls-cert", "first.crt", "--tls-key", "first.key"]);
    })
}

fn start() -> Server {
    let folder = folder_with(JOBS);
    certify(&folder, "first", EC);
    certify(&folder, "second", "rsa:2048");
    serve(folder)
}

fn trusting(server: &Server, name: &str, args: &[&str]) -> Finished {
    let mut client = command(args);
    client
        .env("TOCSIN_URL", &server.url)
        .env("TOCSIN_TOKEN", TOKEN);
    finish(client.env("TOCSIN_CA_FILE", server.path(&format!("{name}-ca.crt"))))
}

#[test]
fn clients_that_trust_its_authority_are_served_and_others_are_told_why_not() {
    let server = start();
    assert!(server.url.starts_with("https://127.0.0.1:"));
    trusting(&server, "first", &["trigger", "long"]).exits(0);
    let log = trusting(&server, "first", &["logs", "long-1", "--follow"]).exits(0);
    assert_eq!(log.stdout.lines().count(), 50_000);
    let authority = server.path("first-ca.crt").display().to_string();
    (server.client(&["token", "list", "--ca-file", &authority])).exits(0);

    server.client(&["jobs"]).exits(1).says("--ca-file");
    trusting(&server, "second", &["jobs"])
        .exits(1)
        .says("name the authority");
    trusting(&server, "absent", &["jobs"])
        .exits(2)
        .says("absent-ca.crt");
    (server.client(&["jobs", "--ca-file", &authority.replace(".crt", ".key")]))
        .exits(2)
        .says("expected certificates in PEM");
    let at = |url: String| trusting(&server, "first", &["jobs", "--url", &url]);
    at(server.url.replace("127.0.0.1", "localhost"))
        .exits(1)
        .says("the certificate's names");
    at(server.url.replace("https", "http"))
        .exits(2)
        .says("this port speaks HTTPS");
    let plain = Server::start(JOBS);
    at(plain.url.replace("http", "https"))
        .exits(1)
        .says("does not speak HTTPS");
}

#[test]
fn its_cookie_is_secure_and_a_plain_origin_is_another_site() {
    let server = start();
    let authority = Certificate::from_pem(&fs::read(server.path("first-ca.crt")).unwrap());
    let client = (Client::builder().no_proxy())
        .tls_certs_only(authority)
        .redirect(reqwest::redirect::Policy::none());
    let client = client.build().unwrap();
    let sign_in = |origin: &str| {
        let form = (client.post(format!("{}/sign-in", server.url)))
            .header("origin", origin)
            .header("content-type", "application/x-www-form-urlencoded");
        form.body(format!("token={TOKEN}")).send().unwrap()
    };
    let answer = sign_in(&server.url);
    let cookie = answer.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("; Secure"), "{cookie}");
    assert_eq!(sign_in(&server.url.replace("https", "http")).status(), 403);
}

#[test]
fn a_renewed_pair_is_taken_once_it_is_whole() {
    let server = start();
    let is_kept_because = |words: &str| {
        eventually(words, || {
            trusting(&server, "first", &["jobs"]).exits(0);
            server.process.stderr().contains(words).then_some(())
        });
    };
    let renewed = fs::read(server.path("second.crt")).unwrap();
    fs::remove_file(server.path("first.crt")).unwrap();
    is_kept_because("stays in force: cannot read the certificate first.crt");
    fs::write(server.path("first.crt"), &renewed[..renewed.len() / 2]).unwrap();
    is_kept_because("stays in force: first.crt is cut short");
    fs::write(server.path("first.crt"), &renewed).unwrap();
    is_kept_because("stays in force: the key in first.key is not that of");

    fs::rename(server.path("second.key"), server.path("first.key")).unwrap();
    eventually("the new certificate is served", || {
        (trusting(&server, "second", &["jobs"]).status == Some(0)).then_some(())
    });
    trusting(&server, "first", &["jobs"]).exits(1);
    let log = eventually("the renewal is logged", || {
        Some(server.process.stderr()).filter(|log| log.contains("a new certificate is in force"))
    });
    assert_eq!(log.matches("is not that of").count(), 1, "{log}");
}

#[test]
fn a_pair_that_cannot_be_used_stops_the_start() {
    let folder = folder_with(JOBS);
    certify(&folder, "first", EC);
    certify(&folder, "weak", "rsa:1024");
    openssl(
        &folder,
        "pkey -in first.key -aes128 -passout pass:word -out locked.key",
    );
    fs::write(folder.path().join("huge"), vec![b'a'; 2 << 20]).unwrap();
    #[rustfmt::skip]
    let cases = [
        ("absent.crt", "first.key", "cannot read the certificate absent.crt"),
        ("first.crt", "absent.key", "cannot read the key absent.key"),
        ("first.key", "first.crt", "expected a certificate in PEM in first.key"),
        ("first.crt", "locked.key", "without a passphrase, in locked.key"),
        ("first.crt", "first-ca.key", "the key in first-ca.key is not that of"),
        ("weak.crt", "weak.key", "2048 to 4096 bits"),
        ("huge", "first.key", "at most 1 MiB in huge"),
    ];
    for (certificate, key, words) in cases {
        let flags = ["--tls-cert", certificate, "--tls-key", key];
        finish(serve_command(&folder).args(flags))
            .exits(2)
            .says(words);
    }
    finish(serve_command(&folder).args(["--tls-cert", "first.crt"]))
        .exits(2)
        .says("--tls-key");
}

#[test]
fn a_self_signed_certificate_is_its_own_authority_unless_it_is_marked_as_one() {
    for is_marked in [false, true] {
        let folder = folder_with(JOBS);
        let line = format!(
            "req -x509 -nodes -newkey {EC} -subj /CN=first -keyout first.key -out first.crt \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{is_marked}"
        );
        openssl(&folder, &line);
        let server = serve(folder);
        fs::copy(server.path("first.crt"), server.path("first-ca.crt")).unwrap();
        let client = trusting(&server, "first", &["jobs"]).exits(is_marked.into());
        assert_eq!(client.stderr.contains("CA:FALSE"), is_marked);
        assert_eq!(server.process.stderr().contains("CA:FALSE"), is_marked);
    }
}
