//! `tocsin recover`.

use crate::server::Server;

#[test]
fn it_lists_and_estimates_and_queues_only_with_apply() {
    let server = Server::start(
        "[jobs.load]
        schedule = '0 5 1 JAN *'
        timezone = 'UTC'
        command = '[ ! -e broken ]'",
    );
    let run = |day| server.client(&["trigger", "load", "--occurrence", day, "--wait"]);
    for day in ["2020-01-01", "2021-01-01", "2022-01-01"] {
        run(day).exits(0);
    }
    std::fs::write(server.path("broken"), "").unwrap();
    run("2023-01-01").exits(1);
    std::fs::remove_file(server.path("broken")).unwrap();

    let recover = |more: &[&str]| {
        let period = ["recover", "--from", "2020-01-01", "--to", "2023-06-01"];
        server.client(&[&period, more].concat()).exits(0)
    };
    (recover(&[])
        .prints("Failed: 1")
        .prints("it exited with status 1"))
    .prints("All should end by")
    .prints("--apply queues them");
    assert_eq!(recover(&["--json"]).json()["reruns"][0]["run"], "load-4");
    recover(&["--apply"]).prints("Queued 1.");
    server.ended("load-4").succeeds();
    recover(&["--apply"]).prints("Nothing in this period needs mending.");
}
