//! The grammar of one line.

use std::ops::Range;

use crate::Diagnostic;

/// Part of the file, with no blanks around it.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
}

impl<'a> Text<'a> {
    fn trimmed(text: &'a str, at: usize) -> Self {
        Self {
            text: text.trim(),
            at: at + text.len() - text.trim_start().len(),
        }
    }

    pub(super) fn span(self) -> Range<usize> {
        self.at..self.at + self.text.len()
    }

    /// The first word, and the rest.
    pub(super) fn word(self) -> (Self, Self) {
        let end = self
            .text
            .find(char::is_whitespace)
            .unwrap_or(self.text.len());
        let (word, rest) = self.text.split_at(end);
        (
            Self::trimmed(word, self.at),
            Self::trimmed(rest, self.at + end),
        )
    }
}

pub(super) fn lines(file: &str) -> impl Iterator<Item = Text<'_>> {
    let ending = if file.contains('\n') { '\n' } else { '\r' };
    file.split(ending).scan(0, |at, line| {
        let text = Text::trimmed(line, *at);
        *at += line.len() + 1;
        Some(text)
    })
}

pub(super) enum Line<'a> {
    Blank,
    Comment(&'a str),
    Variable { name: &'a str, value: &'a str },
    Entry(Entry<'a>),
}

pub(super) struct Entry<'a> {
    pub(super) schedule: Text<'a>,
    pub(super) user: Option<Text<'a>>,
    pub(super) command: Text<'a>,
}

/// A command after cron has dealt with its `%` signs.
pub(super) struct Action {
    pub(super) command: String,
    pub(super) stdin: Option<String>,
    /// The one that ends the command.
    pub(super) percent: Option<Range<usize>>,
}

type Refusal = (Diagnostic, Range<usize>);

fn refuse<T>(text: Text<'_>, reason: &str, help: &str) -> Result<T, Refusal> {
    let error = Diagnostic::error(format!("this line is left out: {reason}"));
    Err((error.with_help(help), text.span()))
}

impl<'a> Line<'a> {
    pub(super) fn read(line: Text<'a>, has_user: bool) -> Result<Self, Refusal> {
        if line.text.is_empty() {
            Ok(Self::Blank)
        } else if let Some(words) = line.text.strip_prefix('#') {
            Ok(Self::Comment(words))
        } else if line.text.starts_with(starts_schedule) {
            Entry::read(line, has_user).map(Self::Entry)
        } else if let Some((name, value)) = assignment(line.text) {
            Ok(Self::Variable { name, value })
        } else {
            refuse(
                line,
                "expected a job, `NAME=value` or a comment",
                "a job is one line, such as `30 2 * * * backup.sh`; a variable takes no `export`",
            )
        }
    }
}

fn starts_schedule(c: char) -> bool {
    c.is_ascii_digit() || matches!(c, '*' | '@' | '~')
}

/// The value keeps its quotes.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = unquoted(name.trim());
    (!name.is_empty() && !name.contains(char::is_whitespace)).then_some((name, value.trim()))
}

pub(super) fn unquoted(text: &str) -> &str {
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).unwrap_or(text)
}

fn is_time_field(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '*' | '?'))
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || "*?/,-".contains(c))
}

impl<'a> Entry<'a> {
    fn read(line: Text<'a>, has_user: bool) -> Result<Self, Refusal> {
        let fields = if line.text.starts_with('@') { 1 } else { 5 };
        let rest = (0..fields).fold(line, |rest, _| rest.word().1);
        let schedule = Text::trimmed(&line.text[..rest.at - line.at], line.at);
        let (first, after) = rest.word();
        if first.text.is_empty() {
            let help = "write the minute, hour, day, month and weekday, or a word such as `@daily`, and then the command";
            return refuse(
                line,
                "expected a schedule and a command, found too few fields",
                help,
            );
        }
        if is_time_field(first.text) {
            let help = "a crontab has no field for seconds or years; a jobs file has";
            return refuse(first, "expected five time fields, found more", help);
        }
        if !has_user {
            return Ok(Self {
                schedule,
                user: None,
                command: rest,
            });
        }
        if after.text.is_empty() || first.text.contains('/') {
            let help = "name the user before the command, or leave out --system";
            return refuse(rest, "expected a user and a command", help);
        }
        Ok(Self {
            schedule,
            user: Some(first),
            command: after,
        })
    }

    pub(super) fn action(&self) -> Action {
        let (mut command, mut input, mut percent) = (String::new(), String::new(), None);
        let mut chars = self.command.text.char_indices();
        while let Some((offset, c)) = chars.next() {
            let target = if percent.is_some() {
                &mut input
            } else {
                &mut command
            };
            match c {
                '\\' => match chars.next().map(|(_, next)| next) {
                    Some('%') => target.push('%'),
                    Some('\\') if percent.is_none() => target.push('\\'),
                    next => target.extend([c].into_iter().chain(next)),
                },
                '%' if percent.is_some() => target.push('\n'),
                '%' => percent = Some(self.command.at + offset),
                _ => target.push(c),
            }
        }
        // As in cron, the last line is always ended.
        if !input.is_empty() && !input.ends_with('\n') {
            input.push('\n');
        }
        Action {
            command,
            stdin: (!input.is_empty()).then_some(input),
            percent: percent.map(|at| at..at + 1),
        }
    }
}

/// The schedule with single spaces, and with a value that `seed` picks for each of cronie's `~` and `A~B`.
pub(super) fn settled(schedule: &str, seed: u32) -> String {
    /// Only days that every month has.
    const RANGES: [(u8, u8); 5] = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 6)];
    let pick = |item: &str, (least, most): (u8, u8), seed: u32| {
        let (low, high) = item.split_once('~')?;
        let bound = |text: &str, default| {
            if text.is_empty() {
                Some(default)
            } else {
                text.parse().ok()
            }
        };
        let (low, high): (u8, u8) = (bound(low, least)?, bound(high, most)?);
        let choices = u32::from(high.checked_sub(low)?) + 1;
        Some((u32::from(low) + seed % choices).to_string())
    };
    let fields = schedule
        .split_whitespace()
        .zip(RANGES)
        .zip(0..)
        .map(|((field, range), index)| {
            let item = |item: &str| {
                pick(item, range, seed.rotate_right(6 * index)).unwrap_or_else(|| item.into())
            };
            field.split(',').map(item).collect::<Vec<_>>().join(",")
        });
    fields.collect::<Vec<_>>().join(" ")
}

/// Whether a comment names the columns, or is a job or a variable that was turned off.
pub(super) fn is_legend_or_disabled(comment: &str) -> bool {
    let words: Vec<_> = comment.split_whitespace().take(5).collect();
    match words[..] {
        ["m", "h", "dom", ..] => true,
        [minute, hour, day, _, _] if [minute, hour, day].into_iter().all(is_time_field) => true,
        [word] if word.contains('=') => word.starts_with(|c: char| c.is_ascii_uppercase()),
        [first, ..] => first.starts_with(['@', '|', '│', '┌']) || first.starts_with(".--"),
        [] => false,
    }
}
