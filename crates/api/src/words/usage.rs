//! What an attempt has used, and how far it has come.

use tocsin_engine::{Attempt, Outcome, Usage, size_in_words};

/// `23.4 MiB`, or `≤ 18 MiB` if only a bound is known.
pub fn peak_memory(usage: Usage) -> String {
    let sign = if usage.is_upper_bound { "≤ " } else { "" };
    format!("{sign}{}", size_in_words(usage.peak_memory))
}

/// `42%: reading orders`. `None` if the attempt has said nothing, or has succeeded since.
pub fn progress(attempt: &Attempt) -> Option<String> {
    let progress =
        (attempt.progress.as_ref()).filter(|_| attempt.outcome != Some(Outcome::Succeeded))?;
    // Rounded down, so that 100% means done; 0.29 is a little less than 29%.
    let percent = (progress.fraction()).map(|it| format!("{}%", (it * 100.0 + 1e-9).floor()));
    let parts = percent
        .into_iter()
        .chain(progress.message().map(Into::into));
    let text = parts.reduce(|percent, message| format!("{percent}: {message}"))?;
    Some(match attempt.outcome {
        None => text,
        Some(_) => format!("last progress {text}"),
    })
}
