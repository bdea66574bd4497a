//! Programs that take a password after a flag whose name does not say so.

use std::ops::Range;

use super::text::{end_of_value, is_in_name};

struct Tool {
    /// One that ends in `*` stands for a family.
    names: &'static [&'static str],
    flags: &'static [&'static str],
    value: Form,
}

/// How a flag gives the password.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `-a SECRET` or `-aSECRET`.
    Alone,
    /// `-pSECRET` only: a word after `-p` is something else.
    Attached,
    /// After a user and this character.
    AfterUser(char),
    /// As `Alone`, but a command follows, with flags of its own.
    BeforeCommand,
}

#[rustfmt::skip]
const TOOLS: &[Tool] = &[
    Tool { names: &["curl"], flags: &["-u", "--user", "-U", "--proxy-user"], value: Form::AfterUser(':') },
    Tool { names: &["ldap*"], flags: &["-w"], value: Form::Alone },
    // `open` is the command in an `lftp` script.
    Tool { names: &["lftp", "open"], flags: &["-u", "--user"], value: Form::AfterUser(',') },
    Tool { names: &["mongo", "mongosh", "mongodump", "mongorestore"], flags: &["-p"], value: Form::Alone },
    Tool { names: &["mysql*", "mariadb*"], flags: &["-p"], value: Form::Attached },
    Tool { names: &["redis-cli", "valkey-cli"], flags: &["-a", "--pass"], value: Form::Alone },
    Tool { names: &["smbclient"], flags: &["-U", "--user"], value: Form::AfterUser('%') },
    Tool { names: &["sqlcmd"], flags: &["-P"], value: Form::Alone },
    Tool { names: &["sshpass"], flags: &["-p"], value: Form::BeforeCommand },
];

impl Tool {
    /// In any case, since a script may say `$MYSQL`.
    fn is_called(&self, word: &str) -> bool {
        self.names.iter().any(|name| match name.strip_suffix('*') {
            Some(stem) => (word.get(..stem.len())).is_some_and(|it| it.eq_ignore_ascii_case(stem)),
            None => word.eq_ignore_ascii_case(name),
        })
    }

    /// The passwords among its arguments, each as an argument's index and an offset in it.
    fn passwords(&self, words: &[&str]) -> Vec<(usize, usize)> {
        let (mut found, mut previous) = (Vec::new(), "");
        for (index, &word) in words.iter().enumerate() {
            let start = self.value_in(previous, word);
            let secret = start.and_then(|start| match self.value {
                Form::AfterUser(mark) => Some(start + word[start..].find(mark)? + 1),
                _ => Some(start),
            });
            found.extend(secret.filter(|&at| at < word.len()).map(|at| (index, at)));
            // `-P` gives the prompt to wait for.
            if self.value == Form::BeforeCommand && !word.starts_with('-') && previous != "-P" {
                break;
            }
            previous = word;
        }
        found
    }

    /// Where in `word` the value of one of its flags starts.
    fn value_in(&self, previous: &str, word: &str) -> Option<usize> {
        self.flags.iter().find_map(|flag| {
            let is_long = flag.starts_with("--");
            // As in `curl -sSu me:SECRET`. The user's mark keeps this from matching by chance.
            let ends_group = matches!(self.value, Form::AfterUser(_))
                && previous.strip_prefix('-').is_some_and(|letters| {
                    letters.ends_with(&flag[1..]) && letters.chars().all(char::is_alphabetic)
                });
            if (previous == *flag || ends_group) && self.value != Form::Attached {
                return Some(0);
            }
            let rest = word.strip_prefix(flag)?;
            let rest = if is_long {
                rest.strip_prefix('=')?
            } else {
                rest
            };
            Some(word.len() - rest.len())
        })
    }
}

/// The flag for a password that `word` begins with, or that ends it as a group of letters.
pub(super) fn flag_in(word: &str) -> Option<&'static str> {
    let flags = TOOLS.iter().flat_map(|tool| tool.flags).copied();
    let ends_it = |flag: &&str| word.starts_with('-') && word.ends_with(&flag[1..]);
    (flags.clone().find(|flag| word.starts_with(flag))).or_else(|| flags.clone().find(ends_it))
}

/// For each word of a command that runs without a shell, where a password starts in it.
pub(super) fn in_arguments(words: &[&str]) -> Vec<Option<usize>> {
    let mut starts = vec![None; words.len()];
    for tool in TOOLS {
        let names_it = |word: &&str| word.rsplit('/').next().is_some_and(|it| tool.is_called(it));
        if let Some(first) = words.iter().position(names_it).map(|at| at + 1) {
            for (index, start) in tool.passwords(&words[first..]) {
                starts[first + index] = Some(start);
            }
        }
    }
    starts
}

/// The passwords in a shell's text. A call may stand inside quotes, as after `ssh HOST`.
pub(super) fn in_text(text: &str) -> Vec<Range<usize>> {
    let mut calls = vec![Vec::new(); TOOLS.len()];
    for name in text.split(|c| !is_in_name(c)).filter(|it| !it.is_empty()) {
        let after = &text[offset(text, name) + name.len()..];
        let after = after.strip_prefix(['"', '\'', '}']).unwrap_or(after);
        if after.starts_with([' ', '\t'])
            && let Some(row) = TOOLS.iter().position(|tool| tool.is_called(name))
        {
            calls[row].push(offset(text, after));
        }
    }
    let mut found = Vec::new();
    for (tool, starts) in TOOLS.iter().zip(calls) {
        // Each call is read only up to the next, so that a long text is read once for each tool.
        let ends = starts.iter().copied().skip(1).chain([text.len()]);
        for (&start, end) in starts.iter().zip(ends) {
            let words = words(&text[start..end]);
            for (index, at) in tool.passwords(&words) {
                let word = words[index];
                found.push(unquoted(text, offset(text, word), at));
            }
        }
    }
    found
}

/// What starts `at` bytes into the word at `word`, without its quotes.
fn unquoted(text: &str, word: usize, at: usize) -> Range<usize> {
    let (before, start) = (&text[word..word + at], word + at);
    let quotes = ["\"", "'"].into_iter();
    let open = (quotes.clone()).find(|it| before.matches(it).count() % 2 == 1);
    let opening = quotes.clone().find(|it| text[start..].starts_with(it));
    let (start, quote) = match (open, opening) {
        (Some(quote), _) => (start, quote),
        (None, Some(quote)) => (start + 1, quote),
        (None, None) => (start, ""),
    };
    start..end_of_value(text, start, quote)
}

/// The words up to the end of a command, with their quotes.
fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut end, mut quote) = (Vec::new(), 0, text.len(), None);
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => {
                if matches!(chars.next(), Some((_, '\n'))) && quote.is_none() {
                    words.push(&text[start..at]);
                    start = at + 2;
                }
            }
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '"' | '\'') => quote = Some(c),
            (None, ' ' | '\t') => {
                words.push(&text[start..at]);
                start = at + 1;
            }
            (None, ';' | '|' | '&' | '\n') => {
                end = at;
                break;
            }
            (None, _) => {}
        }
    }
    words.push(&text[start..end]);
    words.retain(|word| !word.is_empty());
    words
}

/// Where `part`, which is a slice of `text`, starts in it.
pub(super) fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}
