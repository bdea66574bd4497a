//! Finding the integers that reading JSON would round.

/// Refuses `what`, which is valid `json`, if it has an integer that does not fit in 64 bits.
pub(crate) fn check_integers(what: &str, json: &str) -> Result<(), String> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut words = json.split(|c: char| {
        if std::mem::take(&mut is_escaped) {
            return true;
        }
        is_quoted ^= c == '"';
        is_escaped = c == '\\';
        is_quoted || !(c.is_ascii_alphanumeric() || "+-.".contains(c))
    });
    let is_too_wide = |word: &str| {
        let digits = word.strip_prefix('-').unwrap_or(word);
        !digits.is_empty()
            && digits.bytes().all(|byte| byte.is_ascii_digit())
            && word.parse::<i64>().is_err()
            && word.parse::<u64>().is_err()
    };
    words.find(|word| is_too_wide(word)).map_or(Ok(()), |word| {
        Err(format!(
            "{what} has the integer {word}, which does not fit in 64 bits and would be rounded; give it as a string"
        ))
    })
}
