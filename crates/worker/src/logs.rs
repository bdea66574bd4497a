//! Attempts' output, on its way to the source.

mod buffer;
mod echo;
mod writer;

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tocsin_engine::{Assignment, AttemptId};
use tokio::sync::oneshot;

pub use self::buffer::Buffer;
use self::echo::{Echo, Lines};
use self::writer::{Message, SharedBuffer, Writer};
use crate::Source;

/// Where attempts' output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Commands write straight to our own standard output and error.
    PassThrough,
    /// It is stored.
    Stored,
    /// It is stored, and also shown on our standard output, each line after its run's id.
    StoredAndEchoed,
    /// It is stored as it is written, since a virtual clock would not wait for another thread.
    StoredAtOnce,
}

/// Stores every attempt's output, on a thread of its own.
pub(crate) struct Logs {
    messages: mpsc::Sender<Message>,
    writer: JoinHandle<()>,
    echo: Option<Echo>,
    at_once: Option<Arc<dyn Source>>,
}

impl Logs {
    /// `None` if output passes through.
    pub(crate) fn start(output: Output, source: Arc<dyn Source>) -> io::Result<Option<Self>> {
        if output == Output::PassThrough {
            return Ok(None);
        }
        let echo = (output == Output::StoredAndEchoed)
            .then(Echo::start)
            .transpose()?;
        let (messages, received) = mpsc::channel();
        let at_once = (output == Output::StoredAtOnce).then(|| source.clone());
        let writer = Writer::new(source);
        let thread = std::thread::Builder::new()
            .name("logs".into())
            .spawn(move || writer.run(&received))?;
        Ok(Some(Self {
            messages,
            writer: thread,
            echo,
            at_once,
        }))
    }

    pub(crate) fn open(&self, assignment: &Assignment) -> OpenLog {
        OpenLog {
            id: assignment.id.clone(),
            buffer: Arc::new(Mutex::new(Buffer::new(assignment.log_bytes))),
            messages: self.messages.clone(),
            echo: self
                .echo
                .as_ref()
                .map(|echo| Arc::new(echo.lines(&assignment.id.run).into())),
            at_once: self.at_once.clone(),
        }
    }

    /// Waits for the threads, so that a worker which has left no longer holds its source. This blocks.
    pub(crate) fn close(self) {
        drop(self.messages);
        let _ = self.writer.join();
    }

    /// From now on, an ending does not wait for a log that the database refuses.
    pub(crate) fn hurry(&self) {
        let _ = self.messages.send(Message::Hurry);
    }
}

/// One attempt's log. Nothing here waits for the database.
#[derive(Clone)]
pub(crate) struct OpenLog {
    id: AttemptId,
    buffer: SharedBuffer,
    messages: mpsc::Sender<Message>,
    echo: Option<Arc<Mutex<Lines>>>,
    at_once: Option<Arc<dyn Source>>,
}

impl OpenLog {
    pub(crate) fn write(&self, bytes: &[u8]) {
        if let Some(echo) = &self.echo {
            echo.lock().push(bytes);
        }
        let mut buffer = self.buffer.lock();
        let was_empty = buffer.is_empty();
        buffer.push(bytes);
        if let Some(source) = self.at_once.as_ref().filter(|_| was_empty) {
            let logs = [(self.id.clone(), buffer.update(usize::MAX))];
            if source.store_logs(&logs).is_ok() {
                buffer.stored(&logs[0].1);
            }
        }
        if was_empty && !buffer.is_empty() {
            let _ = self
                .messages
                .send(Message::Written(self.id.clone(), self.buffer.clone()));
        }
    }

    /// Whether the clock is virtual, and would not wait for another thread.
    pub(crate) fn is_stored_at_once(&self) -> bool {
        self.at_once.is_some()
    }

    pub(crate) fn has_unstored(&self) -> bool {
        !self.buffer.lock().is_empty()
    }

    /// Waits until all of the log is stored, or has been given up in a hurry.
    pub(crate) async fn stored(self) {
        drop(self.echo);
        let (waiter, done) = oneshot::channel();
        let _ = self.messages.send(Message::Ended(self.id, waiter));
        let _ = done.await;
    }
}
