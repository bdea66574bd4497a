//! Signing in, and what keeps other sites out.

use reqwest::blocking::RequestBuilder;
use serde_json::json;

use crate::support::{ADMIN, Answer, Server};

fn form(server: &Server, token: &str, next: &str) -> RequestBuilder {
    let mut fields = url::form_urlencoded::Serializer::new(String::new());
    let request = server
        .bare("POST", "/sign-in")
        .header("content-type", "application/x-www-form-urlencoded");
    request.body(
        fields
            .extend_pairs([("token", token), ("next", next)])
            .finish(),
    )
}

/// Signs in, and returns the value for a `Cookie` header.
pub(crate) fn cookie(server: &Server, token: &str) -> String {
    let answer = Answer::to(form(server, token, "/"));
    let line = answer.headers["set-cookie"].to_str().unwrap();
    line.split(';').next().unwrap().to_owned()
}

pub(crate) fn visit(server: &Server, cookie: &str, path: &str) -> Answer {
    Answer::to(
        server
            .bare("GET", path)
            .header("cookie", format!("theme=é; {cookie}").into_bytes()),
    )
}

#[test]
fn every_page_needs_a_session_and_is_returned_to() {
    let server = Server::start();
    for path in [
        "/",
        "/?q=a%20b&tag=c",
        "/timeline",
        "/new",
        "/jobs/a",
        "/jobs/a/edit",
        "/runs/a-1",
    ] {
        let answer = visit(&server, "tocsin_session=made-up", path);
        assert_eq!(answer.status, 303, "{path}");
        let query = answer.headers["location"]
            .to_str()
            .unwrap()
            .strip_prefix("/sign-in?")
            .unwrap();
        let (_, next) = url::form_urlencoded::parse(query.as_bytes())
            .next()
            .unwrap();
        assert_eq!(
            Answer::to(form(&server, ADMIN, &next)).headers["location"],
            path
        );
    }
}

#[test]
fn the_cookie_is_as_narrow_as_the_public_address_allows() {
    for (url, flags) in [
        (None, "Path=/; Max-Age=604800; HttpOnly; SameSite=Lax"),
        (
            Some("https://example.org/t"),
            "Path=/t; Max-Age=604800; HttpOnly; SameSite=Lax; Secure",
        ),
    ] {
        let answer = Answer::to(form(&Server::behind(url), ADMIN, ""));
        let (value, rest) = answer.headers["set-cookie"]
            .to_str()
            .unwrap()
            .split_once("; ")
            .unwrap();
        assert_eq!(rest, flags);
        assert!(!value.contains(ADMIN));
    }
}

#[test]
fn signing_in_leads_to_no_other_site() {
    let server = Server::behind(Some("https://example.org/t"));
    for next in [
        "//example.com",
        "https://example.com",
        "/\\example.com",
        "/\t/example.com",
        "/../x",
        "/%2e%2e/x",
        "/a\r\nb: c",
    ] {
        assert_eq!(
            Answer::to(form(&server, ADMIN, next)).headers["location"],
            "/t/",
            "{next}"
        );
    }
}

#[test]
fn unknown_and_narrow_tokens_cannot_sign_in() {
    let server = Server::start();
    for (token, words) in [
        ("", "unknown"),
        ("guess", "unknown"),
        (&server.token("events"), "cannot sign in"),
    ] {
        let answer = Answer::to(form(&server, token, "/"));
        assert!(!answer.headers.contains_key("set-cookie"));
        assert!(answer.is(403).as_str().unwrap().contains(words));
    }
}

#[test]
fn a_session_ends_with_its_token_with_signing_out_and_with_time() {
    let server = Server::start();
    let status = |cookie| visit(&server, cookie, "/").status;
    let [viewer, left, kept] =
        [&server.token("viewer"), ADMIN, ADMIN].map(|token| cookie(&server, token));
    assert_eq!(
        [&viewer, &left, &kept].map(|cookie| status(cookie)),
        [200; 3]
    );

    server.send("DELETE", "/tokens/viewer", json!({})).is(204);
    server.token("viewer");
    Answer::to(server.bare("POST", "/sign-out").header("cookie", &left)).is(303);
    server.set_instant("2026-03-09T08:29:59Z");
    assert_eq!(
        [&viewer, &left, &kept].map(|cookie| status(cookie)),
        [303, 303, 200]
    );

    server.set_instant("2026-03-09T08:30:00Z");
    assert_eq!(status(&kept), 303);
    visit(&server, &kept, "/api/v1/jobs").is(401);
}

#[test]
fn a_change_by_cookie_needs_the_role_the_header_and_our_origin() {
    let server = Server::start();
    server.add("a", json!({}));
    let [viewer, operator] =
        ["viewer", "operator"].map(|role| cookie(&server, &server.token(role)));
    let bare = |cookie| {
        server
            .bare("POST", "/api/v1/jobs/a/pause")
            .header("cookie", cookie)
    };
    let pause = |cookie| bare(cookie).header("x-requested-with", "tocsin");

    visit(&server, &viewer, "/api/v1/jobs").is(200);
    Answer::to(pause(&viewer)).refuses(403, "needs the role operator");
    Answer::to(bare(&operator)).refuses(403, "X-Requested-With");
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://example.com"),
        ("origin", "null"),
    ] {
        Answer::to(pause(&operator).header(name, value)).refuses(403, "another site");
        Answer::to(form(&server, ADMIN, "/").header(name, value)).is(403);
        Answer::to(
            server
                .bare("POST", "/sign-out")
                .header("cookie", &operator)
                .header(name, value),
        )
        .is(403);
    }
    assert_eq!(server.get("/jobs/a").is(200)["paused"], false);
    assert_eq!(
        Answer::to(pause(&operator).header("origin", &server.url)).is(200)["paused"],
        true
    );
}

#[test]
fn behind_a_proxy_links_have_the_prefix_and_the_origin_is_the_public_one() {
    let server = Server::behind(Some("https://Example.org:443/t"));
    server.add("a", json!({}));
    let cookie = cookie(&server, ADMIN);
    assert_eq!(visit(&server, &cookie, "/t").headers["location"], "/t/");
    assert_eq!(
        visit(&server, "", "/t/?q=a").headers["location"],
        "/t/sign-in?next=%2F%3Fq%3Da"
    );
    visit(&server, "", "/t/assets/tocsin.js").is(200);
    for path in ["/", "/t/"] {
        let page = visit(&server, &cookie, path).is(200);
        let page = page.as_str().unwrap();
        assert!(page.contains("href=\"/t/jobs/a\""));
        assert_eq!(page.matches("=\"/").count(), page.matches("=\"/t").count());
    }
    Answer::to(form(&server, ADMIN, "/").header("origin", "https://example.org")).is(303);
    Answer::to(form(&server, ADMIN, "/").header("origin", &server.url)).is(403);
}

#[test]
fn pages_and_errors_carry_the_policy_and_are_not_cached() {
    let server = Server::start();
    let cookie = cookie(&server, ADMIN);
    for (path, status) in [
        ("/", 200),
        ("/sign-in", 200),
        ("/?page=x", 400),
        ("/nowhere", 404),
    ] {
        let answer = Answer::to(
            server
                .bare("GET", path)
                .header("cookie", &cookie)
                .header("accept", "text/html"),
        );
        let policy = answer.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"));
        assert_eq!(answer.headers["cache-control"], "no-store");
        assert_eq!(answer.headers["content-type"], "text/html; charset=utf-8");
        answer.is(status);
    }
}

#[test]
fn an_asset_is_sent_again_only_if_it_differs() {
    let server = Server::start();
    let get = |name| server.bare("GET", &format!("/assets/{name}"));
    let tag = Answer::to(get("tocsin.css")).headers["etag"].clone();
    Answer::to(get("tocsin.css").header("if-none-match", &tag)).is(304);
    Answer::to(get("tocsin.js").header("if-none-match", &tag)).is(200);
}
