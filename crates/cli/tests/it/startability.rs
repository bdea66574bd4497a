//! Scripts that cannot start.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::server::{Server, folder_with};
use crate::support::{command, finish};

const RETURNS: &str = "its lines end in a carriage return";

/// Each script's name, text and mode, and what is said of it.
const SCRIPTS: [(&str, &str, u32, &str); 7] = [
    ("crlf", "#!/bin/sh\r\ntrue\r\n", 0o755, RETURNS),
    ("crlf-env", "#!/usr/bin/env sh\r\ntrue\r\n", 0o755, RETURNS),
    ("crlf-option", "#!/bin/sh -e\r\ntrue\r\n", 0o755, RETURNS),
    ("plain", "#!/bin/sh\n", 0o644, "it is not executable"),
    ("bom", "\u{feff}#!/bin/sh\n", 0o755, "a byte-order mark"),
    (
        "gone",
        "#! /no/sh -x\n",
        0o755,
        "its interpreter `/no/sh` is",
    ),
    (
        "env",
        "#!/usr/bin/env nosh\n",
        0o755,
        "its interpreter `nosh` is",
    ),
];

#[test]
fn check_and_the_run_both_name_what_keeps_a_script_from_starting() {
    let mut jobs = String::from("jobs.sound.command = './bin/sound'\n");
    for (name, ..) in SCRIPTS {
        jobs += &format!(
            "jobs.{name}-list.command = ['./bin/{name}']
            jobs.{name}-line.command = 'cd bin && ./{name} >/dev/null 2>&1'
            jobs.{name}-path = {{ command = '{name}.sh', env.PATH = 'bin:/usr/bin:/bin' }}
            jobs.{name}-later = {{ command = 'echo; ~/bin/{name}', env.HOME = '.' }}\n"
        );
    }
    let folder = folder_with(&jobs);
    let bin = folder.path().join("bin");
    fs::create_dir(&bin).unwrap();
    let sound = ("sound", "#!/usr/bin/env sh\nexit 127 # \r\n", 0o755, "");
    for (name, text, mode, _) in SCRIPTS.into_iter().chain([sound]) {
        for file in [bin.join(name), bin.join(format!("{name}.sh"))] {
            fs::write(&file, text).unwrap();
            fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
        }
    }
    let check = finish(command(&["check", "--jobs", "jobs.toml"]).current_dir(&folder)).stderr;
    assert!(!check.contains("sound"), "{check}");

    let server = Server::start_in(folder, |_| {});
    let attempt = |job: &str| {
        server.client(&["trigger", job, "--wait"]);
        server.get(&format!("/runs/{job}-1"))["attempts"][0].clone()
    };
    for (name, _, _, cause) in SCRIPTS {
        for (form, written) in [
            ("list", format!("/bin/{name}")),
            ("line", format!("./{name}")),
            ("path", format!("{name}.sh")),
            ("later", format!("`./bin/{name}")),
        ] {
            let expected = format!("{written}`: {cause}");
            // An earlier command of the line may yet make or mend the script.
            let is_checked = form != "later";
            assert_eq!(check.contains(&expected), is_checked, "{expected}");
            let error = attempt(&format!("{name}-{form}"))["error"].to_string();
            assert!(error.contains(&expected), "{name}-{form}: {error}");
        }
    }
    let sound = attempt("sound");
    assert!(sound["exit_code"] == 127 && sound["error"].is_null());
}

#[test]
fn check_does_not_look_here_for_what_a_worker_has() {
    let jobs = |nodes: &str| {
        format!(
            "[defaults]\n{nodes}\nenv_file = 'absent.env'
            [jobs.a]\ncommand = ['./absent']\nuser = 'absent'\ncwd = 'absent'\nenv.A = '${{ABSENT}}'
            [jobs.b]\njavascript.source = 'import \"./absent.js\"'
            [jobs.c]\njavascript.file = 'absent.js'\nschedule = 'on new file arrives'\nwatch = 'absent/*'"
        )
    };
    let said = |jobs: &str, flags: &[&str]| {
        let folder = folder_with(jobs);
        let mut check = command(&["check", "--jobs", "jobs.toml"]);
        finish(check.args(flags).current_dir(&folder)).stderr
    };
    assert!(said(&jobs(""), &[]).contains("absent"));
    assert_eq!(said(&jobs(""), &["--on-workers"]), "");
    assert_eq!(said(&jobs("nodes = ['db']"), &[]), "");
    let secret = "jobs.a = { command = 'curl -u me:hunter2 x', nodes = ['db'] }";
    assert!(said(secret, &[]).contains("only a server can run this job, because of `"));
}
