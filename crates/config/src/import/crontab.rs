//! A crontab, as Debian's cron, cronie and supercronic read it.

mod comment;
mod doubts;
mod fields;
mod guard;
mod line;
mod mail;
mod name;
mod origin;
mod schedule;
mod statements;
mod variables;

use serde_json::{Map, Value};

use self::comment::Comment;
use self::doubts::Doubts;
use self::line::{Entry, Line, Text};
use self::variables::{DEFAULT_PATH, Variables};
use super::Reader;
use super::draft::{Draft, Notes};
use crate::job::literal;
use crate::{Diagnostic, MAX_FILE_BYTES};

/// As in Debian's cron.
const MAX_LINES: usize = 10_000;

/// Every job gets its own copy of the variables above it.
const MAX_COPIED_BYTES: usize = MAX_FILE_BYTES as usize / 4;

pub(super) fn read(reader: &mut Reader<'_>) -> Result<(), Diagnostic> {
    let source = reader.source;
    if source.text.lines().nth(MAX_LINES).is_some() {
        let message = format!(
            "`{}` is longer than a crontab's limit of {MAX_LINES} lines",
            source.name
        );
        return Err(Diagnostic::error(message));
    }
    let mut lines = read_lines(reader);
    let is_supercronic = origin::settle(reader, &mut lines);
    // In supercronic a variable applies to every job, wherever it stands.
    let mut last_values = Variables::default();
    for (text, line) in &lines {
        if let Line::Variable { name, value } = line {
            last_values.set(name, value, text.span(), &mut Notes::default());
        }
    }
    let doubts = Doubts::of(reader, &lines, &last_values);
    let mut variables = Variables::default();
    let mut comment = Comment::default();
    let mut copied = 0;
    for (text, line) in lines {
        match line {
            Line::Blank => comment = Comment::default(),
            Line::Comment(words) => comment.add(words),
            Line::Variable { name, value } => {
                variables.set(name, value, text.span(), &mut reader.notes);
                match name {
                    _ if variables.get(name).is_none() => {}
                    "MAILTO" | "RANDOM_DELAY" if is_supercronic => {
                        let message =
                            format!("`{name}` only reaches the commands, as in supercronic");
                        reader.notes.add(Diagnostic::warning(message), text.span());
                    }
                    "MAILTO" => mail::check_host(reader, text.span()),
                    _ => {}
                }
                comment = Comment::default();
            }
            Line::Entry(entry) => {
                let variables = if is_supercronic {
                    &last_values
                } else {
                    &variables
                };
                copied += variables.bytes();
                if copied > MAX_COPIED_BYTES {
                    let limit = MAX_COPIED_BYTES >> 20;
                    let message =
                        format!("the jobs' variables come to more than the limit of {limit} MiB");
                    return Err(Diagnostic::error(message).at(source, text.span()));
                }
                let description = comment.take();
                if let Some(mut draft) = job(reader, &entry, text, variables) {
                    draft.set("description", description);
                    doubts.raise(reader, &mut draft, &entry, variables);
                    reader.finish(draft);
                }
            }
        }
    }
    Ok(())
}

/// The lines that can be read. Each of the others is an error, and counts as blank.
fn read_lines<'a>(reader: &mut Reader<'a>) -> Vec<(Text<'a>, Line<'a>)> {
    let source = reader.source;
    let read = |text: Text<'a>| {
        let line = Line::read(text, reader.options.system).unwrap_or_else(|(error, span)| {
            reader.notes.add(error, span);
            Line::Blank
        });
        // The jobs below are left out, and this is where to mend them.
        if matches!(line, Line::Variable { .. })
            && let Err(error) = source.intact(text.span())
        {
            reader.notes.add_located(error);
        }
        (text, line)
    };
    line::lines(&source.text).map(read).collect()
}

fn job(
    reader: &mut Reader<'_>,
    entry: &Entry<'_>,
    line: Text<'_>,
    variables: &Variables,
) -> Option<Draft> {
    let identity = name::identity(entry);
    let action = entry.action();
    let title = name::title(
        &format!("{} {}", entry.options.text, action.command),
        identity,
    );
    let mut draft = reader.draft(&title, line.span());
    let zone = match variables.zone() {
        Ok(zone) => zone.or_else(|| reader.stated_zone().cloned()),
        Err(unknown) => {
            let message = format!(
                "`{}` is left out: its zone `{unknown}` is unknown",
                draft.name
            );
            reader.notes.add(Diagnostic::error(message), line.span());
            return None;
        }
    };
    draft.set_zone(zone.as_ref());
    if let Err(errors) = schedule::set(reader, &mut draft, entry, identity) {
        let entry = format!("`{}`", draft.name);
        for (error, span) in errors {
            reader.notes.leave_out(&entry, &error, span);
        }
        return None;
    }
    let is_single = entry.is_supercronic || entry.has_option('s');
    draft.set("overlap", if is_single { "skip" } else { "allow" });
    draft.set("catch_up", "none");
    draft.set("background", "keep");
    draft.set("user", entry.user.map(|user| user.text));
    let mut env = variables.env();
    if !entry.is_supercronic {
        let delay = variables.random_delay().filter(|&minutes| minutes > 0);
        draft.set("jitter", delay.map(|minutes| format!("{minutes}m")));
        set_surroundings(reader, &mut draft, entry, variables, &mut env);
        mail::set(reader, &mut draft, entry, variables, &env);
    }
    draft.set("env", (!env.is_empty()).then_some(env));
    draft.set("shell", variables.get("SHELL"));
    guard::set_command(&mut draft, &action.command, variables.get("SHELL"));
    draft.set("stdin", action.stdin);
    Some(draft)
}

/// The folder and the variables that cron gives a command. Supercronic passes on its own.
fn set_surroundings(
    reader: &Reader<'_>,
    draft: &mut Draft,
    entry: &Entry<'_>,
    variables: &Variables,
    env: &mut Map<String, Value>,
) {
    let (host, user) = (reader.options.host, entry.user.map(|user| user.text));
    let home = host.and_then(|host| host.home(user));
    let written = home.as_deref().and_then(|home| home.to_str());
    // An account without such a folder must still be able to run a command.
    let folder = written.filter(|_| home.as_ref().is_some_and(|home| home.is_dir()));
    draft.set("cwd", variables.get("HOME").or(folder));
    env.entry("PATH").or_insert(DEFAULT_PATH.into());
    env.entry("SHELL").or_insert("/bin/sh".into());
    env.shift_remove("LOGNAME");
    // With `user`, each attempt takes the others from that account.
    if user.is_some() {
        return;
    }
    let own = host.and_then(|host| host.own_user());
    let own = own.as_deref();
    for (name, value) in [("HOME", written), ("LOGNAME", own), ("USER", own)] {
        if let Some(value) = value {
            env.entry(name).or_insert(literal(value));
        }
    }
}
