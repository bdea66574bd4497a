//! A `tocsin` that is still running, and the processes below it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use tempfile::TempDir;

use crate::support::Finished;

/// Long enough for a busy machine. Only a test that fails waits it out.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` has an answer.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(answer) = probe() {
            return answer;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The process id that a test's command writes to `file`, once it has.
#[track_caller]
pub(crate) fn pid_in(file: &Path) -> Pid {
    eventually("a process id is written", || {
        Pid::from_raw(fs::read_to_string(file).ok()?.trim().parse().ok()?)
    })
}

/// Whether the process exists, even as a zombie.
pub(crate) fn exists(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

/// A child whose output goes to files. It is killed if the test ends first.
pub(crate) struct Running {
    child: Child,
    output: TempDir,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let output = TempDir::new().expect("a folder for output");
        let file = |name| File::create(output.path().join(name)).expect("a file for output");
        let child = command
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .spawn()
            .expect("the binary starts");
        Self { child, output }
    }

    pub(crate) fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub(crate) fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(
            &fs::read(self.output.path().join(name)).expect("the output is there"),
        )
        .into()
    }

    /// Waits until either stream holds `part`.
    #[track_caller]
    pub(crate) fn shows(&self, part: &str) {
        let shown = || (self.stdout().contains(part) || self.stderr().contains(part)).then_some(());
        eventually(&format!("{part:?} is shown"), shown);
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("the process is there");
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Finished {
        let status = eventually("the process ends", || {
            self.child.try_wait().expect("it can be waited for")
        });
        Finished {
            status: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "standard output:\n{}\nstandard error:\n{}",
                self.stdout(),
                self.stderr()
            );
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
