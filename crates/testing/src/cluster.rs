//! A cluster for one test.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{OpenOptionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::programs::{as_owner, other_user, program, run};
use crate::sql::rows;

/// Cleans up when its input ends, which it also does if the test's process is killed.
const KEEPER: &str = r#"read -r _; "$1" stop -D "$2/data" -m immediate; rm -rf "$2""#;

/// A private PostgreSQL cluster, which ends with this value or with the process.
///
/// Its superuser `tocsin` needs no password.
pub struct Postgres {
    folder: PathBuf,
    port: u16,
    keeper: Child,
    settings: &'static str,
}

impl Postgres {
    /// Makes a cluster and starts it.
    pub fn start() -> Self {
        // No test cuts the power, so nothing needs to reach the disk.
        Self::with_settings("-c fsync=off -c shared_buffers=32MB")
    }

    /// Starts one with PostgreSQL's default settings, which sync every commit.
    pub fn durable() -> Self {
        Self::with_settings("")
    }

    fn with_settings(settings: &'static str) -> Self {
        let folder = tempfile::Builder::new().prefix("tocsin-pg-").tempdir();
        let folder = folder.expect("a temporary folder").keep();
        chown(&folder, other_user(), other_user()).expect("the folder changes hands");
        let keeper = as_owner("sh".as_ref(), &folder)
            .args(["-c", KEEPER, "keeper"])
            .args([&program("pg_ctl"), &folder])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts");
        let mut cluster = Self {
            folder,
            port: 0,
            keeper,
            settings,
        };
        let args = [
            "-Ddata",
            "-Utocsin",
            "-Atrust",
            "-EUTF8",
            "--no-locale",
            "--no-sync",
        ];
        run("initdb", &cluster.folder, &args).expect("a cluster is made");
        // Another test may take the port first.
        for _ in 0..5 {
            let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
            cluster.port = free.expect("a free port").port();
            if cluster.try_to_start() {
                return cluster;
            }
        }
        panic!("PostgreSQL did not start: {}", cluster.log());
    }

    /// The address of a database that was empty at the start.
    pub fn url(&self) -> String {
        format!("postgres://tocsin@127.0.0.1:{}/postgres", self.port)
    }

    /// The port, on 127.0.0.1 and in the socket's name.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The folder of the Unix socket.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs statements, and gives their rows as text. A null is empty.
    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        rows(&self.url(), sql).expect("the statements succeed")
    }

    /// Replaces a file of the data folder, such as `pg_hba.conf` or `server.key`.
    pub fn put_file(&self, name: &str, contents: &[u8]) {
        let path = self.folder.join("data").join(name);
        let mut options = fs::File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        (options.open(&path))
            .and_then(|mut file| file.write_all(contents))
            .and_then(|()| chown(&path, other_user(), other_user()))
            .expect("the file is written");
    }

    /// What the server has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    /// Shuts down in good order, ending every session.
    pub fn stop(&self) {
        self.control(&["stop", "-m", "fast"])
            .expect("PostgreSQL stops");
    }

    /// Ends at once and without a checkpoint, so that the next start has to recover.
    pub fn crash(&self) {
        self.control(&["stop", "-m", "immediate"])
            .expect("PostgreSQL stops");
    }

    /// Starts again on the same port, after [`stop`](Self::stop) or [`crash`](Self::crash).
    pub fn resume(&self) {
        // Some outgoing connection may have been given the port meanwhile.
        let deadline = Instant::now() + Duration::from_secs(90);
        while !self.try_to_start() {
            assert!(
                Instant::now() < deadline,
                "PostgreSQL did not start: {}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// Stops and resumes.
    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    fn try_to_start(&self) -> bool {
        let settings = format!(
            "-p {} -h 127.0.0.1 -k '{}' {}",
            self.port,
            self.folder.display(),
            self.settings
        );
        self.control(&["start", "-l", "log", "-o", &settings])
            .is_ok()
    }

    fn control(&self, args: &[&str]) -> Result<(), String> {
        run(
            "pg_ctl",
            &self.folder,
            &[&["-Ddata", "-w", "-t120"], args].concat(),
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.keeper.wait();
    }
}
