//! A server's or a worker's own log.

use std::io;

use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

/// Lines past this many are dropped while standard error is blocked, so that jobs stay on time.
const WAITING_LINES: usize = 8192;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

pub(crate) fn start(format: LogFormat, level: Level) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(WAITING_LINES)
        .finish(io::stderr());
    let log = tracing_subscriber::fmt()
        .with_writer(writer)
        .with_max_level(level)
        .with_target(false);
    match format {
        LogFormat::Text => log
            .with_ansi(AutoStream::choice(&io::stderr()) != ColorChoice::Never)
            .init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    guard
}
