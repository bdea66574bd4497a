//! A crontab's guards, checked against real shells.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use jiff::tz::TimeZone;
use serde_json::Value;
use tocsin_config::{Import, ImportFormat, ImportOptions, Source};
use tocsin_engine::{Action, Outcome};

fn imported(shell: &str, line: &str) -> Value {
    let now = "2026-03-02T00:00Z".parse().expect("an instant");
    let mut import = Import::new(ImportOptions::new(TimeZone::UTC, now));
    let text = format!("SHELL={shell}\n@daily {line}\n");
    let source = Source::from_reader("tab", text.as_bytes()).expect("a text");
    (import.add(ImportFormat::Crontab, &source, None)).expect("a crontab");
    import.jobs().values().next().expect("a job").clone()
}

/// The exit status and the output, in a folder where `./work` says so and exits with `status`.
fn run(shell: &str, script: &str, has_flag: bool, status: u8) -> (i32, String) {
    let folder = tempfile::tempdir().expect("a folder");
    fs::create_dir(folder.path().join("sub")).expect("a folder");
    for place in [folder.path(), &folder.path().join("sub")] {
        let work = place.join("work");
        // A link, since a file that another thread's child still has open cannot be executed.
        std::os::unix::fs::symlink("/bin/sh", &work).expect("a link");
        fs::write(
            place.join("it"),
            format!("echo \"worked $*\"; exit {status}"),
        )
        .expect("a file");
        if has_flag {
            let flag = place.join("flag");
            fs::write(&flag, "").expect("a file");
            fs::set_permissions(flag, fs::Permissions::from_mode(0o755)).expect("a mode");
        }
    }
    let mut command = Command::new(shell);
    let done = command.args(["-c", script]).current_dir(&folder).output();
    let done = done.expect("the shell starts");
    let output = String::from_utf8_lossy(&done.stdout).into_owned();
    (done.status.code().expect("an exit"), output)
}

/// How Tocsin takes the line, which must print what it prints under cron.
fn ending(shell: &str, line: &str, has_flag: bool, status: u8) -> &'static str {
    let job = imported(shell, line);
    let script = job["command"].as_str().expect("a line");
    let (code, output) = run(shell, script, has_flag, status);
    let (original, original_output) = run(shell, line, has_flag, status);
    assert_eq!(output, original_output, "{script}");
    let Action::Command(command) = crate::job::resolve(job.clone()).expect("a job").job.action
    else {
        panic!("{job}")
    };
    let ending = command.ending(code);
    match (ending.outcome, ending.is_skip) {
        (Outcome::Succeeded, true) => "skipped",
        (Outcome::Succeeded, false) => "succeeded",
        _ => {
            assert!(
                code == original || (code, original) == (1, 199),
                "{script}: {code}"
            );
            "failed"
        }
    }
}

#[test]
fn a_false_guard_skips_and_any_failure_of_the_work_fails() {
    let posix = [
        "[ -f flag ] && ./work it",
        "test -f flag&&./work it 'a && b' \"; $(echo \"c;\" ')')\" 2>&1 # é; [ x ] && y",
        "[ \"$(ls flag 2>/dev/null | wc -l)\" -eq `echo 1` ] && exec ./work it;",
        "cd sub && A=1 && [ -d . ] && ! test ! -f flag && export A && ./work it $A",
        "cd sub; A='x y'; LC_ALL=C /usr/bin/test -f flag && ./work it \"${A#x;}\"",
        "[ -f none ] || [ -f flag ] && { echo a; ./work it; }",
        "[ -f flag ] && (echo a; ./work it)",
        "[ -f flag ] && for x in if done; do if true; then ./work it $x; fi done",
        "[ -f flag ] && echo a | ./work it \\;",
        "date -r flag 2>/dev/null | /bin/grep -q . && ./work it",
        "expr \"$(ls flag 2>/dev/null)\" = flag > /dev/null && ./work it",
        "PATH=$PWD:$PATH; command -v flag > /dev/null && ./work it",
    ];
    let shells = ["/bin/sh", "/bin/bash"].into_iter();
    let cases = shells.flat_map(|shell| posix.map(|line| (shell, line)));
    for (shell, line) in cases.chain([("/bin/bash", "[[ -d . && ( -f flag ) ]] && ./work it")]) {
        assert_eq!(ending(shell, line, false, 0), "skipped", "{line}");
        assert_eq!(ending(shell, line, true, 0), "succeeded", "{line}");
        for status in [1, 2, 199] {
            assert_eq!(ending(shell, line, true, status), "failed", "{line}");
        }
    }
    for status in 1..=255 {
        assert_eq!(ending("/bin/sh", posix[0], true, status), "failed");
    }
}

#[test]
fn only_a_guard_that_is_false_before_any_work_is_a_skip() {
    for shell in ["/bin/sh", "/bin/bash"] {
        for (line, expected) in [
            ("[ a -eq 1 ] && ./work it", "failed"),
            ("cd none && [ -f flag ] && ./work it", "failed"),
            ("./work it && [ -f flag ] && ./work it", "failed"),
            ("[ -d . ] && ./work it && [ -f flag ]", "failed"),
            ("[ -f flag ]", "failed"),
            ("./work it; [ -f flag ] && ./work it", "succeeded"),
        ] {
            assert_eq!(ending(shell, line, false, 0), expected, "{line}");
        }
        assert_eq!(
            ending(shell, "true; [ -f flag ] && ./work it", true, 199),
            "failed"
        );
    }
}

#[test]
fn any_other_line_stays_as_it_is() {
    let guarded = "[ -f flag ] && ./work";
    assert_eq!(imported("/bin/tcsh", guarded)["command"], guarded);
    for line in [
        "[ -f flag ] || ./work",
        "[ -f flag ] && ./work || ./other",
        "[ -f flag ] && ./work; ./other",
        "[ -f flag ] && ./work &",
        "if true; then [ -f flag ] && ./work; fi",
        "echo '[ -f flag ] && ./work'",
        "[ -f flag ] && echo \"open",
        "[ -f flag ] &&",
        "./dump | grep -q ok && ./work",
        "date | grep 7 | ./work && ./other",
        "test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }",
    ] {
        let job = imported("/bin/sh", line);
        assert_eq!(
            (&job["command"], job.get("exit_codes")),
            (&line.into(), None)
        );
    }
}
