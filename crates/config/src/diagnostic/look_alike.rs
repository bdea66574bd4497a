//! Characters that come with text pasted from a page or a document, and pass for plain ones.

/// The name of the first such character in `text`, with its code.
pub(super) fn first_in(text: impl IntoIterator<Item = char>) -> Option<String> {
    text.into_iter().find_map(|character| {
        let name = match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
            '\u{2000}'..='\u{200a}' | '\u{3000}' => "a typographic space",
            '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => "an invisible character",
            '\u{2010}'..='\u{2014}' | '\u{2212}' => "a typographic dash",
            '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => "a curly quote",
            _ => return None,
        };
        Some(format!("{name} (U+{:04X})", u32::from(character)))
    })
}
