//! Telling systemd how the server is. Without systemd, all of this does nothing.

use sd_notify::NotifyState;
use tocsin_runtime::Handle;

pub(super) fn ready() {
    tell(NotifyState::Ready);
}

pub(super) fn stopping() {
    tell(NotifyState::Stopping);
}

/// Answers `WatchdogSec=` for as long as the scheduling thread does.
pub(super) async fn keep_alive(handle: Handle) {
    let Some(period) = sd_notify::watchdog_enabled() else {
        return;
    };
    loop {
        // A database that fails is an answer too, and a restart would not mend it.
        handle.probe().await;
        tell(NotifyState::Watchdog);
        tokio::time::sleep(period / 3).await;
    }
}

fn tell(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot reach systemd");
    }
}
