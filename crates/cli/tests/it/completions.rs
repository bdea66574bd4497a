//! `tocsin completions` and `tocsin man`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{finish, tocsin};

/// The commands that the help of `path` lists.
fn commands_of(path: &[&str]) -> Vec<String> {
    let help = tocsin(&[path, &["-h"]].concat()).exits(0).stdout;
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    list.take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .map(String::from)
        .collect()
}

/// What bash offers for the last of `words`.
fn offered_by_bash(words: &[&str]) -> Vec<String> {
    const ASK: &str = r#"source "$0"; COMP_WORDS=(tocsin "$@"); COMP_CWORD=$#
        _tocsin tocsin "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\n' "${COMPREPLY[@]}""#;
    let script = tempfile::NamedTempFile::new().expect("a file");
    fs::write(&script, tocsin(&["completions", "bash"]).exits(0).stdout).expect("a script");
    let mut bash = Command::new("bash");
    let answer = finish(bash.args(["-c", ASK]).arg(script.path()).args(words)).exits(0);
    answer.stdout.lines().map(String::from).collect()
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let mut commands = offered_by_bash(&[""]);
    commands.retain(|word| !word.starts_with('-') && word != "help");
    assert_eq!(commands, commands_of(&[]));
    assert_eq!(offered_by_bash(&["token", "re"]), ["revoke"]);
    assert_eq!(offered_by_bash(&["serve", "--dr"]), ["--drain"]);
    assert_eq!(offered_by_bash(&["serve", "--log-format", "j"]), ["json"]);
}

#[test]
fn every_shell_has_a_script_and_another_name_is_refused() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        tocsin(&["completions", shell])
            .exits(0)
            .prints("idempotency-key");
    }
    tocsin(&["completions", "csh"]).exits(2).says("zsh");
}

#[test]
fn every_command_has_a_page_with_its_examples() {
    let folder = TempDir::new().unwrap();
    let pages = folder.path().join("man/man1");
    tocsin(&["man", pages.to_str().unwrap()]).exits(0);

    let mut expected = BTreeSet::from(["tocsin.1".to_owned()]);
    for command in commands_of(&[]) {
        expected.insert(format!("tocsin-{command}.1"));
        let inner = commands_of(&[&command]).into_iter();
        expected.extend(inner.map(|inner| format!("tocsin-{command}-{inner}.1")));
    }
    let written = fs::read_dir(&pages).unwrap().flatten();
    let written = written.map(|file| file.file_name().into_string().unwrap());
    assert_eq!(written.collect::<BTreeSet<_>>(), expected);

    let page = fs::read_to_string(pages.join("tocsin-db-copy.1")).unwrap();
    for part in [
        ".TH TOCSIN-DB-COPY 1 \"\" \"Tocsin ",
        "\\fBtocsin db copy\\fR [OPTIONS] <FROM> <TO>",
        "\\-\\-json",
        ".SH EXAMPLES\n.EX\ntocsin db copy ",
        "\\fBtocsin\\-db\\fR(1)",
    ] {
        assert!(page.contains(part), "no {part:?} in:\n{page}");
    }
}

#[test]
fn a_folder_for_pages_that_cannot_be_made_is_named() {
    tocsin(&["man", "/dev/null/man1"])
        .exits(1)
        .says("cannot write manual pages in /dev/null/man1");
}
