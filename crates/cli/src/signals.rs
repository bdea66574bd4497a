//! The signals that steer a long-running command.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Received {
    /// INT or TERM.
    Stop,
    Hangup,
}

/// While this exists, INT, TERM and HUP wait here instead of ending the process.
pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        Self::new(true)
    }

    /// For a command that HUP would stop. Under `nohup`, HUP stays ignored.
    pub(crate) fn catch_stops() -> io::Result<Self> {
        Self::new(!is_hangup_ignored())
    }

    fn new(hears_hangup: bool) -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: hears_hangup
                .then(|| signal(SignalKind::hangup()))
                .transpose()?,
        })
    }

    pub(crate) async fn next(&mut self) -> Received {
        tokio::select! {
            _ = self.interrupt.recv() => Received::Stop,
            _ = self.terminate.recv() => Received::Stop,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Received::Hangup,
        }
    }

    pub(crate) async fn next_stop(&mut self) {
        while self.next().await != Received::Stop {}
    }
}

#[expect(
    unsafe_code,
    reason = "neither std nor tokio tells whether a signal is ignored"
)]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
