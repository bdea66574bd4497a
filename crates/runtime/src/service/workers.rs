//! What a worker asks for: to register, to take attempts, to report on them, and to leave.

mod adopt;
mod poll;
mod register;
mod report;
pub(super) mod watches;

use std::sync::Arc;

use tocsin_api::workers::{Leave, WorkerId};
use tokio::sync::oneshot;

pub(super) use self::adopt::adopt;
pub(super) use self::poll::poll;
pub(super) use self::register::register;
pub(super) use self::report::report;
use super::{Caller, ErrorKind, Result, Service, ServiceError};
use crate::handle::Message;
use crate::workers::{Call, Key, Rejection, Reply};

/// A worker's id means something only together with its token.
fn key_of(caller: &Caller, id: WorkerId) -> Result<Key> {
    let token = caller.token.as_ref().ok_or(Rejection::Revoked)?;
    Ok(Key(Arc::new((token.0.clone(), id))))
}

impl From<Rejection> for ServiceError {
    fn from(why: Rejection) -> Self {
        match why {
            Rejection::Unknown => ErrorKind::UnknownWorker.because(
                "this worker has left or is not known; stop its attempts, and register with a new id",
            ),
            Rejection::Revoked => {
                ErrorKind::Unauthenticated.because("the token is unknown, or has been revoked")
            }
        }
    }
}

fn unanswered() -> ServiceError {
    ErrorKind::Unavailable.because("the scheduler cannot take this now; send it again")
}

/// Makes a call in the next pass, and answers once that is on disk.
async fn call<T>(service: &Service, key: &Key, make: impl FnOnce(Reply<T>) -> Call) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    service
        .handle
        .send(Message::Worker(key.clone(), make(reply)));
    Ok(answer.await.map_err(|_| unanswered())??)
}

pub(super) async fn leave(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    Leave { received }: Leave,
) -> Result<()> {
    match call(service, &key_of(caller, id)?, |reply| {
        Call::Leave(received, reply)
    })
    .await
    {
        Err(ServiceError::Refused(ErrorKind::UnknownWorker, _)) => Ok(()),
        answer => answer,
    }
}
