//! Globs over the names of jobs and handlers.

/// Whether `name` matches `glob`, in which `*` stands for any text and `?` for one character.
///
/// Names are ASCII. Nothing is compiled, so a glob can be kept as text and tried in a pass.
pub fn matches_glob(glob: &str, name: &str) -> bool {
    let fits = |part: &[u8], text: &[u8]| {
        (part.iter().zip(text)).all(|(wanted, found)| wanted == found || *wanted == b'?')
    };
    let mut parts = glob.as_bytes().split(|&byte| byte == b'*');
    let first = parts.next().unwrap_or_default();
    let start = name.as_bytes().split_at_checked(first.len());
    let Some((_, mut rest)) = start.filter(|(start, _)| fits(first, start)) else {
        return false;
    };
    let Some(last) = parts.next_back() else {
        return rest.is_empty();
    };
    // The earliest place for each part leaves the most room for those after it.
    for part in parts.filter(|part| !part.is_empty()) {
        match rest.windows(part.len()).position(|text| fits(part, text)) {
            Some(at) => rest = &rest[at + part.len()..],
            None => return false,
        }
    }
    (rest.len().checked_sub(last.len())).is_some_and(|at| fits(last, &rest[at..]))
}

#[cfg(test)]
mod tests {
    use super::matches_glob;

    fn texts(alphabet: &str, longest: usize) -> Vec<String> {
        let mut all = vec![String::new()];
        let mut next = 0;
        while all[next].len() < longest {
            let stem = all[next].clone();
            all.extend(alphabet.chars().map(|c| format!("{stem}{c}")));
            next += 1;
        }
        all
    }

    #[test]
    fn short_globs_match_what_globset_matches() {
        let names = texts("ab", 5);
        for glob in texts("ab*?", 5) {
            let peer = globset::Glob::new(&glob).expect("a glob").compile_matcher();
            for name in &names {
                assert_eq!(
                    matches_glob(&glob, name),
                    peer.is_match(name),
                    "{glob} {name}"
                );
            }
        }
    }
}
