//! The secrets that a definition holds or refers to.
//!
//! A table as it was written and a resolved definition keep their texts under the same keys, so one
//! walk over JSON serves both.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::held::{may_be_real, name_before, unnamed};
use super::input::secrets_in_input;
use super::text::{
    hide, is_in_name, is_secret, may_be_secret, precedes_secret, scheme, secrets_in, unescaped,
};
use super::{HIDDEN, SHORTEST_ANYWHERE, is_harmless, says_secret, tools};
use crate::Param;
use crate::template::Piece;
use crate::{Action, Channel, Job, Notifier};

/// What a definition says of secrets.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Written {
    /// The variables that it refers to or lists, without the harmless ones.
    pub variables: BTreeSet<String>,
    /// The secrets that stand in it.
    pub literals: BTreeSet<String>,
    /// Secrets that are put together from text and `${NAME}`, as they were written.
    pub templates: BTreeSet<String>,
}

impl Written {
    /// Those of a job, with all its steps.
    pub fn of_job(job: &Job) -> Self {
        let mut written = Self::of(&job.action, Place::Key(""), &job.secrets);
        written.variables.extend(
            job.secrets
                .iter()
                .filter(|name| !is_harmless(name))
                .cloned(),
        );
        written
    }

    /// Those of one of a job's actions. Of the others it has only the names of variables.
    pub(crate) fn of_step(job: &Job, action: &Action) -> Self {
        let mut written = Self::of(action, Place::Key(""), &job.secrets);
        let texts = job.actions().flat_map(Action::templates);
        let referred = texts
            .flat_map(crate::template::references)
            .map(|it| it.name);
        let names = referred.chain(job.secrets.iter().map(String::as_str));
        (written.variables).extend(names.filter(|name| !is_harmless(name)).map(Into::into));
        written
    }

    /// Those of a notifier.
    pub fn of_notifier(notifier: &Notifier) -> Self {
        let none = BTreeSet::new();
        match &notifier.channel {
            Channel::Webhook(hook) => Self::of(hook, Place::Data(""), &none),
            Channel::Email(mail) => {
                let mut written = Self::of(mail, Place::Data(""), &none);
                written
                    .templates
                    .extend(mail.login.iter().map(|(_, password)| password.clone()));
                written
            }
            Channel::Command(command) => {
                let mut written = Self::of(command, Place::Key(""), &none);
                // Its shell reads these from the server's environment.
                for word in &command.program.args {
                    let word = word.to_string();
                    let names = word.split('$').skip(1).filter_map(|rest| {
                        rest.trim_start_matches('{')
                            .split(|c| !is_in_variable(c))
                            .next()
                    });
                    written
                        .variables
                        .extend(names.filter(|name| says_secret(name)).map(Into::into));
                }
                written
            }
        }
    }

    fn of(part: &impl serde::Serialize, place: Place<'_>, listed: &BTreeSet<String>) -> Self {
        let mut written = Self::default();
        let mut json = serde_json::to_value(part).unwrap_or_default();
        walk(&mut json, place, "", &mut |value, place, _| {
            let text = Param::text(value);
            let secrets = place
                .secrets(&text, listed)
                .into_iter()
                .map(|at| text[at].to_owned());
            if place.is_template() {
                // A run's data alone is no secret, whatever it is the value of.
                let is_run_data = |text: &str| {
                    let is_data = |it| matches!(it, Piece::Reference(it) if it.is_about_run());
                    crate::template::pieces(text).all(is_data)
                };
                (written.templates).extend(secrets.filter(|it| !is_run_data(it)));
                let names = references(&text).map(|at| &text[at.start + 2..at.end - 1]);
                written
                    .variables
                    .extend(names.filter(|name| !is_harmless(name)).map(Into::into));
            } else {
                written
                    .literals
                    .extend(secrets.flat_map(|it| [unescaped(&it), it]));
            }
        });
        written
    }
}

/// Where a secret stands in `action`, in words that give nothing of it away: "`--token` in `command`".
pub(crate) fn held_secret(action: &Action, listed: &BTreeSet<String>) -> Option<String> {
    let kind = match action {
        Action::Handler(_) | Action::Noop => return None,
        Action::Command(_) => "command",
        Action::Http(_) => "http",
        _ => "javascript",
    };
    let (mut json, mut found) = (serde_json::json!(action), None);
    walk(&mut json, Place::Key(""), "", &mut |value, place, _| {
        if found.is_none() {
            found = place.held_secret(kind, &Param::text(value), listed);
        }
    });
    found
}

/// Puts `***` in place of each secret that stands in a job's table. References stay.
pub fn hide_literals(table: &mut Value, listed: &BTreeSet<String>) {
    let mut long = BTreeSet::new();
    walk(table, Place::Key(""), "", &mut |value, place, _| {
        let text = Param::text(value);
        let places = place.literals(&text, listed);
        let secrets = places.iter().map(|at| text[at.clone()].to_owned());
        long.extend(secrets.filter(|secret| secret.len() >= SHORTEST_ANYWHERE));
        if !places.is_empty() {
            *value = hide(&text, places).into();
        }
    });
    // A secret may be repeated where nothing names it. A long one goes first, as it may hold another.
    let mut long = Vec::from_iter(long);
    long.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    walk(table, Place::Key(""), "", &mut |value, _, _| {
        if let Value::String(text) = value {
            for secret in &long {
                if text.contains(secret) {
                    *text = text.replace(secret, HIDDEN);
                }
            }
        }
    });
}

/// The JSON pointer of a value in `table` that has been through [`hide_literals`], if there is one.
///
/// `old` is the table that this one replaces.
pub fn hidden_at(table: &Value, old: &Value, listed: &BTreeSet<String>) -> Option<String> {
    let (mut shown, mut found) = (old.clone(), None);
    hide_literals(&mut shown, listed);
    walk(
        &mut table.clone(),
        Place::Key(""),
        "",
        &mut |value, place, pointer| {
            let text = Param::text(value);
            let is_as_shown =
                shown.pointer(pointer) == Some(value) && old.pointer(pointer) != Some(value);
            if is_as_shown
                || place
                    .literals(&text, listed)
                    .into_iter()
                    .any(|at| text[at] == *HIDDEN)
            {
                found.get_or_insert_with(|| pointer.to_owned());
            }
        },
    );
    found
}

/// Where a value stands in a definition.
#[derive(Clone, Copy)]
enum Place<'a> {
    /// Under one of Tocsin's own keys.
    Key(&'a str),
    /// It is the value of this variable.
    Variable(&'a str),
    /// In a request, under this header or key.
    Data(&'a str),
    /// It is an argument, and follows this one.
    Argument(&'a str),
    /// It is an argument that its program takes a password from, which starts at this offset.
    Password(usize),
    /// It is the list of this program's arguments.
    ArgumentsOf(&'a str),
}

impl<'a> Place<'a> {
    fn is_template(self) -> bool {
        matches!(self, Self::Key("url") | Self::Variable(_) | Self::Data(_))
    }

    fn inside(self, key: &'a str) -> Self {
        match self {
            Self::Key("env") => Self::Variable(key),
            // A step's name is no key of Tocsin's.
            Self::Key("steps") => Self::Key(""),
            Self::Key(_) if key == "body" => Self::Data(""),
            Self::Key("headers") | Self::Data(_) => Self::Data(key),
            _ => Self::Key(key),
        }
    }

    /// The parts of `text` that are secret. In a template they may hold references.
    fn secrets(self, text: &str, listed: &BTreeSet<String>) -> Vec<Range<usize>> {
        let named = |name, value| is_secret(name, listed) && may_be_secret(name, value);
        let is_word = |name: &str| name.chars().all(|c| is_in_variable(c) || c == '-');
        let start = match (self, text.split_once('=')) {
            (Self::Variable(name), _) if is_secret(name, listed) => Some(scheme(text)),
            (Self::Data(name), _) if named(name, text) => Some(scheme(text)),
            (Self::Password(start), _) => Some(start),
            (Self::Argument(flag), _) if precedes_secret(flag) && !text.starts_with('-') => Some(0),
            // An argument ends at no space, unless it is a line for a shell.
            (Self::Argument(flag), Some((name, value)))
                if flag != "-c" && is_word(name) && named(name, value) =>
            {
                Some(name.len() + 1)
            }
            _ => None,
        };
        let mut found = match start {
            Some(start) => Vec::from_iter(Some(start..text.len()).filter(|at| !at.is_empty())),
            None if matches!(self, Self::Key("stdin")) => secrets_in_input(text, listed),
            None => secrets_in(text, listed),
        };
        // To a shell, such a value says where the secret is to be had.
        let is_indirect = |at: &Range<usize>| {
            text[at.start..].starts_with('$') && !text[..at.start].ends_with('\'')
        };
        found.retain(|at| start.is_some() || self.is_template() || !is_indirect(at));
        found
    }

    /// Does [`held_secret`] for one text of an action of this `kind`.
    fn held_secret(self, kind: &str, text: &str, listed: &BTreeSet<String>) -> Option<String> {
        self.literals(text, listed).into_iter().find_map(|at| {
            let before = &text[..at.start];
            let name = match self {
                Self::Variable(name) | Self::Data(name) if is_secret(name, listed) => Some(name),
                Self::Argument(flag) if before.is_empty() => {
                    Some(flag).filter(|it| it.chars().all(is_in_name))
                }
                Self::Password(_) => None,
                _ => name_before(before, listed),
            };
            if !may_be_real(name, &text[at], listed) {
                return None;
            }
            let key = match self {
                Self::Variable(own) if name == Some(own) => return Some(format!("`env.{own}`")),
                Self::Variable(own) => format!("env.{own}"),
                Self::Key("stdin") => "stdin".into(),
                Self::Key("url") => "http.url".into(),
                _ => kind.into(),
            };
            let what = name.map_or_else(|| unnamed(before), |it| format!("`{it}`"));
            Some(format!("{what} in `{key}`"))
        })
    }

    /// The parts of `text` that are secret and no reference.
    fn literals(self, text: &str, listed: &BTreeSet<String>) -> Vec<Range<usize>> {
        let mut literals = Vec::new();
        for Range { start, end } in self.secrets(text, listed) {
            let mut from = start;
            for reference in references(&text[start..end]).filter(|_| self.is_template()) {
                literals.push(from..start + reference.start);
                from = start + reference.end;
            }
            literals.push(from..end);
        }
        // One character between two references only joins them.
        literals.retain(|at| at.len() > 1 || text[at.clone()].contains(char::is_alphanumeric));
        literals
    }
}

/// Shows `visit` each string and each number of a request, with its place and its JSON pointer.
fn walk(
    value: &mut Value,
    place: Place<'_>,
    pointer: &str,
    visit: &mut impl FnMut(&mut Value, Place<'_>, &str),
) {
    match (&mut *value, place) {
        (Value::Object(table), _) => {
            let program = table.get("name").map(Param::text).unwrap_or_default();
            for (key, value) in table {
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                let place = match place {
                    Place::Key("program") if key == "args" => Place::ArgumentsOf(&program),
                    _ => place.inside(key),
                };
                walk(value, place, &pointer, visit);
            }
        }
        (Value::Array(items), _) => {
            let program = match place {
                Place::ArgumentsOf(program) => Some(program),
                Place::Key("command") => Some(""),
                _ => None,
            };
            let texts: Vec<String> =
                program.map_or_else(Vec::new, |_| items.iter().map(Param::text).collect());
            let words: Vec<&str> = program
                .into_iter()
                .chain(texts.iter().map(String::as_str))
                .collect();
            let passwords = tools::in_arguments(&words);
            for (index, item) in items.iter_mut().enumerate() {
                let place = match passwords.get(index + 1) {
                    Some(Some(start)) => Place::Password(*start),
                    Some(None) => Place::Argument(words[index]),
                    None => place,
                };
                walk(item, place, &format!("{pointer}/{index}"), visit);
            }
        }
        (Value::String(_), _) | (Value::Number(_), Place::Data(_)) => visit(value, place, pointer),
        _ => {}
    }
}

/// Where a template has `${NAME}`, or a reference to a task's data.
fn references(text: &str) -> impl Iterator<Item = Range<usize>> {
    // An unchecked table may have anything between the braces, even a secret.
    let plain = crate::template::references(text).filter(|it| !it.name.contains('$'));
    plain.map(|it| it.span)
}

fn is_in_variable(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
