//! The output of an action that runs inside this process.

use std::io::Write;

use serde_json::Value;
use tocsin_engine::{Ending, Outcome};

use crate::secrets::{Mask, MaskedStream};
use crate::{Sink, task};

pub(crate) const MAX_ERROR_BYTES: usize = 1000;

pub(crate) type OwnedSink<'s> = Box<dyn FnMut(&[u8]) + Send + 's>;

/// Masks what it is given, and hands it to the sink or else to standard output.
pub struct Log<'s> {
    sink: Option<OwnedSink<'s>>,
    mask: Mask,
    stream: MaskedStream,
    written: usize,
}

impl<'s> Log<'s> {
    pub(crate) fn new(sink: Option<Sink<'s>>, mask: Mask) -> Self {
        Self::owning(sink.map(|sink| Box::new(sink) as OwnedSink<'s>), mask)
    }

    pub(crate) fn owning(sink: Option<OwnedSink<'s>>, mask: Mask) -> Self {
        Self {
            sink,
            stream: mask.clone().stream(),
            mask,
            written: 0,
        }
    }

    /// Writes a piece of a longer text.
    pub fn write(&mut self, piece: &[u8]) {
        self.write_up_to(usize::MAX, piece);
    }

    /// Writes a whole text, and ends its line.
    pub fn line(&mut self, text: &str) {
        self.write(text.as_bytes());
        if !text.ends_with('\n') {
            self.write(b"\n");
        }
    }

    /// A text that is kept apart from the log, with the same secrets masked.
    pub fn masked(&self, text: &str) -> String {
        self.mask.text(text)
    }

    /// Ends the log, and makes the ending of an action that gave `output`. Null is no output.
    pub fn succeed(mut self, output: serde_json::Result<Value>) -> Ending {
        self.finish();
        let output = match output {
            Ok(Value::Null) => return Ending::new(Outcome::Succeeded),
            Ok(value) => task::check_size("its result", value.to_string().len()).map(|()| value),
            Err(error) => Err(format!("its output cannot be stored: {error}").into()),
        };
        task::with_output(Ending::new(Outcome::Succeeded), output, &self.mask)
    }

    /// Ends the log, and makes the ending of a failure, with the start of its masked cause.
    pub fn fail(mut self, cause: &str) -> Ending {
        self.finish();
        let cause = self.mask.text(cause);
        Ending::because(
            Outcome::Failed,
            &cause[..cause.floor_char_boundary(MAX_ERROR_BYTES)],
        )
    }

    /// Writes until the log has `limit` bytes, and says whether all of `piece` fitted. The cut comes
    /// after masking, so it cannot leave half a secret.
    pub(crate) fn write_up_to(&mut self, limit: usize, piece: &[u8]) -> bool {
        let room = limit.saturating_sub(self.written);
        let masked = self.stream.push(piece);
        self.emit(&masked[..room.min(masked.len())]);
        masked.len() <= room
    }

    /// The text is whole, so what looked like the start of a secret was none.
    pub fn finish(&mut self) {
        let held = self.restart().finish();
        self.emit(&held);
    }

    /// The text was cut short, so what looks like the start of a secret is dropped.
    pub(crate) fn cut(&mut self) {
        self.restart();
    }

    fn restart(&mut self) -> MaskedStream {
        std::mem::replace(&mut self.stream, self.mask.clone().stream())
    }

    fn emit(&mut self, bytes: &[u8]) {
        self.written = self.written.saturating_add(bytes.len());
        match &mut self.sink {
            Some(sink) => sink(bytes),
            // A closed pipe is no reason to fail the attempt.
            None => drop(std::io::stdout().write_all(bytes)),
        }
    }
}
