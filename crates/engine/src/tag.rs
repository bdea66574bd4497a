//! Jobs' tags, which match in any case.

/// The form in which tags are compared. Going through upper case joins `ß` with `ss`, and `ς` with `σ`.
pub fn fold_tag(tag: &str) -> String {
    let upper = tag.to_lowercase().to_uppercase();
    upper.chars().flat_map(char::to_lowercase).collect()
}
