//! Text that a user wrote, and the name by which they know it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Diagnostic;

/// The size of the largest file that Tocsin reads.
pub const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;

/// A named text that diagnostics can point into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// A path, or a label such as `--after` for text from the command line.
    pub name: String,
    /// The decoded text, without a byte-order mark. Spans count its bytes.
    pub text: String,
}

impl Source {
    /// Text that did not come from a file.
    pub fn inline(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark.
    ///
    /// # Errors
    /// If it cannot be read, is larger than [`MAX_FILE_BYTES`], or is not such text.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let name = path.as_ref().display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        let metadata = file.metadata().map_err(|error| unreadable(&name, &error))?;
        if metadata.len() > MAX_FILE_BYTES {
            return Err(too_large(&name));
        }
        Self::from_reader(name, file)
    }

    /// Reads a stream to its end, as [`Source::read`] reads a file.
    ///
    /// # Errors
    /// Those of [`Source::read`]. Reading stops as soon as the limit is passed.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self, Diagnostic> {
        let name = name.into();
        let mut bytes = Vec::new();
        let mut limited = reader.take(MAX_FILE_BYTES + 1);
        limited
            .read_to_end(&mut bytes)
            .map_err(|error| unreadable(&name, &error))?;
        if limited.limit() == 0 {
            return Err(too_large(&name));
        }

        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self::inline(name, text);
        if malformed {
            let message = format!("found bytes that are not valid {}", encoding.name());
            source.refuse(char::REPLACEMENT_CHARACTER, &message)?;
        }
        source.refuse(
            '\0',
            "found a NUL byte: this is a binary file, or UTF-16 without a byte-order mark",
        )?;
        Ok(source)
    }

    fn refuse(&self, character: char, message: &str) -> Result<(), Diagnostic> {
        match self.text.find(character) {
            None => Ok(()),
            Some(at) => Err(Diagnostic::error(message)
                .at(self, at..at + character.len_utf8())
                .with_help("save the file as UTF-8")),
        }
    }
}

fn unreadable(name: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read `{name}`: {error}"))
}

fn too_large(name: &str) -> Diagnostic {
    let limit = MAX_FILE_BYTES >> 20;
    Diagnostic::error(format!("`{name}` is larger than the limit of {limit} MiB"))
}
