//! Tells systemd when the server is ready, and when it stops. Without `NOTIFY_SOCKET`, it does nothing.

use sd_notify::NotifyState;

pub(super) fn notify_ready() {
    notify(NotifyState::Ready);
}

pub(super) fn notify_stopping() {
    notify(NotifyState::Stopping);
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("could not notify systemd: {error}; check NOTIFY_SOCKET, or unset it");
    }
}
