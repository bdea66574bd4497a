//! Help for a misspelt word.

use crate::describe::list;
use crate::{Error, ErrorKind};

/// The most of a user's text that a message repeats, and that is compared for a suggestion.
const LONGEST_WORD: usize = 48;

/// `text` in backticks, cut short and with its control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    if text.is_empty() {
        return "nothing".into();
    }
    let mut shown = String::from("`");
    for (count, character) in text.chars().enumerate() {
        if count == LONGEST_WORD {
            shown.push('…');
            break;
        } else if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + "`"
}

/// The candidate most like `word`, if any is close enough to be a slip.
pub(crate) fn nearest<T: AsRef<str>>(
    word: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<T> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|name| {
            (
                strsim::osa_distance(&word, &name.as_ref().to_lowercase()),
                name,
            )
        })
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3).min(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// The one of `choices` that `text` names, in any case.
pub(crate) fn choose<T: Copy>(
    text: &str,
    what: &str,
    choices: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, Error> {
    let names = choices.iter().map(|choice| name(*choice));
    if let Some(index) = names
        .clone()
        .position(|name| name.eq_ignore_ascii_case(text))
    {
        return Ok(choices[index]);
    }
    let all = list(names.clone().map(quoted), "or");
    let message = format!("expected {what} ({all}), found {}", quoted(text));
    let error = Error::new(ErrorKind::Syntax, 0..text.len(), message);
    Err(match nearest(text, names) {
        Some(name) => error.with_help(format!("did you mean `{name}`?")),
        None => error,
    })
}
