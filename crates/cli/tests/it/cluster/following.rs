//! Following a log while servers come and go.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use reqwest::Method;
use rustix::process::Signal;

use super::harness::Cluster;
use crate::process::Running;
use crate::server::{Server, TOKEN};
use crate::support::command;

/// The URL of a load balancer that takes the first of `servers` that is up.
fn balancer(servers: [&Server; 2]) -> io::Result<String> {
    let addresses = servers.map(|it| it.url.replace("http://", "").replace('/', ""));
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Some(server) = addresses.iter().find_map(|it| TcpStream::connect(it).ok()) else {
                continue;
            };
            let back = (server.try_clone()?, client.try_clone()?);
            for (mut from, mut to) in [(client, server), back] {
                thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Both)
                });
            }
        }
        io::Result::Ok(())
    });
    Ok(url)
}

#[test]
fn a_followed_log_goes_on_at_another_server_where_it_stopped() {
    let cluster = Cluster::new(
        r#"[jobs.etl]
        nodes = ["b"]
        [jobs.etl.steps]
        first.command = "echo done"
        left = { needs = ["first"], command = "echo l1; until test -e l; do sleep 0.02; done; echo l2" }
        right = { needs = ["first"], command = "until test -e r; do sleep 0.02; done; echo r1; until test -e end; do sleep 0.02; done; echo r2" }"#,
    );
    let (a, b) = (cluster.serve("a"), cluster.serve("b"));
    let id = b.trigger_run("etl");
    let url = balancer([&a, &b]).unwrap();
    let variables = [("TOCSIN_URL", url.as_str()), ("TOCSIN_TOKEN", TOKEN)];
    let follower = Running::start(command(&["logs", &id, "-f"]).envs(variables));
    let open = |gate| std::fs::write(cluster.path(gate), "").unwrap();
    follower.shows("l1");
    open("r");
    follower.shows("r1");
    a.stop(Signal::KILL);
    open("end");
    follower.shows("r2");
    open("l");
    assert_eq!(
        follower.wait().exits(0).stdout,
        "==> first <==\ndone\n\n==> left <==\nl1\n\n==> right <==\nr1\nr2\n\n==> left <==\nl2\n"
    );
    for cursor in ["x", "1", "1-0.0-0.0", "2-0.0-1.0-1.0"] {
        let path = format!("/runs/{id}/log?cursor={cursor}");
        assert_eq!(b.send(Method::GET, &path, None).0, 400, "{cursor}");
    }
}
