//! Results go to standard output, and Tocsin's own messages to standard error.
//!
//! Callers always write styled text: `anstream` takes the styles out again where the stream is no
//! terminal or `NO_COLOR` is set.

pub(crate) mod human;
mod table;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::Style;
use serde::Serialize;
use tocsin_config::Diagnostic;

pub(crate) use self::table::Table;
use crate::failure::Failure;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// Writes results for people.
pub(crate) fn text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    write_results(anstream::stdout().lock(), write)
}

/// Writes a file's text exactly as it is.
pub(crate) fn verbatim(text: &str) -> Result<(), Failure> {
    write_results(io::stdout().lock(), |out| out.write_all(text.as_bytes()))
}

/// Writes one JSON value.
pub(crate) fn json(value: &impl Serialize) -> Result<(), Failure> {
    write_results(io::stdout().lock(), |out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Writes a JSON list, one item a line, without holding it in memory.
pub(crate) fn json_list(items: impl IntoIterator<Item: Serialize>) -> Result<(), Failure> {
    write_results(io::stdout().lock(), |out| {
        let mut empty = true;
        for item in items {
            out.write_all(if empty { b"[\n  " } else { b",\n  " })?;
            serde_json::to_writer(&mut *out, &item)?;
            empty = false;
        }
        writeln!(out, "{}", if empty { "[]" } else { "\n]" })
    })
}

fn write_results(
    stream: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut out = BufWriter::new(stream);
    write(&mut out)
        .and_then(|()| out.flush())
        .or_else(|error| write_failed(&error))
}

/// What a failed write to standard output means for the command.
pub(crate) fn write_failed(error: &io::Error) -> Result<(), Failure> {
    // A reader such as `head` closes the pipe when it has all that it wants.
    if error.kind() == io::ErrorKind::BrokenPipe {
        return Ok(());
    }
    Err(Failure::Failed(Diagnostic::error(format!(
        "cannot write to standard output: {error}"
    ))))
}

/// Writes a line to standard error.
pub(crate) fn message(line: impl Display) {
    // If this stream has failed there is nowhere left to say so.
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// Writes errors and warnings to standard error.
pub(crate) fn diagnostics<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
    for diagnostic in diagnostics {
        message(diagnostic.render(true));
    }
}
