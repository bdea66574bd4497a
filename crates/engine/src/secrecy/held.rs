//! Which of the values that are masked also keep an action from workers, and how to point at them.
//!
//! To mask a harmless value costs little, but to hold its job back stops work. So this asks for more.

use std::collections::BTreeSet;

use super::text::{is_in_name, is_secret, scheme};
use super::tools;

/// Under a name that ends so, even `abc` is a password.
const SURE_ENDINGS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "PWD", "PW"];

/// Under a name that ends so, a number is a quantity.
#[rustfmt::skip]
const QUANTITY_ENDINGS: &[&str] = &[
    "PASSES", "TOKENS", "KEYS", "COUNT", "LIMIT", "SIZE", "BITS", "LENGTH", "PORT", "TTL", "AGE", "TIMEOUT", "SECONDS", "DAYS",
];

const KEY_FILE_ENDINGS: &[&str] = &[".pem", ".key", ".crt", ".pub", ".p12", ".json"];

const SHORTEST_SECRET: usize = 4;

/// A longer run of letters and digits looks more like a token than like part of a file's name.
const LONGEST_WORD: usize = 15;

/// Whether `value` may be a secret. `name` is what marks it as one, if a name does.
pub(super) fn may_be_real(name: Option<&str>, value: &str, listed: &BTreeSet<String>) -> bool {
    if is_rooted_path(value) {
        return false;
    }
    let Some(name) = name.filter(|it| !listed.contains(*it)) else {
        return true;
    };
    let name = name.to_ascii_uppercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|it| name.ends_with(it));
    let is_harmless = value.len() < SHORTEST_SECRET
        || ["true", "false"].contains(&value)
        || (ends_in(QUANTITY_ENDINGS) && value.parse::<u32>().is_ok())
        || (ends_in(&["FILE", "DIR"]) && has_short_words(value))
        // People put slashes in passwords.
        || (!name.contains("PASS") && !name.contains("PW") && is_plain_path(value));
    ends_in(SURE_ENDINGS) || !is_harmless
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || "._-".contains(c)
}

/// A key in base64 may begin with a slash too, but hardly with a folder's name in lower case.
fn is_rooted_path(text: &str) -> bool {
    match text.split_once('/') {
        Some(("." | ".." | "~", _)) => true,
        Some(("", rest)) => (rest.split_once('/')).is_some_and(|it| it.0.chars().all(is_plain)),
        _ => false,
    }
}

/// Such as `keys/id_ed25519` or `tls.pem`.
fn is_plain_path(text: &str) -> bool {
    let has_folder = (text.split_once('/')).is_some_and(|it| it.0.chars().all(is_plain));
    (has_folder || KEY_FILE_ENDINGS.iter().any(|it| text.ends_with(it)))
        && !text.contains(|c: char| c.is_ascii_uppercase())
        && has_short_words(text)
}

fn has_short_words(text: &str) -> bool {
    let is_word =
        |it: &str| it.len() <= LONGEST_WORD && it.chars().all(|c| c.is_ascii_alphanumeric());
    text.split(['/', '.', '_', '-']).all(is_word)
}

/// The secret's name with which `before`, the text up to a value, ends.
pub(super) fn name_before<'a>(before: &'a str, listed: &BTreeSet<String>) -> Option<&'a str> {
    let word = before.trim_end().rfind([' ', '"', '\'', ':', '=']);
    let word = word.map_or(0, |at| at + 1);
    let before = match scheme(&before[word..]) {
        0 => before,
        _ => &before[..word],
    };
    // This is a user's name, which may be a token itself.
    if before.ends_with(':') {
        return None;
    }
    let before = before.trim_end_matches(|c: char| c.is_whitespace() || "\"'=:-".contains(c));
    let name = &before[before.trim_end_matches(is_in_name).len()..];
    is_secret(name, listed).then_some(name)
}

/// What to call a secret that follows `before`, and has no name. Nothing of the text is repeated.
pub(super) fn unnamed(before: &str) -> String {
    let words = before.split_whitespace().rev().take(2);
    if (words.clone().next()).is_some_and(|it| it.contains("://") && it.ends_with(':')) {
        return "a URL's password".into();
    }
    let flag = words.into_iter().find_map(tools::flag_in);
    flag.map_or("a password".into(), |it| format!("`{it}`"))
}
