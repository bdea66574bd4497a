//! Lines such as `[ -f x ] && ./work.sh`, which exit with 1 when they have nothing to do.
//!
//! The work may exit with 1 too, so only the shell can tell the two apart, and the line is rewritten.

use std::ops::Range;

use serde_json::json;

use super::statements::{Joint, Piece, pieces};
use crate::import::draft::Draft;

/// What a false guard exits with. Few programs use it; from the work, it is passed on as 1.
const NOTHING_TO_DO: u8 = 199;

const POSIX_SHELLS: [&str; 6] = ["sh", "ash", "bash", "dash", "ksh", "zsh"];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It exits with 1 for false, and with more if it cannot tell.
    Test,
    /// It looks for a program, and shells differ in how they say that there is none.
    Search,
    /// It prepares the shell, and its failure is a failure.
    Setup,
    Work,
}

/// Sets the job's command to `line`, with any guard made to skip the run.
pub(super) fn set_command(draft: &mut Draft, line: &str, shell: Option<&str>) {
    let name = shell.and_then(|path| path.rsplit('/').next());
    let is_posix = name.is_none_or(|name| POSIX_SHELLS.contains(&name));
    match is_posix.then(|| rewritten(line)).flatten() {
        Some((script, skips)) => {
            draft.set("command", script);
            draft.set(
                "exit_codes",
                skips.then(|| json!({ "skip": [NOTHING_TO_DO] })),
            );
        }
        None => draft.set("command", line),
    }
}

fn role(piece: &Piece<'_>) -> Role {
    let is_assignment = |word: &&str| {
        (word.split_once('=')).is_some_and(|(name, _)| crate::template::is_variable(name))
    };
    let words = Vec::from_iter(piece.words.iter().copied().skip_while(is_assignment));
    let tested = words.strip_prefix(&["!"]).unwrap_or(&words);
    let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let stages = tested.split(|&word| word == "|");
    let programs = stages.map(|stage| stage.first().copied().map(name).unwrap_or_default());
    match (
        tested.first().copied().map(name).as_deref(),
        tested.get(1).copied(),
    ) {
        // Any other input of `grep` may be work, or a check whose failure is news.
        _ if piece.is_pipeline && programs.eq(["date", "grep"]) => Role::Test,
        _ if piece.is_pipeline => Role::Work,
        (Some("[" | "[[" | "test" | "expr"), _) => Role::Test,
        (Some("which" | "type" | "hash"), _) | (Some("command"), Some("-v")) => Role::Search,
        (None | Some("cd" | "." | "source" | "export" | "umask"), _) => Role::Setup,
        _ => Role::Work,
    }
}

/// The script for a line whose last statement begins with a guard, and whether that gives a skip.
fn rewritten(line: &str) -> Option<(String, bool)> {
    let pieces = pieces(line)?;
    let start = pieces.iter().rposition(|it| it.joint == Joint::Start)?;
    let (earlier, list) = pieces.split_at(start);
    let roles = Vec::from_iter(list.iter().map(role));
    let is_guard = |role: &Role| matches!(role, Role::Test | Role::Search);
    // A test that follows work checks that work, and so its failure is news.
    let first_work = roles.iter().position(|&it| it == Role::Work)?;
    let guarded = roles[..first_work].iter().rposition(is_guard)? + 1;
    // `||` may only join the tests with which the statement begins.
    let leading = roles.iter().take_while(|it| is_guard(it)).count();
    if list[leading..].iter().any(|it| it.joint == Joint::Or) {
        return None;
    }

    let text = |of: Range<usize>| &line[list[of.start].span.start..list[of.end - 1].span.end];
    // If earlier statements have done something, the run has succeeded.
    let skips = earlier.iter().all(|it| role(it) != Role::Work);
    let status = if skips { NOTHING_TO_DO } else { 0 };
    let mut lines = Vec::from_iter(earlier.last().map(|last| line[..last.span.end].to_owned()));
    let mut at = 0;
    while at < guarded {
        let end = (at + 1).max(leading);
        let failure = match &roles[at..end] {
            [Role::Setup] => "exit".into(),
            tests if tests.contains(&Role::Search) => format!("exit {status}"),
            _ => format!("case $? in 1) exit {status} ;; *) exit ;; esac"),
        };
        lines.push(format!("{} || {failure}", text(at..end)));
        at = end;
    }
    let work = text(guarded..list.len());
    let comment = line[list.last()?.span.end..].trim_start_matches([' ', '\t', ';']);
    let last = match skips {
        true => format!("( {work} ) {comment}"),
        false => format!("{work} {comment}"),
    };
    lines.push(last.trim_end_matches(' ').into());
    lines.extend(skips.then(|| format!("case $? in {status}) exit 1 ;; *) exit ;; esac")));
    Some((lines.join("\n"), skips))
}
