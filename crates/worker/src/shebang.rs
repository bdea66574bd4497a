//! Why a script does not start. The system and the shell say only "not found" or "permission denied".

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tocsin_engine::shell::{ScriptFault, every_program};
use tocsin_engine::{Command, JobName};

use crate::blocking::Share;
use crate::inspection::inspect;

/// As much as Linux reads of a `#!` line.
const HEAD_BYTES: u64 = 256;
/// A folder that hangs must not keep an attempt from ending.
const DIAGNOSED_WITHIN: Duration = Duration::from_secs(2);
/// Others, such as Perl and Python, take a carriage return after their options in their stride.
const SHELLS: [&str; 6] = ["sh", "ash", "bash", "dash", "ksh", "zsh"];

/// What is wrong with the file that `name` stands for in `cwd` or `path`, if there is one.
pub fn script_fault(name: &str, path: &OsStr, cwd: &Path) -> Option<ScriptFault> {
    let subject = cwd.join(name);
    let (name, path, cwd) = (name.to_owned(), path.to_owned(), cwd.to_owned());
    inspect(&subject, move || find_fault(&name, &path, &cwd))?
}

fn find_fault(name: &str, path: &OsStr, cwd: &Path) -> Option<ScriptFault> {
    let file = locate(name, path, cwd)?;
    if file.metadata().ok()?.permissions().mode() & 0o111 == 0 {
        return Some(ScriptFault::NotExecutable);
    }
    let mut head = Vec::new();
    let mut reader = File::open(file).ok()?.take(HEAD_BYTES);
    reader.read_to_end(&mut head).ok()?;
    let marks: [&[u8]; 3] = [b"\xef\xbb\xbf#!", b"\xff\xfe#\0!\0", b"\xfe\xff\0#\0!"];
    if marks.iter().any(|mark| head.starts_with(mark)) {
        return Some(ScriptFault::ByteOrderMark);
    }
    let line = head.strip_prefix(b"#!")?.split(|&it| it == b'\n').next()?;
    let line = String::from_utf8_lossy(line);
    let words: Vec<_> = line
        .split([' ', '\t'])
        .filter(|it| !it.is_empty())
        .collect();
    let (&interpreter, arguments) = words.split_first()?;
    let base = interpreter.rsplit('/').next().unwrap_or_default();
    let sought = match arguments {
        [program] if base == "env" && !program.starts_with('-') => Some(*program),
        _ => None,
    };
    if sought.unwrap_or(interpreter).contains('\r') || SHELLS.contains(&base) && line.contains('\r')
    {
        return Some(ScriptFault::CarriageReturn);
    }
    if !cwd.join(interpreter).is_file() {
        return Some(ScriptFault::NoInterpreter(interpreter.into()));
    }
    let missing = sought.filter(|program| which::which_in(program, Some(path), cwd).is_err());
    missing.map(|program| ScriptFault::NotInPath(program.into()))
}

/// The file that would be started, or else the one that would if it were executable.
fn locate(name: &str, path: &OsStr, cwd: &Path) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(cwd.join(name)).filter(|file| file.is_file());
    }
    which::which_in(name, Some(path), cwd).ok().or_else(|| {
        let mut files = std::env::split_paths(path).map(|folder| cwd.join(folder).join(name));
        files.find(|file| file.is_file())
    })
}

/// The first fault of a script that `action` starts, with its fix.
pub(crate) async fn diagnose(job: &JobName, action: &Command, path: OsString) -> Option<String> {
    let programs = every_program(action);
    let search = Share::of("diagnosis", job).run(move || {
        programs.iter().find_map(|(name, cwd)| {
            let fault = find_fault(name, &path, cwd)?;
            Some(format!("{}; {}", fault.message(name), fault.help()))
        })
    });
    tokio::time::timeout(DIAGNOSED_WITHIN, search)
        .await
        .ok()?
        .ok()?
}
