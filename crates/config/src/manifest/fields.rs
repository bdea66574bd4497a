//! The known keys of one object in a manifest.

use crate::outline::{Member, Node};
use crate::shape::listed;
use crate::{Diagnostic, nearest};

/// Locating a warning reads the text before it, so their number has to be bounded.
const MAX_UNKNOWN_KEYS: usize = 20;

pub(super) struct Fields<'a> {
    object: Node<'a>,
    known: Vec<Member<'a>>,
}

impl<'a> Fields<'a> {
    /// The manifest itself, whose other keys belong to the job.
    pub(super) fn top_level(object: Node<'a>, keys: &[&str]) -> Result<Self, Diagnostic> {
        Self::read(object, keys, |_| ())
    }

    /// A block of the scheduler's, in which any other key is probably a mistake.
    pub(super) fn block(
        object: Node<'a>,
        keys: &[&str],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let mut unknown = 0;
        let fields = Self::read(object, keys, |member| {
            unknown += 1;
            if unknown <= MAX_UNKNOWN_KEYS {
                warnings.push(unknown_key(member, keys));
            }
        })?;
        if unknown > MAX_UNKNOWN_KEYS {
            let message = format!("ignoring {unknown} unknown keys in all");
            warnings.push(Diagnostic::warning(message).at(object.source, object.span()));
        }
        Ok(fields)
    }

    fn read(
        object: Node<'a>,
        keys: &[&str],
        mut on_unknown: impl FnMut(&Member<'a>),
    ) -> Result<Self, Diagnostic> {
        let members = object.members();
        let mut known: Vec<Member<'a>> = Vec::new();
        for member in members.ok_or_else(|| object.expected("an object"))? {
            if !keys.contains(&member.name.as_str()) {
                on_unknown(&member);
            } else if known.iter().any(|earlier| earlier.name == member.name) {
                let error = member
                    .key
                    .error(format!("`{}` is given twice", member.name));
                return Err(error.with_help("keep only one"));
            } else {
                known.push(member);
            }
        }
        Ok(Self { object, known })
    }

    fn get(&self, key: &str) -> Option<Node<'a>> {
        let member = self.known.iter().find(|member| member.name == key)?;
        Some(member.value)
    }

    /// Reads the value of `key`, unless it is absent or `null`.
    pub(super) fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(Node<'a>) -> Result<T, Diagnostic>,
    ) -> Result<Option<T>, Diagnostic> {
        let value = self.get(key).filter(|value| !value.is_null());
        value.map(read).transpose()
    }

    pub(super) fn required(&self, key: &str, example: &str) -> Result<Node<'a>, Diagnostic> {
        self.get(key).ok_or_else(|| {
            let message = format!("missing the key `{key}`");
            // An error hides the warnings, so the misspelling that caused it is named here.
            let mut members = self.object.members().into_iter().flatten();
            match members.find(|member| nearest(&member.name, [key]).is_some()) {
                Some(typo) => typo
                    .key
                    .error(message)
                    .with_help(format!("did you mean `{key}`?")),
                None => self
                    .object
                    .error(message)
                    .with_help(format!("add it, as in `{example}`")),
            }
        })
    }

    /// The whole document without this object's known members.
    pub(super) fn remainder(&self) -> String {
        let mut text = self.object.source.text.clone();
        for member in self.known.iter().rev() {
            text.replace_range(member.extent.clone(), "");
        }
        text
    }
}

fn unknown_key(member: &Member<'_>, keys: &[&str]) -> Diagnostic {
    let help = match nearest(&member.name, keys.iter().copied()) {
        _ if member.name == "onFailure" => {
            "move `onFailure` to the top level, beside `schedule`".into()
        }
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("expected {}", listed(keys, "or")),
    };
    Diagnostic::warning(format!("ignoring the unknown key `{}`", member.name))
        .at(member.key.source, member.key.span())
        .with_help(help)
}

/// The choice that `word` names.
pub(super) fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
    if let Some(&(_, choice)) = choices.iter().find(|(name, _)| *name == word) {
        return Ok(choice);
    }
    let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
    let error = Diagnostic::error(format!("expected {}, found `{word}`", listed(&names, "or")));
    Err(match nearest(word, names) {
        Some(name) => error.with_help(format!("did you mean `{name}`?")),
        None => error,
    })
}
