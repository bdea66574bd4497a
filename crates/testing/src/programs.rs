//! Finding and running PostgreSQL's programs.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// `nobody`, since PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

/// The user who owns a cluster, if that is not this process's.
pub(crate) fn other_user() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(UNPRIVILEGED)
}

/// Debian keeps the server's programs off the path, in a folder for each version.
pub(crate) fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter();
    let mut debian: Vec<_> = (versions.flatten().flatten())
        .map(|version| version.path().join("bin"))
        .collect();
    debian.sort();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = debian.into_iter().rev().chain(std::env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").exists());
    folder
        .expect("this test needs PostgreSQL: install Debian's `postgresql` package, as scripts/test does, or put initdb on the path")
        .join(name)
}

/// A command that runs in `folder` as the cluster's owner.
pub(crate) fn as_owner(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("LC_ALL", "C");
    if let Some(user) = other_user() {
        command.uid(user).gid(user);
    }
    command
}

pub(crate) fn succeed(command: &mut Command) -> Output {
    let output = command.output().expect("the program starts");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {complaint}");
    output
}

pub(crate) fn psql(url: &str, sql: &str) -> Command {
    let mut command = Command::new(program("psql"));
    command
        .env("PGCLIENTENCODING", "UTF8")
        .args(["-XqAtw", "-F", "\x1f", "-0", "-v", "ON_ERROR_STOP=1"])
        .args(["-d", url, "-c", sql]);
    command
}

pub(crate) fn rows(url: &str, sql: &str) -> Vec<Vec<String>> {
    let output = succeed(&mut psql(url, sql));
    String::from_utf8_lossy(&output.stdout)
        .split_terminator('\0')
        .map(|row| row.split('\x1f').map(str::to_owned).collect())
        .collect()
}
