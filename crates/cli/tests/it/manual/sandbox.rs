//! A shell in which one page's examples reach nothing but its own folder, servers and databases.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use regex_lite::{Captures, Regex};
use rustix::process::Signal;
use tempfile::TempDir;
use tocsin_testing::Database;

use super::page::REPOSITORY;
use super::usage;
use crate::process::{Running, eventually};
use crate::support::{Finished, finish};

/// What a page takes from its reader's machine.
const BORROWED: &str = r#"(?x)
    (?<database> postgres(ql)?://[^\s'"]* )
  | (?<server> http://127\.0\.0\.1:7420 )
  | (?<listen> \ --listen[\ =]\S+ )
  | (?<lead> ^|[\s='">(] ) (?<path> /(backups|etc|home|mnt|opt|root|run|srv|tmp|usr|var)/ )
"#;

/// Until a server starts, the client has an address at which none can listen.
const NO_SERVER: &str = "http://127.0.0.1:0";

pub(super) struct Sandbox {
    servers: Vec<Running>,
    /// By the address that the page gives each.
    databases: HashMap<String, Database>,
    /// The working folder, which also stands for `/`.
    folder: TempDir,
    borrowed: Regex,
}

impl Sandbox {
    pub(super) fn new() -> Self {
        let folder = TempDir::new().expect("a folder");
        let mut props = Command::new("bash");
        props.arg(format!("{REPOSITORY}/crates/cli/tests/it/manual/props.sh"));
        props.args([REPOSITORY, env!("CARGO_BIN_EXE_tocsin")]);
        finish(props.current_dir(&folder)).exits(0);
        Self {
            servers: Vec::new(),
            databases: HashMap::new(),
            folder,
            borrowed: Regex::new(BORROWED).expect("a valid pattern"),
        }
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).expect("a written file");
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// Runs a line as its reader would. A server or worker stays up, and `tocsin run` gets Ctrl-C once it
    /// has printed `awaited`, or else its first line.
    pub(super) fn run(&mut self, line: &str, awaited: Option<&str>) -> Finished {
        let line = self.confined(line);
        let call = usage::calls(&line).pop().unwrap_or_default();
        match call.first().map(String::as_str) {
            Some("serve") => self.serve(&line, &call),
            Some("worker") => {
                let worker = self.start(&format!("exec env {line}"));
                worker.shows("working for");
                self.keep(worker)
            }
            Some("run") => {
                let running = self.start(&format!("exec env {line}"));
                running.shows(awaited.unwrap_or("tocsin: "));
                running.signal(Signal::INT);
                running.wait()
            }
            _ => self.start(&line).wait(),
        }
    }

    pub(super) fn repeat_until_success(&mut self, line: &str) {
        eventually(line, || {
            (self.run(line, None).status == Some(0)).then_some(())
        });
    }

    pub(super) fn stop_servers(&mut self) {
        for server in self.servers.drain(..) {
            server.signal(Signal::TERM);
            server.wait().exits(0);
        }
    }

    /// Gives the result so far, once the server listens.
    fn serve(&mut self, line: &str, arguments: &[String]) -> Finished {
        for jobs in arguments.iter().map(|file| self.read(file)) {
            let names_host = jobs.contains("://") || jobs.contains("host =");
            assert!(!names_host, "`{line}` would serve jobs that name a host");
        }
        if self.databases.is_empty() {
            self.stop_servers();
        }
        let listening = line.replacen("tocsin serve", "tocsin serve --listen 127.0.0.1:0", 1);
        assert_ne!(listening, line, "the server's port cannot be set");
        let server = self.start(&format!("exec env {listening}"));
        let url = eventually(&format!("`{line}` listens"), || {
            let log = server.stderr();
            assert!(!log.contains("error: "), "{line}");
            Some(
                log.split_once("listening on ")?
                    .1
                    .split_once(' ')?
                    .0
                    .to_owned(),
            )
        });
        self.write(
            ".shell",
            &format!("{}TOCSIN_URL={url}\n", self.read(".shell")),
        );
        self.keep(server)
    }

    /// Gives a server's or a worker's result so far.
    fn keep(&mut self, server: Running) -> Finished {
        let started = Finished {
            status: Some(0),
            stdout: server.stdout(),
            stderr: server.stderr(),
        };
        self.servers.push(server);
        started
    }

    /// Variables and functions last from one line to the next, in the file `.shell`.
    fn start(&self, line: &str) -> Running {
        let root = self.folder.path();
        let script = format!(
            "set -o pipefail; . ./.shell; trap '{{ export -p; declare -f; }} > {}/.shell' EXIT\n{line}",
            root.display()
        );
        let mut shell = Command::new(root.join("bin/bash"));
        shell.args(["-c", &script]).current_dir(root).env_clear();
        shell
            .env("PATH", root.join("bin"))
            .env("HOME", root.join("home"));
        shell.env("TOCSIN_URL", NO_SERVER).env("TZ", "UTC");
        Running::start(shell.stdin(Stdio::null()))
    }

    /// `line` with this sandbox's paths and addresses. It is refused if it names any other.
    fn confined(&mut self, line: &str) -> String {
        let rest = self.borrowed.replace_all(line, "");
        assert!(
            !["://", "--url", "TOCSIN_URL="]
                .iter()
                .any(|it| rest.contains(it)),
            "`{line}` names another host: mark it as `not run`"
        );
        let ours = |found: &Captures<'_>| {
            if found.name("database").is_some() {
                let database = self.databases.entry(found[0].into());
                database.or_insert_with(Database::fresh).url()
            } else if found.name("server").is_some() {
                "$TOCSIN_URL".into()
            } else if found.name("listen").is_some() {
                String::new()
            } else {
                let root = self.folder.path().display();
                format!("{}{root}{}", &found["lead"], &found["path"])
            }
        };
        self.borrowed.replace_all(line, ours).into_owned()
    }
}
