//! A service's `Exec…=` lines as one command: a list where that says it all, or else a shell line.

use std::collections::BTreeMap;

use serde_json::Value;

use super::unit::{Setting, Unit};
use super::values::{Word, words};
use crate::import::Draft;
use crate::job::is_variable;

/// What the rest of the service says about its commands.
pub(super) struct Context<'a> {
    pub(super) env: &'a BTreeMap<String, String>,
    pub(super) changes_user: bool,
    /// Whether they start in the user's home, which only a shell can look up.
    pub(super) at_home: bool,
}

struct Step {
    words: Vec<String>,
    may_fail: bool,
    expands: bool,
}

pub(super) fn command(unit: &mut Unit, draft: &mut Draft, context: &Context<'_>) -> Option<Value> {
    let keys = [
        "Condition",
        "StartPre",
        "Start",
        "StartPost",
        "Stop",
        "StopPost",
    ];
    let [conditions, before, main, after, stop, cleanup] = keys.map(|key| {
        let mut steps = Vec::new();
        for setting in unit.list("Service", &[&format!("Exec{key}")]) {
            let words = unit.parse(&setting, words).unwrap_or_default();
            let commands = words.split(|word| word.is_bare && word.text == ";");
            steps.extend(commands.filter_map(|it| Step::read(it, &setting, unit, draft, context)));
        }
        steps
    });
    main.first()?;
    let steps: Vec<_> = [before, main, after, stop].into_iter().flatten().collect();
    if let [only] = &steps[..]
        && conditions.is_empty()
        && cleanup.is_empty()
        && !(context.at_home || only.may_fail || only.has_variables())
    {
        return Some(only.words.clone().into());
    }

    let mut chain: Vec<String> = context.at_home.then(|| "cd".into()).into_iter().collect();
    let condition = |step: &Step| format!("{{ {} || exit 0; }}", step.line(context));
    chain.extend(conditions.iter().map(condition));
    chain.extend(steps.iter().map(|step| step.line(context)));
    let mut script = chain.join(" && ");
    if !cleanup.is_empty() {
        let lines: Vec<_> = cleanup.iter().map(|step| step.line(context)).collect();
        script = format!("({script}); set -- $?; {} && exit $1", lines.join(" && "));
    }
    // systemd splits `$NAME` into words, but takes none of them for a pattern.
    if (conditions.iter().chain(&steps).chain(&cleanup)).any(Step::splits_a_variable) {
        script.insert_str(0, "set -f; ");
    }
    Some(script.into())
}

impl Step {
    fn read(
        written: &[Word],
        setting: &Setting,
        unit: &mut Unit,
        draft: &mut Draft,
        context: &Context<'_>,
    ) -> Option<Self> {
        let (first, mut arguments) = written.split_first()?;
        let program = first
            .text
            .trim_start_matches(['-', '@', ':', '+', '!', '|']);
        let prefixes = &first.text[..first.text.len() - program.len()];
        if program.is_empty() || prefixes.contains('|') {
            let reason = format!("expected a program, found `{}`", first.text);
            unit.refuse(
                setting,
                &reason,
                Some("for a shell line, write `/bin/sh -c '…'`"),
            );
            return None;
        }
        if prefixes.contains('@') {
            arguments = arguments.get(1..).unwrap_or_default();
            let help = "if the program reads its own name, run it through a link of that name";
            unit.warn(
                setting,
                "loses its `@`: the program runs under its own name",
                help,
            );
        }
        if prefixes.contains(['+', '!']) && context.changes_user {
            let predicate = "loses its privileges: it runs as the job's `user`, not as root";
            unit.warn(
                setting,
                predicate,
                "do this step beforehand, or in a job of its own",
            );
        }
        let texts = [program]
            .into_iter()
            .chain(arguments.iter().map(|word| word.text.as_str()));
        Some(Self {
            words: texts
                .map(|text| unit.expand(setting, text, draft))
                .collect(),
            may_fail: prefixes.contains('-'),
            expands: !prefixes.contains(':'),
        })
    }

    fn splits_a_variable(&self) -> bool {
        self.expands
            && self.words[1..]
                .iter()
                .any(|word| lone_variable(word).is_some())
    }

    fn has_variables(&self) -> bool {
        let refers = |word: &String| word.contains("${") || word.contains("$$");
        self.splits_a_variable() || (self.expands && self.words[1..].iter().any(refers))
    }

    fn line(&self, context: &Context<'_>) -> String {
        let mut line = vec![quote(&self.words[0])];
        for word in &self.words[1..] {
            if self.expands {
                line.push(argument(word, context));
            } else {
                line.push(quote(word));
            }
        }
        if self.may_fail {
            format!("{{ {} || true; }}", line.join(" "))
        } else {
            line.join(" ")
        }
    }
}

fn lone_variable(word: &str) -> Option<&str> {
    word.strip_prefix('$').filter(|name| is_variable(name))
}

/// `$NAME` as a word of its own is split, `${NAME}` anywhere is not, and `$$` is `$`.
fn argument(word: &str, context: &Context<'_>) -> String {
    if let Some(name) = lone_variable(word) {
        // Unlike a shell, systemd heeds the quotes within the value.
        let value = context.env.get(name).filter(|it| it.contains(['"', '\'']));
        let Some(Ok(split)) = value.map(|value| words(value)) else {
            return word.into();
        };
        return (split.iter().map(|it| quote(&it.text)).collect::<Vec<_>>()).join(" ");
    }
    let (mut shell, mut literal, mut rest) = (String::new(), String::new(), word);
    while let Some((head, tail)) = rest.split_once('$') {
        literal += head;
        let inner = tail.strip_prefix('{').unwrap_or_default();
        let length = inner.find(['}', '$']).unwrap_or(inner.len());
        let (name, closing) = inner.split_at(length);
        if let Some(after) = closing.strip_prefix('}').filter(|_| is_variable(name)) {
            if !literal.is_empty() {
                shell += &quote(&std::mem::take(&mut literal));
            }
            shell += &format!("\"${{{name}}}\"");
            rest = after;
        } else {
            literal.push('$');
            rest = tail.strip_prefix('$').unwrap_or(tail);
        }
    }
    literal += rest;
    if shell.is_empty() || !literal.is_empty() {
        shell += &quote(&literal);
    }
    shell
}

fn quote(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:,+@%".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
