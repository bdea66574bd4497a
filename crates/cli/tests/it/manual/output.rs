//! Whether a command printed what its page shows.

use regex_lite::Regex;

const DISTANCE: &str = r"in( \d+(ms|[smhdwy]))+|(\d+(ms|[smhdwy]) )+ago";
const INSTANT: &str = r"[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d:\d\d [A-Z]+";

/// Distances from now are wildcards, and so are instants unless `line` says where they start.
pub(super) fn agrees(line: &str, shown: &str, printed: &str) -> bool {
    let is_anchored = ["--after", "--before", "--from"]
        .iter()
        .any(|flag| line.contains(flag));
    let pattern = if is_anchored {
        DISTANCE.into()
    } else {
        format!("{DISTANCE}|{INSTANT}")
    };
    let wildcard = Regex::new(&pattern).expect("a valid pattern");
    let padding = Regex::new(" +").expect("a valid pattern");
    let plain = |text: &str| {
        let lines: Vec<_> = text.trim_end().lines().map(str::trim_end).collect();
        let text = lines.join("\n");
        if !wildcard.is_match(shown) {
            return text;
        }
        // The width of a column depends on what the wildcards stand for.
        let text = wildcard.replace_all(&text, "…");
        padding.replace_all(&text, " ").into_owned()
    };
    plain(shown) == plain(printed)
}
