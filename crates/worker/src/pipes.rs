//! A command's standard input and output.

use std::io::{self, PipeReader, PipeWriter};
use std::process::Command;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::account::Account;
use crate::blocking::Share;
use crate::launch::Launch;
use crate::secrets::{Mask, MaskedStream};
use crate::spawn::{self, Streams};
use crate::{Sink, inheritance, reaper};

const READ_BYTES: usize = 32 * 1024;

/// Another command that is just starting has a copy of every pipe, for less time than this.
const CLOSES_WITHIN: Duration = Duration::from_millis(100);

/// Its search of our `PATH` may hang.
const CAT_STARTS_WITHIN: Duration = Duration::from_secs(5);

/// Our ends of a command's pipes.
pub(crate) struct Pipes {
    pub(crate) input: Option<PipeWriter>,
    pub(crate) output: Option<PipeReader>,
}

impl Pipes {
    /// Our ends, and the command's, which belong to its `account`.
    pub(crate) fn new(
        has_input: bool,
        has_output: bool,
        account: Option<&Account>,
    ) -> io::Result<(Self, Streams)> {
        let (stdin, input) = has_input.then(io::pipe).transpose()?.unzip();
        let (output, stdout) = has_output.then(io::pipe).transpose()?.unzip();
        let (stdin, stdout) = (stdin.map(Into::into), stdout.map(Into::into));
        if let Some(account) = account {
            stdin.iter().chain(&stdout).for_each(|it| account.own(it));
        }
        Ok((Self { input, output }, Streams::new(stdin, stdout)?))
    }
}

/// Text on its way to a command's standard input.
pub(crate) struct Feed<'a> {
    pipe: Sender,
    text: &'a str,
}

impl<'a> Feed<'a> {
    pub(crate) fn new(pipe: PipeWriter, text: &'a str) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let pipe = Sender::from_owned_fd_unchecked(pipe.into())?;
        Ok(Self { pipe, text })
    }

    pub(crate) async fn write(mut self) {
        // A command is free not to read its input.
        let _ = self.pipe.write_all(self.text.as_bytes()).await;
    }
}

/// A command's standard output and error, which share one pipe so that their order is kept.
pub(crate) struct Capture<'a> {
    pipe: Receiver,
    stream: MaskedStream,
    sink: Sink<'a>,
}

impl<'a> Capture<'a> {
    pub(crate) fn new(pipe: PipeReader, mask: Mask, sink: Sink<'a>) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let pipe = Receiver::from_owned_fd_unchecked(pipe.into())?;
        let stream = mask.stream();
        Ok(Self { pipe, stream, sink })
    }

    /// Whether output waits in the pipe.
    pub(crate) fn has_unread(&self) -> bool {
        rustix::io::ioctl_fionread(&self.pipe) != Ok(0)
    }

    /// Passes output on until the pipe is closed. Dropping the future loses nothing.
    pub(crate) async fn follow(&mut self) {
        while self.pipe.ready(Interest::READABLE).await.is_ok() {
            match self.pass_on(|pipe, buffer| pipe.try_read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return,
                // A flood is always ready, and would keep this thread to itself.
                Ok(_) => tokio::task::yield_now().await,
            }
        }
    }

    /// Passes on what the pipe holds now, and then `last_words`. Waiting for more could mean waiting
    /// for a daemon.
    pub(crate) async fn finish(mut self, last_words: &str) {
        let mut left = rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0);
        // Tokio may not have heard of the last bytes yet, so the system is asked directly.
        while left > 0
            && let Ok(read @ 1..) = self.pass_on(|pipe, buffer| Ok(rustix::io::read(pipe, buffer)?))
        {
            left = left.saturating_sub(read as u64);
        }
        (self.sink)(&self.stream.finish());
        (self.sink)(last_words.as_bytes());
        if rustix::io::read(&self.pipe, &mut [0]) != Ok(0) {
            discard(self.pipe).await;
        }
    }

    /// The buffer is on the stack, so that a waiting command costs none.
    fn pass_on(
        &mut self,
        read: fn(&Receiver, &mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut buffer = [0; READ_BYTES];
        let length = read(&self.pipe, &mut buffer)?;
        (self.sink)(&self.stream.push(&buffer[..length]));
        Ok(length)
    }
}

/// Finds a reader for a process that was left running, which a write to a closed pipe would kill.
async fn discard(mut pipe: Receiver) {
    let mut nowhere = tokio::io::sink();
    let copy = tokio::io::copy(&mut pipe, &mut nowhere);
    if tokio::time::timeout(CLOSES_WITHIN, copy).await.is_ok() {
        return;
    }
    // The process may outlive us, and so must its reader.
    if !matches!(
        tokio::time::timeout(CAT_STARTS_WITHIN, hand_to_cat(&pipe)).await,
        Ok(Ok(()))
    ) {
        let _ = rustix::io::ioctl_fionbio(&pipe, true);
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut nowhere).await });
    }
}

async fn hand_to_cat(pipe: &Receiver) -> io::Result<()> {
    let nowhere = std::fs::File::options().write(true).open("/dev/null")?;
    let streams = Streams::new(
        Some(rustix::io::fcntl_dupfd_cloexec(pipe, 3)?),
        Some(nowhere.into()),
    )?;
    rustix::io::ioctl_fionbio(pipe, false)?;
    let mut cat = Command::new("cat");
    let clean = inheritance::inherited(&tocsin_engine::Inherit::Only([].into()), &[].into());
    cat.env_clear().envs(clean).current_dir("/");
    let start = |launch: &Launch| {
        let started = reaper::start(|| spawn::leader(cat, streams, None, launch));
        started.map(drop).map_err(|error| error.to_string())
    };
    let never = std::future::pending::<std::convert::Infallible>();
    let Ok(started) = Launch::run(Share::of("cat", ()), start, never).await;
    started.map_err(io::Error::other)
}
