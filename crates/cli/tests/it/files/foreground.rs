//! `tocsin run --watch`.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::geteuid;
use tempfile::TempDir;

use super::upload;
use crate::process::Running;
use crate::support::command;

const ARRIVES: &str = "on new file arrives";
const NOBODY: u32 = 65534;

/// Watches `in/*` in `folder`. The flags are split at spaces.
fn run(folder: &TempDir, schedule: &str, flags: &str, script: &str) -> Command {
    let mut run = command(&[
        "run",
        "--schedule",
        schedule,
        "--watch",
        "in/*",
        "--settle",
        "100ms",
    ]);
    run.args(flags.split(' '))
        .args(["--", "sh", "-c", script])
        .current_dir(folder);
    run
}

fn folder_of(names: &[&[u8]]) -> TempDir {
    let folder = TempDir::new().expect("a folder");
    for name in names {
        upload(&folder.path().join("in").join(OsStr::from_bytes(name)), "x");
    }
    folder
}

#[test]
fn any_name_reaches_the_command_whole() {
    let names: [&[u8]; 6] = [
        b"a b",
        b"'\"",
        b"two\nlines\n",
        b"-rf",
        b"$(exit 1);*",
        b"\xff\xfe",
    ];
    let folder = folder_of(&names);
    let script = r#"cat "$TOCSIN_FILE" && rm "$TOCSIN_FILE""#;
    let done = Running::start(&mut run(&folder, ARRIVES, "--repeat 6", script)).wait();
    assert_eq!(done.exits(0).stdout, "xxxxxx");
    assert_eq!(fs::read_dir(folder.path().join("in")).unwrap().count(), 0);
}

#[test]
fn repeat_and_duration_bound_the_runs() {
    let folder = folder_of(&[b"a", b"b", b"c"]);
    let output = |flags, script| {
        Running::start(&mut run(&folder, ARRIVES, flags, script))
            .wait()
            .exits(0)
            .stdout
    };
    assert_eq!(output("--repeat 2", "echo ran"), "ran\nran\n");
    assert_eq!(
        output("--schedule-duration 3s", "sleep 3; echo ran"),
        "ran\n"
    );
}

#[test]
fn polling_waits_for_a_file_and_names_a_missing_folder() {
    let folder = folder_of(&[]);
    let schedule = "on file polling Su-Sa @00:00/00:00:01-24:00";
    let running = Running::start(&mut run(
        &folder,
        schedule,
        "--repeat 1",
        r#"cat "$TOCSIN_FILE""#,
    ));
    running.shows("cannot read");
    upload(&folder.path().join("in/a"), "order");
    assert_eq!(running.wait().exits(0).stdout, "order");
}

#[test]
fn a_file_that_cannot_be_read_is_a_failure() {
    let folder = folder_of(&[b"open", b"shut"]);
    fs::set_permissions(folder.path().join("in/shut"), Permissions::from_mode(0o000)).unwrap();
    let mut run = run(
        &folder,
        "on new file arrives failure",
        "--repeat 1",
        r#"basename "$TOCSIN_FILE""#,
    );
    if geteuid().is_root() {
        // Root reads everything, and another user may not reach the build folder.
        let copy = folder.path().join("tocsin");
        assert!(
            Command::new("cp")
                .arg(run.get_program())
                .arg(&copy)
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let mut unprivileged = Command::new(copy);
        unprivileged
            .args(run.get_args())
            .env("TZ", "UTC")
            .current_dir(&folder)
            .uid(NOBODY)
            .gid(NOBODY);
        run = unprivileged;
    }
    assert_eq!(Running::start(&mut run).wait().exits(0).stdout, "shut\n");
}
