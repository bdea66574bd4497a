//! Changes that take several passes.

use super::{ErrorKind, Result, ServiceError};

/// Runs `work` to its end, even if the caller stops waiting.
pub(super) async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let done = tokio::spawn(work).await;
    done.map_err(|error| ErrorKind::Internal.because(error.to_string()))?
}

/// The answer when a slice fails, after earlier ones have dealt with `done` items.
pub(super) fn stopped(error: ServiceError, done: u64) -> ServiceError {
    if done == 0 {
        return error;
    }
    let detail = format!("it stopped after {done} were done, and those stay done: {error}");
    // The caller may have left.
    tracing::warn!("a request failed: {detail}");
    match error {
        ServiceError::Refused(kind, _) => kind.because(detail),
        _ => ErrorKind::Internal.because(detail),
    }
}
