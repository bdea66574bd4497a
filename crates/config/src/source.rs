//! Text that a user wrote, and the name by which they know it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use crate::Diagnostic;
use crate::disk::{self, Pipes};

/// The size of the largest file that Tocsin reads.
pub const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;

const REPLACED: char = char::REPLACEMENT_CHARACTER;

/// A named text that diagnostics can point into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// A path, or a label such as `--after` for text from the command line.
    pub name: String,
    /// The decoded text, without a byte-order mark. Spans count its bytes.
    pub text: String,
    /// The encoding, if some bytes were not valid in it. U+FFFD stands in their place.
    malformed: Option<&'static str>,
    pub(crate) form: Form,
}

/// How its writer knows a text, and so how a place in it is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// By its name: `name:line:column`.
    Named,
    /// As a string in a program, whose name has a line number of its own.
    Embedded,
    /// Not at all, since it was made from values. Only its keys mean anything to them.
    Generated,
}

impl Source {
    /// Text that did not come from a file.
    pub fn inline(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            malformed: None,
            form: Form::Named,
        }
    }

    /// A string in a program. A place in it reads `line 4, column 2 of NAME`.
    pub fn embedded(name: impl Into<String>, text: impl Into<String>) -> Self {
        let form = Form::Embedded;
        Self {
            form,
            ..Self::inline(name, text)
        }
    }

    /// TOML that nobody wrote. Its faults name their keys, and no lines.
    pub fn generated(name: impl Into<String>, text: impl Into<String>) -> Self {
        let form = Form::Generated;
        Self {
            form,
            ..Self::inline(name, text)
        }
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark, of which every byte counts.
    ///
    /// # Errors
    /// If it cannot be read, is larger than [`MAX_FILE_BYTES`], or is not such text.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        Self::read_lossy(path)?.wholly_intact()
    }

    /// Reads a stream to its end, as [`Source::read`] reads a file.
    ///
    /// # Errors
    /// Those of [`Source::read`]. Reading stops as soon as the limit is passed.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self, Diagnostic> {
        Self::from_reader_lossy(name, reader)?.wholly_intact()
    }

    /// Reads another program's file, where a byte that is not valid becomes U+FFFD. The caller
    /// checks the parts that it uses with [`Source::intact`] or [`Source::intact_value`].
    ///
    /// # Errors
    /// If it cannot be read, is larger than [`MAX_FILE_BYTES`], or holds a NUL.
    pub fn read_lossy(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let name = path.as_ref().display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        let metadata = file.metadata().map_err(|error| unreadable(&name, &error))?;
        if metadata.len() > MAX_FILE_BYTES {
            return Err(too_large(&name));
        }
        Self::from_reader_lossy(name, file)
    }

    /// Like [`Source::read_lossy`], but gives up on a file that does not answer. `prepare` gets the bytes before they are text.
    pub(crate) fn read_promptly(
        path: &Path,
        pipes: Pipes,
        prepare: fn(&mut [u8]),
    ) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let bytes = disk::read(path, pipes).map_err(|error| unreadable(&name, &error))?;
        Self::from_bytes(name, bytes, prepare)
    }

    /// Reads a stream to its end, as [`Source::read_lossy`] reads a file.
    ///
    /// # Errors
    /// Those of [`Source::read_lossy`]. Reading stops as soon as the limit is passed.
    pub fn from_reader_lossy(
        name: impl Into<String>,
        reader: impl Read,
    ) -> Result<Self, Diagnostic> {
        let (name, mut bytes) = (name.into(), Vec::new());
        (reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(&name, &error))?;
        Self::from_bytes(name, bytes, |_| {})
    }

    fn from_bytes(
        name: String,
        mut bytes: Vec<u8>,
        prepare: fn(&mut [u8]),
    ) -> Result<Self, Diagnostic> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(too_large(&name));
        }
        prepare(&mut bytes);
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self {
            name,
            text: text.into_owned(),
            malformed: is_malformed.then(|| encoding.name()),
            form: Form::Named,
        };
        if let Some(at) = source.text.find('\0') {
            source.intact(0..at)?;
            let message =
                "found a NUL byte: this is a binary file, or UTF-16 without a byte-order mark";
            return Err(source.not_text(message, at..at + 1));
        }
        Ok(source)
    }

    /// Checks that the text at `span` is what the file holds.
    ///
    /// # Errors
    /// At the first byte in it that was replaced.
    pub fn intact(&self, span: Range<usize>) -> Result<(), Diagnostic> {
        self.intact_value(self.text.get(span.clone()).unwrap_or_default(), span)
    }

    /// Checks a `value` that was unquoted, unfolded or put together from the text at `span`.
    ///
    /// # Errors
    /// If it holds a byte that was replaced: at the first such byte in `span`, or else at `span`.
    pub fn intact_value(&self, value: &str, span: Range<usize>) -> Result<(), Diagnostic> {
        let Some(encoding) = self.malformed.filter(|_| value.contains(REPLACED)) else {
            return Ok(());
        };
        let found = (self.text.get(span.clone())).and_then(|text| text.find(REPLACED));
        let start = found.map(|offset| span.start + offset);
        Err(self.not_text(
            &format!("found bytes that are not valid {encoding}"),
            start.map_or(span, |start| start..start + REPLACED.len_utf8()),
        ))
    }

    fn wholly_intact(self) -> Result<Self, Diagnostic> {
        self.intact(0..self.text.len())?;
        Ok(self)
    }

    fn not_text(&self, message: &str, span: Range<usize>) -> Diagnostic {
        Diagnostic::error(message)
            .at(self, span)
            .with_help("save the file as UTF-8")
    }
}

fn unreadable(name: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read `{name}`: {error}"))
}

fn too_large(name: &str) -> Diagnostic {
    let limit = MAX_FILE_BYTES >> 20;
    Diagnostic::error(format!("`{name}` is larger than the limit of {limit} MiB"))
}
