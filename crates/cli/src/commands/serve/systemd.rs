//! Telling systemd how a server or a worker is. Without systemd, all of this does nothing.

use std::io;

use sd_notify::NotifyState;

pub(crate) fn ready() {
    tell(NotifyState::Ready);
}

pub(crate) fn stopping() {
    tell(NotifyState::Stopping);
}

/// Answers `WatchdogSec=` for as long as `probe` returns.
pub(crate) async fn keep_alive(probe: impl AsyncFn()) {
    let Some(period) = sd_notify::watchdog_enabled() else {
        return;
    };
    loop {
        probe().await;
        tell(NotifyState::Watchdog);
        tokio::time::sleep(period / 3).await;
    }
}

fn tell(state: NotifyState<'_>) {
    if let Err(error) = send(state) {
        tracing::warn!(%error, "cannot reach systemd");
    }
}

fn send(state: NotifyState<'_>) -> io::Result<()> {
    // `sd_notify` takes an abstract socket's name for a path.
    #[cfg(target_os = "linux")]
    if let Some(address) = std::env::var_os("NOTIFY_SOCKET")
        && let Some(name) = address.as_encoded_bytes().strip_prefix(b"@")
    {
        use std::os::linux::net::SocketAddrExt;
        use std::os::unix::net::{SocketAddr, UnixDatagram};

        let (message, address) = (format!("{state}\n"), SocketAddr::from_abstract_name(name)?);
        return (UnixDatagram::unbound()?.send_to_addr(message.as_bytes(), &address)).map(drop);
    }
    sd_notify::notify(&[state])
}
